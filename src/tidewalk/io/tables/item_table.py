"""Read item tables: titles, groups, tags and attributes by item."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import cast

import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.ids import Coded, Ids, as_text, stack_ids
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.data.items.catalogue import TAG_JOINER
from tidewalk.data.items.item_table import (
    ITEM_TABLE_TYPES,
    MAX_ATTRIBUTES,
    Columns,
    attributes_of,
    hidden_items,
    with_attributes,
)
from tidewalk.errors import DataError, counted, quoted
from tidewalk.io.events.charges import Lines, find_charges
from tidewalk.io.events.rows import Rows
from tidewalk.io.formats.sources import open_tables
from tidewalk.io.formats.table import Table
from tidewalk.io.options import ReadOptions
from tidewalk.io.parsing.attributes import typed
from tidewalk.io.parsing.spellings import respellings
from tidewalk.io.parsing.tags import joined_tags, split_tags
from tidewalk.io.schema.names import Roles, is_log_header
from tidewalk.io.schema.vocabulary import plain
from tidewalk.io.tables.item_rows import one_row_each, total_rows, under_parents, variant_columns

_NAMELESS = re.compile(r"column \d+")


def open_item_table(
    options: ReadOptions, item_column: str, log_ids: Callable[[], Ids]
) -> Rows | None:
    """Open the item table that ``options`` name, if any. ``item_column`` is the log's."""
    if "items" not in options:
        return None
    roles = replace(Roles.of_item_table(options), log_ids=(log_ids := cache(log_ids)))
    rows = Rows(
        open_tables(options["items"], roles, options),
        roles,
        False,
        InferredSchema({"item column": item_column}),
    )
    rows = _of_items(rows, roles, log_ids)
    if not any(map(rows.has, ITEM_TABLE_TYPES)) and not _attribute_names(rows):
        raise roles.missing("tags", rows.tables[0].frame.columns, rows.tables[0].name)
    return rows


def _of_items(rows: Rows, roles: Roles, log_ids: Callable[[], Ids]) -> Rows:
    """Drop any rows of totals, and put variants under the ids that the log has."""
    tables, notes = [], []
    for table, columns in zip(rows.tables, rows.columns, strict=True):
        table = spelled_as_in_log(table, columns["item"], log_ids())
        if totals := total_rows(table, columns["item"], log_ids):
            words = table.frame[columns["item"]].gather(totals).unique(maintain_order=True)
            notes += [f"{quoted(word)} is a row of totals, and no item." for word in words]
            table = replace(table, frame=table.frame.filter(~pl.int_range(pl.len()).is_in(totals)))
        tables.append(under_parents(table, columns["item"], log_ids))
    if any(new is not old for new, old in zip(tables, rows.tables, strict=True)):
        rows = Rows(tables, roles, False, rows.inferred)
        rows.notes += notes
    return rows


def spelled_as_in_log(table: Table, item: str, log_ids: Ids) -> Table:
    """Respell the ids in a column that differ from the log's only in their kind of space."""
    if table.frame[item].dtype != pl.String:
        return table
    ids = table.frame[item].str.strip_chars()
    spelled = respellings(ids.unique(), log_ids.text)
    return (
        replace(table, frame=table.frame.with_columns(ids.replace(spelled))) if spelled else table
    )


def item_table(rows: Rows, options: ReadOptions) -> pl.DataFrame:
    """Build the item table, with one row an item. An item listed several times gets all its tags."""
    columns = {"item": rows.coded("item").decoded()}
    for role in ("title", "group"):
        if rows.has(role):
            columns[role] = as_text(rows.coded(role).decoded())
    if rows.has("tags"):
        columns["tags"] = _tags(rows.cells("tags"), options)
        # Gorse keeps an item's tags in two columns.
        for name in () if "tags_col" in options else rows.spare_columns(lists=True):
            if {plain(name), plain(rows.columns[0].get("tags", ""))} == {"labels", "categories"}:
                more = _tags(joined_tags(cast(pl.Series, rows.named(name))), options)
                both = columns["tags"].fill_null([]).list.set_union(more.fill_null([])).list.sort()
                columns["tags"] = pl.select(pl.when(both.list.len() > 0).then(both)).to_series()
    absent = {name: dtype for name, dtype in ITEM_TABLE_TYPES.items() if name not in columns}
    table = pl.DataFrame(columns).with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in absent.items()
    )
    attributes = read_attributes(rows, options.get("decimal"))
    table = with_attributes(table.select("item", *ITEM_TABLE_TYPES), attributes)
    table = table.drop_nulls("item")
    if table["item"].is_duplicated().any():
        variants = variant_columns(table)
        if variants:
            rows.notes.append(
                f"An item's rows with another {' or '.join(quoted(name[1:]) for name in variants)} "
                "are its variants: their stock adds up, and its price is their lowest."
            )
        elif len(rows.tables) == 1 and attributes_of(table):
            rows.notes.append("An item with several rows has its last value of each.")
        table = one_row_each(table, variants, rows.notes)
    if hidden := len(hidden_items(table)):
        rows.notes.append(f"{counted(hidden, 'item is', 'items are')} hidden, and so in no list.")
    return table.sort("item")


