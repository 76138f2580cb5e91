"""Split a score among the person's items, by what each gave it through one part of ``auto``."""

from typing import NamedTuple

import numpy as np

from tidewalk.auto.features.history import SEEN, LogState, Person, read_history
from tidewalk.auto.features.queries import Queries
from tidewalk.auto.retrieval.index import Tables
from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array, Number, helper, kernel, subroutine

OWN_EVENTS, FACTS = -1, -2
"""The parts that are no walk: the person's events on the item itself, and facts about the item."""


class Sources(NamedTuple):
    """Each query's distinct items, by the `Shares.thing` that each stands for. A last row has -1s."""

    starts: Array
    item: Array
    thing: Array


class Preferences(NamedTuple):
    """The ``order`` in which each slot, a column, tries the parts.

    Attributes:
        walk: Each part's place among `Index.walks`, or `OWN_EVENTS` or `FACTS`.
        views: Marks the columns of `history.OWN` that each part starts from.
    """

    order: Array
    walk: Array
    views: Array


def sources_of(events: Events, who: People) -> tuple[Sources, Array]:
    """The people's items, and when each was last chosen."""
    rows = who.choices(events).with_tags_as_items(events).usable(tags=False)
    query, item, row, _ = distinct_pairs(rows.query, rows.item)
    thing = item
    if rows.for_tag is not None:
        thing = np.where(rows.for_tag[row] < 0, item, len(events.items) + rows.for_tag[row])
        order = np.lexsort((thing, query))
        item, thing, row = item[order], thing[order], row[order]
    starts, time = (
        query.searchsorted(np.arange(who.size + 1)),
        np.append(rows.time[row], events.now),
    )
    return Sources(starts, np.append(item, -1), np.append(thing, -1)), time


@kernel
def split_scores(
    log_state: LogState,
    tables: Tables,
    queries: Queries,
    person: Person,
    sources: Sources,
    wanted: Ragged,
    preferences: Preferences,
    only_largest: bool,
) -> tuple[Array, Array, Array, Array]:
    """Split each slot among the things through which its first part that bears on it came.

    Gives each share's slot, part, row of ``sources`` and size.
    """
    order, walks, views = preferences
    room = 0
    for query in range(len(queries.end)):
        size, slots = (
            sources.starts[query + 1] - sources.starts[query],
            wanted.starts[query + 1] - wanted.starts[query],
        )
        room += size + slots if only_largest else (size + 1) * slots
    found, share, count = np.empty((3, room), np.int64), np.empty(room), 0
    for query in range(len(queries.end)):
        items, _ = read_history(log_state, queries, query, person)
        for slot in range(wanted.starts[query], wanted.starts[query + 1]):
            for place in range(len(order)):
                part, rows, sizes = order[place, slot], found[2, count:], share[count:]
                rows[0], sizes[0], made = -1, 1.0, 1
                if walks[part] != FACTS:
                    way = walks[part], views[part], wanted.values[slot]
                    made = _split(tables, person, sources, query, way, only_largest, rows, sizes)
                for at in range(count, count + made):
                    found[0, at], found[1, at] = slot, part
                count += made
                if made:
                    break
        for mine in range(items):
            person.slot[person.items[mine]] = 0
    return found[0, :count], found[1, :count], found[2, :count], share[:count]


@subroutine
def _split(
    tables: Tables,
    person: Person,
    sources: Sources,
    query: int,
    way: tuple[int, Array, int],
    only_largest: bool,
    rows: Array,
    sizes: Array,
) -> int:
    """Write a row of ``sources`` and a share for each thing that gives to an item. Gives how many.

    ``way`` is the walk, the views that it starts from, and the item.
    """
    (walk, views, target), (starts, item, thing) = way, sources
    count, total, amount, end = 0, 0.0, 0.0, starts[query + 1]
    for row in range(starts[query], end):
        mine = person.slot[item[row]]
        given = _strength(tables, len(person.slot), walk, item[row], target)
        if mine and given:
            rows[count] = row
            for view in range(SEEN + 1):
                amount += given * views[view] * person.own[mine - 1, view]
        if row + 1 == end or thing[row + 1] != thing[row]:
            if amount > 0:
                sizes[count], total, count = amount, total + amount, count + 1
            amount = 0.0
    for at in range(count):
        sizes[at] /= total
        if only_largest and sizes[at] > sizes[0]:
            rows[0], sizes[0] = rows[at], sizes[at]
    return min(count, 1) if only_largest else count


@helper
def _strength(tables: Tables, items: int, walk: int, source: int, target: int) -> Number:
    """What one item gives another by one walk. With none, an item gives only to itself."""
    (link_starts, targets), (starts, groups), strength = tables.links, tables.groups, 0.0
    row = walk * items + source
    if walk == OWN_EVENTS:
        strength += source == target
    elif row < len(link_starts) - 1:
        link = _place(targets, link_starts[row], link_starts[row + 1], target)
        if link >= 0:
            strength += float(tables.link_weight[link])
    else:
        for entry in range(starts[target], starts[target + 1]):
            if tables.walk_of_group[groups[entry]] == walk:
                own = _place(groups, starts[source], starts[source + 1], groups[entry])
                if own >= 0:
                    strength += abs(tables.entering[own]) * tables.leaving[entry]
    return strength


@helper
def _place(values: Array, first: int, end: int, wanted: int) -> Number:
    """Where a value is in a run of distinct ones, or -1. With no branch, many are compared at a time."""
    where, value = np.uint32(0), np.uint32(wanted)
    for at in range(np.uint32(end - first)):
        is_it = np.uint32(values[np.uint64(first) + at]) == value
        where = np.uint32(where | np.uint32(at + 1) * is_it)
    return first + np.int64(where) - 1 if where else -1
