"""Count each item's recent buyers, for reasons such as "bestseller" and "new"."""

from functools import cached_property
from typing import Any

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import distinct_pairs
from tidewalk.durations import DAY
from tidewalk.ranking.popularity import latest_choices
from tidewalk.runtime.jit import Array

CROWD = 3
"""A fact about fewer other people than this could give one of them away."""
PERIODS = {7: "this week", 28: "this month"}
_MOST_BESTSELLERS = 100


class ItemStats:
    """Sales statistics of the log's items. Counts are of distinct people with a goal event."""

    def __init__(self, events: Events) -> None:
        self._events = events

    @cached_property
    def people(self) -> dict[int | None, Array]:
        """Each item's buyers in each of `PERIODS`, keyed by its days, and ever, keyed by None."""
        events, counts = self._events, dict[int | None, Array]()
        for days in PERIODS:
            since = events.now - days * DAY if events.has_times else None
            items, _ = latest_choices(events, only_goals=True, since=since)
            counts[days] = np.bincount(items, minlength=len(events.items))
        return {**counts, None: np.bincount(events.seen.values, minlength=len(events.items))}

    @cached_property
    def ranks(self) -> dict[int, Array]:
        """In each period, a bestseller's rank, and 0 for other items. Ties take the worst."""
        most = np.clip(len(self._events.items) // 10, 1, _MOST_BESTSELLERS)
        ranks = {}
        for days in PERIODS:
            people = self.people[days]
            rank = len(people) - np.sort(people).searchsorted(people)
            ranks[days] = rank * ((rank <= most) & (people > CROWD))
        return ranks

    @cached_property
    def claims(self) -> list[Array]:
        """The best that can be said of each item, and last, of any item with no events.

        The columns are whether it is new, and its form, days, rank and people for `Wording`.
        """
        month, ever = max(PERIODS), self.people[None]
        claims = [
            *(
                (rank > 0, "bestseller", days, rank, self.people[days])
                for days, rank in self.ranks.items()
            ),
            (self.is_newcomer, "new", 0, 0, 0),
            (self.people[month] > CROWD, "chosen/lately", month, 0, self.people[month]),
            (ever > CROWD, "chosen", 0, 0, ever),
        ]
        holds, forms, *figures = zip(*claims, strict=True)
        form = np.array([*forms, "catalogue"], object)[np.select(holds, range(len(holds)), -1)]
        columns = self.is_newcomer, form, *(np.select(holds, one) for one in figures)
        unsold: tuple[Any, ...] = True, np.array("new", object), 0, 0, 0
        return [np.append(column, last) for column, last in zip(columns, unsold, strict=True)]

    @cached_property
    def is_bestseller(self) -> Array:
        return np.any(list(self.ranks.values()), axis=0)

    @cached_property
    def is_newcomer(self) -> Array:
        """Marks items first seen in the last month, if the log is several months long."""
        events, month = self._events, max(PERIODS) * DAY
        earlier = events.rows.take(slice(events.rows.time.searchsorted(events.now - month)))
        if not (is_choice := events.is_choice(earlier)).all():
            earlier = earlier.take(is_choice)
        is_old = np.zeros(len(events.items) + 1, bool)
        is_old[events.items.codes(earlier.columns["item"].ids.values)] = True
        return ~is_old[:-1] & (events.has_times and events.span >= 4 * month)

    @cached_property
    def is_public_tag(self) -> Array:
        """Marks the tags that a reason may show to anyone, since people can make up their own.

        They come from the item table or a title, or more than `CROWD` people used them.
        """
        events, tagging = self._events, self._events.catalogue.tagging
        is_public = np.bincount(tagging.of_item.values, minlength=len(tagging.tags)) > 0
        if "tags" in events.columns:
            used = distinct_pairs(events.user, events.columns["tags"].codes + 1)
            tags = tagging.of_cell.take(used.right - 1)
            tag = distinct_pairs(used.left[tags.keys], tags.values).right
            is_public |= np.bincount(tag, minlength=len(is_public)) > CROWD
        return is_public
