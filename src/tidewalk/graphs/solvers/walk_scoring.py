"""Adapt a solver to the `Scoring` interface, which knows nothing of lanes, scaling or convergence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.hashing import mixed
from tidewalk.graphs.solvers.list_goal import NO_SCORE_MATTERS, ListGoal
from tidewalk.graphs.solvers.queries import UNIT, DownTo, Goal, Seeds, Solver
from tidewalk.graphs.solvers.sweeps import Sweeps
from tidewalk.ranking.scoring import Scoring, in_blocks
from tidewalk.ranking.selection import Lists, Selection
from tidewalk.runtime.jit import Array

_BYTES_FOR_ALL_THREADS = 2**30
_MIXER = 0x9E3779B1  # Knuth's multiplicative hash
_FEWEST_FOR_A_BLOCK = 4  # fewer queries than this are quicker one by one


@dataclass(frozen=True)
class Walks(Scoring):
    """The item scores of a batch of walks, solved a block at a time.

    Scores up to ``smallest`` count as 0. ``change`` never exceeds the scores that it is given.
    """

    solver: Solver
    seeds: Seeds
    smallest: float = 0.0
    keeps_order: bool = False
    scattered: bool = False
    change: Callable[[Array], Array] | None = None

    def __post_init__(self) -> None:
        threads = max(2, _BYTES_FOR_ALL_THREADS // max(1, self.solver.workspace_bytes))
        vars(self).update(size=self.seeds.size, most_threads=threads)

    def blocks(self) -> list[Array]:
        queries = np.arange(self.size)
        if self.solver.is_local and not self.keeps_order:
            queries = self._places().argsort(kind="stable")
        return in_blocks(queries, self.solver.lanes if self.size >= _FEWEST_FOR_A_BLOCK else 1)

    def lists(self, selection: Selection, n: int, offset: int = 0) -> Lists:
        """As `Scoring.lists`, with one walk for all who are alike, as many are who chose one item."""
        if not isinstance(self.solver, Sweeps) or self.size <= self.solver.lanes:
            return super().lists(selection, n, offset)
        hashes = mixed(self.solver.walk_hashes(self.seeds), selection.rule_hashes())
        _, first, twin = np.unique(hashes, return_index=True, return_inverse=True)
        if len(first) == self.size:
            return super().lists(selection, n, offset)
        distinct = np.sort(first)
        walks = replace(self, seeds=self.seeds.take(distinct))
        item, score = Scoring.lists(walks, selection.take(distinct), n, offset)
        row = distinct.searchsorted(first)[twin]
        return Lists(item[row], score[row])

    def block_lists(self, queries: Array, selection: Selection, length: int) -> Lists:
        top = 1
        factor: Array = np.empty(0, self.solver.dtype)
        if boost := selection.boost:  # the solver's bounds hold for scores that are made no larger
            if factor.dtype not in boost.memo:
                top = boost.factor.max() or 1
                boost.memo[factor.dtype] = top, (boost.factor / top).astype(factor.dtype)
            top, factor = boost.memo[factor.dtype]
        goal = ListGoal(selection, length, self.smallest / top, self.change, factor)
        self._solve(queries, goal)
        item, score = goal.lists
        return Lists(item, score * top if boost else score)

    def block_scores(self, queries: Array, wanted: Ragged) -> Array:
        item, lane, change = wanted.values, wanted.keys, self.change or np.asarray

        def lowest_wanted(scores: Array) -> Array:
            lowest = np.full(scores.shape[1], NO_SCORE_MATTERS)
            np.minimum.at(lowest, lane, change(scores)[item, lane])
            return lowest

        scores = change(self._solve(queries, DownTo(lowest_wanted)))[item, lane] / np.float64(UNIT)
        return np.where(scores > self.smallest, scores, 0.0)

    def scaled(self, factor: Array) -> "Walks":
        return self.extended(lambda scores: scores * factor[:, None].astype(scores.dtype))

    def extended(self, extend: Callable[[Array], Array]) -> "Walks":
        """The same walks, with ``extend`` applied to their scores."""
        before = self.change or np.asarray
        return replace(self, change=lambda scores: extend(before(scores)))

    def proportional(self, queries: Array, least: Array | None = None) -> Array:
        """Outputs by queries, up to a common factor, and right down to each query's ``least``.

        The array lasts until the thread's next walk.
        """
        wanted = np.zeros(1) if least is None else least * UNIT
        return self._solve(queries, DownTo(lambda scores: np.resize(wanted, scores.shape[1])))

    def only_walk(self, share_of_mean: float = 0) -> Array:
        """A single query's scores, right down to that share of their mean."""
        goal = DownTo(lambda scores: scores.mean(axis=0) * share_of_mean)
        return self._solve(np.zeros(1, np.int32), goal)[:, 0] / np.float64(UNIT)

    def _places(self) -> Array:
        """A sort key that puts queries that share work in one block.

        Walks that start close together share work. Scattered ones do if they share seeds: MinHash.
        """
        if not self.scattered:
            return np.append(0, self.seeds.node)[self.seeds.starts[1:]]
        least = np.full(self.size, 2**32)
        np.minimum.at(least, self.seeds.query, self.seeds.node.astype(np.int64) * _MIXER % 2**32)
        return least

    def _solve(self, queries: Array, goal: Goal) -> Array:
        return self.solver.solve(self.seeds if self.size == 1 else self.seeds.take(queries), goal)
