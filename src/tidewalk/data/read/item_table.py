"""Item tables: titles, groups, tags and attributes by item."""

import re
from typing import cast

import polars as pl

from tidewalk.data.catalogue import TAG_JOINER
from tidewalk.data.ids import Ids, as_text, stack_ids
from tidewalk.data.item_table import (
    ITEM_TABLE_TYPES,
    MAX_ATTRIBUTES,
    Columns,
    attributes_of,
    with_attributes,
)
from tidewalk.data.log import Events
from tidewalk.data.read.attributes import typed
from tidewalk.data.read.habits import Habits
from tidewalk.data.read.names import Roles, is_log_header
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.sources import open_tables
from tidewalk.data.read.tags import split_tags
from tidewalk.errors import DataError, counted, quoted

_NAMELESS = re.compile(r"column \d+")


def open_item_table(options: ReadOptions, item_column: str) -> Rows | None:
    """``item_column`` is the log's."""
    if "items" not in options:
        return None
    roles = Roles.of_item_table(options)
    rows = Rows(
        open_tables(options["items"], roles, options),
        roles,
        False,
        Habits({"item column": item_column}),
    )
    if not any(map(rows.has, ITEM_TABLE_TYPES)) and not _attribute_names(rows):
        raise roles.missing("tags", rows.tables[0].frame.columns, rows.tables[0].name)
    return rows


def item_table(rows: Rows, options: ReadOptions) -> pl.DataFrame:
    """One row an item. An item listed several times gets all its tags."""
    columns = {"item": rows.coded("item").decoded()}
    for role in ("title", "group"):
        if rows.has(role):
            columns[role] = as_text(rows.coded(role).decoded())
    if rows.has("tags"):
        columns["tags"] = split_tags(rows.coded("tags"), options).decoded().str.split(TAG_JOINER)
    absent = {name: dtype for name, dtype in ITEM_TABLE_TYPES.items() if name not in columns}
    table = pl.DataFrame(columns).with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in absent.items()
    )
    table = with_attributes(table.select("item", *ITEM_TABLE_TYPES), _attributes(rows, options))
    table = table.drop_nulls("item")
    if table["item"].is_duplicated().any():
        table = table.group_by("item").agg(
            pl.col("title", "group").drop_nulls().mode().sort().first(),
            pl.col("tags").explode().drop_nulls().unique().sort(),
            pl.exclude("item", *ITEM_TABLE_TYPES).drop_nulls().last(),
        )
    return table.sort("item")


def with_newer_items(events: Events, options: ReadOptions) -> tuple[Events, str]:
    """With the item table of ``options``, which is read as the log's own was; and a note of it."""
    remembered = dict(events.read_with)
    column = remembered.pop("habits", {}).get("item column", "")
    options = cast(ReadOptions, remembered | options)
    rows = open_item_table(options, column)
    assert rows is not None
    table, name = item_table(rows, options), rows.tables[0].name
    known = events.items.values
    if events.item_table is not None:
        known = stack_ids(known, events.item_table["item"]).unique(maintain_order=True)
    if not any(map(rows.has, ITEM_TABLE_TYPES)):  # or it may well be a launch
        count_matches(table, Ids(known), name)
    new = int((Ids(known).codes(table["item"]) < 0).sum())
    note = f"Read {counted(len(table), 'item')} from {name}, {new:,} of them new."
    return events.with_item_table(table), note + attribute_note(table, rows)


def attribute_note(table: pl.DataFrame, rows: Rows) -> str:
    if not (
        names := [f"{quoted(name)} ({_sort(c.dtype)})" for name, c in attributes_of(table).items()]
    ):
        return ""
    has_several = len(rows.kept) > len(table) and len(rows.tables) == 1
    return (
        f" Its attributes: {', '.join(names[:20])}{' and more' * (len(names) > 20)}."
        + " An item with several rows has its last value of each." * has_several
    )


def _sort(dtype: pl.DataType) -> str:
    if dtype == pl.Boolean:
        return "true or false"
    return "number" if dtype.is_numeric() else "time" if dtype.is_temporal() else "text"


def _attribute_names(rows: Rows) -> list[str]:
    """Columns of tags and groups are among them. A log has none: its columns are about people."""
    names: dict[str, str] = {}
    for table, roles in zip(rows.tables, rows.columns, strict=True):
        taken = [roles["item"], roles.get("title")]
        for name, dtype in () if is_log_header(table.frame.columns) else table.frame.schema.items():
            is_plain = dtype == pl.List(pl.String) or not (dtype.is_nested() or dtype == pl.Binary)
            if is_plain and name not in taken and not _NAMELESS.fullmatch(name):
                names.setdefault(name.casefold(), name)
    return list(names.values())[:MAX_ATTRIBUTES]


def _attributes(rows: Rows, options: ReadOptions) -> Columns:
    given = {name: rows.named(name) for name in _attribute_names(rows)}
    return typed(
        {n: c for n, c in given.items() if c is not None}, options.get("decimal"), rows.habits
    )


def count_matches(table: pl.DataFrame, items: Ids, name: str) -> int:
    matches = int((items.codes(table["item"]) >= 0).sum())
    if not matches:
        listed = ", ".join(map(quoted, table["item"].head(3))) or "none"
        raise DataError(
            f"No id in the item table {name} matches one in the log: it has {listed}, and the log "
            f"has {', '.join(map(quoted, items.values.head(3)))}. Ids match as text, leading zeros "
            "included. Check --item-col and --item-columns."
        )
    return matches
