"""A scorer's lists under rules, and lists as tables."""

from functools import cached_property

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.histories import Histories
from tidewalk.data.ids import Id, pick
from tidewalk.errors import whole_number
from tidewalk.models.reasons import Reasons
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.options import Rules
from tidewalk.ranking.ranking import Scoring, rank, scores_of
from tidewalk.ranking.rules import eligibility
from tidewalk.ranking.scorer import Scorer, Who
from tidewalk.ranking.shortlist import Lists
from tidewalk.runtime.jit import Array

_SOURCES = pl.Series("source", ["popular", "model"])


class Lister:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.events = scorer, scorer.events
        self._twins: dict[Scorer, Lister] = {}

    def for_rules(self, rules: Rules) -> "Lister":
        """A model that learns for one job has a twin for the other."""
        scorer = self.scorer.for_job(bool(rules.get("repeats")))
        return self if scorer is self.scorer else self._twins.setdefault(scorer, Lister(scorer))

    def inventory(self, rules: Rules) -> Inventory:
        return self._with_new_items if rules.get("new_items") else self._plain

    def lists(self, who: Who, ids: pl.Series | None, n: int, offset: int, rules: Rules) -> Lists:
        seen = who.seen if isinstance(who, Histories) else self.events.seen.take(who)
        return self.cut(self.scorer.scoring(who), seen, ids, n, offset, rules)

    def cut(
        self,
        scoring: Scoring,
        seen: Ragged,
        ids: pl.Series | None,
        n: int,
        offset: int,
        rules: Rules,
    ) -> Lists:
        inventory = self.inventory(rules)
        if inventory.new is not None:
            scoring = scoring.transformed(inventory.extend)
        n, offset = whole_number(n, "n"), whole_number(offset, "offset", 0)
        return rank(scoring, eligibility(inventory, rules, seen, ids), n, offset)

    def table(
        self, lists: Lists, key: pl.Series | None, offset: int, rules: Rules, column: str = "item"
    ) -> pl.DataFrame:
        """A row a slot, each headed by its list's ``key``."""
        inventory = self.inventory(rules)
        table = slot_table(lists, key, inventory.ids.values.alias(column), offset)
        item = lists.item[lists.item >= 0]
        if self.scorer.shows_popularity:
            table = table.with_columns(score=inventory.ranked.score[item])
        if inventory.titles is not None:
            table.insert_column(table.width, pick(inventory.titles, item).alias("title"))
        return table

    def explain(self, who: Who, item: Id | None, n: int, top: int | None) -> pl.DataFrame:
        """For one query: the shares of ``item``'s score, or of each of the ``n`` best."""
        if item is None:
            wanted, scores = listed_slots(self.lists(who, None, n, 0, {}))
        else:
            wanted = Ragged(np.arange(2), self.events.items.required_codes([item]))
            scores = scores_of(self.scorer.scoring(who), wanted)
        slot, shares = self.reasons.shares(
            who, wanted, scores, top if top is None else whole_number(top, "top")
        )
        listed, titles = wanted.values[slot], self._plain.titles
        heading = [
            pick(self.events.items.values, listed).alias("item"),
            pl.Series("score", scores[slot]),
        ]
        if titles is not None:
            heading.insert(1, titles.gather(listed).alias("title"))
        return pl.DataFrame(heading + shares.get_columns())

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.scorer)

    @cached_property
    def _plain(self) -> Inventory:
        return Inventory(self.events, self.scorer.popularity)

    @cached_property
    def _with_new_items(self) -> Inventory:
        return self._plain.with_new_items()


def slot_table(
    lists: Lists, key: pl.Series | None, listed: pl.Series, offset: int = 0
) -> pl.DataFrame:
    row, position = np.nonzero(lists.item >= 0)
    score = lists.score[row, position]
    columns = [
        pick(listed, lists.item[row, position]),
        pl.Series("rank", position + min(offset, 2**62) + 1),
        pl.Series("score", score),
        pick(_SOURCES, (score > 0).astype(np.uint32)),
    ]
    return pl.DataFrame(columns if key is None else [pick(key, row), *columns])


def listed_slots(lists: Lists) -> tuple[Ragged, Array]:
    """The items of each list, and their scores, without the padding."""
    is_listed = lists.item >= 0
    return Ragged.from_lengths(is_listed.sum(axis=1), lists.item[is_listed]), lists.score[is_listed]
