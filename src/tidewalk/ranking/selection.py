"""Select each query's top items: filter, break ties, cap look-alikes and fill, for every model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.hashing import row_hashes
from tidewalk.ranking.rules.max_alike import joins_list
from tidewalk.ranking.score_matrix import Scored
from tidewalk.runtime.jit import Array, helper, kernel, subroutine

NO_WORDS = Ragged.empty(0)


class Lists(NamedTuple):
    """Ranked lists, a row for each query, best first.

    Item -1 pads a short list; score 0 marks a filled slot.
    """

    item: Array
    score: Array


class Order(NamedTuple):
    """Items in the order that settles ties and fills lists, and each item's place in it."""

    items: Array
    place: Array

    @classmethod
    def by(cls, merit: Array) -> "Order":
        """Order items by merit, highest first. Ties go by code, which is the order of the ids' text."""
        items = np.argsort(-merit, kind="stable").astype(np.int32)
        place = np.empty_like(items)
        place[items] = np.arange(len(items))
        return cls(items, place)


@dataclass(frozen=True, eq=False)
class Boost:
    """What each item's score is multiplied by. Scorers keep what they work out of it in ``memo``."""

    factor: Array
    memo: dict[Any, Any] = field(default_factory=dict)


class Mix(NamedTuple):
    """How lists mix repeat items with new ones, for the rule ``again``.

    Pages have ``size`` slots, of which ``slots`` are for a query's row of ``again``.

    Those items are all denied too, so that no other slot takes them. ``page`` counts from 0.
    """

    again: Ragged
    slots: int
    size: int
    page: int


class BarredGroups(NamedTuple):
    """The groups that are barred to each query, for the rule ``new_groups``.

    Each query is denied every item that shares a group with one in its row of ``had``, or has none.
    """

    had: Ragged
    groups_of_item: Ragged
    members: Ragged
    in_no_group: Array


class Skips(NamedTuple):
    """Varies the popular items that fill lists, for the rule ``discovery``.

    In filling its list, each query leaves a ``share`` of the items until last.

    Which ones is drawn from its key and theirs. A query whose key is 0 skips none.
    """

    share: float
    query_keys: Array
    item_keys: Array


NO_SKIPS = Skips(0.0, np.empty(0, np.uint64), np.empty(0, np.uint64))


class Reserved(NamedTuple):
    """The slots that the rules ``pin`` and ``quota`` reserve.

    The ``pinned`` items go to their ``ranks``, which ascend. Each page has at ``least`` so many
    items of each quota. ``meets`` is a mask of queries, or one for all, by quotas by items.
    """

    pinned: Array
    ranks: Array
    meets: Array
    least: Array


