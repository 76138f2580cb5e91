"""The log as it stood at some moment, which is all that a signal sees."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tidewalk.auto.choices import Choices, fading, step
from tidewalk.auto.trails import FIRST, Trails
from tidewalk.runtime.jit import Array, kernel
from tidewalk.runtime.vectors import Lanes, rows_of, zeros

Made = TypeVar("Made")

TRENDS = {"1/64": 1 / 64, "1/16": 1 / 16, "1/4": 1 / 4, "1": 1, "4": 4, "all": np.inf}
_FADING = fading(*TRENDS.values(), np.inf, np.inf)


class _Totals(NamedTuple):
    faded: Array
    users: Array
    choices: Array
    first_ages: Array
    active_users: Array
    idle: Array


class Cutoff:
    """Choices of at least ``age`` have happened, and ages here count from then. Arrays are over items.

    Attributes:
        counts: Choices at each half-life of `TRENDS`. Without ``repeats``, first choices only.
        lately: Recent popularity, from 0 to 1. It is 0 only for items that do not exist yet.
        users, choices_made: Plain counts.
        born, centre, idle: The age of the first choice, the mean of users' first, and the last.
        saturation: The share of active users who have the item.
    """

    def __init__(self, choices: Choices, age: float, repeats: bool) -> None:
        self.choices, self.events, self.age, self.repeats = (
            choices,
            choices.events,
            float(age),
            repeats,
        )
        self._signals: dict[object, Any] = {}
        self.items = len(choices.born)
        users, made, first_ages, active_users = np.zeros((4, self.items))
        totals = _Totals(
            zeros(self.items, 8, np.float64),
            users,
            made,
            first_ages,
            active_users,
            np.full(self.items, 1e6),
        )
        active = _add_up(
            choices.trails,
            self.age,
            repeats,
            _FADING.astype(float),
            totals,
            (0,) * 8,
        )
        self.counts = dict(zip(TRENDS, totals.faded.T.copy(), strict=False))
        self.users, self.choices_made, self.idle = totals.users, totals.choices, totals.idle
        self.born = np.maximum(choices.born - self.age, 0)
        self.centre = totals.first_ages / np.maximum(self.users, 1)
        self.saturation = totals.active_users / active
        recent = [self.counts[name] for name in ("1/16", "1/4", "1", "4")]
        self.lately: Array = np.mean([count / (count.max() + 1e-30) for count in recent], axis=0)
        self.lately += 1e-9 * self.users / self.users.max()

    def signal(self, make: Callable[["Cutoff"], Made]) -> Made:
        """Worked out once, for all the jobs and signals that use it."""
        if make not in self._signals:
            self._signals[make] = make(self)
        return self._signals[make]

    def log_share(self, half_life: str) -> Array:
        # A tenth of a choice is added, so that a share of 0 is not infinitely unlikely.
        counts = self.counts[half_life]
        return np.log(100 * (counts + 0.1) / (counts.sum() + 0.1))


@kernel
def _add_up(
    trails: Trails,
    cut: float,
    repeats: bool,
    table: Array,
    totals: _Totals,
    lanes: Lanes,
) -> float:
    """Gives the number of active users."""
    starts, items, ages, marks, _ = trails
    _, users, choices, first_ages, active_users, idle = totals
    faded, left, active = rows_of(totals.faded, lanes), rows_of(table, lanes), 0.0
    for user in range(len(starts) - 1):
        end = starts[user + 1]
        while end > starts[user] and ages[end - 1] < cut:
            end -= 1
        if end == starts[user]:
            continue
        activity = table[step(ages[end - 1] - cut), 3] + 1e-12
        active += activity
        for at in range(starts[user], end):
            item, age, first = items[at], ages[at] - cut, (marks[at] & FIRST) > 0
            if first or repeats:
                faded[item] += left[step(age)]
            choices[item], idle[item] = choices[item] + 1, min(idle[item], age)
            users[item] += first
            first_ages[item] += first * age
            active_users[item] += first * activity
    return active
