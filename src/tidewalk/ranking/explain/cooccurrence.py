"""Check that enough people chose two items together before a reason says so.

Only the latest events on the rarer item are looked at.
"""

from typing import NamedTuple

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.ranking.explain.item_stats import CROWD
from tidewalk.runtime.jit import Array, helper, kernel, subroutine

COOCCURRENCE_KINDS = ("with", "after", "also")
"""In one basket; the second just after the first; by one person. A reason gives the first that holds."""
_LATEST = 64


class Cooccurrence(NamedTuple):
    """An index of each item's latest events, for co-occurrence checks.

    ``latest`` has those events, as places in the next four fields.

    Attributes:
        basket: -1 for an event that is no goal.
        before, after: The person's item at the instant before and after, or -1.
        held, had: The items of each basket and of each person, ascending.
    """

    latest: Ragged
    person: Array
    basket: Array
    before: Array
    after: Array
    held: Ragged
    had: Ragged
    users_per_item: Array

    @classmethod
    def of(cls, events: Events) -> "Cooccurrence":
        rows, items = events.history.values, len(events.items)
        place = np.empty(len(rows), np.int32)
        place[rows] = np.arange(len(rows), dtype=np.int32)
        latest = Ragged.from_keys(events.item[::-1], place[::-1], items).heads(_LATEST)
        row = rows[latest.values]

        def beside(step: int) -> Array:
            other = rows[np.clip(latest.values + step, 0, len(rows) - 1)]
            is_next = (events.user[other] == events.user[row]) & (
                events.time[other] != events.time[row]
            )
            return np.where(is_next, events.item[other], np.int32(-1))

        is_goal = events.basket >= 0
        held = distinct_pairs(events.basket[is_goal], events.item[is_goal])
        return cls(
            Ragged(latest.starts, np.arange(len(row))),
            events.user[row],
            events.basket[row],
            beside(-1),
            beside(1),
            Ragged.from_keys(held.left, held.right, events.basket.max() + 1),
            events.seen,
            events.users_per_item,
        )

    def between(self, first: Array, second: Array, asker: Array) -> Array:
        """How each pair of items co-occurs, as a place in `COOCCURRENCE_KINDS`, or -1.

        A kind holds only if it does for `CROWD` people besides the ``asker``.
        """
        return _between(self, first.astype(np.int32), second.astype(np.int32), asker, CROWD)


@helper
def _holds(rows: Ragged, row: int, item: int) -> bool:
    low, high = rows.starts[row], rows.starts[row + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows.values[middle] < item else (low, middle)
    return low < rows.starts[row + 1] and rows.values[low] == item


@kernel
def _between(
    cooccurrence: Cooccurrence, first: Array, second: Array, asker: Array, crowd: int
) -> Array:
    found, people = np.empty(len(first), np.int64), np.empty(crowd, np.int64)
    for pair in range(len(first)):
        found[pair] = _kind(cooccurrence, first[pair], second[pair], asker[pair], people)
    return found


@subroutine
def _kind(cooccurrence: Cooccurrence, rare: int, other: int, asker: int, people: Array) -> int:
    """The first kind that holds for enough others to fill ``people``, or -1."""
    beside = cooccurrence.after
    if cooccurrence.users_per_item[other] < cooccurrence.users_per_item[rare]:
        rare, other, beside = other, rare, cooccurrence.before
    for kind in range(3):
        count = 0
        for at in range(cooccurrence.latest.starts[rare], cooccurrence.latest.starts[rare + 1]):
            person, basket = cooccurrence.person[at], cooccurrence.basket[at]
            if kind == 1:
                is_new = beside[at] == other
            elif kind == 0:
                is_new = basket >= 0 and _holds(cooccurrence.held, basket, other)
            else:
                is_new = basket >= 0 and _holds(cooccurrence.had, person, other)
            if not is_new or person == asker:
                continue
            for earlier in range(count):
                is_new = is_new and people[earlier] != person
            if is_new:
                people[count], count = person, count + 1
                if count == len(people):
                    return kind
    return -1
