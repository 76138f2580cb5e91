"""Scores from a walk whose restart vector is partly that of trusted users."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.graphs.scorer import WalkScorer
from tidewalk.graphs.solvers.queries import Seeds
from tidewalk.graphs.solvers.walk import IPF, Walk
from tidewalk.graphs.solvers.walk_scoring import Walks
from tidewalk.graphs.trust.shared_items import SharedItems
from tidewalk.graphs.trust.trusted import ByFollows, BySimilarity
from tidewalk.graphs.visitors import Draw
from tidewalk.ranking.explain.item_stats import CROWD
from tidewalk.ranking.explain.shares import Attribution, Part, Shares
from tidewalk.ranking.explain.wording import Reason
from tidewalk.ranking.people import People
from tidewalk.ranking.score_matrix import Scored
from tidewalk.runtime.jit import Array

_MOST_FROM_A_TABLE = 4


class TrustScorer(WalkScorer):
    """A `WalkScorer` in which a share ``trust`` of each walk restarts at the trusted users.

    With ``only_shared`` it restarts at the items that several of them chose, and not at the users.
    """

    def __init__(
        self,
        events: Events,
        draw: Draw,
        walk: Walk,
        approximate: bool,
        trust: float,
        by: str,
        only_shared: bool,
    ) -> None:
        self._trust = trust
        self._trust_source = ByFollows(events) if by == "follows" else BySimilarity(events)
        super().__init__(events, draw, walk, approximate)
        self._shared = SharedItems(events, self._half_life) if only_shared else None
        self._unprepared = self.solver

    def scoring(self, who: People) -> Walks:
        # A prepared table adds a row for each item of each trusted user, which only suits a few lists.
        solver = self.solver if who.size <= _MOST_FROM_A_TABLE else self._unprepared
        return replace(super().scoring(who), solver=solver, scattered=True)

    def seeds(self, who: People) -> Seeds:
        own, borrowed = self._parts(who)
        return borrowed.plus(own)

    def users_scores(self, reach: Array) -> Array:
        starts, seeds = self._everyones_starts
        of_start = np.bincount(seeds.query, seeds.weight * reach[seeds.node], seeds.size)
        rows, size = starts.rows, starts.rows.size
        borrowed = np.bincount(rows.keys, starts.score * of_start[rows.values], size)
        trust = self._trust_of(starts, self.restarts.lengths[:size] > 0)
        return (1 - trust) * super().users_scores(reach)[:size] + trust * borrowed

    def explain(
        self, who: People, wanted: Ragged, scores: Array, only_largest: bool
    ) -> Attribution:
        """Split scores, with all that came through trusted users as one share that names nobody."""
        own_score, borrowed = (
            self.of_seeds(seeds).scores(wanted) * (scores > 0) for seeds in self._parts(who)
        )
        trusted = borrowed / np.maximum(own_score + borrowed, np.finfo(float).tiny)
        if only_largest:
            own_score[trusted > 0.5] = 0
        own = (
            super().explain(who, wanted, own_score, only_largest)
            if own_score.any()
            else Attribution()
        )
        slot, told = np.flatnonzero(trusted), Reason(self._trust_source.reason, "trust")
        # To someone who trusts one person, that reason would tell what that person chose.
        is_crowd = self._trust_source.trusted_users(who).users.lengths[wanted.keys[slot]] >= CROWD
        part = np.array([Part("trust", "trust"), Part("trust", "trust", told)])[1 * is_crowd]
        of_trusted = Shares.of(slot, -1, trusted[slot], self.events.now, part)
        of_own = own.shares._replace(share=own.shares.share * (1 - trusted[own.shares.slot]))
        return own._replace(shares=Shares.joined([of_own, of_trusted]))

    def _parts(self, who: People) -> tuple[Seeds, Seeds]:
        """Each one's own seeds, and those that they borrow from the users whom they trust."""
        own, (starts, seeds) = super().seeds(who), self._borrowed(who)
        trust = self._trust_of(starts, own.lengths > 0)
        each = seeds.take(starts.item).scaled(starts.score * trust[starts.rows.keys])
        return own.scaled(1 - trust), each._replace(starts=each.starts[starts.starts])

    def _borrowed(self, who: People) -> tuple[Scored, Seeds]:
        """The users or items that each one's borrowed walks start from, and the seeds of all such."""
        trusted = self._trust_source.trusted_users(who)
        if self._shared is None:
            return Scored(*trusted.users, trusted.weight), self.restarts
        shared, walk = self._shared.of(trusted), self.walk
        # They weigh what a user's step to them would.
        step = shared.score**walk.exponent if isinstance(walk, IPF) else shared.score * walk.damping
        return shared._replace(score=step), self._seeds_of_items

    def _trust_of(self, starts: Scored, has_own: Array) -> Array:
        """The share of each query's walk that is borrowed.

        Someone who lacks either part has the whole of the other.
        """
        return np.where(has_own, self._trust, 1) * (starts.rows.lengths > 0)

    @cached_property
    def _seeds_of_items(self) -> Seeds:
        seeds = self.item_seeds(np.arange(len(self.events.items)))
        # Audiences walk backwards, and only in a layered graph does that count the first step.
        return seeds if self.graph.is_layered else seeds._replace(steps=0 * seeds.steps)

    @cached_property
    def _everyones_starts(self) -> tuple[Scored, Seeds]:
        return self._borrowed(People.of_users(self.events))
