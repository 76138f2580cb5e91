"""Convert two Arrow types that Polars does not take as they are: UUIDs, and fixed-offset times."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import polars as pl

from tidewalk.data.time_zones import zone_with

_UUID = "arrow.uuid"
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"

_lock = threading.RLock()


def from_arrow(load: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Call ``load``, and return its frame with UUIDs as dashed text, and times `in_zone`."""
    with _lock:
        with _lenient_polars():
            columns = [
                (_plain(column), getattr(column.dtype, "time_zone", None)) for column in load()
            ]
        return pl.DataFrame([in_zone(column, zone) if zone else column for column, zone in columns])


def in_zone(instants: pl.Series, zone: str) -> pl.Series:
    """Times in UTC as those of a zone. Polars knows no +05:30, so a place stands for an offset."""
    if offset := re.fullmatch(r"([-+])(\d\d):(\d\d)", zone):
        minutes = int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3]))
        first = instants.drop_nulls().head(1).dt.epoch("us").to_numpy()
        zone = zone_with(first, np.full(len(first), minutes))
    with suppress(pl.exceptions.PolarsError):
        return instants.dt.convert_time_zone(zone)
    return instants


def dashed(uuids: pl.Series) -> pl.Series:
    """Format binary UUIDs as dashed text."""
    digits = pl.first().bin.encode("hex")
    groups = [digits.str.slice(*group) for group in ((0, 8), (8, 4), (12, 4), (16, 4), (20, 12))]
    return uuids.to_frame().select(pl.concat_str(groups, separator="-")).to_series()


def _plain(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        stored = column.ext.storage()
        return dashed(stored) if column.dtype.ext_name() == _UUID else stored
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone not in (None, "UTC"):
        return column.dt.convert_time_zone("UTC")
    return column


@contextmanager
def _lenient_polars() -> Iterator[None]:
    """Let Polars accept fixed-offset zones and keep the UUID type.

    Both switches are the whole process's, so they are put back.
    """
    with ExitStack() as undo:
        if _ANY_ZONE not in os.environ:  # or Polars panics on a zone such as +05:30
            os.environ[_ANY_ZONE] = "1"
            undo.callback(os.environ.pop, _ANY_ZONE)
        if pl.get_extension_type(_UUID) in (None, "storage"):  # or a UUID looks like any bytes
            # Polars' built-in entry can be removed only after an attempt to register it again.
            with suppress(pl.exceptions.ComputeError):
                pl.register_extension_type(_UUID, as_storage=True)
            pl.unregister_extension_type(_UUID)
            undo.callback(pl.register_extension_type, _UUID, as_storage=True)
        yield
