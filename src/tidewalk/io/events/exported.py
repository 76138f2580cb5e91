"""Write a log as one table that reads back the same, and read such a table with no guessing."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.events import Events, as_datetimes
from tidewalk.data.ids import Coded, as_text
from tidewalk.data.items.catalogue import TAG_JOINER
from tidewalk.data.kinds import Role
from tidewalk.data.raw_rows import Record
from tidewalk.errors import DataError
from tidewalk.io.events.kinds import Kinds
from tidewalk.io.events.rows import Rows
from tidewalk.io.formats.table import Table
from tidewalk.io.parsing.numbers import parse_numbers
from tidewalk.io.schema.names import find_column
from tidewalk.io.write.formulas import without_guard

ROLE, _CHARGE = "tidewalk_role", "tidewalk_charge"
_LOG_IN = "log-in"
_COLUMNS = {
    name: name
    for name in ("user", "session", "item", "kind", "value", "rating", "tags", "title", "group")
} | {"basket": "order", "list": "list"}


def exported_table(log: Events) -> pl.DataFrame:
    """A row for each of the log's rows, log-ins and cancelled order lines, in time order."""
    if not log.has_times:
        raise DataError("This log has only an order, and an export needs times.")
    rows = log.rows
    if log.inactive and (cancelled := log.inactive.take(~log.inactive.is_posted)):
        rows = Record.joined([rows, cancelled], log.median_strength, Role.GOAL)
    role = np.zeros(len(rows), np.int8) if rows.role is None else rows.role
    names = pl.Series([*map(str, Role), _LOG_IN]).gather(
        np.where(rows.columns["item"].codes < 0, len(Role), role)
    )
    table = pl.DataFrame(
        {"time": as_datetimes(rows.time)}
        | {
            name: rows.columns[key].decoded()
            for key, name in _COLUMNS.items()
            if key in rows.columns
        }
        | {
            name: pl.Series(numbers).fill_nan(None)
            for name in ("quantity", "strength")
            if (numbers := getattr(rows, name)) is not None
        }
        | {ROLE: names}
    )
    if "tags" in table:  # the reader takes a cell that starts with the joiner as split already
        tags = pl.col("tags")
        is_odd = tags.str.contains(r"\||^\[")
        table = table.with_columns(
            tags=pl.when(is_odd)
            .then(TAG_JOINER + tags)
            .otherwise(tags.str.replace_all(TAG_JOINER, "|"))
        )
    if log.charges:
        table = table.with_columns(pl.Series(_CHARGE, rows.columns["item"].is_in(log.charges)))
    table = table.sort("time", maintain_order=True)
    if log.time_zone == "UTC":
        return table
    # As text, since most formats would keep the instant and lose the zone.
    local = pl.col("time").dt.convert_time_zone(log.time_zone)
    return table.with_columns(local.dt.strftime("%FT%T%.f%:z"))


def is_exported(tables: list[Table]) -> bool:
    return all(find_column(ROLE, table.frame.columns) for table in tables)


def unguarded(table: Table) -> Table:
    """Take off the apostrophes that keep a spreadsheet from running a CSV file's cells."""
    if table.format in ("Parquet", "Arrow"):
        return table
    return replace(table, frame=table.frame.with_columns(without_guard(pl.col(pl.String))))


def exported_options(tables: list[Table]) -> dict[str, Any]:
    """The reading options that say what each column of an export is."""
    has = {name.strip().lower() for table in tables for name in table.frame.columns}
    named = _COLUMNS | {"time": "time"}
    options: dict[str, Any] = {
        f"{role}_col": name if name in has else "none"
        for role, name in named.items()
        if role not in ("value", "list", "group", "title")
    }
    options |= {f"{name}_col": name for name in ("strength", "group", "title") if name in has}
    options |= dict.fromkeys(("kind_col", "quantity_col", "missing"), "none")
    charges = [
        item
        for table in tables
        if _CHARGE in table.frame
        for item in as_text(table.frame["item"]).filter(_is_yes(table.frame[_CHARGE])).unique()
    ]
    return options | {"charges": ["none", *charges], "keep_odd_times": True}


def exported_kinds(rows: Rows, columns: dict[str, Coded], decimal: str | None) -> Kinds:
    """Take an export's roles, kinds and quantities as they stand, and add its values to ``columns``."""
    cells = rows.named(ROLE)
    assert cells is not None
    numbers = {str(role): int(role) for role in Role} | {_LOG_IN: int(Role.SHOWN)}
    parsed = (
        as_text(cells)
        .str.strip_chars()
        .str.to_lowercase()
        .replace_strict(numbers, default=None, return_dtype=pl.Int8)
    )
    rows.refuse_unread("role", cells, parsed, "")
    role = parsed.fill_null(0).to_numpy(writable=True)
    rows.drop_faulty((columns["item"].codes < 0) & (role != Role.SHOWN), "no item")
    rows.drop(role == Role.IGNORE, "ignored kind")
    words, units, values = (
        rows.named("kind"),
        _numbers(rows, "quantity", decimal),
        _numbers(rows, "value", decimal),
    )
    kind = None if words is None else Coded.of(as_text(words))
    roles = {}
    if kind is not None:  # a word has the best role that it ever has: a purchase may be refunded
        best = np.full(len(kind.ids) + 1, Role.IGNORE, np.int8)
        np.minimum.at(best, kind.codes, role)
        roles = {
            word.casefold(): str(Role(one))
            for word, one in zip(kind.ids.text, best[:-1].tolist(), strict=True)
        }
    if values is not None:
        columns["value"] = Coded.from_labels(np.arange(len(role), dtype=np.int32), values)
    quantity = None if units is None else units.cast(pl.Float32).abs().to_numpy(writable=True)
    return Kinds(
        kind, role if role.any() else None, quantity, roles, [], role == Role.IGNORE, "other"
    )


def _numbers(rows: Rows, name: str, decimal: str | None) -> pl.Series | None:
    if (cells := rows.named(name)) is None:
        return None
    numbers = parse_numbers(cells, decimal, rows.inferred)
    rows.refuse_unread(name, cells, numbers, "")
    return numbers.cast(pl.Float64)


def _is_yes(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.to_lowercase().is_in(["true", "1"])
