"""Read user tables: attributes by user."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import polars as pl

from tidewalk.data.decimals import as_json_numbers
from tidewalk.data.events import Events
from tidewalk.data.ids import Ids, as_text, same_type, stack_ids
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.data.items.item_table import with_attributes
from tidewalk.errors import DataError, counted, quoted
from tidewalk.io.events.exported import unguarded
from tidewalk.io.events.placeholders import none_words
from tidewalk.io.events.rows import Rows
from tidewalk.io.formats.sources import open_tables
from tidewalk.io.options import ReadOptions
from tidewalk.io.schema.names import Roles
from tidewalk.io.tables.item_rows import total_rows
from tidewalk.io.tables.item_table import attribute_note, read_attributes, spelled_as_in_log

_OF_ANY_TEXT = ("sep", "no_quotes", "encoding")


def read_users(
    log: Events, options: Mapping[str, Any], must_match: bool
) -> tuple[pl.DataFrame, str]:
    """Read the user table that ``options`` name, with ids as in ``log``, and give a note too."""
    options, known = log.read_with | dict(options), log.rows.columns["user"].ids
    if log.user_table is not None:
        known = Ids(stack_ids(known.values, log.user_table["user"]).unique(maintain_order=True))
    rows = _rows(known, options)
    name, columns = rows.tables[0].name, read_attributes(rows, options.get("decimal"))
    if not columns:
        raise DataError(
            f"As a user table, {name} has no named column but that of its users. Name any others "
            "with `user_columns='user,country'`."
        )
    ids = same_type(rows.coded("user").decoded(), known.values).alias("user")
    table = with_attributes(ids.to_frame(), {n: as_json_numbers(c) for n, c in columns.items()})
    nobody = list(none_words(options, "user", known))
    table = table.filter(~as_text(ids).is_in(nobody).fill_null(True))
    if table["user"].is_duplicated().any():
        rows.notes.append("A user with several rows has their last value of each.")
        table = table.group_by("user").agg(pl.all().drop_nulls().last())
    table = table.sort("user")
    if must_match and len(known) and not (known.codes(table["user"]) >= 0).any():
        raise DataError(
            f"No id in the user table{'' if name == 'the table' else f' {name}'} matches one in the log: it has "
            f"{', '.join(map(quoted, table['user'].head(3))) or 'none'}, and the log has "
            f"{', '.join(map(quoted, known.values.head(3)))}. Ids match as text, leading zeros "
            "included. Check `user_col=` and `user_columns=`."
        )
    matches = int((log.users.codes(table["user"]) >= 0).sum())
    return table, (
        f"Read {name} ({rows.tables[0].format}): user={quoted(rows.columns[0]['user'])}. It has "
        f"{counted(len(table), 'user')}, {matches:,} of them with events."
        + attribute_note(table, rows)
    )


def _rows(known: Ids, options: Mapping[str, Any]) -> Rows:
    column = options.get("habits", {}).get("user column", "")
    roles = replace(Roles.of_user_table(options, column), log_ids=lambda: known)
    reading = cast(ReadOptions, {name: options[name] for name in _OF_ANY_TEXT if name in options})
    tables = open_tables(options["users"], roles, reading)
    rows = Rows(tables, roles, False, InferredSchema({"user column": column}))
    tables = []
    for table, columns in zip(rows.tables, rows.columns, strict=True):
        if columns["user"] == "user":  # as in the file that `export` writes
            table = unguarded(table)
        table = spelled_as_in_log(table, columns["user"], known)
        if totals := total_rows(table, columns["user"], lambda: known):
            words = table.frame[columns["user"]].gather(totals).unique(maintain_order=True)
            rows.notes += [f"{quoted(word)} is a row of totals, and no user." for word in words]
            table = replace(table, frame=table.frame.filter(~pl.int_range(pl.len()).is_in(totals)))
        tables.append(table)
    rows.replace_tables(tables)
    return rows
