"""Where a log begins and ends, and how its events fade with age."""

import numpy as np

from tidewalk.durations import YEAR
from tidewalk.runtime.jit import Array

_FEWEST_EVENTS = 50  # in a shorter log, nothing is usual enough for a stray to stand out
_MOST_STRAYS = 0.1
_SPARSE = 20  # strays come this many times less often than the log's events do
_SAMPLE = 2**21


def extent(time: Array) -> tuple[int, int]:
    """The first and last of some ascending times, less any strays far out at either end.

    >>> extent(np.append(np.arange(1000), [1500, 1900]))
    (0, 999)
    """
    few = int(_MOST_STRAYS * len(time))
    body = int(time[-1 - few] - time[few])
    if len(time) < _FEWEST_EVENTS:
        return int(time[0]), int(time[-1])
    if not body:  # most events share an instant, so only the sheer length of a silence can tell
        is_long = np.diff(time[: few + 1]) > np.maximum(YEAR, time[-1] - time[1 : few + 1])
        return int(time[np.flatnonzero(np.append(True, is_long))[-1]]), int(time[-1])
    spacing = body / (len(time) - 2 * few)
    # Nights, weekends and holidays: the latest events show how long such silences get.
    silences = np.diff(time[few : len(time) - few][-_SAMPLE:])
    slack = max(body / 200, 2 * np.partition(silences, -3)[-3])
    # Shops start slowly, so only a far longer silence is odd at the start.
    early = _strays(time[0] - time[: few + 1], _SPARSE * spacing, max(slack, body / 2))
    late = _strays(time[: -few - 2 : -1] - time[-1], _SPARSE * spacing, slack)
    return int(time[early]), int(time[-1 - late])


def _strays(offset: Array, allowance: float, slack: float) -> int:
    """How many events, from the outermost in, stretch the log by more than they account for.

    ``offset`` falls from 0. Each event accounts for ``allowance``.
    """
    anchor = int(np.argmax(-offset - allowance * np.arange(len(offset))))
    return int(np.count_nonzero(offset > offset[anchor] + slack + allowance))


def fade(age: Array, half_life: float | None, most_halvings: float = 60) -> Array:
    """2^(-age / half_life). It stays above 0, and what is dated after now counts as now."""
    return np.exp2(-np.clip(age / (half_life or np.inf), 0, most_halvings))