@dataclass(frozen=True)
class Selection:
    """All that is needed to cut scores to lists under some rules.

    Each query lists ``allowed`` items that are not in its row of ``denied``.

    With ``words`` to compare items by, a list holds ``most_alike`` of a family at most. If it
    ``fills``, items with no score follow in ``order``. `Scoring.lists` sees to that and to ``reserved``.
    """

    order: Order
    allowed: Array
    denied: Ragged
    words: Ragged | None = None
    most_alike: int = 0
    boost: Boost | None = None
    mix: Mix | None = None
    barred: BarredGroups | None = None
    skips: Skips | None = None
    reserved: Reserved | None = None
    fills: bool = True

    @classmethod
    def of_all(cls, queries: int, allowed: Array) -> "Selection":
        """A selection for asking for scores alone: it has no order to cut lists by."""
        return cls(Order(*np.empty((2, 0), np.int32)), allowed, Ragged.empty(queries))

    def take(self, queries: Array) -> "Selection":
        """The selection for some of the queries.

        What is ``barred`` becomes ``denied``, which for all queries at once might not fit in memory.
        """
        denied, mix, barred, skips = self.denied, self.mix, self.barred, self.skips
        if (reserved := self.reserved) and len(reserved.meets) > 1:
            reserved = reserved._replace(meets=reserved.meets[queries])
        if denied.size > 1:
            denied = denied.take(queries)
            mix = mix and mix._replace(again=mix.again.take(queries))
            barred = barred and barred._replace(had=barred.had.take(queries))
            skips = skips and skips._replace(query_keys=skips.query_keys[queries])
        elif barred is None:
            return self
        if barred is not None:
            denied = Ragged(*_with_barred(denied, barred))
        return replace(self, denied=denied, mix=mix, barred=None, skips=skips, reserved=reserved)

    def rule_hashes(self) -> Array:
        """A hash for each query. Queries with the same one get the same list from the same scores."""
        if (
            self.mix
            or self.barred
            or self.skips
            or (self.reserved and len(self.reserved.meets) > 1)
        ):
            return np.arange(self.denied.size, dtype=np.uint64)
        return row_hashes(*self.denied)

    def narrowed(self, masks: Array) -> "Selection":
        """The selection in which each query may list only its row of ``masks``, or their one row."""
        if len(masks) == 1:
            return replace(self, allowed=masks[0])
        allowed, mix = masks.max(axis=0), self.mix
        disputed = np.flatnonzero(allowed & ~masks.all(axis=0)).astype(np.int32)
        denied = self.denied.joined(Ragged(*_unmarked(masks, disputed)))
        if mix:
            mix = mix._replace(again=mix.again.where(masks[mix.again.keys, mix.again.values]))
        return replace(self, allowed=allowed, denied=denied, mix=mix)

    def is_met_by(self, best: Array, depth: int) -> bool:
        """Whether each query's row of ``best`` items by plain score holds its ``depth`` best eligible ones."""
        if self.boost or self.mix:
            return False
        query = np.arange(self.denied.size)[:, None]
        is_eligible = self.allowed[None].repeat(len(query), axis=0)
        is_eligible[self.denied.keys, self.denied.values] = False
        return bool(is_eligible[query, best].sum(axis=1).min() >= depth)

    def cut(self, scored: Scored, length: int) -> Lists:
        """The lists from all of each query's scores, which are boosted already. A mix gives one page."""
        return self._cut(scored, length)[0]

    def cut_best(self, contenders: Callable[[int], Scored], length: int) -> Lists:
        """Like `cut`, but asking only for as many scores as are needed.

        ``contenders(depth)`` gives at least that many of the best eligible scores, or all.

        With a mix, as many of the items to list again, too.
        """
        if not self.most_alike:
            return self.cut(contenders(length), length)
        depth = min(3 * length, len(self.allowed))
        while True:
            lists, deepest = self._cut(contenders(depth), length)
            if deepest <= depth or depth >= len(self.allowed):
                return lists
            depth = min(3 * depth, len(self.allowed))

    def _cut(self, scored: Scored, length: int) -> tuple[Lists, int]:
        """The lists, and the most scores of one sort (new or repeat) that any query needed."""
        words, mix = self.words or NO_WORDS, self.mix or Mix(NO_WORDS, 0, length, 0)
        most, skips = self.most_alike, self.skips or NO_SKIPS
        scored = Scored(scored.starts, scored.item, np.asarray(scored.score, np.float64))
        item, score, deepest = _cut(
            scored, self.order, self.allowed, self.denied, words, most, mix, skips, length
        )
        return Lists(item, score), deepest


@helper
def rounded(score: float, bits: int) -> float:
    """Round a score to ``bits`` bits, since sums that are equal on paper can differ in the last."""
    split = score * (math.ldexp(1.0, 53 - bits) + 1)  # Veltkamp's rounding
    return split - (split - score)


@kernel
def _unmarked(masks: Array, items: Array) -> tuple[Array, Array]:
    starts = np.zeros(len(masks) + 1, np.int64)
    found, count = np.empty(len(masks) * len(items) + 1, np.int32), 0
    for query in range(len(masks)):
        for item in items:
            found[count] = item
            count += not masks[query, item]
        starts[query + 1] = count
    return starts, found[:count]


@kernel
def _with_barred(denied: Ragged, barred: BarredGroups) -> tuple[Array, Array]:
    (had_starts, had), (group_starts, group_of), (member_starts, members), _ = barred
    queries, items = len(had_starts) - 1, len(group_starts) - 1
    met_by, group_met_by = np.zeros(items, np.int32), np.zeros(len(member_starts), np.int32)
    starts, in_no_group = np.zeros(queries + 1, np.int64), barred.in_no_group
    found, count = np.empty(len(denied.values) + queries * items + 1, np.int32), 0
    for query in range(queries):
        for entry in range(denied.starts[query], denied.starts[query + 1]):
            found[count], count = denied.values[entry], count + 1
        for item in in_no_group:
            found[count], count = item, count + 1
        for own in had[had_starts[query] : had_starts[query + 1]]:
            for group in group_of[group_starts[own] : group_starts[own + 1]]:
                if group_met_by[group] <= query:
                    group_met_by[group] = query + 1
                    for item in members[member_starts[group] : member_starts[group + 1]]:
                        found[count] = item
                        count += met_by[item] <= query
                        met_by[item] = query + 1
        starts[query + 1] = count
    return starts, found[:count]


