"""Events over time, of one item or of all."""

from typing import Any, Literal

import numpy as np
import polars as pl

from tidewalk.data.log import as_datetimes
from tidewalk.durations import DAY, UNITS, YEAR
from tidewalk.runtime.jit import Array
from tidewalk.service.browsing.items import required_item
from tidewalk.service.browsing.present import ROLES, Present, gone, kept

Period = Literal["hour", "day", "week", "month", "year"]

MOST_PERIODS = 1_000
_USUAL_PERIODS = 92
_PERIODS: dict[Period, tuple[str, int]] = {
    "hour": ("1h", UNITS["h"]),
    "day": ("1d", DAY),
    "week": ("1w", UNITS["w"]),
    "month": ("1mo", YEAR // 12),
    "year": ("1y", YEAR),
}


def activity(present: Present, item: str | None, by: Period | None) -> dict[str, Any]:
    """Counts by role for each period of the whole log, so that items can be compared."""
    record, newer = present.log.rows, present.newer
    if item is None:
        times = _all_times(present)
    else:
        required_item(present, item)
        column, newer = record.columns["item"], newer.filter(pl.col("item") == item)
        rows = np.flatnonzero(column.codes == column.ids.codes([item])[0])
        rows = np.setdiff1d(rows, gone(present), assume_unique=True)
        roles = present.roles_at(rows)
        times = [record.time[rows[roles == role]] for role in ROLES]
    sent = [newer.filter(pl.col("role") == int(role))["time"].sort().to_numpy() for role in ROLES]
    ends = [int(part[end]) for part in (*times, *sent) if len(part) for end in (0, -1)]
    whole_log = [*ends, present.log.now - present.log.span, present.log.now]
    by, starts = _periods(min(whole_log), max(whole_log), by)
    edges = starts.dt.epoch("us").to_numpy()
    counts = {
        str(role): sum(np.diff(part.searchsorted(edges), append=len(part)) for part in parts)
        for role, *parts in zip(ROLES, times, sent, strict=True)
    }
    first, last = as_datetimes(np.array([min(ends), max(ends)])) if ends else (None, None)
    return {
        "events": {str(r): len(a) + len(b) for r, a, b in zip(ROLES, times, sent, strict=True)},
        "first": first,
        "last": last,
        "by": by,
        "periods": pl.DataFrame({"start": starts, **counts}).to_dicts(),
    }


@kept
def _all_times(present: Present) -> list[Array]:
    """In order, for each role."""
    time, role, erased = present.log.rows.time, present.log.rows.role, gone(present)
    if len(erased):
        time, role = np.delete(time, erased), None if role is None else np.delete(role, erased)
    if role is None:
        return [time] + [time[:0]] * (len(ROLES) - 1)
    return [time[role == one] for one in ROLES]


def _periods(first: int, last: int, by: Period | None) -> tuple[Period, pl.Series]:
    fitting = (
        name for name, (_, size) in _PERIODS.items() if last - first <= size * _USUAL_PERIODS
    )
    by = by or next(fitting, "year")
    every, size = _PERIODS[by]
    ends = as_datetimes(np.array([max(first, last - size * (MOST_PERIODS + 1)), last]))
    start, end = ends.dt.truncate(every)
    starts = pl.datetime_range(start, end, every, eager=True)
    return by, starts.tail(MOST_PERIODS)
