"""Session-based temporal graphs (Xiang et al. 2010; Nzekon Nzeko'o, Tchuente and Latapy 2017)."""

from typing import TYPE_CHECKING

from tidewalk.errors import SettingError
from tidewalk.graphs.model import GraphModel, tags_setting
from tidewalk.models import settings

if TYPE_CHECKING:
    from tidewalk.graphs.builder import GraphBuilder


class STG(GraphModel):
    """Adds a node for each user's sessions, so that recent taste counts beside lasting taste."""

    name = "stg"
    session: settings.SpanOrVisit = settings.span_or_visit(
        "15d", "The length of a session; visit makes one of each visit."
    )
    long_term: settings.Number = settings.number(
        0.5,
        "The share of walks that start from the user's whole history, not their latest session.",
        lambda value: 0 <= value <= 1,
        "from 0 to 1",
    )
    user_weight: settings.Number = settings.weight(0.5, "How readily a walk moves on to a user.")
    session_weight: settings.Number = settings.weight(1, "How readily it moves on to a session.")

    def check(self) -> None:
        if not (self.user_weight or self.session_weight):
            raise SettingError("user_weight and session_weight may not both be 0.")

    def draw(self, graph: "GraphBuilder") -> None:
        if self.session == "visit":
            sessions = graph.visits("session")
        else:
            sessions = graph.over_time(graph.users, "session", self.session)
        graph.link(graph.users, graph.items, backward=self.user_weight)
        graph.link(sessions, graph.items, backward=self.session_weight)
        graph.restart(graph.users, self.long_term)
        graph.restart(sessions, 1 - self.long_term)


class CSTG(STG):
    """Adds tags to stg, so that a walk can reach items through their content."""

    name = "cstg"
    tags: settings.Word = tags_setting("both")


class TCSTG(CSTG):
    """cstg in which old events fade."""

    name = "tcstg"
    half_life: settings.OptionalSpan = settings.half_life("30d")