@kernel
def _cut(
    scored: Scored,
    order: Order,
    allowed: Array,
    denied: Ragged,
    words: Ragged,
    most: int,
    mix: Mix,
    skips: Skips,
    length: int,
) -> tuple[Array, Array, int]:
    deepest, catalogue = 0, len(order.items)
    queries, width = len(scored.starts) - 1, min(mix.size, length)
    items, scores = np.full((queries, width), -1, np.int32), np.zeros((queries, width))
    listed, families = np.empty(length, np.int32), np.empty((2, length), np.int64)
    met_by = np.zeros(len(allowed), np.int32)  # negative for what is to be listed again
    # Two heaps of scores and places: the new items, and those to list again.
    room = min(len(scored.item) + len(mix.again.values), len(allowed))
    heaped, places = np.empty((2, room)), np.empty((2, room), np.int32)
    for query in range(queries):
        for entry in range(denied.starts[query], denied.starts[query + 1]):
            met_by[denied.values[entry]] = query + 1
        again = mix.again.values[:0]
        if mix.slots:
            again = mix.again.values[mix.again.starts[query] : mix.again.starts[query + 1]]
        for item in again:
            met_by[item] = -1 if allowed[item] else query + 1
        new_size = again_size = 0
        for entry in range(scored.starts[query], scored.starts[query + 1]):
            item = scored.item[entry]
            if allowed[item] and met_by[item] <= query and scored.score[entry] > 0:
                heap, at = (1, again_size) if met_by[item] < 0 else (0, new_size)
                heaped[heap, at], places[heap, at] = (
                    rounded(scored.score[entry], 40),
                    order.place[item],
                )
                met_by[item], new_size, again_size = (
                    query + 1,
                    new_size + 1 - heap,
                    again_size + heap,
                )
        for item in again:
            if met_by[item] < 0:
                heaped[1, again_size], places[1, again_size] = 0.0, order.place[item]
                met_by[item], again_size = query + 1, again_size + 1
        for heap, size in enumerate((new_size, again_size)):
            for at in range(size // 2 - 1, -1, -1):
                _sink(heaped[heap], places[heap], size, at, at)
        count, filler, new_left, again_left = 0, 0, new_size, again_size
        for page in range(mix.page + 1):
            first, top = count, 0
            while count < min(first + width, length):
                is_again = again_left > 0 and count - first < mix.slots
                heap, size = (1, again_left) if is_again else (0, new_left)
                if not size:
                    deepest = max(deepest, new_size + 1)
                if size:
                    item, score = order.items[places[heap, 0]], heaped[heap, 0]
                    _sink(heaped[heap], places[heap], size - 1, size - 1, 0)
                    new_left, again_left = new_left - 1 + heap, again_left - heap
                elif filler < catalogue * (1 + (skips.share > 0)):
                    is_late = filler >= catalogue  # a second pass takes what the first skipped
                    item, score, filler = order.items[filler - catalogue * is_late], 0.0, filler + 1
                    if not allowed[item] or met_by[item] > query:
                        continue
                    if skips.share and is_skipped(skips, query, item) != is_late:
                        continue
                else:
                    break
                if not most or joins_list(words, most, listed, count, item, families):
                    listed[count], slot, count = item, count - first, count + 1
                    if page == mix.page:
                        slot = _insert(items[query], scores[query], top, slot, item, score, order)
                        top = 0 if is_again else slot + 1
            if count == first:
                break
        deepest = max(deepest, max(new_size - new_left, again_size - again_left))
    return items, scores, deepest


@subroutine
def _sink(scores: Array, places: Array, size: int, source: int, at: int) -> None:
    """Put the entry from ``source`` into a heap, at or under ``at``. Ties go to the lower place."""
    score, place = scores[source], places[source]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _is_ahead(scores[child + 1], places[child + 1], scores[child], places[child])
        if _is_ahead(score, place, scores[child], places[child]):
            break
        scores[at], places[at], at = scores[child], places[child], child
    scores[at], places[at] = score, place


@subroutine
def _is_ahead(score: float, place: int, other_score: float, other_place: int) -> bool:
    return (score > other_score) | ((score == other_score) & (place < other_place))


@helper
def is_skipped(skips: Skips, query: int, item: int) -> bool:
    key = skips.query_keys[query]
    draw = (key ^ skips.item_keys[item]) * np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
    return bool(key != 0 and draw < skips.share * 2.0**64)


@subroutine
def _insert(
    items: Array, scores: Array, top: int, slot: int, item: int, score: float, order: Order
) -> int:
    """Put an item at ``slot`` of a list, and move it up by score as far as ``top``. Gives its slot.

    So a new item passes only the items that are listed again, which come first.
    """
    while slot > top and _is_ahead(
        score, order.place[item], scores[slot - 1], order.place[items[slot - 1]]
    ):
        items[slot], scores[slot], slot = items[slot - 1], scores[slot - 1], slot - 1
    items[slot], scores[slot] = item, score
    return slot
