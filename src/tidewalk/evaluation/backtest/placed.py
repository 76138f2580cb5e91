"""Evaluate a placement whose list is not the model's own, as a page would show it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tidewalk.data.grouping import Ragged, latest_by
from tidewalk.errors import SettingError
from tidewalk.evaluation.backtest.cases import Cases
from tidewalk.models.base import Model
from tidewalk.models.fitted import Fitted
from tidewalk.models.placements.page import Page, lists_for
from tidewalk.models.placements.placement import Placement
from tidewalk.ranking.answer import Answer
from tidewalk.ranking.people import People
from tidewalk.ranking.query import Query
from tidewalk.runtime.jit import Array

USUAL_TASKS = {"similar": "similar", "together": "basket", "viewed": "next"}
"""The task that each kind of list is for. The others are for ``window``."""


@dataclass(frozen=True)
class PlacedList:
    """A placement's kind of ``list`` as an entrant. ``model`` scores it, or fills it."""

    name: str
    list: str
    model: Model

    @classmethod
    def of(cls, placement: Placement, task: str, model: Model) -> "PlacedList | None":
        """None where each model's own lists for the task are the placement's."""
        if placement.list == "none":
            raise SettingError(f"The placement {placement.name} lists nothing to evaluate.")
        if placement.list == ("similar" if task == "similar" else "recommend"):
            return None
        if task == "similar":
            raise SettingError(
                f"`task='similar'` is for lists of similar items, and the placement "
                f"{placement.name} has list = {placement.list}."
            )
        return cls(f"{placement.name} ({placement.list})", placement.list, model)

    def answers(self, fitted: Fitted, cut: Cases, query: Query) -> Iterator[tuple[Array, Answer]]:
        """Like `Cases.answers`. In a visit, the page is about what the person chose last."""
        for cases, people in cut.batches():
            if self.list not in ("similar", "together") or not people.in_visit:
                yield cases, lists_for(fitted, replace(query, people=people, list=self.list))
                continue
            latest, ids = _latest_items(fitted, people), fitted.scorer.inventory.as_lists[0]
            placement = Placement(self.name, {"list": self.list, "n": query.n})
            for at in np.arange(people.size)[:, None]:
                items = [ids[item] for item in latest.row(at[0])]
                page = Page(
                    fitted, replace(query, people=people.take(at)), items, lambda same: same
                )
                yield cases[at], page.add(placement)


def _latest_items(fitted: Fitted, people: People) -> Ragged:
    """The items of each person's last instant: one product, or a basket."""
    own = people.choices(fitted.events).usable(tags=False)
    is_last = own.time == latest_by(own.query, own.time, own.size)[own.query]
    return Ragged.from_keys(own.query[is_last], own.item[is_last], own.size)
