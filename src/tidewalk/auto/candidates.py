"""For some histories: the items worth ranking, and what is known about each."""

import threading
from typing import NamedTuple

import numpy as np

from tidewalk.auto.features import describe
from tidewalk.auto.history import COUNT, HAD, LAST, LATELY, SEEN, Person, Setting, read_history
from tidewalk.auto.index import Index, Tables
from tidewalk.auto.ordering import place_largest
from tidewalk.auto.queries import Queries
from tidewalk.auto.walking import Reach, clear, walk
from tidewalk.data.grouping import Ragged
from tidewalk.ranking.selection import Scored
from tidewalk.runtime.jit import Array, Number, kernel, subroutine
from tidewalk.runtime.vectors import Lanes, filled, larger, rows_of, total

CANDIDATES = 200
_BESIDES_WALKS = 17  # the most that popularity and one's own events add to the first stage
_REACHED, _EXCLUDED, _DENIED = 1, 2, 4


class Candidates(NamedTuple):
    """``item`` is queries by places, padded with -1, and ``features`` has a last axis of `Index.names`.

    ``rough`` is the first stage's score, from 0 to 1, and ``rest`` has it for other items.
    """

    item: Array
    rough: Array
    features: Array
    rest: Scored


class Wanted(NamedTuple):
    """``rest`` is to hold enough that each query has ``depth`` items that are allowed and not denied.

    ``extra`` has a row of items for each query, which are described after its candidates.
    """

    allowed: Array
    denied: Ragged
    depth: int
    extra: Ragged

    @classmethod
    def only(cls, extra: Ragged) -> "Wanted":
        return cls(np.empty(0, bool), extra, 0, extra)


class Finder:
    """Safe to call from many threads at once."""

    def __init__(self, index: Index) -> None:
        self.index, self._threads = index, threading.local()
        self._lanes = (0,) * index.tables.lanes_of_view.shape[1]

    def find(self, queries: Queries, wanted: Wanted | None = None) -> Candidates:
        index, size = self.index, len(queries.end)
        wanted = wanted or Wanted.only(Ragged.empty(size))
        # Taken out while in use, so that arrays left dirty by an error are never used again.
        person, reach = vars(self._threads).pop("scratch", None) or (
            Person.of(index.log.items, len(index.log.choices.kinds)),
            Reach.of(index.tables, index.log.items),
        )
        places = CANDIDATES + (int(wanted.extra.lengths.max()) if len(wanted.extra.values) else 0)
        features = np.empty((size, places, len(index.names)), np.float32)
        item, rough, *rest = _find(
            index.setting,
            index.tables,
            queries,
            index.log.repeats,
            wanted,
            person,
            reach,
            features,
            self._lanes,
        )
        self._threads.scratch = person, reach
        return Candidates(item, rough, features, Scored(*rest))


@kernel
def _find(
    setting: Setting,
    tables: Tables,
    queries: Queries,
    repeats: bool,
    wanted: Wanted,
    person: Person,
    reach: Reach,
    features: Array,
    lanes: Lanes,
) -> tuple[Array, Array, Array, Array, Array]:
    size, places, _ = features.shape
    item, rough = np.full((size, places), -1, np.int32), np.zeros((size, CANDIDATES), np.float32)
    starts, rest_item, rest_score = np.zeros(size + 1, np.int64), np.empty(0, np.int32), np.empty(0)
    for query in range(size):
        items, idle = read_history(setting, queries, query, person)
        reached, groups = walk(tables, person, items, reach, lanes)
        count = 0
        if items:
            reached = _first_stage(
                setting.profile, tables.popular, person, items, repeats, reach, reached, lanes
            )
            count = place_largest(reach.rough[:reached], CANDIDATES, 0.0, reach.places)
        for place in range(count):
            at = reach.places[place]
            item[query, place], rough[query, place], reach.rough[at] = (
                reach.items[at],
                reach.rough[at],
                0,
            )
        for place in range(wanted.extra.starts[query + 1] - wanted.extra.starts[query]):
            item[query, CANDIDATES + place] = wanted.extra.values[
                wanted.extra.starts[query] + place
            ]
        describe(
            setting.profile, tables, person, idle, reach, item[query], count, features[query], lanes
        )
        starts[query + 1] = start = starts[query]
        if wanted.depth and items:
            room = start + reached + min(wanted.depth, len(tables.popular))
            if room > len(rest_item):
                rest_item, rest_score = _grown(rest_item, 2 * room), _grown(rest_score, 2 * room)
            found, scale = (
                (rest_item[start:], rest_score[start:]),
                2 / (len(lanes) + _BESIDES_WALKS),
            )
            starts[query + 1] += _rest(
                setting.profile,
                tables.popular,
                scale,
                wanted,
                query,
                item[query, :count],
                reach,
                reached,
                found,
            )
        clear(person, items, reach, reached, groups, lanes)
    return item, rough, starts, rest_item[: starts[-1]], rest_score[: starts[-1]]


