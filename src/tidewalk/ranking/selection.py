"""From scores to lists: eligibility, ties, look-alikes and filling, once for every model."""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.ranking.alike import joins_list
from tidewalk.runtime.jit import Array, helper, kernel

_NO_WORDS = Ragged.empty(0)


class Scored(NamedTuple):
    """Query q's scores are ``starts[q]:starts[q + 1]``. Its other items score 0."""

    starts: Array
    item: Array
    score: Array

    @classmethod
    def of_dense(cls, scores: Array) -> "Scored":
        """From a row a query and a column an item."""
        starts, item = Ragged.from_lengths((scores > 0).sum(axis=1), np.nonzero(scores > 0)[1])
        return cls(starts, item.astype(np.int32), scores[scores > 0].astype(np.float64))

    def dense(self, items: int) -> Array:
        scores = np.zeros((len(self.starts) - 1, items))
        scores[Ragged(self.starts, self.item).keys, self.item] = self.score
        return scores

    def at(self, wanted: Ragged, items: int) -> Array:
        """The scores of the items in each query's row of ``wanted``."""
        return _look_up(self, wanted, items)

    def take(self, queries: Array) -> "Scored":
        starts, item = Ragged(self.starts, self.item).take(queries)
        return Scored(starts, item, Ragged(self.starts, self.score).take(queries).values)


class Lists(NamedTuple):
    """A row a query, best first. Item -1 pads a short list; score 0 marks a filled slot."""

    item: Array
    score: Array


class Order(NamedTuple):
    """Items in the order that settles ties and fills lists, and each item's place in it."""

    items: Array
    place: Array

    @classmethod
    def by(cls, merit: Array) -> "Order":
        """Highest first. Codes are in the order of the ids' text, which settles what is left."""
        items = np.argsort(-merit, kind="stable").astype(np.int32)
        place = np.empty_like(items)
        place[items] = np.arange(len(items))
        return cls(items, place)


@dataclass(frozen=True)
class Selection:
    """Each query lists ``allowed`` items that are not in its row of ``denied``.

    With ``words`` to compare items by, a list holds ``most_alike`` of a family at most.
    """

    order: Order
    allowed: Array
    denied: Ragged
    words: Ragged | None = None
    most_alike: int = 0

    def take(self, queries: Array) -> "Selection":
        denied = self.denied if self.denied.size == 1 else self.denied.take(queries)
        return Selection(self.order, self.allowed, denied, self.words, self.most_alike)

    def cut(self, scored: Scored, length: int) -> Lists:
        """The lists from all of each query's scores."""
        words = self.words or _NO_WORDS
        return Lists(
            *_cut(scored, self.order, self.allowed, self.denied, words, self.most_alike, length)
        )

    def cut_best(self, contenders: Callable[[int], Scored], length: int) -> Lists:
        """The same from ``contenders(depth)``: at least that many of the best eligible scores, or all."""
        if not self.most_alike:
            return self.cut(contenders(length), length)
        depth = min(3 * length, len(self.allowed))
        while True:
            scored = contenders(depth)
            lists = self.cut(scored, length)
            has_more = scored.starts[1:] - scored.starts[:-1] >= depth
            if depth >= len(self.allowed) or not (has_more & (lists.score[:, -1] == 0)).any():
                return lists
            depth = min(3 * depth, len(self.allowed))


@helper
def rounded(score: float, bits: int) -> float:
    """Sums that are equal on paper can differ in their last bits, which are therefore dropped."""
    split = score * (math.ldexp(1.0, 53 - bits) + 1)  # Veltkamp's rounding
    return split - (split - score)


@kernel
def _look_up(scored: Scored, wanted: Ragged, items: int) -> Array:
    row, found = np.zeros(items), np.empty(len(wanted.values))
    for query in range(len(wanted.starts) - 1):
        for entry in range(scored.starts[query], scored.starts[query + 1]):
            row[scored.item[entry]] = scored.score[entry]
        for entry in range(wanted.starts[query], wanted.starts[query + 1]):
            found[entry] = row[wanted.values[entry]]
        for entry in range(scored.starts[query], scored.starts[query + 1]):
            row[scored.item[entry]] = 0
    return found


@kernel
def _cut(
    scored: Scored,
    order: Order,
    allowed: Array,
    denied: Ragged,
    words: Ragged,
    most: int,
    length: int,
) -> tuple[Array, Array]:
    queries = len(scored.starts) - 1
    items, scores = np.full((queries, length), -1, np.int32), np.zeros((queries, length))
    families, met_by = np.empty((2, length), np.int64), np.zeros(len(allowed), np.int32)
    for query in range(queries):
        for entry in range(denied.starts[query], denied.starts[query + 1]):
            met_by[denied.values[entry]] = query + 1
        heap = [(0.0, np.int32(0)) for _ in range(0)]
        for entry in range(scored.starts[query], scored.starts[query + 1]):
            item = scored.item[entry]
            if allowed[item] and met_by[item] <= query and scored.score[entry] > 0:
                met_by[item] = query + 1
                heap.append((-rounded(scored.score[entry], 40), order.place[item]))
        heapq.heapify(heap)
        count = filler = 0
        while count < length and (heap or filler < len(order.items)):
            if heap:
                negated, place = heapq.heappop(heap)
                item, score = order.items[place], -negated
            else:
                item, score, filler = order.items[filler], 0.0, filler + 1
                if not allowed[item] or met_by[item] > query:
                    continue
            if not most or joins_list(words, most, items[query], count, item, families):
                items[query, count], scores[query, count] = item, score
                count += 1
    return items, scores
