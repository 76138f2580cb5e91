"""Keep a spreadsheet from running CSV cells as formulas, by a leading apostrophe."""

import polars as pl

_FORMULA = r"=|[-+@].*[^\p{L}\p{N}_.-]"


def with_guard(cells: pl.Series) -> tuple[pl.Series, int]:
    """The cells with an apostrophe before each formula, and how many those are."""
    # Comparing first characters is far quicker than the pattern, and clears most columns.
    if not ((cells < ".") | ((cells >= "=") & (cells < "A"))).any():
        return cells, 0
    is_formula = cells.str.contains(f"(?s)^({_FORMULA})").fill_null(False)
    return ("'" + cells).zip_with(is_formula, cells).alias(cells.name), int(is_formula.sum())


def without_guard(cells: pl.Expr) -> pl.Expr:
    """Undo `with_guard`."""
    return cells.str.replace(f"(?s)^'({_FORMULA})", "${1}")
