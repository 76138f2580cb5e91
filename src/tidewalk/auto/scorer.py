"""Scores from a learnt blend of walks and trends."""

import threading
from functools import cached_property, partial

import numpy as np

from tidewalk.auto.features import GROUPS, WALKS, candidates
from tidewalk.auto.learning import Blend, learn
from tidewalk.auto.parts import Part
from tidewalk.auto.past import Past
from tidewalk.auto.signals import Signals
from tidewalk.data.grouping import Ragged
from tidewalk.data.histories import Histories
from tidewalk.data.log import Events
from tidewalk.durations import MICROSECOND, rounded_duration
from tidewalk.graphs.attribution import shares_backward
from tidewalk.graphs.builder import GraphBuilder
from tidewalk.graphs.scorer import WalkScorer
from tidewalk.graphs.solvers.lanes import WIDEST, zeros
from tidewalk.graphs.solvers.queries import UNIT, Goal, Seeds, width_for
from tidewalk.graphs.solvers.walk import PageRank
from tidewalk.graphs.solvers.walks import Walks
from tidewalk.graphs.visitors import Entries
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer, Shares, Stop
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.ranking.selection import Scored
from tidewalk.runtime.blas import single_threaded_blas
from tidewalk.runtime.jit import Array

_PARTS = [name for name in GROUPS if name != "user"]
_IN_WORDS = {
    "moments": "the walk to what was chosen at about the same time",
    "tags": "the walk through tags and title words",
    "regression": "the item-to-item regression",
    "trend": "the item's trend",
    "own": "the user's own earlier choices of it",
}


class _Backward:
    dtype: type = np.float32
    lanes, is_local, workspace_bytes = WIDEST, False, 0

    def __init__(self, part: Part, items: int) -> None:
        self._part, self._items = part, items

    def solve(self, seeds: Seeds, goal: Goal) -> Array:
        targets = zeros(self._items, width_for(seeds.size, WIDEST), np.float32)
        targets[seeds.node, seeds.query] = 1
        with single_threaded_blas():
            return self._part(targets, reverse=True)


