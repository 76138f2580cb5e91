"""To and from the caller's data frame library."""

from typing import Any, Literal

import polars as pl

from tidewalk.data.ids import id_text
from tidewalk.errors import DataError

Library = Literal["polars", "pandas", "pyarrow"]
Frame = Any
"""A Polars or pandas data frame, or an Arrow table."""


def library_of(source: object) -> Library | None:
    """The library of a table, or None for anything that is not a table."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return "polars"
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return "pandas"
    is_table = hasattr(source, "__arrow_c_stream__") and not hasattr(source, "dtype")
    return "pyarrow" if is_table else None


def to_polars(table: Frame) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if library_of(table) != "pandas":
        return pl.DataFrame(table)
    if table.columns.has_duplicates:
        raise DataError(f"Two columns are called {table.columns[table.columns.duplicated()][0]!r}.")
    if any(name is not None and name not in table.columns for name in table.index.names):
        table = table.reset_index()
    return pl.DataFrame({str(name): _pandas_column(table[name]) for name in table.columns})


def to_library(frame: pl.DataFrame, library: Library) -> Frame:
    if library == "polars":
        return frame
    return frame.to_pandas() if library == "pandas" else frame.to_arrow()


def _pandas_column(column: Any) -> pl.Series:
    import pyarrow as pa

    try:
        values = pa.array(column, from_pandas=True)
        if not isinstance(values.type, pa.BaseExtensionType):
            return pl.Series(values)
    except (pa.ArrowException, OverflowError):
        pass
    # Mixed cells, such as the codes 85123 and "85123A", have only their text in common.
    cells = [None if gap else cell for cell, gap in zip(column, column.isna(), strict=True)]
    if any(isinstance(cell, list | tuple | set) for cell in cells):
        rows = [cell if isinstance(cell, list | tuple | set | None) else [cell] for cell in cells]
        return pl.Series(
            [row and list(map(id_text, row)) for row in rows], dtype=pl.List(pl.String)
        )
    return pl.Series([None if cell is None else id_text(cell) for cell in cells], dtype=pl.String)