@subroutine
def _grown(values: Array, size: int) -> Array:
    larger_one = np.empty(size, values.dtype)
    for at in range(len(values)):
        larger_one[at] = values[at]
    return larger_one


@subroutine
def _first_stage(
    profile: Array,
    popular: Array,
    person: Person,
    items: int,
    repeats: bool,
    reach: Reach,
    reached: Number,
    lanes: Lanes,
) -> Number:
    """Score what is reached, met or popular: each walk over its largest, plus recent popularity.

    An item that may be no candidate gets a negative score. Gives how many items are scored.
    """
    totals, state, found, rough = (
        rows_of(reach.totals, lanes),
        reach.state,
        reach.items,
        reach.rough,
    )
    own, slot = person.own, person.slot
    for mine in range(items):
        found[reached] = item = person.items[mine]
        reached += not state[item]
        state[item] = _REACHED | _EXCLUDED * (own[mine, HAD] > 0 and not repeats)
    missing = CANDIDATES
    for item in popular:
        found[reached] = item
        reached += not state[item]
        state[item] |= _REACHED
        missing -= state[item] == _REACHED
        if not missing:
            break
    zero = filled(totals[0], 0)
    largest, unit = zero + 1e-15, np.float32(1 / (len(lanes) + _BESIDES_WALKS))
    for at in range(reached):
        largest = larger(largest, totals[found[at]] * (state[found[at]] == _REACHED))
    scale = (zero + 1) / largest
    for at in range(reached):
        item = found[at]
        score = total(larger(totals[item] * scale, zero)) + np.float32(2) * profile[item, LATELY]
        if slot[item]:
            mine = slot[item] - 1
            met = min((own[mine, COUNT + 1] + own[mine, COUNT + 2]) / 2 + own[mine, LAST], 4)
            # What was looked at and not yet had is the likeliest of all.
            score += own[mine, SEEN] * np.float32((1 + met) * (3 - 2 * own[mine, HAD]))
            score = -profile[item, LATELY] if state[item] & _EXCLUDED else score
        rough[at] = score * unit
    return reached


@subroutine
def _rest(
    profile: Array,
    popular: Array,
    scale: float,
    wanted: Wanted,
    query: int,
    candidates: Array,
    reach: Reach,
    reached: int,
    found: tuple[Array, Array],
) -> int:
    """If too few candidates are eligible: the eligible items that were reached, and enough popular ones."""
    allowed, state, (items, scores) = wanted.allowed, reach.state, found
    denied = wanted.denied.values[wanted.denied.starts[query] : wanted.denied.starts[query + 1]]
    for item in denied:
        if item < len(state):  # new items lie past these
            state[item] |= _DENIED
    eligible = count = 0
    for item in candidates:
        eligible += allowed[item] and state[item] < _DENIED
    if eligible < wanted.depth:
        for at in range(reached):
            item = reach.items[at]
            if reach.rough[at] and allowed[item] and state[item] < _DENIED:
                items[count], scores[count], count = item, abs(reach.rough[at]), count + 1
        for item in popular:
            if allowed[item] and not state[item]:
                items[count], scores[count] = item, scale * profile[item, LATELY]
                count, eligible = count + 1, eligible + 1
                if eligible == wanted.depth:
                    break
    for item in denied:
        if item < len(state):
            state[item] &= _REACHED | _EXCLUDED
    return count
