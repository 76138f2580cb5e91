"""Scores from a learnt blend of walks and trends."""

import threading
from functools import cached_property

import numpy as np

from tidewalk.auto.blend import Blend
from tidewalk.auto.candidates import CANDIDATES, LARGEST_ROUGH, Finder, Wanted
from tidewalk.auto.history import Histories
from tidewalk.auto.index import Index
from tidewalk.auto.learning import learn
from tidewalk.auto.reasons import Explainer
from tidewalk.data.grouping import Ragged
from tidewalk.durations import rounded_duration
from tidewalk.graphs.builder import GraphBuilder
from tidewalk.graphs.scorer import WalkScorer
from tidewalk.graphs.solvers.walk import PageRank
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer, Shares, Stop
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.ranking.selection import Scored, Selection
from tidewalk.runtime.jit import Array, kernel

_BLOCK = 64  # whose features stay in the cache


class BlendScorer(Scorer):
    """A candidate's score is its share of the odds among the user's candidates.

    All other items follow, in the first stage's order. Neither depends on rules or on n.
    """

    def __init__(self, blend: Blend, index: Index) -> None:
        super().__init__(index.log.events, rounded_duration(blend.horizon / 4))
        self.blend, self.learnt, self._choices = blend, blend.to_json(), index.log.choices
        self._finder, self._ranker = Finder(index), blend.ranker.on(index.names)
        self._explainer = Explainer(self._finder, self._ranker)
        self._twin: Scorer | None = None
        self._lock = threading.Lock()

    def for_job(self, repeats: bool) -> Scorer:
        if not repeats or self.blend.repeats:
            return self
        with self._lock:
            blend = self.blend
            self._twin = self._twin or BlendScorer(
                *learn(self._choices, True, blend.seed, blend.signals)
            )
        return self._twin

    def scoring(self, who: People) -> Scoring:
        items, everyone = len(self.events.items), Histories.of_people(self._choices, who)

        def best(queries: Array, selection: Selection | None, depth: int) -> Scored:
            nothing = Ragged.empty(len(queries))
            allowed, denied = (
                (selection.allowed, selection.denied)
                if selection
                else (np.ones(items, bool), nothing)
            )
            found = self._finder.find(
                everyone.take(queries), Wanted(allowed, denied, depth, nothing)
            )
            return Scored(*_shares_of_odds(found.item, self._ranker(found.features), found.rest))

        return SparseScoring(
            who.size, items, lambda queries: best(queries, None, items), best, _BLOCK
        )

    def from_items(self, items: Array) -> Scoring:
        return self._plain_walk.from_items(items)

    def affinity(self, item: int) -> Array:
        return self._plain_walk.affinity(item)

    def shares(self, who: People, wanted: Ragged, scores: Array, only_largest: bool) -> Shares:
        return self._explainer.shares(who, wanted, scores, only_largest)

    def paths(self, shares: Shares, item: int) -> list[list[Stop]]:
        return self._explainer.paths(shares, item)

    def impersonal_reasons(self, shares: Shares) -> list[str]:
        return self._explainer.impersonal_reasons(shares)

    def caveats(self, shares: Shares) -> list[str]:
        return self._explainer.caveats(shares)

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


@kernel
def _shares_of_odds(candidates: Array, logits: Array, rest: Scored) -> tuple[Array, Array, Array]:
    room = candidates.size + len(rest.item)
    starts, item, score = (
        np.zeros(len(candidates) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    count = 0
    for query in range(len(candidates)):
        size, highest, whole, lowest = 0, np.float32(-np.inf), 0.0, 1.0
        while size < CANDIDATES and candidates[query, size] >= 0:
            size, highest = size + 1, max(highest, logits[query, size])
        for place in range(size):
            odds = np.exp(max(logits[query, place] - highest, np.float32(-20)))
            item[count + place], score[count + place] = candidates[query, place], odds
            whole, lowest = whole + odds, min(lowest, odds)
        for entry in range(rest.starts[query], rest.starts[query + 1]):
            item[count + size], score[count + size] = (
                rest.item[entry],
                rest.score[entry] * lowest / LARGEST_ROUGH,
            )
            size += 1
        for place in range(size):
            score[count + place] /= whole or 1.0
        starts[query + 1] = count = count + size
    return starts, item[:count], score[:count]
