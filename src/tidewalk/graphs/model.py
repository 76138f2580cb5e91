"""Models that score by a walk on a graph."""

import warnings
from typing import TYPE_CHECKING, Any

from tidewalk.errors import TidewalkWarning
from tidewalk.models import settings
from tidewalk.models.base import Model
from tidewalk.models.settings import (
    Number,
    OptionalNumber,
    OptionalSpan,
    SolverName,
    WalkName,
    Word,
    choice,
    number,
    optional_number,
)

if TYPE_CHECKING:
    from tidewalk.data.events import Events
    from tidewalk.data.ids import Ids
    from tidewalk.graphs.builder import GraphBuilder
    from tidewalk.io.formats.sources import Source
    from tidewalk.models.fitted import Fitted
    from tidewalk.ranking.scorer import Scorer


def tags_setting(default: str) -> Word:
    about = "items ties tags to items; both also to users and sessions."
    return choice(["none", "items", "both"], about, default=default)


class GraphModel(Model):
    """Subclass this and write `draw`. Both walks, tags, decay, trust and all the rest then work."""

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
    tags: Word = tags_setting("none")
    tag_weight: Number = settings.weight(0.5, "How strongly items and tags are tied.")
    half_life: OptionalSpan = settings.half_life()
    decay: Word = choice(
        ["exponential", "logistic"], "logistic keeps events whole until they near the half-life."
    )
    steepness: Number = number(
        5,
        "How abruptly logistic decay falls.",
        lambda value: 0 < value <= 1e6,
        "above 0 and at most 1e6",
    )
    trust: Number = number(
        0,
        "The share of walks that start from the users whom someone trusts.",
        lambda value: 0 <= value <= 1,
        "from 0 to 1",
    )
    trust_by: Word = choice(
        ["follows", "similarity"],
        "Trust those in `follows=`, or the 50 users with the most items in common.",
    )
    trust_items: Word = choice(
        ["all", "shared"],
        "all is the paper's. shared borrows only what three trusted users chose, which keeps histories private.",
    )

    def draw(self, graph: "GraphBuilder") -> None:
        """Name the layers of nodes, link them, and say where a user's walks start."""
        raise NotImplementedError

    def fit(self, events: "Source") -> "Fitted":
        # A search may still turn these on, so the settings alone are no fault.
        for name, lacking, is_idle in (
            ("tag_weight", "tags=items or tags=both", self.tags == "none"),
            ("decay", "a half_life", self.decay == "logistic" and not self.half_life),
            ("steepness", "decay=logistic", self.decay != "logistic"),
            ("trust_by", "a trust above 0", "trust" not in self.given),
            ("trust_items", "a trust above 0", "trust" not in self.given),
        ):
            if (
                is_idle
                and name in self.given
                and type(self).declared[name] is vars(GraphModel)[name]
            ):
                warnings.warn(f"{name} changes nothing without {lacking}.", TidewalkWarning, 2)
        return super().fit(events)

    def newcomers(self, events: "Events") -> "Ids | None":
        from tidewalk.graphs.trust.trusted import ByFollows

        return ByFollows(events).newcomers if self._uses_follows else None

    def scorer(self, events: "Events", learnt: Any = None) -> "Scorer":
        from tidewalk.graphs.scorer import WalkScorer
        from tidewalk.graphs.solvers.walk import DEFAULT_TOLERANCE, IPF, PageRank
        from tidewalk.graphs.trust.scorer import TrustScorer

        # The items of those whom someone follows nearly tie, so more precision is needed to order them.
        tolerance = self.tolerance or (DEFAULT_TOLERANCE / 2 if self._uses_follows else None)
        pagerank = PageRank(self.damping, tolerance, scattered=self.trust > 0)
        walk = IPF(self.exponent) if self.walk == "ipf" else pagerank
        usual = events, self._draw_whole, walk, self.solver == "approximate"
        if not self.trust:
            return WalkScorer(*usual)
        return TrustScorer(*usual, self.trust, self.trust_by, self.trust_items == "shared")

    @property
    def _uses_follows(self) -> bool:
        return self.trust > 0 and self.trust_by == "follows"

    def _draw_whole(self, graph: "GraphBuilder") -> None:
        graph.decay(self.half_life)
        graph.steepness = self.steepness if self.decay == "logistic" else None
        self.draw(graph)
        if self.tags != "none":
            _add_tags(graph, self.tag_weight, with_people=self.tags == "both")


def _add_tags(graph: "GraphBuilder", weight: float, with_people: bool) -> None:
    """Give each layer of items a matching layer of tags, chained alike and linked by ``weight``.

    With ``with_people``, users and sessions link to the tags as they do to the items.
    """
    drawn = list(graph.link_specs)
    ends = dict.fromkeys(end for spec in drawn for end in (spec.left, spec.right))
    for items in (layer for layer in ends if layer.stands_for == "item"):
        tags = graph.tags
        if items.last_event is not None:
            name = "tag" if items.name == "item" else f"tag {items.name}"
            tags = graph.over_time(tags, name, items.length)
        like = [spec.moved(items, tags) for spec in drawn if items in (spec.left, spec.right)]
        for left, right, forward, backward, is_chain in like:
            if is_chain:
                graph.chain(tags, forward, backward)
            elif with_people and "user" in (left.stands_for, right.stands_for):
                graph.link(left, right, forward, backward)
        graph.link(items, tags, weight, weight)