class BlendScorer(Scorer):
    """A candidate's score is its share of the odds among the user's candidates.

    All other items follow, in the first stage's order. Neither depends on rules or on n.
    """

    def __init__(self, events: Events, blend: Blend) -> None:
        super().__init__(events, rounded_duration(blend.horizon / 4))
        self.blend, self.learnt = blend, blend.to_json()
        self._signals = Signals(events, blend.horizon, blend.repeats)
        self._twin: Scorer | None = None
        self._lock = threading.Lock()

    def for_job(self, repeats: bool) -> Scorer:
        if not repeats or self.blend.repeats:
            return self
        with self._lock:
            horizon = self.blend.horizon * MICROSECOND
            self._twin = self._twin or BlendScorer(
                self.events, learn(self.events, horizon, True, self.blend.seed)
            )
        return self._twin

    def scoring(self, who: People) -> Scoring:
        def rows(queries: Array) -> Scored:
            block = self._block(who, queries)
            scores = zeros(len(self.events.items), width_for(block.size, WIDEST), np.float32)
            if len(block.time):
                with single_threaded_blas():
                    self._fill(block, scores)
            return Scored.of_dense(scores.T[: block.size] / np.float64(UNIT))

        return SparseScoring(who.size, len(self.events.items), rows, block_size=WIDEST)

    def from_items(self, items: Array) -> Scoring:
        return self._plain_walk.from_items(items)

    def affinity(self, item: int) -> Array:
        return self._plain_walk.affinity(item)

    def shares(self, who: People, wanted: Ragged, scores: Array, only_largest: bool) -> Shares:
        """Shares within the part that counted most, whose index `Shares.steps` holds."""
        part_of = self._strongest_parts(who, wanted)
        past = Past(self._signals, self._block(who, np.arange(who.size)))
        found = []
        for index, part in enumerate(_PARTS):
            chosen = scores * (part_of == index)
            if part in self._signals.parts and chosen.any():
                weight = sum(past.views[view] for name, view in WALKS if name == part)
                entries = Entries(
                    past.query,
                    past.item,
                    np.asarray(weight),
                    np.full(len(past.item), index),
                    past.thing,
                    past.time,
                )
                found.append(
                    shares_backward(
                        entries,
                        wanted,
                        chosen,
                        partial(self._toward, part),
                        only_largest,
                    )
                )
        slot = np.setdiff1d(np.flatnonzero(scores), Shares.joined(found).slot)
        at = past.find(wanted.keys[slot], wanted.values[slot])
        is_own = (at >= 0) & (part_of[slot] == _PARTS.index("own"))
        thing = np.where(is_own, wanted.values[slot], -1)
        time = np.where(is_own, past.time[at], self.events.now)
        steps = np.where(is_own, _PARTS.index("own"), _PARTS.index("trend"))
        return Shares.joined([*found, Shares(slot, thing, np.ones(len(slot)), time, thing, steps)])

    def paths(self, shares: Shares, item: int) -> list[list[Stop]]:
        return [
            self._path(_PARTS[part], int(node), item)
            for part, node in zip(shares.steps, shares.node, strict=True)
        ]

    def caveats(self, shares: Shares) -> list[str]:
        return [
            f"(approximate: what counted most was {_IN_WORDS[_PARTS[part]]})"
            for part in shares.steps
        ]

    def _block(self, who: People, queries: Array) -> Histories:
        block = who.take(queries).histories(self.events)
        return block.with_tags_as_items(self.events).usable(tags=False)

    def _fill(self, block: Histories, scores: Array) -> None:
        found = candidates(self._signals, self.blend.repeats, block)
        logits = np.where(found.is_real, self.blend.ranker(found.features), -1e4)
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -20))
        odds *= (
            UNIT
            * (np.bincount(block.query, minlength=block.size) > 0)[:, None]
            / odds.sum(axis=1, keepdims=True)
        )
        below = np.zeros(scores.shape[1], np.float32)
        below[: block.size] = odds.min(axis=1) / 32  # the first stage's scores stay under 32
        np.multiply(found.rough, below, out=scores)
        scores[found.item, np.arange(block.size)[:, None]] = odds

    def _strongest_parts(self, who: People, wanted: Ragged) -> Array:
        """For each slot, the part whose loss, for an average candidate's values, would cost it most."""
        part_of, slots = (
            np.zeros(len(wanted.values), np.int64),
            Ragged(wanted.starts, np.arange(len(wanted.values))),
        )

        def work(queries: Array) -> None:
            block, own = self._block(who, queries), slots.take(queries)
            if not len(block.time) or not len(own.values):
                return
            column = np.arange(len(own.values)) - own.starts[own.keys]
            extra = np.zeros((len(queries), column.max() + 1), np.int64)
            extra[own.keys, column] = wanted.values[own.values]
            with single_threaded_blas():
                features = candidates(self._signals, self.blend.repeats, block, extra).features
                rows, usual = (
                    features[own.keys, column],
                    features[:, extra.shape[1] :].mean(axis=1)[own.keys],
                )
                without = [
                    self.blend.ranker(np.where(GROUPS[part], usual, rows)) for part in _PARTS
                ]
            part_of[own.values] = np.argmin(without, axis=0)

        self.scoring(who).each_block(work, "Explaining")
        return part_of

    def _toward(self, part: str, items: Array) -> Walks:
        return Walks(
            _Backward(self._signals.parts[part], len(self.events.items)), Seeds.one_each(items)
        )

    def _path(self, part: str, source: int, item: int) -> list[Stop]:
        """Through the rarest shared tag, or the user who chose both closest together in time."""
        events, pairs = self.events, self.events.pairs
        if part == "tags":
            tags = np.intersect1d(
                events.catalogue.item_tags.row(source), events.catalogue.item_tags.row(item)
            )
            return (
                [Stop("tag", int(tags[events.items_by_tag.lengths[tags].argmin()]), None)]
                if len(tags)
                else []
            )
        first, second = (np.flatnonzero(pairs.right == one) for one in (source, item))
        users, in_first, in_second = np.intersect1d(
            pairs.left[first], pairs.left[second], True, True
        )
        if part == "own" or not len(users):
            return []
        before, after = (
            events.time[pairs.last_row[first[in_first]]],
            events.time[pairs.last_row[second[in_second]]],
        )
        best = np.lexsort((-after, np.abs(after - before)))[0]
        return [Stop("user", int(users[best]), int(after[best]))]

    @cached_property
    def _plain_walk(self) -> WalkScorer:
        """For similar items and audiences, where the odds learnt within one user's list do not apply."""
        horizon = self.blend.horizon

        def draw(graph: GraphBuilder) -> None:
            sessions = graph.over_time(graph.users, "session", rounded_duration(horizon / 8))
            for people, weight in (graph.users, 0.5), (sessions, 0.5):
                graph.link(people, graph.items, backward=weight)
                graph.restart(people, 0.5)
            graph.decay(rounded_duration(4 * horizon))

        return WalkScorer(self.events, draw, PageRank(0.5))
