"""Scores from a walk whose restart vector is partly that of trusted users."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.graphs.scorer import WalkScorer
from tidewalk.graphs.solvers.queries import Seeds
from tidewalk.graphs.solvers.walk import Walk
from tidewalk.graphs.solvers.walk_scoring import Walks
from tidewalk.graphs.trust.trusted import ByFollows, BySimilarity, TrustedUsers
from tidewalk.graphs.visitors import Draw
from tidewalk.ranking.explain.item_stats import CROWD
from tidewalk.ranking.explain.shares import Attribution, Part, Shares
from tidewalk.ranking.explain.wording import Reason
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array

_MOST_FROM_A_TABLE = 4


class TrustScorer(WalkScorer):
    """A `WalkScorer` in which a share ``trust`` of each walk restarts at the trusted users."""

    def __init__(
        self, events: Events, draw: Draw, walk: Walk, approximate: bool, trust: float, by: str
    ) -> None:
        self._trust = trust
        self._trust_source = ByFollows(events) if by == "follows" else BySimilarity(events)
        super().__init__(events, draw, walk, approximate)
        self._unprepared = self.solver

    def scoring(self, who: People) -> Walks:
        # A prepared table adds a row for each item of each trusted user, which only suits a few lists.
        solver = self.solver if who.size <= _MOST_FROM_A_TABLE else self._unprepared
        return replace(super().scoring(who), solver=solver, scattered=True)

    def seeds(self, who: People) -> Seeds:
        own, borrowed = self._parts(who)
        return borrowed.plus(own)

    def unfloored_affinity(self, item: int) -> Array:
        own, trusted_users = super().unfloored_affinity(item), self._trusted_by_everyone
        trusted, size = trusted_users.users, trusted_users.users.size
        borrowed = np.bincount(trusted.keys, trusted_users.weight * own[trusted.values], size)
        trust = self._trust_of(trusted_users, self.restarts.lengths[:size] > 0)
        return (1 - trust) * own[:size] + trust * borrowed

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
        """Each one's own seeds, and those of the users whom they trust."""
        own, trusted_users = super().seeds(who), self._trust_source.trusted_users(who)
        trust, trusted = self._trust_of(trusted_users, own.lengths > 0), trusted_users.users
        each = self.restarts.take(trusted.values).scaled(trusted_users.weight * trust[trusted.keys])
        return own.scaled(1 - trust), each._replace(starts=each.starts[trusted.starts])

    def _trust_of(self, trusted_users: TrustedUsers, has_own: Array) -> Array:
        """The share of each query's walk that starts from trusted users.

        Someone who lacks either part has the whole of the other.
        """
        return np.where(has_own, self._trust, 1) * (trusted_users.users.lengths > 0)

    @cached_property
    def _trusted_by_everyone(self) -> TrustedUsers:
        return self._trust_source.trusted_users(People.of_users(self.events))
