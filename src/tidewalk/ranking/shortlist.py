"""The best eligible items of each lane in a block of scores."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.graphs.solvers.bits import ONE
from tidewalk.graphs.solvers.lanes import Lanes, lanes_above, lowest_bit, rows_of
from tidewalk.runtime.jit import Array, helper, kernel

Thinning = Callable[[Array, int], Array]
"""Given candidates (a row a lane) and a length, the positions to keep, padded with -1."""


class Lists(NamedTuple):
    """A row a query, best first. Item -1 pads a short list; score 0 marks a filled slot."""

    item: Array
    score: Array


class Order(NamedTuple):
    """Items in the order that settles ties, and each item's place in it."""

    items: Array
    place: Array

    @classmethod
    def by(cls, merit: Array) -> "Order":
        """Highest first. Codes are in the order of the ids' text, which settles what is left."""
        items = np.argsort(-merit, kind="stable").astype(np.int32)
        place = np.empty_like(items)
        place[items] = np.arange(len(items))
        return cls(items, place)


class Shortlist:
    """Serves as a solver's `Bar`, and holds the lists from the scores that it last saw.

    Items are visited most popular first and must beat a listed item to displace it. That breaks
    ties, and fills slots of score 0, with no further code.
    """

    def __init__(
        self,
        order: Order,
        allowed: Array,
        denied: Ragged,
        length: int,
        smallest: float,
        thinning: Thinning | None = None,
    ) -> None:
        self.length, self.size = length, denied.size
        self._order, self._smallest, self._thinning = order.items, smallest, thinning
        self._place = order.place
        self._eligible = _eligible_lanes(allowed, denied)
        self._depth = length if thinning is None else min(2 * length, len(allowed))
        self.lists = Lists(np.empty((0, length), np.int32), np.empty((0, length)))

    def among(self, scores: Array, rows: Array) -> Array:
        """Scan only ``rows``, unless some list then has a slot to fill."""
        if self._thinning is None:
            lists = self.best(
                scores, self.length, rows[self._place[rows].argsort()].astype(np.int32)
            )
            if lists.score[: self.size].all():
                return self._keep(lists)
        return self(scores)

    def __call__(self, scores: Array) -> Array:
        item, score = self.best(scores, self._depth)
        while self._thinning is not None:
            kept = self._thinning(item, self.length)
            if (
                self._depth >= len(self._order)
                or not ((kept[:, -1] < 0) & (item[:, -1] >= 0)).any()
            ):
                item = np.where(kept < 0, -1, np.take_along_axis(item, kept, 1))
                score = np.where(kept < 0, 0, np.take_along_axis(score, kept, 1))
                break
            self._depth = min(3 * self._depth, len(self._order))
            item, score = self.best(scores, self._depth)
        return self._keep(Lists(item, score))

    def best(self, scores: Array, depth: int, order: Array | None = None) -> Lists:
        """The ``depth`` best eligible items of every lane, before any thinning."""
        # Sums that are equal on paper can differ in their last bits, which are therefore dropped.
        digits = 20 if scores.dtype == np.float32 else 40
        lanes, order = (0,) * scores.shape[1], self._order if order is None else order
        return Lists(*_best(scores, order, self._eligible, depth, self._smallest, digits, lanes))

    def _keep(self, lists: Lists) -> Array:
        """Gives each lane's lowest listed score. A lane that lists nothing needs no precision."""
        self.lists = Lists(lists.item[: self.size], lists.score[: self.size])
        return np.where(lists.item < 0, np.float64(1e30), lists.score).min(axis=1)


@kernel
def _eligible_lanes(allowed: Array, denied: Ragged) -> Array:
    """For each item, a bit for each lane in which it may be listed."""
    queries = len(denied.starts) - 1
    every_lane = ~np.uint64(0) >> np.uint64(64 - queries)
    eligible = np.empty(len(allowed), np.uint64)
    for item in range(len(allowed)):
        eligible[item] = every_lane * np.uint64(allowed[item])
    for lane in range(queries):
        for entry in range(denied.starts[lane], denied.starts[lane + 1]):
            eligible[denied.values[entry]] &= ~(ONE << np.uint64(lane))
    return eligible


@helper
def _replace_worst(
    score: Array, position: Array, lane: int, size: int, new: float, at: int
) -> None:
    """Sift into a lane's heap, whose root is its lowest score and, among those, least popular."""
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size:
            child += (score[lane, child + 1], -position[lane, child + 1]) < (
                score[lane, child],
                -position[lane, child],
            )
        if (new, -at) <= (score[lane, child], -position[lane, child]):
            break
        score[lane, slot], position[lane, slot] = score[lane, child], position[lane, child]
        slot = child
    score[lane, slot], position[lane, slot] = new, at


@kernel
def _best(
    scores: Array,
    order: Array,
    eligible: Array,
    depth: int,
    smallest: float,
    digits: int,
    lanes: Lanes,
) -> tuple[Array, Array]:
    score = np.full((len(lanes), depth), -1.0)
    position = np.zeros((len(lanes), depth), np.int32)
    to_beat = np.full(len(lanes), -np.inf, scores.dtype)
    rows, splitter = rows_of(scores, lanes), math.ldexp(1.0, 53 - digits) + 1
    for at, item in enumerate(order):
        contenders = lanes_above(rows[item], rows_of(to_beat, lanes)[0]) & eligible[item]
        while contenders:
            lane = lowest_bit(contenders)
            contenders &= contenders - ONE
            new = np.float64(scores[item, lane]) if scores[item, lane] > smallest else 0.0
            new = new * splitter - (new * splitter - new)  # Veltkamp's rounding
            if new > score[lane, 0]:
                _replace_worst(score, position, lane, depth, new, at)
                to_beat[lane] = max(score[lane, 0], smallest) if score[lane, 0] >= 0 else -np.inf
    for lane in range(len(lanes)):
        for last in range(depth - 1, -1, -1):
            worst, at = score[lane, 0], position[lane, 0]
            _replace_worst(score, position, lane, last, score[lane, last], position[lane, last])
            score[lane, last], position[lane, last] = (
                max(worst, 0.0),
                order[at] if worst >= 0 else -1,
            )
    return position, score
