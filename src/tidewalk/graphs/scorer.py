"""Scores from a walk on a graph."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.durations import MICROSECOND
from tidewalk.graphs.attribution import grouped, shares_backward, shares_forward
from tidewalk.graphs.builder import GraphBuilder, stream_of
from tidewalk.graphs.graph import Graph
from tidewalk.graphs.solvers.layered import first_steps
from tidewalk.graphs.solvers.paths import PathFinder
from tidewalk.graphs.solvers.precomputed import approximate_solver, reversed_solver, tabled
from tidewalk.graphs.solvers.queries import Seeds, Solver
from tidewalk.graphs.solvers.walk import PageRank, Walk
from tidewalk.graphs.solvers.walk_scoring import Walks
from tidewalk.graphs.transitions import Matrix
from tidewalk.graphs.view import GraphView
from tidewalk.graphs.visitors import Draw, Entries, first_entries
from tidewalk.models.related.similar import bestseller_discount
from tidewalk.ranking.explain.shares import Attribution, Shares, Stop
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring
from tidewalk.runtime.jit import Array

_LATEST_NODES = 32  # of an item that has many, the ones that stand for it now


def draw_graph(events: Events, draw: Draw) -> Graph:
    builder = GraphBuilder(stream_of(events), events.shared_parts)
    draw(builder)
    return builder.finish()


class WalkScorer(Scorer):
    """Builds a model's graph, and scores items by PageRank or IPF from each user's nodes."""

    is_same_in_visits = True
    reads_whole_log = True

    def __init__(self, events: Events, draw: Draw, walk: Walk, approximate: bool = False) -> None:
        self._draw, self.walk = draw, walk
        self.graph = graph = draw_graph(events, draw)
        super().__init__(events, graph.decay.half_life * MICROSECOND if graph.decay else None)
        self.could_be_approximate = (
            isinstance(walk, PageRank) and graph.is_layered and not approximate
        )
        self.solver = (
            approximate_solver(graph, walk, self.popularity.order.items)
            if isinstance(walk, PageRank) and approximate
            else walk.solver(graph)
        )

    def scoring(self, who: People) -> Walks:
        return self.of_seeds(self.seeds(who))

    def seeds(self, who: People) -> Seeds:
        """Where each query's walk starts: its restart nodes, or where its history enters."""
        if who.newer is None:
            return self.restarts.take(who.code)
        if self not in who.memo:
            who.memo[self] = Seeds.of_entries(self.entries(who), who.size)
        return who.memo[self]

    def of_seeds(self, seeds: Seeds) -> Walks:
        return Walks(self.solver, seeds, self.walk.smallest_score)

    def entries(self, who: People) -> Entries:
        """Where each query's walk first reaches an item or tag node."""
        walk = self.walk
        return first_entries(
            who.histories(self.events, visits=any(layer.by_visit for layer in self.graph.layers)),
            self.events,
            self.graph,
            self._draw,
            walk.transitions,
            walk.most_steps,
        )

    def from_items(self, items: Array) -> Scoring:
        walks = self.of_seeds(self.item_seeds(items))
        return walks.scaled(bestseller_discount(self.events.users_per_item))

    def item_seeds(self, items: Array) -> Seeds:
        """For each item, a walk of weight 1 that has just stepped onto it."""
        nodes = self._nodes_of_item.take(items)
        is_late = nodes.starts[nodes.keys + 1] - np.arange(len(nodes.values)) <= _LATEST_NODES
        nodes = Ragged.from_lengths(np.minimum(nodes.lengths, _LATEST_NODES), nodes.values[is_late])
        weight = 1 / nodes.lengths[nodes.keys]
        return Seeds.of(nodes, weight, np.ones(len(weight)))

    def toward(self, items: Array) -> Walks:
        """For each item, what it would score from a seed of 1 on each node."""
        nodes = self._nodes_of_item.take(items)
        return Walks(self._reverse, Seeds.of(nodes, np.ones(len(nodes.values))))

    def affinity(self, item: int) -> Array:
        reach = self.toward(np.array([item])).only_walk(0 if self.graph.is_layered else 1e-3)
        if self.graph.is_layered:
            starts, column, share = self._first_steps
            arcs = np.append(reach[column] * share, 0)  # the last user may have none
            reach = np.append(reach, np.add.reduceat(arcs, starts[:-1].view(np.int64)))
        scores = self.users_scores(reach)
        return np.where(scores > self.walk.smallest_score, scores, 0)

    def users_scores(self, reach: Array) -> Array:
        """Every user's score for an item, from what it would score from each node."""
        seeds = self.restarts
        return np.bincount(seeds.query, seeds.weight * reach[seeds.node], seeds.size)

    def explain(
        self, who: People, wanted: Ragged, scores: Array, only_largest: bool
    ) -> Attribution:
        entries = self.entries(who)
        (groups, group_of_entry), most = grouped(entries), self.walk.most_steps

        def paths(shares: Shares, item: int) -> list[list[Stop]]:
            nodes, steps = groups.node[shares.start].tolist(), groups.steps[shares.start].tolist()
            sources = [(node, most and most - n) for node, n in zip(nodes, steps, strict=True)]
            found = self._path_finder.strongest(sources, self._nodes_of_item.row(item))
            return [[self._stop(node) for node in path] for path in found]

        if self.graph.is_layered:
            shares = shares_backward(groups, wanted, scores, self.toward, only_largest)
        else:
            shares = shares_forward(
                entries, groups, group_of_entry, wanted, scores, self.of_seeds, only_largest
            )
        return Attribution(shares, paths)

    def prepared(self) -> Self:
        scorer = copy(self)
        scorer.solver = tabled(self.solver, self.graph, self.walk)
        vars(scorer).pop("_reverse", None)
        return scorer

    def graph_view(self) -> GraphView:
        return GraphView(self.graph, self.events)

    @cached_property
    def restarts(self) -> Seeds:
        """Each user's restart nodes and weights. Someone with no event that counts has none."""
        graph = self.graph
        is_active = np.bincount(self.events.pairs.left, minlength=self.events.people) > 0
        nodes = [
            graph.offset[layer] + layer.latest[np.flatnonzero(is_active)]
            for layer, _ in graph.restarts
        ]
        weights = np.tile([weight for _, weight in graph.restarts], len(nodes[0]))
        return Seeds.of(
            Ragged.from_lengths(is_active * len(nodes), np.column_stack(nodes).ravel()), weights
        )

    @cached_property
    def _nodes_of_item(self) -> Ragged:
        owner = self.graph.item_of_node
        return Ragged.from_keys(
            owner, np.arange(len(owner), dtype=np.int32), len(self.events.items)
        )

    @cached_property
    def _reverse(self) -> Solver:
        return reversed_solver(self.solver, self.graph, self.walk)

    @cached_property
    def _first_steps(self) -> Matrix:
        return first_steps(self.walk.transitions(self.graph), self.solver.dtype)

    @cached_property
    def _path_finder(self) -> PathFinder:
        return PathFinder(self.walk.transitions(self.graph))

    def _stop(self, node: int) -> Stop:
        layer, at = self.graph.layer_of(node)
        return Stop(layer.stands_for, int(layer.owner[at]))
