"""The link stream graph (Nzekon Nzeko'o, Tchuente and Latapy)."""

import warnings
from typing import TYPE_CHECKING

from tidewalk.errors import TidewalkWarning
from tidewalk.graphs.model import GraphModel
from tidewalk.models import settings

if TYPE_CHECKING:
    from tidewalk.graphs.builder import GraphBuilder


class LSG(GraphModel):
    """Follows time continuously: finds what others chose around the same moments."""

    name = "lsg"
    back_weight: settings.Number = settings.weight(0.5, "How readily a walk goes back in time.")
    resolution: settings.OptionalSpan = settings.optional_span(
        None, "Merge times this close together, for a smaller graph."
    )

    def check(self) -> None:
        if self.walk == "ipf":
            warnings.warn(
                "On lsg, ipf's three steps almost never reach an unseen item, so lists will "
                "mostly be filled by popularity. walk=pagerank goes further.",
                TidewalkWarning,
                stacklevel=3,
            )

    def draw(self, graph: "GraphBuilder") -> None:
        users = graph.over_time(graph.users, "user", self.resolution)
        items = graph.over_time(graph.items, "item", self.resolution)
        graph.link(users, items)
        graph.chain(users, backward=self.back_weight)
        graph.chain(items, backward=self.back_weight)
        graph.restart(users)
