"""The classical bipartite graph."""

from typing import TYPE_CHECKING

from tidewalk.graphs.model import GraphModel
from tidewalk.models import settings

if TYPE_CHECKING:
    from tidewalk.graphs.builder import GraphBuilder


class BIP(GraphModel):
    """Users linked to their items."""

    name = "bip"
    half_life: settings.OptionalSpan = settings.half_life()

    def draw(self, graph: "GraphBuilder") -> None:
        graph.link(graph.users, graph.items)
        graph.restart(graph.users)
        graph.decay(self.half_life)
