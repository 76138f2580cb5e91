"""Scores from a walk on a graph."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.histories import Histories
from tidewalk.data.log import Events
from tidewalk.durations import MICROSECOND
from tidewalk.graphs.attribution import credit_backward, credit_forward
from tidewalk.graphs.builder import GraphBuilder, stream_of
from tidewalk.graphs.graph import Graph
from tidewalk.graphs.solvers.layered import first_steps
from tidewalk.graphs.solvers.local import Head, Local
from tidewalk.graphs.solvers.paths import PathFinder
from tidewalk.graphs.solvers.queries import UNIT, Bar, Seeds, Solver, every_score
from tidewalk.graphs.solvers.table import Table
from tidewalk.graphs.solvers.walk import PageRank, Walk
from tidewalk.graphs.transitions import Matrix
from tidewalk.graphs.visitors import Draw, Entries, first_entries
from tidewalk.ranking.ranking import Scoring
from tidewalk.ranking.scorer import Scorer, Shares, Stop, Who
from tidewalk.runtime.jit import Array
from tidewalk.runtime.memory import memory_limit

_LARGEST_TABLE = 2**30
_HEAD_ITEMS, _LARGEST_HEAD = 2048, 2**30
_LATEST_NODES = 32  # of an item that has many, the ones that stand for it now


def draw_graph(events: Events, draw: Draw) -> Graph:
    builder = GraphBuilder(stream_of(events), events.shared_parts)
    draw(builder)
    return builder.finish()


class WalkScorer(Scorer):
    def __init__(self, events: Events, draw: Draw, walk: Walk, approximate: bool = False) -> None:
        self._draw, self.walk = draw, walk
        self.graph = graph = draw_graph(events, draw)
        super().__init__(events, graph.half_life * MICROSECOND if graph.half_life else None)
        self.could_be_approximate = (
            isinstance(walk, PageRank) and graph.is_layered and not approximate
        )
        self.solver: Solver
        if isinstance(walk, PageRank) and approximate:
            head = self._head(walk) if graph.is_layered else None
            self.solver = Local(
                walk.transitions(graph).matrix(np.float32), graph.item_of_node, head, walk.damping
            )
        else:
            self.solver = walk.solver(graph)

    def scoring(self, who: Who) -> Scoring:
        if isinstance(who, Histories):
            return self.of_seeds(Seeds.of_entries(self.entries(who), who.size))
        return self.of_seeds(self.restarts.take(who))

    def of_seeds(self, seeds: Seeds) -> Scoring:
        return Scoring.of_seeds(self.solver, seeds, self.walk.smallest_score)

    def entries(self, who: Who) -> Entries:
        walk = self.walk
        return first_entries(
            self.histories(who),
            self.events,
            self.graph,
            self._draw,
            walk.transitions,
            walk.most_steps,
        )

    def from_items(self, items: Array) -> Scoring:
        nodes = self._nodes_of_item.take(items)
        is_late = nodes.starts[nodes.keys + 1] - np.arange(len(nodes.values)) <= _LATEST_NODES
        nodes = Ragged.from_lengths(np.minimum(nodes.lengths, _LATEST_NODES), nodes.values[is_late])
        weight = 1 / nodes.lengths[nodes.keys]
        return self.of_seeds(Seeds.of(nodes, weight, np.ones(len(weight))))

    def toward(self, items: Array) -> Scoring:
        """For each item, what it would score from a seed of 1 on each node."""
        if isinstance(table := self.solver, Table):

            def column(queries: Array, bar: Bar) -> Array:
                return table.rows[:, items[queries]]

            return Scoring(len(items), column, lanes=1)
        nodes = self._nodes_of_item.take(items)
        return Scoring.of_seeds(self._reverse, Seeds.of(nodes, np.ones(len(nodes.values))), 0)

    def affinity(self, item: int) -> Array:
        bar = every_score if self.graph.is_layered else lambda scores: _typical_score(scores) / 1000
        reach = self.toward(np.array([item])).solve(np.zeros(1, np.int32), bar)[:, 0] / np.float64(
            UNIT
        )
        if self.graph.is_layered:
            starts, column, share = self._first_steps
            reach = np.append(
                reach, np.add.reduceat(reach[column] * share, starts[:-1].view(np.int64))
            )
        seeds = self.restarts
        scores = np.bincount(seeds.query, seeds.weight * reach[seeds.node], seeds.size)
        return np.where(scores > self.walk.smallest_score, scores, 0)

    def credits(self, who: Who, wanted: Ragged, scores: Array, only_largest: bool) -> Shares:
        if self.graph.is_layered:
            return credit_backward(self.entries(who), wanted, scores, self.toward, only_largest)
        return credit_forward(self.entries(who), wanted, scores, self.of_seeds, only_largest)

    def paths(self, credits: Shares, item: int) -> list[list[Stop]]:
        most = self.walk.most_steps
        sources = [
            (node, most and most - steps)
            for node, steps in zip(credits.node.tolist(), credits.steps.tolist(), strict=True)
        ]
        found = self._path_finder.strongest(sources, self._nodes_of_item.row(item))
        return [[self._stop(node) for node in path] for path in found]

    def prepared(self) -> Self:
        nodes, items = self.graph.shared_size, len(self.events.items)
        size = nodes * items * self.solver.dtype(0).itemsize
        if (
            isinstance(self.solver, Table | Local)
            or not self.graph.is_layered
            or size > min(_LARGEST_TABLE, memory_limit() / 8)
        ):
            return self
        scorer = copy(self)
        scorer.solver = Table(
            _all_scores(self.of_seeds(_unit_seeds(np.arange(nodes))), items, self.solver.dtype),
            self._first_steps,
        )
        return scorer

    def _head(self, walk: PageRank) -> Head:
        nodes = self.graph.shared_size
        items = self.popularity.order.items[: min(_HEAD_ITEMS, _LARGEST_HEAD // (4 * nodes))]
        reverse = replace(walk, tolerance=0.02).solver(self.graph, reverse=True)
        walks = Scoring.of_seeds(reverse, _unit_seeds(items), 0)
        return Head(items, _all_scores(walks, nodes, np.float32, "F", _typical_score).T)

    @cached_property
    def restarts(self) -> Seeds:
        graph, users = self.graph, len(self.events.users)
        nodes = np.column_stack([graph.offset[layer] + layer.latest for layer, _ in graph.restarts])
        weights = np.tile([weight for _, weight in graph.restarts], users)
        return Seeds.of(Ragged(np.arange(users + 1) * nodes.shape[1], nodes.ravel()), weights)

    @cached_property
    def _nodes_of_item(self) -> Ragged:
        owner = self.graph.item_of_node
        return Ragged.from_keys(
            owner, np.arange(len(owner), dtype=np.int32), len(self.events.items)
        )

    @cached_property
    def _reverse(self) -> Solver:
        return self.walk.solver(self.graph, reverse=True)

    @cached_property
    def _first_steps(self) -> Matrix:
        return first_steps(self.walk.transitions(self.graph), self.solver.dtype)

    @cached_property
    def _path_finder(self) -> PathFinder:
        return PathFinder(self.walk.transitions(self.graph))

    def _stop(self, node: int) -> Stop:
        layer, at = self.graph.layer_of(node)
        time = None if layer.last_event is None else int(self.events.time[layer.last_event[at]])
        return Stop(layer.stands_for, int(layer.owner[at]), time)


def _unit_seeds(nodes: Array) -> Seeds:
    return Seeds.of(Ragged(np.arange(len(nodes) + 1), nodes), np.ones(len(nodes)))


def _typical_score(scores: Array) -> Array:
    return scores.mean(axis=0)


def _all_scores(
    walks: Scoring,
    outputs: int,
    dtype: type,
    layout: Literal["C", "F"] = "C",
    bar: Bar = every_score,
) -> Array:
    """A row a query."""
    rows: Array = np.empty((walks.size, outputs), dtype, layout)

    def fill(block: Array) -> None:
        rows[block] = walks.solve(block, bar)[:, : len(block)].T

    walks.each_block(fill, "Preparing")
    return rows
