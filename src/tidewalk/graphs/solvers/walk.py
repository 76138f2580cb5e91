"""The two walks, PageRank and IPF, and which solver runs each on a given graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tidewalk.graphs.graph import Graph
from tidewalk.graphs.solvers.chains import Chains, cost_of_chains, is_chained
from tidewalk.graphs.solvers.ipf import STEPS, LayeredIPF, SpreadingIPF
from tidewalk.graphs.solvers.push import Push
from tidewalk.graphs.solvers.queries import NEGLIGIBLE, SMALLEST_SCORE, Readout, Solver
from tidewalk.graphs.solvers.sweeps import Sweeps
from tidewalk.graphs.transitions import Matrix, Transitions

DEFAULT_TOLERANCE = 5e-3
"""For the worst listed score of a block; most are ten times closer."""
_FINEST_TOLERANCE = 1e-12  # float64 gives no more


@dataclass(frozen=True)
class PageRank:
    """Personalised PageRank's settings.

    ``scattered`` says that a query's seeds lie all over the graph. It changes only the cost.
    """

    damping: float
    tolerance: float | None = None
    scattered: bool = False
    smallest_score = SMALLEST_SCORE
    most_steps = None

    def transitions(self, graph: Graph) -> Transitions:
        return Transitions(graph, scale=self.damping, negligible=NEGLIGIBLE)

    def solver(self, graph: Graph, reverse: bool = False) -> Solver:
        """Choose and build the solver for this graph.

        Outputs are items. In reverse they are nodes: all, or a layered graph's items and tags.
        """
        tolerance = max(self.tolerance or DEFAULT_TOLERANCE, _FINEST_TOLERANCE / (1 - self.damping))
        dtype = np.float32 if tolerance * (1 - self.damping) >= 1e-4 else np.float64
        if graph.is_layered:
            return Sweeps(self.transitions(graph), self.damping, tolerance, dtype, reverse)
        matrix, readout = _general(self.transitions(graph), dtype, reverse)
        if reverse:
            return Push(matrix, readout, self.damping, tolerance, dtype)
        push = partial(Push, matrix, readout, self.damping, tolerance, dtype, self.scattered)
        if not is_chained(graph):
            return push()
        return push(partial(self._chains, graph, dtype), cost_of_chains(graph, self.damping))

    def _chains(self, graph: Graph, dtype: Any) -> Chains:
        return Chains(self.transitions(graph), self.damping, dtype)


@dataclass(frozen=True)
class IPF:
    """The settings of injected preference fusion, a walk of three steps."""

    exponent: float
    smallest_score = 0.0
    most_steps = STEPS

    def transitions(self, graph: Graph) -> Transitions:
        return Transitions(graph, exponent=self.exponent)

    def solver(self, graph: Graph, reverse: bool = False) -> Solver:
        transitions = self.transitions(graph)
        if not graph.is_layered:
            return SpreadingIPF(*_general(transitions, np.float64, reverse))
        # With UNIT's 60 bits, float32 reaches down to 2^-186.
        fits_float32 = STEPS * self.exponent * transitions.smallest_share() > -160
        return LayeredIPF(transitions, np.float32 if fits_float32 else np.float64, reverse)


Walk = PageRank | IPF


def _general(transitions: Transitions, dtype: type, reverse: bool) -> tuple[Matrix, Readout]:
    graph = transitions.graph
    output_of = np.arange(graph.size, dtype=np.int32) if reverse else graph.item_of_node
    return transitions.matrix(dtype, incoming=reverse), Readout(output_of, int(output_of.max()) + 1)
