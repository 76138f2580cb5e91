"""Explain ``auto``'s scores: which part counted most, and through which of the user's items.

A *part* is a signal, or "own" for the user's own events on the listed item.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tidewalk.auto.features.history import SEEN, VIEWS, LogState, Person, read_history
from tidewalk.auto.features.item_facts import NOTABLE_LIFT
from tidewalk.auto.features.queries import Queries
from tidewalk.auto.jobs import Pipeline
from tidewalk.auto.retrieval.candidates import CANDIDATES, Finder, Wanted
from tidewalk.auto.retrieval.index import Index, Tables
from tidewalk.auto.signal import SIGNALS
from tidewalk.auto.training.blend import part_masks
from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.ranking.explain.shares import Attribution, Part, Shares, Stop
from tidewalk.ranking.explain.wording import Reason
from tidewalk.ranking.people import People
from tidewalk.ranking.scoring import in_blocks
from tidewalk.runtime.jit import Array, Number, helper, kernel, subroutine
from tidewalk.runtime.progress import progress
from tidewalk.runtime.threads import in_parallel

_FAIR_SHARE = 0.3
_OWN, _FACTS = -1, -2  # in place of a walk


class _Parts(NamedTuple):
    """One pipeline's parts, with a row for each in every field.

    Attributes:
        features: Marks the part's own features.
        walk: Its place among `Index.walks`, or `_OWN` or `_FACTS`.
        views: Marks the columns of `history.OWN` that it starts from.
        is_generic: Whether it is the same for everyone, and has no reason of its own.
        cycles: The features of which one must be notable for its reason to be true, if any.
        told: Its `Part`: as a rule, where a generic part counted more, and where it is generic itself.
    """

    names: list[str]
    features: Array
    walk: Array
    views: Array
    is_generic: Array
    cycles: list[list[int]]
    told: Array

    @classmethod
    def of(cls, index: Index) -> "_Parts":
        masks, walks = part_masks(index.names), list(index.walks)
        walk = [walks.index(n) if n in walks else _FACTS if n in SIGNALS else _OWN for n in masks]
        views = np.zeros((len(masks), SEEN + 1))
        for row, name in enumerate(masks):
            views[row, [VIEWS.index(view) for one, view in index.lanes if one == name] or SEEN] = 1
        has_reason = np.array([name in SIGNALS and bool(SIGNALS[name].reason) for name in masks])
        cycles = [
            [index.names.index(one) for one in index.cycles if one.startswith(f"{name}/")] * has
            for name, has in zip(masks, has_reason.tolist(), strict=True)
        ]
        told = [
            [_part(name, False), _part(name, True), replace(_part(name, False), reason=None)]
            for name in masks
        ]
        is_generic = (np.array(walk) == _FACTS) & ~has_reason
        features = np.array(list(masks.values()))
        return cls(list(masks), features, np.array(walk), views, is_generic, cycles, np.array(told))


_PARTS: WeakKeyDictionary[Finder, _Parts] = WeakKeyDictionary()


def explain(
    pipeline: Pipeline,
    who: People,
    wanted: Ragged,
    scores: Array,
    is_bestseller: Array,
    only_largest: bool,
) -> Attribution:
    """`Scorer.explain` for one pipeline, computed in parallel blocks."""
    if pipeline.finder not in _PARTS:
        _PARTS[pipeline.finder] = _Parts.of(pipeline.finder.index)
    parts = _PARTS[pipeline.finder]
    slots = Ragged(wanted.starts, np.arange(len(scores))).where(scores > 0)
    gains = np.zeros((len(parts.names), len(scores)), np.float32)

    def work(queries: Array) -> Shares:
        is_everyone = len(queries) == who.size
        own, people = (slots, who) if is_everyone else (slots.take(queries), who.take(queries))
        items = Ragged(own.starts, wanted.values[own.values])
        found, gains[:, own.values] = _block(
            pipeline, parts, people, items, is_bestseller[items.values], only_largest
        )
        return found._replace(slot=own.values[found.slot])

    blocks, found = in_blocks(np.flatnonzero(slots.lengths), 128), []
    with progress("Explaining", len(blocks)) as advance:
        for shares in in_parallel(work, blocks):
            found.append(shares)
            advance(1)
    return Attribution(
        Shares.joined(found),
        partial(_paths, pipeline.finder.index.log.events),
        dict(zip(parts.names, gains, strict=True)),
        {name: _about(name) for name in parts.names},
    )


def _about(part: str) -> str:
    return SIGNALS[part].about if part in SIGNALS else "the user's own earlier events on it"


def _part(name: str, is_second: bool) -> Part:
    """Describe a part. It ``is_second`` where one that is the same for everyone counted more."""
    about, text = _about(name), SIGNALS[name].reason if name in SIGNALS else ""
    note = f"(approximate: what counted most{', besides the trend,' * is_second} was {about})"
    return Part(name, reason=Reason(text, name) if text else None, note=note)


def _paths(events: Events, shares: Shares, item: int) -> list[list[Stop]]:
    """Tags lead through the rarest one that the two items share, and other walks through people."""

    def path(part: Part, source: int) -> list[Stop]:
        if part.name not in ("tags", "rarest_tag"):
            return [] if part.name == "own" else [Stop("user")]
        tags = np.intersect1d(
            events.catalogue.item_tags.row(source), events.catalogue.item_tags.row(item)
        )
        return (
            [Stop("tag", int(tags[events.items_by_tag.lengths[tags].argmin()]))]
            if len(tags)
            else []
        )

    return list(map(path, shares.part, shares.start))


def _block(
    pipeline: Pipeline,
    parts: _Parts,
    who: People,
    wanted: Ragged,
    is_bestseller: Array,
    only_largest: bool,
) -> tuple[Shares, Array]:
    """Attribute each slot to the part that counted most of those that bear on it. Also gives the gains.

    A generic part yields to any personal one that raised the score, or for a bestseller to one
    that did a fair share of it.
    """
    index = pipeline.finder.index
    events, queries = index.log.events, Queries.of_people(index.log.choices, who)
    gain, features = _gains(pipeline, parts, queries, wanted)
    is_generic = parts.is_generic[:, None].repeat(len(features), axis=1)
    for part, cycles in enumerate(parts.cycles):
        if cycles:
            is_generic[part] = features[:, cycles].max(axis=1) < np.log(NOTABLE_LIFT)
    merit = np.where(is_generic, np.maximum(gain, 0) * (1e-6 + _FAIR_SHARE * is_bestseller), gain)
    sources, time = _sources(events, who)
    slot, part, row, share = _shares(
        index.log_state,
        index.tables,
        queries,
        Person.of(index.log.items, len(index.log.choices.kinds)),
        sources,
        wanted,
        Preferences(np.argsort(-merit, axis=0, kind="stable"), parts.walk, parts.views),
        only_largest,
    )
    form = np.where(is_generic[part, slot], 2, is_generic[gain.argmax(axis=0)[slot], slot])
    thing, item = sources.thing[row], sources.item[row]
    return Shares(slot, thing, share, time[row], parts.told[part, form], item), gain


def _gains(
    pipeline: Pipeline, parts: _Parts, queries: Queries, wanted: Ragged
) -> tuple[Array, Array]:
    """What each part adds to each slot over an average candidate, and the slots' features."""
    item, _, features, _ = pipeline.finder.find(queries, Wanted.only(wanted))
    is_candidate = (item[:, None, :CANDIDATES] >= 0).astype(np.float32)
    usual = (is_candidate @ features[:, :CANDIDATES])[:, 0] / np.maximum(is_candidate.sum(2), 1)
    rows = features[:, CANDIDATES:][item[:, CANDIDATES:] >= 0]
    without = pipeline.ranker(np.where(parts.features[:, None], usual[wanted.keys], rows))
    return pipeline.ranker(rows) - without, rows


class Sources(NamedTuple):
    """Each query's distinct items, by the `Shares.thing` that each stands for. A last row has -1s."""

    starts: Array
    item: Array
    thing: Array


class Preferences(NamedTuple):
    """The ``order`` in which each slot, a column, tries the parts; and two fields of `_Parts`."""

    order: Array
    walk: Array
    views: Array


def _sources(events: Events, who: People) -> tuple[Sources, Array]:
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
def _shares(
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
                if walks[part] != _FACTS:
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
    if walk == _OWN:
        strength += source == target
    elif row < len(link_starts) - 1:
        link = _place(targets, link_starts[row], link_starts[row + 1], target)
        if link >= 0:
            strength += tables.link_weight[link]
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
