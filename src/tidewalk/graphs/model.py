"""Models that score by a walk on a graph."""

from typing import TYPE_CHECKING, Any

from tidewalk.models.base import Model
from tidewalk.models.settings import (
    Number,
    OptionalNumber,
    SolverName,
    WalkName,
    choice,
    number,
    optional_number,
)

if TYPE_CHECKING:
    from tidewalk.data.log import Events
    from tidewalk.graphs.builder import GraphBuilder
    from tidewalk.ranking.scorer import Scorer


class GraphModel(Model):
    """Subclass this and write `draw`. Both walks, and all that is built on them, then work."""

    walk: WalkName = choice(
        ["pagerank", "ipf"], "pagerank walks any distance; ipf takes exactly three steps."
    )
    damping: Number = number(
        0.5,
        "The chance of walking on. Higher reaches further, and favours popular items.",
        lambda value: 0 <= value < 1,
        "at least 0 and below 1",
        walk="pagerank",
    )
    tolerance: OptionalNumber = optional_number(
        "The relative error aimed for in listed scores; none gets 99.5% of slots right.", "pagerank"
    )
    solver: SolverName = choice(
        ["exact", "approximate"],
        "approximate costs the same for each user however large the log.",
        "pagerank",
    )
    exponent: Number = number(
        0.5,
        "Lower values let well-connected nodes pass on more.",
        lambda value: value >= 0,
        "at least 0",
        walk="ipf",
    )

    def draw(self, graph: "GraphBuilder") -> None:
        """Name the layers of nodes, link them, and say where a user's walks start."""
        raise NotImplementedError

    def scorer(self, events: "Events", learnt: Any = None) -> "Scorer":
        from tidewalk.graphs.scorer import WalkScorer
        from tidewalk.graphs.solvers.walk import IPF, PageRank

        walk = IPF(self.exponent) if self.walk == "ipf" else PageRank(self.damping, self.tolerance)
        return WalkScorer(events, self.draw, walk, self.solver == "approximate")
