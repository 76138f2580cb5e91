"""Name the time zone that times were written in, and give their local times."""

from statistics import median_low

import numpy as np
import polars as pl

from tidewalk.durations import UNITS
from tidewalk.runtime.jit import Array

# One place for each usual rule of summer time, and for each offset that is not whole hours.
_PLACES = (
    *("Asia/Kolkata", "Asia/Kathmandu", "Asia/Yangon", "Asia/Kabul", "Asia/Tehran"),
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Halifax", "America/St_Johns", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "Asia/Jerusalem", "Africa/Cairo"),
    *("Australia/Darwin", "Australia/Eucla", "Australia/Sydney", "Australia/Adelaide"),
    *("Pacific/Auckland", "Pacific/Chatham", "Pacific/Marquesas"),
)


def zone_with(time: Array, minutes: Array) -> str:
    """The zone that is so many ``minutes`` ahead of UTC at most of these times.

    >>> winter_and_summer = np.array([10, 190]) * UNITS["d"] + 50 * 365 * UNITS["d"]
    >>> [zone_with(winter_and_summer, np.array(m)) for m in ([0, 0], [-300, -300], [-300, -240], [330, 330])]
    ['UTC', 'Etc/GMT+5', 'America/New_York', 'Asia/Kolkata']
    """
    hours = round(median_low(minutes.tolist() or [0]) / 60)
    best = f"Etc/GMT{-hours:+}" if hours and -12 <= hours <= 14 else "UTC"
    most = np.count_nonzero(minutes == 60 * hours)
    for place in _PLACES:
        if most == len(time):
            break
        fitting = np.count_nonzero(local_times(time, place) - time == minutes * UNITS["min"])
        best, most = (place, fitting) if fitting > most else (best, most)
    return best


def is_fixed(zone: str) -> bool:
    """Whether a zone is a bare offset, as one with summer time seems to be until its clocks change."""
    return zone == "UTC" or zone.startswith("Etc/")


def local_times(time: Array, zone: str) -> Array:
    """What a zone's clocks showed at these times, as microseconds since they showed 1970."""
    if zone == "UTC":
        return time
    zoned = pl.Series(time, dtype=pl.Int64).cast(pl.Datetime("us", zone))
    return zoned.dt.replace_time_zone(None).to_numpy().view(np.int64)
