"""Item tables: titles, groups and tags by item."""

import polars as pl

from tidewalk.data.catalogue import TAG_JOINER
from tidewalk.data.ids import Ids, as_text
from tidewalk.data.read.habits import Habits
from tidewalk.data.read.names import Roles
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.sources import open_tables
from tidewalk.data.read.tags import split_tags
from tidewalk.errors import DataError, quoted

ITEM_TABLE_TYPES = {"title": pl.String(), "group": pl.String(), "tags": pl.List(pl.String)}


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
    if not any(map(rows.has, ITEM_TABLE_TYPES)):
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
    table = pl.DataFrame(columns).drop_nulls("item")
    table = table.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in absent.items())
    if table["item"].is_duplicated().any():
        table = table.group_by("item").agg(
            pl.col("title", "group").drop_nulls().mode().sort().first(),
            pl.col("tags").explode().drop_nulls().unique().sort(),
        )
    return table.select("item", *ITEM_TABLE_TYPES).sort("item")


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
