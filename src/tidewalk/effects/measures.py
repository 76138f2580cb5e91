"""What each user bought during a test, and the earlier activity that predicts it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tidewalk.data.timeline import fade
from tidewalk.runtime.jit import Array

_HALF_LIVES = (0.5, 2)  # in lengths of the test


@dataclass(frozen=True)
class ValuedRows:
    """Some rows of the log: whose each is among the groups' users, when, and what it is worth."""

    user: Array
    time: Array
    worth: Array
    users: int

    @cached_property
    def sums(self) -> Array:
        """Each user's total worth."""
        return self._sum(self.worth)

    def total(self, start: int, end: int) -> Array:
        """Each user's total worth from ``start`` up to ``end``."""
        return self._sum(self.worth * ((start <= self.time) & (self.time < end)))

    def faded(self, now: int | Array, length: int) -> Array:
        """Each user's decayed total: a column for each half-life, and last the plain sum.

        ``now`` is one time for all, or each user's own.
        """
        age = np.broadcast_to(now, self.users)[self.user] - self.time
        sums = [self._sum(self.worth * fade(age, k * length)) for k in _HALF_LIVES]
        return np.column_stack([*sums, self.sums])

    def _sum(self, worth: Array) -> Array:
        total = np.bincount(self.user, worth, self.users)
        if worth.min(initial=0) >= 0:
            return total
        # An order and its return leave a crumb of rounding, which is no spend.
        return np.where(
            np.abs(total) > 1e-12 * np.bincount(self.user, np.abs(worth), self.users), total, 0.0
        )


@dataclass(frozen=True, eq=False)
class Measure:
    """Each user's ``outcome``, and the columns of their ``past`` that predict it."""

    outcome: Array
    past: Array


def buyers_and_value(
    has_bought: Array, spent: Array, value: Array, occasions: Array, looks: Array
) -> dict[str, Measure]:
    """Build the two measures. ``value``, ``occasions`` and ``looks`` are the past's `faded` sums."""
    looks = looks[:, :2] if looks.any() else looks[:, :0]
    # The chance of a yes levels off as activity grows.
    chances = np.column_stack([np.log1p(occasions), -np.expm1(-occasions[:, :2]), np.log1p(looks)])
    return {
        "buyers": Measure(has_bought, chances),
        "value": Measure(spent, np.column_stack([value, occasions[:, :2], looks])),
    }
