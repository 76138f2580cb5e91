"""Parse numbers as spreadsheets in different countries write them."""

import polars as pl

from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.errors import DataError, SettingError, quoted
from tidewalk.runtime.jit import Array

_DECIMAL_DIGITS = 38


def parse_numbers(
    column: pl.Series,
    decimal: str | None = None,
    inferred: InferredSchema | None = None,
    exact: bool = False,
) -> pl.Series:
    """Parse a column into floats, with null for a cell that is empty or not a finite number.

    With ``exact``, text that floats would round to another whole number comes as decimals.
    """
    if decimal not in (None, ".", ","):
        raise SettingError(f"`decimal=` must be . or , not {quoted(decimal)}.")
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return _finite(column.cast(pl.Float64))
    if column.dtype.is_nested():
        raise DataError(f"Column {quoted(column.name)} holds {column.dtype}, not numbers.")
    column = column.cast(pl.String)
    cells = column.drop_nulls().unique().sort()
    digits = {mark: _digits(cells, mark) for mark in decimal or ".,"}
    readings = {mark: _finite(text.cast(pl.Float64, strict=False)) for mark, text in digits.items()}
    fewest = min(reading.null_count() for reading in readings.values())
    marks = [mark for mark, reading in readings.items() if reading.null_count() == fewest]
    mark, *rivals = marks if inferred is None else inferred.narrow("decimal mark", marks)
    best = readings[mark]
    if rivals and len(doubtful := cells.filter(best.ne_missing(readings[rivals[0]]))):
        raise DataError(
            f"In column {quoted(column.name)}, {quoted(doubtful[0])} could hold a decimal mark or "
            "a thousands separator. Say which mark is the decimal one with `decimal='.'` or `decimal=','`"
        )
    if exact and (best.abs() >= 2**53).any():
        best = _as_decimals(digits[mark], best)
    return column.replace_strict(cells, best, default=None, return_dtype=best.dtype)


def as_numbers(
    text: pl.Series, decimal: str | None, inferred: InferredSchema, kept: Array | bool = True
) -> pl.Series | None:
    """The column as numbers, or None if it is not.

    Floats, or decimals where floats would round them. Only the ``kept`` rows must be numbers.
    """
    numbers = parse_numbers(text, decimal, InferredSchema(inferred), exact=True)
    return numbers if is_blank(text.filter(numbers.is_null().to_numpy() & kept)).all() else None


def lenient_numbers(column: pl.Series, decimal: str | None) -> pl.Series:
    """Parse numbers in a column that nobody asked for, where a doubtful decimal mark is no error."""
    if column.dtype == pl.String and decimal != ",":
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.null_count() == column.null_count():
            return _finite(numbers)
    readings = [parse_numbers(column, decimal or ".")]
    if readings[0].null_count() > column.null_count():
        readings.append(parse_numbers(column, "." if decimal == "," else ","))
    if decimal is None:
        readings.sort(key=pl.Series.null_count)
    return readings[0].fill_null(readings[-1])


BLANKS = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"]


def is_blank(column: pl.Series) -> pl.Series:
    """Cells that are empty, or hold one of the usual words for that."""
    if column.dtype.is_float():
        return column.fill_nan(None).is_null()
    if column.dtype != pl.String:
        return column.is_null()
    return column.str.strip_chars().str.to_lowercase().is_in(BLANKS).fill_null(True)


def _digits(cells: pl.Series, mark: str) -> pl.Series:
    """The cells as a programmer would write them, given their decimal mark."""
    thousands = "," if mark == "." else "."
    text = (
        cells.str.replace_all(r"[\s'’\p{Sc}]", "")
        .str.replace("−", "-")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")  # accountants' negatives
    )
    grouped = text.str.contains(
        rf"^[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}([{mark}]\d*)?$"
    )
    usable = grouped | ~text.str.contains(thousands, literal=True)
    text = text.str.replace_all(thousands, "", literal=True).str.replace(mark, ".", literal=True)
    return text.set(~usable, None)


def _as_decimals(digits: pl.Series, floats: pl.Series) -> pl.Series:
    """Parse decimals, with as many places as the largest number leaves room for."""
    room = _DECIMAL_DIGITS - len(f"{floats.abs().max():.0f}")  # type: ignore[str-bytes-safe]
    if room < 0:
        return floats
    # Half of the room stays free for arithmetic.
    places = digits.str.extract(r"\.(\d+)").str.len_bytes().fill_null(0).to_numpy().max()
    scale = min(room, max(int(places), room // 2))
    return digits.cast(pl.Decimal(_DECIMAL_DIGITS, scale), strict=False)


def _finite(numbers: pl.Series) -> pl.Series:
    return numbers.set(~numbers.is_finite().fill_null(True), None)
