"""The ``where`` filter: an SQL condition on the log's columns."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice, product

import polars as pl

from tidewalk.data.ids import as_text
from tidewalk.data.read.date_text import parse_dates
from tidewalk.data.read.habits import Habits
from tidewalk.data.read.numbers import is_blank, parse_numbers
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.sql import QUOTING, row_expression
from tidewalk.data.read.time_columns import date_parts
from tidewalk.errors import DataError, SettingError, nearest, quoted
from tidewalk.runtime.jit import Array

_MOST_TYPINGS = 64
_USES_TIMES = re.compile(r"(?i)'\d{4}-\d\d-\d\d|(extract|date_part|strftime) *\(")


def rows_where(condition: str, rows: Rows, times: pl.Series, decimal: str | None) -> Array:
    """Columns go by their own names or by their roles. ``times`` is in microseconds."""
    as_written = row_expression(condition, "--where")
    expressions = [
        row_expression(_rewritten(condition, typed), "--where") for typed in (True, False)
    ]
    names = list(dict.fromkeys(as_written.meta.root_names()))
    if not names:
        raise SettingError(f"--where {quoted(condition)} names no column.")
    # A text column of numbers serves as numbers or as text, whichever the condition needs.
    failures = []
    typings = product(*[_readings(name, condition, rows, times, decimal) for name in names])
    for expression, columns in product(expressions, islice(typings, _MOST_TYPINGS)):
        try:
            verdict = pl.DataFrame(dict(zip(names, columns, strict=True))).select(expression)
        except pl.exceptions.PolarsError as error:
            failures.append(error)
            continue
        if verdict.dtypes != [pl.Boolean] or len(verdict) != len(rows.kept):
            raise SettingError(f"--where {quoted(condition)} is not true or false for each row.")
        return verdict.to_series().fill_null(False).to_numpy()
    reason = str(failures[0]).splitlines()[0]
    raise SettingError(f"--where {quoted(condition)} cannot be used: {reason}. {QUOTING}")


def _rewritten(condition: str, typed_times: bool) -> str:
    """SQL takes a time or a number in quotes for text, and Polars ignores a time's offset."""

    def rewrite(token: re.Match[str]) -> str:
        if ordered := re.fullmatch(r"([<>]=? *)'(-?[\d.]+)'", token[0]):
            return ordered[1] + ordered[2]
        dated = re.fullmatch(r"(?i)(timestamp *)?'(\d{4}-\d\d-\d\d.*)'", token[0])
        if dated and (typed_times or dated[1]):
            with suppress(ValueError, OverflowError):
                moment = datetime.fromisoformat(re.sub(r" ?(UTC|Z)$", "Z", dated[2].upper()))
                moment = moment.astimezone(UTC) if moment.tzinfo else moment
                return f" TIMESTAMP '{moment.replace(tzinfo=None)}'"
        return token[0]

    return re.sub(
        r"""(?i)<>|[<>]=? *'-?[\d.]+'|(\b(date|timestamp) *)?'[^']*'|"[^"]*\"""", rewrite, condition
    )


def _readings(
    name: str, condition: str, rows: Rows, times: pl.Series, decimal: str | None
) -> list[pl.Series]:
    cells = rows.named(name)
    role_of = {column: role for role, column in rows.columns[0].items()}
    role = name.lower() if cells is None else role_of.get(cells.name, "")
    if cells is not None and cells.name in date_parts(rows.tables[0]).values():
        role = ""
    if role == "time":
        # Polars would compare an instant with a bare number as microseconds, and say nothing.
        if _USES_TIMES.search(condition):
            return [times.cast(pl.Datetime("us"))]
        cells = rows.cells(role)
        seconds = times / 1e6 if cells.dtype.is_temporal() else cells
        if not (
            numbers := [
                one for one in _as_given(seconds, role, rows, decimal) if one.dtype.is_numeric()
            ]
        ):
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
    if re.search(r"(?i)(?<!')\b(true|false)\b(?!')", condition) and cells.dtype == pl.String:
        truth = cells.str.strip_chars().str.to_lowercase()
        if truth.is_in(["true", "false", ""]).all():
            return [truth.replace("", None) == "true"]
    may_be_times = role not in ("user", "item") and _USES_TIMES.search(condition)
    instants = _as_instants(cells, rows.habits) if may_be_times else []
    return instants + _as_given(cells, role, rows, decimal)


def _as_given(cells: pl.Series, role: str, rows: Rows, decimal: str | None) -> list[pl.Series]:
    if cells.dtype.is_float() and (cells.abs() >= 2**53).any():
        # Or the number that it is compared with would be rounded to a float too.
        return [parse_numbers(as_text(cells), ".", exact=True), as_text(cells)]
    if cells.dtype.is_numeric():
        return [cells, as_text(cells)]
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return [cells]
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    try:
        numbers = parse_numbers(text, decimal, Habits(rows.habits), exact=True)
    except DataError:
        if role in ("user", "item", "time"):
            return [text]
        raise
    if not is_blank(text.filter(numbers.is_null().to_numpy() & rows.kept)).all():
        return [text]
    return [text, numbers] if role in ("user", "item") else [numbers, text]


def _as_instants(cells: pl.Series, habits: Habits) -> list[pl.Series]:
    """A further column of times, such as that of delivery, in UTC. Empty if it is not one."""
    if isinstance(cells.dtype, pl.Datetime):
        return [cells.dt.epoch("us").cast(pl.Datetime("us"))]
    if cells.dtype != pl.String:
        return []
    if not cells.drop_nulls().head(100).str.contains(r"\d[-/. ]\w+[-/., ]+\d").any():
        return []
    try:
        times = parse_dates(cells, Habits(habits))
    except DataError as error:
        raise DataError(
            f"--where cannot tell day from month in column {quoted(cells.name)}."
        ) from error
    return [times.cast(pl.Datetime("us"))] if is_blank(cells.filter(times.is_null())).all() else []
