"""Ages in horizons, which is the only unit of time that ``auto`` knows."""

import numpy as np

from tidewalk.runtime.jit import Array


def halved(age: Array, half_life: float) -> Array:
    return np.exp2(-np.minimum(age / half_life, 60))


class Clock:
    """Counts back from the last event.

    A long silence of the whole log counts as half a horizon, so that one late event, or a shop's
    summer break, does not make everything else look old.
    """

    def __init__(self, time: Array, now: int, horizon: int) -> None:
        self._end, self._horizon, self._longest = now, horizon, horizon // 2 + 1
        time = time[: time.searchsorted(now, "right")]
        gaps = np.flatnonzero(np.diff(time) > self._longest)[::-1]
        newer, older = self._end - time[gaps + 1] + self._longest, self._end - time[gaps]
        self._ages = np.column_stack([newer, older]).ravel()
        self._skipped = np.append(0, np.cumsum(older - newer)).repeat(2)[1:-1]

    def age(self, time: Array) -> Array:
        age = np.maximum(self._end - time, 0).astype(np.float64)
        if len(self._ages):
            age -= np.interp(age, self._ages, self._skipped)
        return age / self._horizon
