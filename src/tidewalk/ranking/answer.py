"""The one way to a list, for users, visitors, evaluation and the service alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import pick
from tidewalk.errors import whole_number
from tidewalk.ranking.eligibility import selection_for
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.reasons import because
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring
from tidewalk.ranking.selection import Lists

_SOURCES = ["popular", "model"]


@dataclass(frozen=True)
class Query:
    """Lists for ``people``. ``rules`` come from `checked_rules`.

    ``hidden`` is like the rule ``without``, for a large set that many queries share.
    """

    people: People
    n: int = 10
    offset: int = 0
    because: bool = False
    rules: Mapping[str, Any] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", whole_number(self.n, "n"))
        object.__setattr__(self, "offset", whole_number(self.offset, "offset", 0))


@dataclass(frozen=True)
class Answer:
    """``lists`` hold codes into ``inventory``. ``reasons`` has the same shape."""

    lists: Lists
    inventory: Inventory
    offset: int = 0
    reasons: Any = None
    shows_popularity: bool = False

    def to_frame(self, key: pl.Series | None, column: str = "item") -> pl.DataFrame:
        """A row a slot, each headed by its list's ``key``."""
        inventory, is_listed = self.inventory, self.lists.item >= 0
        item = self.lists.item[is_listed]
        columns = slot_columns(self.lists, key, inventory.ids.values.alias(column), self.offset)
        if self.shows_popularity:
            columns[-2] = pl.Series("score", inventory.ranked.score[item])
        if inventory.titles is not None:
            columns.append(pick(inventory.titles, item).alias("title"))
        if self.reasons is not None:
            columns.append(pl.Series("because", self.reasons[is_listed].tolist(), pl.String))
        return pl.DataFrame(columns)

    def to_records(self, query: int = 0) -> list[dict[str, Any]]:
        """The same rows of one list, in a fraction of the time that a frame takes."""
        ids, titles = self.inventory.as_lists
        slots = zip(self.lists.item[query].tolist(), self.lists.score[query].tolist(), strict=True)
        records = []
        for position, (item, score) in enumerate(slots):
            if item < 0:
                break
            record = {
                "item": ids[item],
                "rank": self.offset + position + 1,
                "score": float(self.inventory.ranked.score[item])
                if self.shows_popularity
                else score,
                "source": "model" if score else "popular",
            }
            if titles is not None:
                record["title"] = titles[item]
            if self.reasons is not None:
                record["because"] = self.reasons[query, position]
            records.append(record)
        return records


def answer(scorer: Scorer, query: Query) -> Answer:
    people, scorer = query.people, scorer.for_job(bool(query.rules.get("repeats")))
    if people.size > 1 and people.has_newer.any() and not people.has_newer.all():
        # A user's list must not depend on whether others in the batch have newer events.
        groups = [np.flatnonzero(people.has_newer), np.flatnonzero(~people.has_newer)]
        first, second = (answer(scorer, replace(query, people=people.take(g))) for g in groups)
        order = np.concatenate(groups).argsort()
        lists = Lists(
            *(np.concatenate(both)[order] for both in zip(first.lists, second.lists, strict=True))
        )
        reasons = np.concatenate([first.reasons, second.reasons])[order] if query.because else None
        return replace(first, lists=lists, reasons=reasons)
    found = ranked(scorer, scorer.scoring(people), query)
    if not query.because:
        return found
    reasons = np.empty(found.lists.item.shape, object)
    reasons[found.lists.item >= 0] = because(scorer, people, *listed_slots(found.lists))
    return replace(found, reasons=reasons)


def ranked(scorer: Scorer, scoring: Scoring, query: Query, own: Ragged | None = None) -> Answer:
    """Any scores of ``scorer``'s items under a query's rules. ``own`` is as for `selection_for`."""
    inventory = scorer.inventory
    if query.rules.get("new_items"):
        inventory = inventory.with_new_items
        scoring = scoring.extended(inventory.extend)
    selection = selection_for(inventory, query.people, query.rules, own, query.hidden)
    lists = scoring.lists(selection, query.n, query.offset)
    return Answer(lists, inventory, query.offset, None, scorer.shows_popularity)


def slot_columns(
    lists: Lists, key: pl.Series | None, listed: pl.Series, offset: int = 0
) -> list[pl.Series]:
    row, position = np.nonzero(lists.item >= 0)
    score = lists.score[row, position]
    columns = [
        pick(listed, lists.item[row, position]),
        pl.Series("rank", position + min(offset, 2**62) + 1),
        pl.Series("score", score),
        pl.Series("source", [_SOURCES[one > 0] for one in score.tolist()], pl.String)
        if len(score) <= 32
        else pl.Series("source", _SOURCES).gather((score > 0).astype(np.uint32)),
    ]
    return columns if key is None else [pick(key, row), *columns]


def listed_slots(lists: Lists) -> tuple[Ragged, Any]:
    """The items of each list, and their scores, without the padding."""
    is_listed = lists.item >= 0
    return Ragged.from_lengths(is_listed.sum(axis=1), lists.item[is_listed]), lists.score[is_listed]
