"""The classical bipartite graph."""

from typing import TYPE_CHECKING

from tidewalk.graphs.model import GraphModel

if TYPE_CHECKING:
    from tidewalk.graphs.builder import GraphBuilder


class BIP(GraphModel):
    """Users linked to their items."""

    name = "bip"

    def draw(self, graph: "GraphBuilder") -> None:
        graph.link(graph.users, graph.items)
        graph.restart(graph.users)
