"""Run any model's scoring, block by block on every core, and cut the lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.graphs.solvers.lanes import WIDEST
from tidewalk.graphs.solvers.queries import UNIT, Bar, Seeds, Solver, width_for
from tidewalk.ranking.shortlist import Lists, Order, Shortlist, Thinning
from tidewalk.runtime.jit import Array
from tidewalk.runtime.memory import require_memory
from tidewalk.runtime.progress import progress
from tidewalk.runtime.threads import in_parallel

_BYTES_FOR_ALL_THREADS = 2**30
_NARROW = 32
_FEWEST_FOR_A_BLOCK = 4  # fewer queries than this are quicker one by one


@dataclass(frozen=True)
class Scoring:
    """A batch of queries that a model is ready to score.

    Attributes:
        size: The number of queries.
        solve: Scores some of the queries, as a `Solver` does.
        likeness: Queries with close values here are cheaper in one block.
        smallest: Scores up to this count as 0.
    """

    size: int
    solve: Callable[[Array, Bar], Array]
    lanes: int = WIDEST
    workspace_bytes: int = 0
    likeness: Array | None = None
    smallest: float = 0.0
    is_thread_safe: bool = True

    @classmethod
    def of_seeds(cls, solver: Solver, seeds: Seeds, smallest: float) -> "Scoring":
        def solve(queries: Array, bar: Bar) -> Array:
            return solver.solve(seeds if seeds.size == 1 else seeds.take(queries), bar)

        last_seed = np.append(0, seeds.node)[seeds.starts[1:]] if solver.is_local else None
        return cls(seeds.size, solve, solver.lanes, solver.workspace_bytes, last_seed, smallest)

    @classmethod
    def of_sparse(cls, items: Ragged, score: Array, outputs: int) -> "Scoring":
        """Scores that are known already: ``score`` goes with ``items.values``."""

        def solve(queries: Array, bar: Bar) -> Array:
            scores = np.zeros((outputs, width_for(len(queries), _NARROW)))
            block = items.take(queries)
            scores[block.values, block.keys] = (
                Ragged(items.starts, score).take(queries).values * UNIT
            )
            bar(scores)
            return scores

        return cls(items.size, solve, _NARROW)

    @classmethod
    def nothing(cls, size: int, items: int) -> "Scoring":
        """Scores of 0, which leave every slot to popularity."""
        zeros = cache(lambda width: np.zeros((items, width), np.float32))

        def solve(queries: Array, bar: Bar) -> Array:
            scores = zeros(width_for(len(queries), WIDEST))
            bar(scores)
            return scores

        return cls(size, solve)

    def in_given_order(self) -> "Scoring":
        return replace(self, likeness=None)

    def transformed(self, change: Callable[[Array], Array]) -> "Scoring":
        """The same queries with ``change(scores)``, which must not exceed the scores it comes from."""

        def solve(queries: Array, bar: Bar) -> Array:
            return change(self.solve(queries, lambda scores: bar(change(scores))))

        return replace(self, solve=solve)

    def each_block(self, work: Callable[[Array], None], label: str = "Scoring") -> None:
        """Call ``work`` on every block of queries. Blocks never depend on the thread count."""
        if self.size == 1:
            return work(np.zeros(1, np.int32))
        queries = (
            np.arange(self.size) if self.likeness is None else self.likeness.argsort(kind="stable")
        )
        step = self.lanes if self.size >= _FEWEST_FOR_A_BLOCK else 1
        blocks = [queries[start : start + step] for start in range(0, self.size, step)]
        threads = max(2, _BYTES_FOR_ALL_THREADS // max(1, self.workspace_bytes))
        threads = threads if self.is_thread_safe else 1
        with progress(label, len(blocks)) as advance:
            for _ in in_parallel(work, blocks, threads):
                advance(1)
        return None


@dataclass(frozen=True)
class Eligibility:
    """What each query may list: ``allowed`` items that are not in its row of ``denied``."""

    order: Order
    allowed: Array
    denied: Ragged
    thinning: Thinning | None = None


def rank(scoring: Scoring, eligibility: Eligibility, n: int, offset: int = 0) -> Lists:
    """Ranks ``offset + 1`` to ``offset + n`` of each query."""
    order, allowed = eligibility.order, eligibility.allowed
    length = min(offset + n, int(np.count_nonzero(allowed)))
    shape = scoring.size, max(0, length - offset)
    require_memory(40 * shape[0] * shape[1], "These lists", "Ask for fewer users or a smaller n.")
    lists = Lists(np.empty(shape, np.int32), np.empty(shape))

    def work(queries: Array) -> None:
        denied, smallest = eligibility.denied.take(queries), scoring.smallest * UNIT
        shortlist = Shortlist(order, allowed, denied, length, smallest, eligibility.thinning)
        scoring.solve(queries, shortlist)
        lists.item[queries] = shortlist.lists.item[:, offset:]
        lists.score[queries] = shortlist.lists.score[:, offset:] / UNIT

    if shape[1]:
        scoring.each_block(work)
    return lists


def scores_of(scoring: Scoring, wanted: Ragged) -> Array:
    """Each query's scores for the items in its row of ``wanted``, in the same order."""
    result = np.zeros(len(wanted.values))
    slots = Ragged(wanted.starts, np.arange(len(result)))

    def work(queries: Array) -> None:
        block = slots.take(queries)
        item, lane = wanted.values[block.values], block.keys

        def lowest_wanted(scores: Array) -> Array:
            bar = np.full(scores.shape[1], 1e30)
            np.minimum.at(bar, lane, scores[item, lane])
            return bar

        result[block.values] = scoring.solve(queries, lowest_wanted)[item, lane]

    scoring.each_block(work)
    return np.where(result > scoring.smallest * UNIT, result / UNIT, 0.0)
