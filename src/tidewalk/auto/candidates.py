"""For some histories: the items worth ranking, and what is known about each."""

import threading
from typing import NamedTuple

import numpy as np

from tidewalk.auto.choices import step
from tidewalk.auto.history import (
    AGE,
    HAD,
    REACHED,
    STRENGTH,
    Histories,
    Scratch,
    clear,
    gather,
    walk,
)
from tidewalk.auto.index import OWN, TRAITS, VIEWS, Index, Tables
from tidewalk.auto.ordering import place_largest
from tidewalk.data.grouping import Ragged
from tidewalk.ranking.selection import Scored
from tidewalk.runtime.jit import Array, Number, helper, kernel, subroutine
from tidewalk.runtime.vectors import Lanes, filled, larger, rows_of, square_root, total

CANDIDATES = 200
LARGEST_ROUGH = 64
_VIEWS, _TRAITS, _OWN = len(VIEWS), len(TRAITS), len(OWN)
_LATELY, _SHARE, _BORN, _CENTRE = range(4)


class Candidates(NamedTuple):
    """``item`` is queries by places, padded with -1, and ``features`` has a last axis of `Index.names`.

    ``rough`` is the first stage's score, and ``rest`` has it for other items.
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


class Finder:
    """Safe to call from many threads at once."""

    def __init__(self, index: Index) -> None:
        self.index, self._threads = index, threading.local()
        self._lanes = (0,) * index.tables.views.shape[1]

    def find(self, histories: Histories, wanted: Wanted | None = None) -> Candidates:
        index, size = self.index, len(histories.user)
        wanted = wanted or Wanted(np.empty(0, bool), Ragged.empty(size), 0, Ragged.empty(size))
        # Taken out while in use, so that one left dirty by an error is never used again.
        scratch = vars(self._threads).pop("scratch", None) or Scratch.of(index.tables)
        places = CANDIDATES + (int(wanted.extra.lengths.max()) if len(wanted.extra.values) else 0)
        features = np.empty((size, places, len(index.names)), np.float32)
        item, rough, *rest = _find(
            index.tables, histories, index.log.repeats, wanted, scratch, features, self._lanes
        )
        self._threads.scratch = scratch
        return Candidates(item, rough, features, Scored(*rest))


@kernel
def _find(
    tables: Tables,
    histories: Histories,
    repeats: bool,
    wanted: Wanted,
    scratch: Scratch,
    features: Array,
    lanes: Lanes,
) -> tuple[Array, Array, Array, Array, Array]:
    size, places, _ = features.shape
    item, rough = np.full((size, places), -1, np.int32), np.zeros((size, CANDIDATES), np.float32)
    starts, rest_item, rest_score = np.zeros(size + 1, np.int64), np.empty(0, np.int32), np.empty(0)
    for query in range(size):
        items, choices, idle = gather(histories, query, tables.own, scratch)
        starts[query + 1] = starts[query]
        if not items:
            features[query] = 0
            continue
        reached, groups = walk(tables, items, scratch, lanes)
        reached = _first_stage(tables, items, reached, repeats, scratch, lanes)
        count = place_largest(scratch.rough[:reached], CANDIDATES, 0.0, scratch.places)
        for place in range(count):
            at = scratch.places[place]
            item[query, place], rough[query, place], scratch.rough[at] = (
                scratch.reached[at],
                scratch.rough[at],
                0,
            )
        extra = wanted.extra.values[wanted.extra.starts[query] : wanted.extra.starts[query + 1]]
        for place, one in enumerate(extra):
            item[query, CANDIDATES + place] = one
        _describe(
            tables, (items, choices, idle, repeats), item[query], scratch, features[query], lanes
        )
        if wanted.depth:
            room = starts[query] + reached + min(wanted.depth, len(tables.popular))
            if room > len(rest_item):
                rest_item = np.concatenate((rest_item, np.empty(room, np.int32)))
                rest_score = np.concatenate((rest_score, np.empty(room)))
            found = rest_item[starts[query] :], rest_score[starts[query] :]
            starts[query + 1] += _rest(
                tables, wanted, query, item[query, :count], reached, scratch, found
            )
        clear(items, reached, groups, scratch, lanes)
    return item, rough, starts, rest_item[: starts[-1]], rest_score[: starts[-1]]


@subroutine
def _first_stage(
    tables: Tables, items: int, reached: int, repeats: bool, scratch: Scratch, lanes: Lanes
) -> int:
    """Score what is reached, had or popular: each walk over its largest, plus recent popularity.

    An item that may be no candidate gets a negative score. Gives how many items are scored.
    """
    totals, state, found, rough = (
        rows_of(scratch.totals, lanes),
        scratch.state,
        scratch.reached,
        scratch.rough,
    )
    profile, own, slot = tables.profile, scratch.own, scratch.slot
    for item in scratch.items[: items * repeats]:
        found[reached] = item
        reached += not state[item] & REACHED
        state[item] |= REACHED
    missing = CANDIDATES
    for item in tables.popular:
        found[reached] = item
        reached += not state[item] & REACHED
        state[item] |= REACHED
        missing -= not state[item] & HAD
        if not missing:
            break
    zero = filled(totals[0], 0)
    largest = zero + 1e-15
    for at in range(reached):
        largest = larger(largest, totals[found[at]] * (repeats | (state[found[at]] < HAD)))
    scale = (zero + 1) / largest
    for at in range(reached):
        item = found[at]
        rough[at] = total(larger(totals[item] * scale, zero)) + 2 * profile[item, _LATELY]
        if state[item] & HAD:
            mine = slot[item] - 1
            rough[at] = (
                rough[at] + 1 + min((own[mine, 1] + own[mine, 2]) / 2, 4)
                if repeats
                else -profile[item, _LATELY]
            )
    return reached


@helper
def _squashed(value: Number) -> float:
    """Like log(1 + value), and quicker."""
    return np.float32(4) * (np.sqrt(np.sqrt(np.float32(1) + value)) - np.float32(1))


@subroutine
def _describe(
    tables: Tables,
    person: tuple[int, int, float, bool],
    item: Array,
    scratch: Scratch,
    features: Array,
    lanes: Lanes,
) -> None:
    items, choices, idle, repeats = person
    profile, facts, own, slot = tables.profile, tables.facts, scratch.own, scratch.slot
    lasting = recent = mainstream = early = 0.0
    for mine in range(items):
        one, row = scratch.items[mine], step(own[mine, AGE])
        weight, born = tables.views[row, 0] * own[mine, STRENGTH] + 1e-9, profile[one, _BORN]
        lasting, recent = lasting + weight, recent + tables.views[row, 1] * own[mine, STRENGTH]
        mainstream += weight * profile[one, _SHARE]
        early += weight * min(max((born - idle - own[mine, AGE]) / (born + 1 / 32), 0), 1)
    traits = (
        np.log1p(items), np.log1p(recent), min(np.log(idle + 1 / 32), 5.0), mainstream / lasting,
        early / lasting, np.log((choices + 1) / (items + 1)),
    )  # fmt: skip

    # A group's total reached only its likeliest members, so it is worked out again for these.
    totals, group_totals = rows_of(scratch.totals, lanes), rows_of(scratch.group_totals, lanes)
    (starts, group_of), leaving = tables.groups, tables.leaving
    walked = np.zeros((len(item), len(lanes)), np.float32)
    scores, is_link = rows_of(walked, lanes), rows_of(tables.is_link_lane, lanes)[0]
    zero = squares = filled(is_link, 0)
    for place, one in enumerate(item):
        if one >= 0:
            score = totals[one] * is_link
            for entry in range(starts[one], starts[one + 1]):
                score += group_totals[group_of[entry]] * leaving[entry]
            scores[place] = score
            squares += score * score * (place < CANDIDATES)
    scale = (zero + 4) / square_root(squares * (1 / CANDIDATES) + 1e-24)
    walks = len(tables.lanes_of_walk) * _VIEWS
    for place in range(len(item)):
        score = scores[place] * scale
        above, below = larger(score, zero) + 1, larger(zero - score, zero) + 1
        scores[place] = (square_root(square_root(above)) - square_root(square_root(below))) * 4
    for place, one in enumerate(item):
        if one < 0:
            for column in range(features.shape[1]):
                features[place, column] = 0
            continue
        for lane in range(walks):
            features[place, lane] = walked[place, lane]
        for column in range(facts.shape[1]):
            features[place, walks + column] = facts[one, column]
        at = walks + facts.shape[1]
        for column in range(_TRAITS - 1):
            features[place, at + column] = traits[column]
        missed = np.float32(4 * (idle - profile[one, _CENTRE]))
        features[place, at + _TRAITS - 1] = np.copysign(_squashed(abs(missed)), missed)
        if repeats:
            at, mine, is_had = at + _TRAITS, slot[one] - 1, scratch.state[one] >= HAD
            features[place, at] = is_had
            features[place, at + 1] = np.log(own[mine, AGE] + np.float32(1 / 32)) if is_had else 0
            for column in range(_OWN - 2):
                features[place, at + 2 + column] = _squashed(8 * own[mine, column]) if is_had else 0


@subroutine
def _rest(
    tables: Tables,
    wanted: Wanted,
    query: int,
    candidates: Array,
    reached: int,
    scratch: Scratch,
    found: tuple[Array, Array],
) -> int:
    """If too few candidates are eligible: the eligible items that were reached, and enough popular ones."""
    allowed, state, (items, scores), denied_mark = wanted.allowed, scratch.state, found, 4
    denied = wanted.denied.values[wanted.denied.starts[query] : wanted.denied.starts[query + 1]]
    for item in denied:
        state[item] |= denied_mark
    eligible = count = 0
    for item in candidates:
        eligible += allowed[item] and state[item] < denied_mark
    if eligible < wanted.depth:
        for at in range(reached):
            item = scratch.reached[at]
            if scratch.rough[at] and allowed[item] and state[item] < denied_mark:
                items[count], scores[count], count = item, abs(scratch.rough[at]), count + 1
        for item in tables.popular:
            if allowed[item] and state[item] < denied_mark and not state[item] & REACHED:
                items[count], scores[count] = (
                    item,
                    (1 if state[item] else 2) * tables.profile[item, _LATELY],
                )
                count, eligible = count + 1, eligible + (not state[item])
                if eligible == wanted.depth:
                    break
    for item in denied:
        state[item] &= HAD | REACHED
    return count
