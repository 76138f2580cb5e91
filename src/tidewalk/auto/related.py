"""Similar items and audiences, where the odds learnt within one user's list do not apply.

Both are short walks between items and people: users, and their visits or slices of time.
"""

from collections.abc import Callable

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events
from tidewalk.data.timeline import fade
from tidewalk.durations import rounded_duration
from tidewalk.graphs.builder import GraphBuilder
from tidewalk.graphs.graph import Graph, Layer
from tidewalk.graphs.scorer import draw_graph
from tidewalk.graphs.solvers.layered import first_steps
from tidewalk.graphs.transitions import Matrix, Transitions
from tidewalk.ranking.scored import Scored
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.runtime.jit import Array

_MEMORY = 4  # horizons in a half-life
_ONWARD = 0.25  # what two more steps are worth
_FEW_ITEMS = 30  # a walk that has reached fewer goes on,
_MANY_PEOPLE = 200  # though not through an item with more, which would lead to everything


class Similar:
    def __init__(self, events: Events, horizon: int) -> None:
        graph = _graph(events, horizon, lambda graph: graph.visits("visit"))
        self._steps = _Steps(Transitions(graph), backward=False)
        popularity = np.bincount(events.item, fade(events.now - events.time, _MEMORY * horizon))
        self._further = _ONWARD / (1 - _ONWARD) * popularity / popularity.sum()

    def scoring(self, items: Array) -> Scoring:
        def rows(some: Array) -> Scored:
            """Longer walks end nearly by popularity."""
            starts, item, score = self._steps(items[some])
            return Scored(starts, item, score + self._further[item])

        return SparseScoring(len(items), self._steps.items, rows, block_size=64)


class Audiences:
    def __init__(self, events: Events, horizon: int) -> None:
        from scipy.sparse import csr_array

        period = rounded_duration(horizon / 8)
        graph = _graph(events, horizon, lambda g: g.over_time(g.users, "session", period))
        transitions = Transitions(graph)
        self._steps = _Steps(transitions, backward=True)
        starts, item, share = _scored(first_steps(transitions, np.float64))
        to_items = csr_array((share, item, starts), (len(starts) - 1, self._steps.items))
        self._of_users = sum(
            weight * to_items[graph.offset[layer] - graph.shared_size + layer.latest]
            for layer, weight in graph.restarts
        )

    def affinity(self, item: int) -> Array:
        reach = _ONWARD * self._steps(np.array([item])).dense(self._steps.items)[0]
        reach[item] += 1
        return self._of_users @ reach


class _Steps:
    """Where two steps lead from each of some items; or ``backward``, from where they lead to it."""

    def __init__(self, transitions: Transitions, backward: bool) -> None:
        self.items = items = transitions.graph.shared_size
        to_people = transitions.matrix(
            np.float64,
            incoming=backward,
            keep=lambda side: side.left_layer.stands_for == "item",
            rows=range(items),
        )
        self._to_people = _scored(to_people._replace(column=to_people.column - np.uint32(items)))
        self._to_items = _scored(first_steps(transitions, np.float64, backward))
        self._is_narrow = np.diff(self._to_people.starts) <= _MANY_PEOPLE

    def __call__(self, items: Array) -> Scored:
        first = self._to_people.take(items)
        reached = first.through(self._to_items, self.items)
        is_short = np.diff(reached.starts) < _FEW_ITEMS
        if not is_short.any():
            return reached
        short = reached.take(np.where(is_short, np.arange(len(items)), -1))
        people = self._to_people.take(np.where(self._is_narrow[short.item], short.item, -1))
        share = _ONWARD * short.score[Ragged(*people[:2]).keys] * people.score
        both = first.joined(Scored(people.starts[short.starts], people.item, share))
        return both.through(self._to_items, self.items)


def _graph(events: Events, horizon: int, sessions: Callable[[GraphBuilder], Layer]) -> Graph:
    def draw(graph: GraphBuilder) -> None:
        for people in graph.users, sessions(graph):
            graph.link(people, graph.items)
            graph.restart(people, 0.5)
        graph.decay(rounded_duration(_MEMORY * horizon))

    return draw_graph(events, draw)


def _scored(matrix: Matrix) -> Scored:
    return Scored(matrix.starts.view(np.int64), matrix.column.view(np.int32), matrix.value)
