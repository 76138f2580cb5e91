"""Make results into data frames of the caller's library.

For one list, the libraries' usual ways to build a frame would take longer than the list did.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, Library
from tidewalk.runtime.jit import Array

Column = pl.Series | Array


def to_library(frame: pl.DataFrame, library: Library) -> Frame:
    """Convert a Polars frame to that library's."""
    if library == "polars":
        return frame
    return frame_of({cells.name: cells for cells in frame.get_columns()}, library)


def frame_of(columns: Mapping[str, Column], library: Library = "polars") -> Frame:
    """A frame of these columns, in Polars if the library is not installed, as a saved model's may not be."""
    if library == "pandas" and find_spec(library):
        return _pandas_frame(list(map(_pandas_cells, columns.values())), _header(*columns).view())
    first, *others = (_series(cells).alias(name) for name, cells in columns.items())
    frame = first.to_frame().hstack(others, in_place=True)
    return frame.to_arrow() if library == "pyarrow" and find_spec(library) else frame


def _series(cells: Column) -> pl.Series:
    return pl.Series(cells) if isinstance(cells, np.ndarray) else cells


def _pandas_frame(columns: list[Any], header: Any) -> Frame:
    import pandas as pd

    if not hasattr(pd.api, "internals") or any(isinstance(one, pd.Series) for one in columns):
        return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(header, axis=1)
    blocks = [
        (
            one[None] if isinstance(one, np.ndarray | pd.arrays.DatetimeArray) else one,
            np.array([place]),
        )
        for place, one in enumerate(columns)
    ]
    return pd.api.internals.create_dataframe_from_blocks(
        blocks, pd.RangeIndex(len(columns[0])), header
    )


def _pandas_cells(cells: Column) -> Any:
    return cells if isinstance(cells, np.ndarray) else _to_pandas(cells)


@cache
def _arrow_text() -> Any:
    """pandas' type for text, if that is kept in Arrow."""
    dtype = _header("").dtype
    return dtype if getattr(dtype, "storage", "") == "pyarrow" else None


@cache
def _utc() -> Any:
    import pandas as pd

    return pd.DatetimeTZDtype("us", "UTC")


@lru_cache(64)
def _header(*names: str) -> Any:
    import pandas as pd

    return pd.Index(names)


def _to_pandas(column: pl.Series) -> Any:
    import pandas as pd

    dtype = column.dtype
    if dtype.is_integer() or dtype.is_float():
        return column.to_numpy(writable=True)
    if dtype == pl.String and (text := _arrow_text()) is not None:
        return text.construct_array_type()(
            column.to_arrow(compat_level=pl.CompatLevel.oldest()), dtype=text
        )
    if dtype == pl.Datetime("us", "UTC"):
        return pd.array(column.to_numpy(), _utc())
    if find_spec("pyarrow"):  # quicker, since text need not become Python objects
        return column.to_pandas()
    if column.dtype in (pl.Categorical, pl.Enum):
        return pd.Series(column.to_numpy(), dtype="category")
    values = pd.Series(
        column.to_numpy(writable=True), dtype=str if column.dtype == pl.String else None
    )
    if column.dtype == pl.Date:
        return values.astype("datetime64[ms]")
    zone = getattr(column.dtype, "time_zone", None)
    return values.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else values