def _tags(cells: pl.Series, options: ReadOptions) -> pl.Series:
    return split_tags(Coded.of(cells), options).decoded().str.split(TAG_JOINER)


def with_newer_items(events: Events, options: ReadOptions) -> tuple[Events, str]:
    """Add the item table of ``options`` to a log, reading it as the log's own was, and give a note too."""
    remembered = dict(events.read_with)
    column = remembered.pop("habits", {}).get("item column", "")
    options = cast(ReadOptions, remembered | options)
    known = events.items.values
    if events.item_table is not None:
        known = stack_ids(known, events.item_table["item"]).unique(maintain_order=True)
    rows = open_item_table(options, column, lambda: Ids(known))
    assert rows is not None
    table, name = item_table(rows, options), rows.tables[0].name
    if not any(map(rows.has, ITEM_TABLE_TYPES)):  # or it may well be a launch
        count_matches(table, Ids(known), name)
    new = int((Ids(known).codes(table["item"]) < 0).sum())
    note = f"Read {counted(len(table), 'item')} from {name}, {new:,} of them new."
    lines = Lines(events.rows, table, events.items.text)
    charges, notes = find_charges(lines, options, events.charges)
    note = " ".join([note + attribute_note(table, rows), *notes])
    return events.with_item_table(table).with_charges(charges), note


def attribute_note(table: pl.DataFrame, rows: Rows) -> str:
    """The text that lists a table's attributes, followed by its reading notes."""
    names = [f"{quoted(name)} ({_type_name(c.dtype)})" for name, c in attributes_of(table).items()]
    listed = f" Its attributes: {', '.join(names[:20])}{' and more' * (len(names) > 20)}."
    return listed * bool(names) + "".join(f" {note}" for note in rows.notes)


def _type_name(dtype: pl.DataType) -> str:
    if dtype == pl.Boolean:
        return "true or false"
    return "number" if dtype.is_numeric() else "time" if dtype.is_temporal() else "text"


def _attribute_names(rows: Rows) -> list[str]:
    """The columns that are attributes, tags and groups among them.

    A log has none of items: its columns are about people.
    """
    names: dict[str, str] = {}
    for table, roles in zip(rows.tables, rows.columns, strict=True):
        taken = [roles.get(role) for role in ("item", "title", "user")]
        is_log = "item" in roles and is_log_header(table.frame.columns)
        for name, dtype in () if is_log else table.frame.schema.items():
            is_plain = dtype == pl.List(pl.String) or not (dtype.is_nested() or dtype == pl.Binary)
            if is_plain and name not in taken and not _NAMELESS.fullmatch(name):
                names.setdefault(name.casefold(), name)
    return list(names.values())[:MAX_ATTRIBUTES]


def read_attributes(rows: Rows, decimal: str | None) -> Columns:
    """The attributes of an item or user table, each in the type that its cells show."""
    given = {name: rows.named(name) for name in _attribute_names(rows)}
    return typed({n: c for n, c in given.items() if c is not None}, decimal, rows.inferred)


def count_matches(table: pl.DataFrame, items: Ids, name: str) -> int:
    """Count the item table's ids that the log has, and raise if there are none."""
    matches = int((items.codes(table["item"]) >= 0).sum())
    if not matches:
        listed = ", ".join(map(quoted, table["item"].head(3))) or "none"
        raise DataError(
            f"No id in the item table {name} matches one in the log: it has {listed}, and the log "
            f"has {', '.join(map(quoted, items.values.head(3)))}. Ids match as text, leading zeros "
            "included. Check `item_col=` and `item_columns=`."
        )
    return matches
