"""Numbers as spreadsheets in different countries write them."""

import polars as pl

from tidewalk.errors import DataError, SettingError, quoted


def parse_numbers(column: pl.Series, decimal: str | None = None) -> pl.Series:
    """Floats, with null for a cell that is empty or not a finite number."""
    if decimal not in (None, ".", ","):
        raise SettingError(f"--decimal must be . or , not {quoted(decimal)}.")
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return _finite(column.cast(pl.Float64))
    if column.dtype.is_nested():
        raise DataError(f"Column {quoted(column.name)} holds {column.dtype}, not numbers.")
    column = column.cast(pl.String)
    cells = column.drop_nulls().unique().sort()
    readings = [_read(cells, mark) for mark in decimal or ".,"]
    fewest = min(reading.null_count() for reading in readings)
    best, *rivals = [reading for reading in readings if reading.null_count() == fewest]
    if rivals and len(doubtful := cells.filter(best.ne_missing(rivals[0]))):
        raise DataError(
            f"In column {quoted(column.name)}, {quoted(doubtful[0])} could hold a decimal mark or "
            "a thousands separator. Say which mark is the decimal one with --decimal . or --decimal ,"
        )
    return column.replace_strict(cells, best, default=None, return_dtype=pl.Float64)


def is_blank(column: pl.Series) -> pl.Series:
    """Cells that are empty, or hold one of the usual words for that."""
    if column.dtype.is_float():
        return column.fill_nan(None).is_null()
    if column.dtype != pl.String:
        return column.is_null()
    blanks = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"]
    return column.str.strip_chars().str.to_lowercase().is_in(blanks).fill_null(True)


def _read(cells: pl.Series, mark: str) -> pl.Series:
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
    return _finite(text.cast(pl.Float64, strict=False).set(~usable, None))


def _finite(numbers: pl.Series) -> pl.Series:
    return numbers.set(~numbers.is_finite().fill_null(True), None)
