"""The strongest single path from a node to an item, for telling a reason in words."""

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.graphs.transitions import Transitions
from tidewalk.runtime.jit import Array

_BEAM = 256
_ARCS_PER_STEP = 4_000
_MOST_STEPS = 24


class PathFinder:
    """A beam search: exact on small graphs, and close on large ones."""

    def __init__(self, transitions: Transitions) -> None:
        leaving = transitions.matrix(np.float64, keep=lambda side: True)
        entering = transitions.matrix(
            np.float64, incoming=True, keep=lambda side: True, like=leaving
        )
        starts = leaving.starts.view(np.int64)
        self._head = Ragged(starts, leaving.column.view(np.int32))
        self._out, self._in = Ragged(starts, leaving.value), Ragged(starts, entering.value)

    def strongest(self, sources: list[tuple[int, int | None]], targets: Array) -> list[list[int]]:
        """For each (node, most steps), the nodes after it and before a target; [] if none is found."""
        finish = np.zeros(self._head.size + 1)
        last_arcs = self._in.take(targets).values
        np.maximum.at(finish, self._head.take(targets).values, last_arcs)
        finish[-1] = last_arcs.max(initial=0)  # kept past the nodes, to bound the search
        return [
            [] if node in targets else self._search(node, steps or _MOST_STEPS, finish)
            for node, steps in sources
        ]

    def _search(self, source: int, most_steps: int, finish: Array) -> list[int]:
        node, strength, trails = np.array([source]), np.ones(1), np.empty((1, 0), np.int64)
        best: list[int] = []
        best_strength, best_finish = finish[source], finish[-1]
        for _ in range(most_steps - 1):
            heads = self._head.take(node)
            parent = heads.keys
            node, strength = heads.values, strength[parent] * self._out.take(node).values
            if not len(node):
                break
            ends = strength * finish[node]
            if ends[winner := ends.argmax()] > best_strength:
                best_strength, best = (
                    ends[winner],
                    [*trails[parent[winner]].tolist(), int(node[winner])],
                )
            alive = np.flatnonzero(strength * best_finish > best_strength)
            if len(alive) > _BEAM:
                alive = alive[np.argpartition(-strength[alive], _BEAM)[:_BEAM]]
            alive = alive[np.argsort(-strength[alive], kind="stable")]
            alive = alive[np.sort(np.unique(node[alive], return_index=True)[1])]
            degree = self._head.starts[node[alive] + 1] - self._head.starts[node[alive]]
            alive = alive[degree.cumsum() - degree < _ARCS_PER_STEP]
            if not len(alive):
                break
            node, strength = node[alive], strength[alive]
            trails = np.column_stack([trails[parent[alive]], node])
        return best
