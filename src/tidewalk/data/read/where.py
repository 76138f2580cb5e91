"""The ``where`` filter: an SQL condition on the log's columns."""

import re

import polars as pl

from tidewalk.data.read.expressions import (
    USES_TIMES,
    as_given,
    as_instants,
    as_truths,
    evaluated,
    parsed,
)
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.time_columns import date_parts, time_parts
from tidewalk.errors import SettingError, nearest, quoted
from tidewalk.runtime.jit import Array


def rows_where(condition: str, rows: Rows, times: pl.Series, decimal: str | None) -> Array:
    """Columns go by their own names or by their roles. ``times`` is in microseconds."""
    if not parsed(condition, "--where")[0]:
        raise SettingError(f"--where {quoted(condition)} names no column.")
    verdict = evaluated(
        condition, "--where", lambda name: _readings(name, condition, rows, times, decimal)
    )
    if verdict.dtype != pl.Boolean or len(verdict) != len(rows.kept):
        raise SettingError(f"--where {quoted(condition)} is not true or false for each row.")
    return verdict.fill_null(False).to_numpy()


def _readings(
    name: str, condition: str, rows: Rows, times: pl.Series, decimal: str | None
) -> list[pl.Series]:
    cells = rows.named(name)
    role_of = {column: role for role, column in rows.columns[0].items()}
    role = name.lower() if cells is None else role_of.get(cells.name, "")
    if cells is not None and cells.name in date_parts(rows.tables[0]).values():
        role = ""
    if (
        name.lower() == "time"
        and name in time_parts(rows.tables[0])
        and USES_TIMES.search(condition)
    ):
        role = "time"  # a column of times of day cannot be meant
    if role == "time":
        # Polars would compare an instant with a bare number as microseconds, and say nothing.
        if USES_TIMES.search(condition):
            return [times.cast(pl.Datetime("us"))]
        cells = rows.cells(role)
        seconds = times / 1e6 if cells.dtype.is_temporal() else cells
        given = as_given(seconds, decimal, rows.habits, rows.kept, is_id=True)
        if not (numbers := [one for one in given if one.dtype.is_numeric()]):
            raise SettingError(
                "In --where, write times in quotes and year first: time >= '2024-01-31 07:00:00'."
            )
        return numbers
    if cells is None and rows.has(role):
        cells = rows.cells(role)
    if cells is None:
        known = [*rows.tables[0].frame.columns, *rows.columns[0]]
        raise SettingError(
            f"--where names the column {quoted(name)}, which the log lacks. If it is text, put "
            f"it in single quotes. The nearest column is {quoted(nearest(name, known))}."
        )
    if re.search(r"(?i)(?<!')\b(true|false)\b(?!')", condition) and (truths := as_truths(cells)):
        return truths
    is_id = role in ("user", "item")
    may_be_times = not is_id and USES_TIMES.search(condition)
    instants = as_instants(cells, rows.habits, "--where") if may_be_times else []
    return instants + as_given(cells, decimal, rows.habits, rows.kept, is_id)
