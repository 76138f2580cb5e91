"""The ``where`` filter: an SQL condition on the log's columns."""

from collections.abc import Mapping
from itertools import islice, product

import polars as pl

from tidewalk.errors import DataError, SettingError, nearest, quoted
from tidewalk.events.ids import as_text
from tidewalk.reading.numbers import is_blank, parse_numbers
from tidewalk.reading.rows import Rows
from tidewalk.runtime.jit import Array

_MOST_TYPINGS = 64


def rows_where(
    condition: str, rows: Rows, parsed: Mapping[str, pl.Series], decimal: str | None
) -> Array:
    """Columns go by their own names or by their roles; ``parsed`` has those already typed."""
    try:
        expression = pl.sql_expr(condition)
    except pl.exceptions.PolarsError as error:
        raise _unusable(condition, error) from error
    names = list(dict.fromkeys(expression.meta.root_names()))
    if not names:
        raise SettingError(f"--where {quoted(condition)} names no column.")
    # A text column of numbers serves as numbers or as text, whichever the condition needs.
    failures = []
    typings = product(*[_readings(name, rows, parsed, decimal) for name in names])
    for columns in islice(typings, _MOST_TYPINGS):
        try:
            verdict = pl.DataFrame(dict(zip(names, columns, strict=True))).select(expression)
        except pl.exceptions.PolarsError as error:
            failures.append(error)
            continue
        if verdict.dtypes != [pl.Boolean] or len(verdict) != len(rows.kept):
            raise SettingError(f"--where {quoted(condition)} is not true or false for each row.")
        return verdict.to_series().fill_null(False).to_numpy()
    raise _unusable(condition, failures[0])


def _readings(
    name: str, rows: Rows, parsed: Mapping[str, pl.Series], decimal: str | None
) -> list[pl.Series]:
    cells = rows.named(name)
    role_of = {column: role for role, column in rows.columns[0].items()}
    role = name.lower() if cells is None else role_of.get(cells.name, "")
    if role in parsed:
        return [parsed[role]]
    if cells is None and rows.has(role):
        cells = rows.cells(role)
    if cells is None:
        known = [*rows.tables[0].frame.columns, *rows.columns[0]]
        raise SettingError(
            f"--where names the column {quoted(name)}, which the log lacks. Did you mean "
            f"{quoted(nearest(name, known))}? Text goes in single quotes: Country = 'France'."
        )
    if cells.dtype.is_numeric():
        return [cells, as_text(cells)]
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return [cells]
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    try:
        numbers = parse_numbers(text, decimal)
    except DataError:
        if role in ("user", "item"):
            return [text]
        raise
    if not is_blank(text.filter(numbers.is_null().to_numpy() & rows.kept)).all():
        return [text]
    return [text, numbers] if role in ("user", "item") else [numbers, text]


def _unusable(condition: str, error: Exception) -> SettingError:
    return SettingError(f"--where {quoted(condition)} cannot be used: {str(error).splitlines()[0]}")
