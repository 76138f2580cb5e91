"""Convert two Arrow types that Polars does not take as they are: UUIDs, and fixed-offset times."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import polars as pl

_UUID = "arrow.uuid"
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"

_lock = threading.RLock()

# Polars takes only offsets of whole hours, so a place stands for each of the others in use.
_PLACES = {
    "-09:30": "Pacific/Marquesas",
    "-03:30": "America/St_Johns",
    "-02:30": "America/St_Johns",
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+08:45": "Australia/Eucla",
    "+09:30": "Australia/Darwin",
    "+10:30": "Australia/Adelaide",
    "+12:45": "Pacific/Chatham",
    "+13:45": "Pacific/Chatham",
}


def from_arrow(load: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Call ``load``, and return its frame with UUIDs as dashed text, and times `in_zone`."""
    with _lock:
        with _lenient_polars():
            columns = [
                (_plain(column), getattr(column.dtype, "time_zone", None)) for column in load()
            ]
        return pl.DataFrame([in_zone(column, zone) if zone else column for column, zone in columns])


def in_zone(instants: pl.Series, zone: str) -> pl.Series:
    """Times in UTC as those of a zone, if Polars knows it."""
    with suppress(pl.exceptions.PolarsError):
        return instants.dt.convert_time_zone(_PLACES.get(zone, zone))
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
