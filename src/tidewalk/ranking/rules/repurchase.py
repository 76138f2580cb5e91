"""Estimate how often people buy an item again, and so which of their items are due."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array, Number, helper, kernel

TIMES, FIRST, LAST, SQUARES = range(4)
_OTHERS_GAPS = 1.0  # other buyers' gap counts as this many of one's own
_OTHERS_RETURNS = 2.0
_LEAST_CHANCE = 1 / 3


class Purchases(NamedTuple):
    """Each person's distinct items with a goal event. Events within a session gap are one purchase.

    ``facts`` has a row for each value of ``items``: how many `TIMES`, the `FIRST` and `LAST` as ages
    from the log's now, and the sum of the gaps' `SQUARES`. A newer event has a negative age.
    """

    items: Ragged
    facts: Array

    @classmethod
    def of(cls, person: Array, item: Array, age: Array, people: int, gap: int) -> "Purchases":
        pairs = distinct_pairs(person, item)
        starts = pairs.left.searchsorted(np.arange(people + 1, dtype=np.int32))
        facts = _add_up(pairs.of_row, age.astype(np.float64), len(pairs.left), gap)
        return cls(Ragged(starts, pairs.right), facts)

    @property
    def idle(self) -> Array:
        """The time since each last purchase, counted from the person's newer events if they have any."""
        return _idle(self)


class Repurchases:
    """Repurchase intervals, of each person and of each item."""

    def __init__(self, events: Events) -> None:
        self._events = events

    def of_people(self, people: People) -> Purchases:
        if self not in people.memo:
            people.memo[self] = self._of_people(people)
        return people.memo[self]

    def _of_people(self, people: People) -> Purchases:
        if people.newer is None:
            starts, rows = self._rows.take(people.code)
            return Purchases(
                Ragged(starts, self._log.items.values[rows]), self._log.facts.take(rows, 0)
            )
        events, own = self._events, people.choices(self._events)
        had, gap = own.has_had, events.session_gap
        return Purchases.of(
            own.query[had], own.item[had], events.now - own.time[had], people.size, gap
        )

    def are_due(self, purchases: Purchases, horizon: int) -> Array:
        """Marks purchases whose next one falls by the horizon's end, and is probably not given up."""
        return _are_due(purchases, purchases.idle, *self._of_items, horizon)

    @cached_property
    def _log(self) -> Purchases:
        events = self._events
        goal = slice(None) if events.is_goal is None else events.is_goal
        age = np.maximum(events.now - events.time[goal], 0)
        return Purchases.of(
            events.user[goal], events.item[goal], age, events.people, events.session_gap
        )

    @cached_property
    def _rows(self) -> Ragged:
        return Ragged(self._log.items.starts, np.arange(len(self._log.facts)))

    @cached_property
    def _of_items(self) -> tuple[Array, Array]:
        """Each item's usual gap, and the share of its buyers who come back for it."""
        (_, item), facts, items = *self._log, len(self._events.items)
        gaps = facts[:, TIMES] - 1
        if not (is_back := gaps > 0).any():
            return np.ones(items), np.zeros(items)
        log_gap = np.log((facts[:, FIRST] - facts[:, LAST])[is_back] / gaps[is_back])
        back = np.bincount(item[is_back], minlength=items)
        total = np.bincount(item[is_back], log_gap, items)
        gap = np.exp((total + 0.5 * log_gap.mean()) / (back + 0.5))
        # A buyer who has not had the time to come back is no evidence yet.
        once = item[~is_back]
        lost = np.bincount(once, 1 - _still_waiting(facts[~is_back, LAST], gap[once]), items)
        usual = back.sum() / (back.sum() + lost.sum())
        return gap, (back + usual) / (back + lost + 1)


def _still_waiting(idle: Number, gap: Number) -> Number:
    """The chance that someone who will come back has not yet. Half do within the usual gap."""
    return 1 / (1 + (idle / gap) ** 2)


_waiting_in_kernels = helper(_still_waiting)


@kernel
def _add_up(pair: Array, age: Array, pairs: int, gap: int) -> Array:
    facts = np.zeros((pairs, 4))
    for row in range(len(pair)):
        at, pause = pair[row], facts[pair[row], LAST] - age[row]
        if not facts[at, TIMES]:
            facts[at, TIMES], facts[at, FIRST] = 1, age[row]
        elif pause > gap:
            facts[at, TIMES] += 1
            facts[at, SQUARES] += pause * pause
        facts[at, LAST] = age[row]
    return facts


@kernel
def _idle(purchases: Purchases) -> Array:
    starts, idle = purchases.items.starts, np.empty(len(purchases.facts))
    for person in range(len(starts) - 1):
        newest = 0.0
        for at in range(starts[person], starts[person + 1]):
            newest = min(newest, purchases.facts[at, LAST])
        for at in range(starts[person], starts[person + 1]):
            idle[at] = purchases.facts[at, LAST] - newest
    return idle


@kernel
def _are_due(
    purchases: Purchases, idle: Array, usual_gap: Array, returns: Array, horizon: int
) -> Array:
    facts, is_due = purchases.facts, np.empty(len(idle), np.bool_)
    for at, item in enumerate(purchases.items.values):
        gaps, gap = facts[at, TIMES] - 1, usual_gap[item]
        if gaps:
            own = (facts[at, FIRST] - facts[at, LAST]) / gaps
            gap = own * (gap / own) ** (_OTHERS_GAPS / (gaps * gaps + _OTHERS_GAPS))
        comes_back = (gaps + _OTHERS_RETURNS * returns[item]) / (gaps + _OTHERS_RETURNS)
        waiting = comes_back * _waiting_in_kernels(idle[at], gap)
        is_due[at] = idle[at] + horizon >= gap and waiting >= _LEAST_CHANCE * (
            waiting + 1 - comes_back
        )
    return is_due
