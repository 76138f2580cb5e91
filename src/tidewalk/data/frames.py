"""Convert tables from the caller's data frame library to Polars."""

from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
import polars as pl

from tidewalk.data.arrow import from_arrow, in_zone
from tidewalk.data.ids import id_text
from tidewalk.errors import DataError

Library = Literal["polars", "pandas", "pyarrow"]
Frame = Any
"""A Polars or pandas data frame, or an Arrow table."""

_MOST_FIELDS = 1000  # with more, the keys are data
_LISTS = (list, tuple, set, np.ndarray)
# Not datetime: each cell may have its own zone, which its text keeps.
_SCALARS = {str, int, float, bool, bytes, Decimal, date, time, timedelta}


def library_of(source: object) -> Library | None:
    """The library of a table, or None for anything that is not a table."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return "polars"
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return "pandas"
    is_table = hasattr(source, "__arrow_c_stream__") and not hasattr(source, "dtype")
    return "pyarrow" if is_table else None


def to_polars(table: Frame) -> pl.DataFrame:
    if library_of(table) == "pyarrow":
        return from_arrow(lambda: pl.DataFrame(table))
    if library_of(table) == "polars":
        frame = table.collect() if isinstance(table, pl.LazyFrame) else table
        return frame.with_columns(
            column_of(cells.to_list()).alias(cells.name)
            for cells in frame
            if cells.dtype == pl.Object
        )
    if table.columns.has_duplicates:
        raise DataError(f"Two columns are called {table.columns[table.columns.duplicated()][0]!r}.")
    if any(name is not None and name not in table.columns for name in table.index.names):
        table = table.reset_index()
    return pl.DataFrame({str(name): _pandas_column(table[name]) for name in table.columns})


def column_of(cells: list[Any]) -> pl.Series:
    """Python values as a column. Mixed ones, such as 85123 and "85123A", share only their text."""
    kinds = set(map(type, cells)) - {type(None)}
    if dict in kinds and (records := _records(cells)) is not None:
        return records
    if any(issubclass(kind, _LISTS) for kind in kinds):
        rows = [cell if cell is None or isinstance(cell, _LISTS) else [cell] for cell in cells]
        elements = [one for row in rows if row is not None for one in row]
        if (records := _records(elements)) is not None:
            ends = accumulate(0 if row is None else len(row) for row in rows)
            return pl.Series([records[start:end] for start, end in pairwise([0, *ends])])
        texts = [None if row is None else _texts(row) for row in rows]
        return pl.Series(texts, dtype=pl.List(pl.String))
    if any(issubclass(kind, np.number) for kind in kinds):
        cells = [cell.item() if isinstance(cell, np.number) else cell for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int, float} and all(abs(cell or 0) < 2**53 for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    if len(kinds) == 1 and kinds <= _SCALARS:
        with suppress(OverflowError, TypeError, RuntimeError, pl.exceptions.PolarsError):
            return pl.Series(cells)
    return pl.Series(_texts(cells), dtype=pl.String)


def _records(cells: list[Any]) -> pl.Series | None:
    """Dicts as a column of records, if that is what the cells hold."""
    dicts = [cell if isinstance(cell, dict) else {} for cell in cells]
    fields = dict.fromkeys(field for cell in dicts for field in cell)
    if not 0 < len(fields) <= _MOST_FIELDS:
        return None
    columns = {str(field): column_of([cell.get(field) for cell in dicts]) for field in fields}
    return pl.DataFrame(columns).to_struct()


def _texts(cells: Any) -> list[str | None]:
    return [None if cell is None else id_text(cell) for cell in cells]


def _pandas_column(column: Any) -> pl.Series:
    """Convert a pandas column. Polars' own conversion needs pyarrow, and refuses mixed cells."""
    dtype = column.dtype
    if getattr(dtype, "storage", "").startswith("pyarrow"):
        return from_arrow(lambda: pl.DataFrame({"": column.array.__arrow_array__()})).to_series()
    if dtype.name == "category":
        labels = _pandas_column(dtype.categories.to_series()).extend_constant(None, 1)
        return labels.gather(column.cat.codes.to_numpy(np.int32))
    if dtype.kind == "M":
        instants = pl.Series(column.to_numpy("datetime64[us]"))
        if not hasattr(dtype, "tz"):
            return instants
        return in_zone(
            instants.dt.replace_time_zone("UTC"),
            str(dtype.tz).replace("UTC+", "+").replace("UTC-", "-"),
        )
    if dtype.kind == "m":
        return pl.Series(column.to_numpy("timedelta64[us]"))
    if dtype.kind in "biuf" and isinstance(dtype, np.dtype):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = pl.Series(column.to_numpy(dtype.numpy_dtype, na_value=0))
        return values.set(pl.Series(column.isna().to_numpy()), None)
    cells = column.to_numpy(object, copy=True)
    cells[column.isna().to_numpy()] = None
    return column_of(cells.tolist())


def on_all_cores(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """Evaluate an expression of ``pl.first()`` in parallel.

    A Series' own methods keep to one core.
    """
    engine: Any = "streaming" if len(cells) > 100_000 else "in-memory"
    return cells.to_frame().lazy().select(expression).collect(engine=engine).to_series()
