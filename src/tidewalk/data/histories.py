"""A few users' or visitors' events, in the codes of a fitted log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id, recode
from tidewalk.data.log import Events, joined_column
from tidewalk.runtime.jit import Array

_ITEMS_PER_TAG = 20


@dataclass(frozen=True, eq=False)
class Histories:
    """Rows in time order, for ``size`` queries. Item -1 is one that the log does not have.

    ``rows`` is set when every row is an event of the log, and says which. ``for_tag`` holds, for a
    row that stands in for a tag, that tag, and -1 for others.
    """

    size: int
    query: Array
    time: Array
    item: Array
    tags: Ragged
    strength: Array | None = None
    rows: Array | None = None
    for_tag: Array | None = None

    @classmethod
    def of_users(cls, events: Events, users: Array, tags: bool = True) -> "Histories":
        """The users' events in the log. User -1 has none."""
        history = events.history.take(users)
        order = history.values.argsort()
        rows = history.values[order]
        strength = None if events.strength is None else events.strength[rows]
        return cls(
            len(users),
            history.keys[order],
            events.time[rows],
            events.item[rows],
            events.tags_of(rows) if tags else Ragged.empty(len(rows)),
            strength,
            rows,
        )

    @classmethod
    def of_visit(
        cls,
        events: Events,
        items: list[Id],
        tags: list[Id],
        now: int,
        times: Sequence[int] | None,
        strengths: Sequence[float] | None,
    ) -> "Histories":
        """One query, with a row for each item and one for all the tags."""
        item = np.append(events.items.codes(items), np.int32(-1))
        time = np.full(len(item), now) if times is None else np.array([*times, max([now, *times])])
        strength = (
            None if strengths is None else np.array([*strengths, events.median_strength], float)
        )
        given = events.catalogue.tagging.tags.codes(tags)
        # With no event to carry tags, an item brings all that it has had.
        starts, values = events.catalogue.item_tags.take(item)
        starts[-1] += np.count_nonzero(given >= 0)
        of_row = Ragged(starts, np.append(values, given[given >= 0]))
        visit = cls(1, np.zeros(len(item), np.int32), time, item, of_row, strength)
        return visit if times is None else visit.take(time.argsort(kind="stable"))

    @classmethod
    def of_events(cls, events: Events, newer: Events, query: Array, size: int) -> "Histories":
        """The events of another log that have a ``query`` other than -1."""
        rows = np.flatnonzero(query >= 0).astype(np.int32)
        item = events.items.codes(newer.items.values)[newer.item[rows]]
        tagging, own = events.catalogue.tagging, newer.tags_of(rows)
        tag = recode(own.values, tagging.tags.codes(newer.catalogue.tagging.tags.values))
        tags = Ragged.from_keys(own.keys[tag >= 0], tag[tag >= 0], len(rows))
        strength = None if newer.strength is None else newer.strength[rows]
        return cls(
            size,
            query[rows],
            newer.time[rows],
            item,
            tags.joined(tagging.of_item.take(item)),
            strength,
        )

    @property
    def seen(self) -> Ragged:
        known = self.item >= 0
        return Ragged.from_keys(self.query[known], self.item[known], self.size)

    def of_queries(self, queries: Array) -> "Histories":
        """Those queries' rows, numbered by their place in ``queries``."""
        place = np.full(self.size, -1, np.int32)
        place[queries] = np.arange(len(queries))
        own = self.take(np.flatnonzero(place[self.query] >= 0))
        return replace(own, size=len(queries), query=place[own.query])

    def take(self, rows: Array) -> "Histories":
        optional = [
            None if c is None else c[rows] for c in (self.strength, self.rows, self.for_tag)
        ]
        return Histories(
            self.size,
            self.query[rows],
            self.time[rows],
            self.item[rows],
            self.tags.take(rows),
            *optional,
        )

    def plus(self, other: "Histories", usual_strength: float) -> "Histories":
        """Both sets of rows, for the same queries."""
        both = self, other

        sizes = [len(self.time), len(other.time)]
        query, time, item = (
            np.concatenate([getattr(h, c) for h in both]) for c in ("query", "time", "item")
        )
        tags = Ragged.from_lengths(
            np.concatenate([h.tags.lengths for h in both]),
            np.concatenate([h.tags.values for h in both]),
        )
        strength = joined_column([self.strength, other.strength], sizes, usual_strength)
        for_tag = joined_column([self.for_tag, other.for_tag], sizes, -1)
        return Histories(self.size, query, time, item, tags, strength, None, for_tag).take(
            time.argsort(kind="stable")
        )

    def usable(self, tags: bool = True) -> "Histories":
        """Without the rows that touch nothing in the graph."""
        touches = (self.item >= 0) | (tags & (self.tags.lengths > 0))
        return self if touches.all() else self.take(np.flatnonzero(touches))

    def with_tags_as_items(self, events: Events) -> "Histories":
        """For models with no tags: a tag given alone stands for its best-known items."""
        alone = np.flatnonzero((self.item < 0) & (self.tags.lengths > 0))
        if not len(alone):
            return self
        tags = self.tags.take(alone)
        tagged = events.items_by_tag.take(tags.values)
        is_top = np.arange(len(tagged.values)) - tagged.starts[tagged.keys] < _ITEMS_PER_TAG
        of_tag = tagged.keys[is_top]
        rows = alone[tags.keys[of_tag]]
        strength = events.median_strength / np.minimum(tagged.lengths, _ITEMS_PER_TAG)[of_tag]
        stand_ins = Histories(
            self.size,
            self.query[rows],
            self.time[rows],
            tagged.values[is_top],
            Ragged.empty(len(rows)),
            strength,
            for_tag=tags.values[of_tag],
        )
        return self.plus(stand_ins, events.median_strength)
