"""Precompute walks: for the approximate solver's popular items, or as a table of all.

A walk is linear in its seeds, so one query is then a few row additions.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from tidewalk.graphs.graph import Graph
from tidewalk.graphs.solvers.layered import first_steps, inject
from tidewalk.graphs.solvers.local import Head, Local
from tidewalk.graphs.solvers.queries import DownTo, Goal, Seeds, Solver
from tidewalk.graphs.solvers.walk import PageRank, Walk
from tidewalk.graphs.solvers.walk_scoring import Walks
from tidewalk.graphs.transitions import Matrix
from tidewalk.runtime.jit import Array, kernel
from tidewalk.runtime.memory import memory_limit

_LARGEST_TABLE = 2**30
_HEAD_ITEMS, _LARGEST_HEAD = 2048, 2**30


def approximate_solver(graph: Graph, walk: PageRank, popular: Array) -> Solver:
    """Build the `Local` solver. ``popular`` has the items, most popular first."""
    # The head first, so that its solver's memory is free again before the matrix takes any.
    head = _head(graph, walk, popular) if graph.is_layered else None
    matrix = walk.transitions(graph).matrix(np.float32)
    if head and walk.scattered:
        most = min(_LARGEST_HEAD // 2, memory_limit() // 16) // (4 * max(1, len(head.items)))
        head = head.with_rows_for(_busiest_restarts(graph, matrix)[: int(most)], matrix)
    return Local(matrix, graph.item_of_node, head, walk.damping, walk.scattered)


def _head(graph: Graph, walk: PageRank, popular: Array) -> Head:
    nodes = graph.shared_size
    items = popular[: min(_HEAD_ITEMS, _LARGEST_HEAD // (4 * nodes))]
    reverse = replace(walk, tolerance=0.02).solver(graph, reverse=True)
    above_mean = DownTo(lambda scores: scores.mean(axis=0))
    row = np.arange(graph.size, dtype=np.int32)
    row[nodes:] = -1
    return Head(items, _solved(reverse, items, nodes, np.float32, "F", above_mean).T, row)


def _busiest_restarts(graph: Graph, matrix: Matrix) -> Array:
    """The nodes that walks restart at, those with the most arcs first."""
    nodes = np.unique(np.concatenate([graph.offset[one] + one.latest for one, _ in graph.restarts]))
    arcs = np.diff(matrix.starts.view(np.int64))[nodes]
    return nodes[np.argsort(-arcs, kind="stable")[: np.count_nonzero(arcs > 1)]]


def tabled(solver: Solver, graph: Graph, walk: Walk) -> Solver:
    """Precompute the walks from every item and tag, if they serve and fit. Else keep ``solver``."""
    nodes, items = graph.shared_size, len(graph.item_of_node)
    fits = nodes * items * solver.dtype(0).itemsize <= min(_LARGEST_TABLE, memory_limit() / 8)
    if isinstance(solver, SolvedRows | Local) or not graph.is_layered or not fits:
        return solver
    every_score = DownTo(lambda scores: np.zeros(scores.shape[1]))
    rows = _solved(solver, np.arange(nodes), items, solver.dtype, "C", every_score)
    return SolvedRows(rows, first_steps(walk.transitions(graph), solver.dtype))


def reversed_solver(solver: Solver, graph: Graph, walk: Walk) -> Solver:
    """A solver for walks back from items. A precomputed table has them already."""
    return (
        Columns(solver.rows) if isinstance(solver, SolvedRows) else walk.solver(graph, reverse=True)
    )


def _solved(
    solver: Solver, nodes: Array, outputs: int, dtype: type, layout: Literal["C", "F"], goal: DownTo
) -> Array:
    """Solve a walk from each of ``nodes``, and return a row of scores for each."""
    seeds = Seeds.one_each(nodes)
    rows: Array = np.empty((len(nodes), outputs), dtype, layout)

    def fill(block: Array) -> None:
        rows[block] = solver.solve(seeds.take(block), goal)[:, : len(block)].T

    Walks(solver, seeds).each_block(fill, "Preparing")
    return rows


class SolvedRows:
    """A solver that adds up precomputed rows of scores."""

    lanes = 1
    is_local = False
    workspace_bytes = 0

    def __init__(self, rows: Array, leaving: Matrix) -> None:
        """``rows[v]`` holds the items' scores for a seed of 1 on item or tag node v."""
        self.rows, self._leaving, self.dtype = rows, leaving, rows.dtype.type

    def solve(self, seeds: Seeds, goal: Goal) -> Array:
        entered = np.zeros((len(self.rows), 1), self.dtype)
        inject(seeds, 1.0, self._leaving, entered)
        weights = entered[:, 0]
        scores = _weighted_sum(self.rows, weights, np.flatnonzero(weights))[:, None]
        goal.least(scores)
        return scores


class Columns:
    """A solver for reverse walks that reads the table's columns, for a seed of 1 on one item."""

    lanes = 1
    is_local = False
    workspace_bytes = 0

    def __init__(self, rows: Array) -> None:
        self._rows, self.dtype = rows, rows.dtype.type

    def solve(self, seeds: Seeds, goal: Goal) -> Array:
        return self._rows[:, seeds.node]


@kernel
def _weighted_sum(rows: Array, weights: Array, chosen: Array) -> Array:
    total = np.zeros(rows.shape[1], rows.dtype)
    whole = len(chosen) - len(chosen) % 4
    # Four rows at a time keep more reads from memory in flight.
    for index in range(0, whole, 4):
        a, b, c, d = chosen[index : index + 4]
        wa, wb, wc, wd = weights[a], weights[b], weights[c], weights[d]
        for item in range(len(total)):
            total[item] += (
                wa * rows[a, item] + wb * rows[b, item] + wc * rows[c, item] + wd * rows[d, item]
            )
    for node in chosen[whole:]:
        for item in range(len(total)):
            total[item] += weights[node] * rows[node, item]
    return total
