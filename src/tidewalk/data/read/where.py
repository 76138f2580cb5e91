"""The ``where`` filter: an SQL condition on the log's columns."""

import re
from itertools import islice, product

import polars as pl

from tidewalk.data.ids import as_text
from tidewalk.data.read.numbers import is_blank, parse_numbers
from tidewalk.data.read.rows import Rows
from tidewalk.errors import DataError, SettingError, nearest, quoted
from tidewalk.runtime.jit import Array

_MOST_TYPINGS = 64


def rows_where(condition: str, rows: Rows, times: pl.Series, decimal: str | None) -> Array:
    """Columns go by their own names or by their roles. ``times`` is in microseconds."""
    try:
        expressions = [pl.sql_expr(_rewritten(condition, typed)) for typed in (True, False)]
    except pl.exceptions.PolarsError as error:
        raise _unusable(condition, error) from error
    names = list(dict.fromkeys(expressions[0].meta.root_names()))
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
    raise _unusable(condition, failures[0])


def _rewritten(condition: str, typed_times: bool) -> str:
    """SQL takes a bare ``user`` for a function, and a date or a number in quotes for text."""

    def rewrite(token: re.Match[str]) -> str:
        if token[0].lower() == "user":
            return f'"{token[0]}"'
        if ordered := re.fullmatch(r"([<>]=? *)'(-?[\d.]+)'", token[0]):
            return ordered[1] + ordered[2]
        is_date = re.fullmatch(r"'\d{4}-\d\d-\d\d([ T][\d:.]+)?'", token[0])
        return f"TIMESTAMP {token[0]}" if typed_times and is_date else token[0]

    return re.sub(
        r"""(?i)<>|[<>]=? *'-?[\d.]+'|(\b(date|timestamp) +)?'[^']*'|"[^"]*"|\buser\b""",
        rewrite,
        condition,
    )


def _readings(
    name: str, condition: str, rows: Rows, times: pl.Series, decimal: str | None
) -> list[pl.Series]:
    cells = rows.named(name)
    role_of = {column: role for role, column in rows.columns[0].items()}
    role = name.lower() if cells is None else role_of.get(cells.name, "")
    if role == "time":
        # Polars would compare an instant with a bare number as microseconds, and say nothing.
        if re.search(r"(?i)'\d{4}-\d\d-\d\d|(extract|date_part|strftime) *\(", condition):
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
    return _as_given(cells, role, rows, decimal)


def _as_given(cells: pl.Series, role: str, rows: Rows, decimal: str | None) -> list[pl.Series]:
    if cells.dtype.is_numeric():
        return [cells, as_text(cells)]
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return [cells]
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    try:
        numbers = parse_numbers(text, decimal)
    except DataError:
        if role in ("user", "item", "time"):
            return [text]
        raise
    if not is_blank(text.filter(numbers.is_null().to_numpy() & rows.kept)).all():
        return [text]
    return [text, numbers] if role in ("user", "item") else [numbers, text]


def _unusable(condition: str, error: Exception) -> SettingError:
    return SettingError(
        f"--where {quoted(condition)} cannot be used: {str(error).splitlines()[0]}. "
        "Text and dates go in single quotes, and names with spaces in double quotes."
    )
