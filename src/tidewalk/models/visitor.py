"""Someone whose history is not in the model, or not all of it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, to_library
from tidewalk.data.grouping import Ragged
from tidewalk.data.histories import Histories
from tidewalk.data.ids import Id, as_list, id_text
from tidewalk.data.log import Events
from tidewalk.data.read.strengths import STRENGTH_RANGE
from tidewalk.data.read.times import parse_instant
from tidewalk.durations import EPOCH, micros
from tidewalk.errors import SettingError, refuse_unknown
from tidewalk.models.lister import listed_slots
from tidewalk.ranking.options import Rules
from tidewalk.ranking.ranking import Scoring
from tidewalk.ranking.scorer import Scorer

if TYPE_CHECKING:
    from tidewalk.models.fitted import Fitted


class Visitor:
    """Made by `Fitted.visitor`. Keep it to page through lists without working out the history again."""

    def __init__(
        self,
        fitted: "Fitted",
        items: list[Id],
        tags: list[Id],
        user: Id | None,
        times: Iterable[Any] | None,
        strengths: Iterable[float] | None,
    ) -> None:
        self._fitted, self._items = fitted, items
        self._id = None if user is None else pl.Series([id_text(user)])
        self._who = _history(fitted.events, items, tags, user, times, strengths)
        self._seen = self._who.seen
        self._scorings: dict[Scorer, Scoring] = {}

    def recommend(
        self, n: int = 10, *, offset: int = 0, because: bool = False, **rules: Unpack[Rules]
    ) -> Frame:
        """As `Fitted.recommend`, with no ``user`` column."""
        refuse_unknown(rules, Rules.__annotations__)
        if rules.get("new_items") and not rules.get("repeats"):
            rules["without"] = [*as_list(rules.get("without") or []), *self._items]
        lister = self._fitted.lister.for_rules(rules)
        if lister.scorer not in self._scorings:
            self._scorings[lister.scorer] = lister.scorer.scoring(self._who)
        lists = lister.cut(self._scorings[lister.scorer], self._seen, self._id, n, offset, rules)
        table = lister.table(lists, None, offset, rules)
        if because:
            table = table.with_columns(lister.reasons.because(self._who, *listed_slots(lists)))
        return to_library(table, self._fitted.events.library)

    def explain(self, item: Id | None = None, *, n: int = 10, top: int | None = None) -> Frame:
        """As `Fitted.explain`, with no ``user`` column."""
        return to_library(
            self._fitted.lister.explain(self._who, item, n, top), self._fitted.events.library
        )


def _history(
    events: Events,
    items: list[Id],
    tags: list[Id],
    user: Id | None,
    times: Iterable[object] | None,
    strengths: Iterable[float] | None,
) -> Histories:
    """One row an item, and one for all the tags, after the events that ``user`` has in the log."""
    tagging, rows = events.catalogue.tagging, len(items) + 1
    item = np.append(events.items.codes(items), np.int32(-1))
    time = np.full(rows, events.now)
    if user is not None and (code := events.users.codes([user])[0]) >= 0:
        time[:] = max(events.now, events.user_last_time[code])
    if times is not None:
        time[:-1] = _one_each([_instant(value) for value in as_list(times)], items, "times")
        time[-1] = time.max()
    strength = None
    if strengths is not None:
        strength = np.append(
            _one_each(as_list(strengths), items, "strengths"), events.median_strength
        )
        if not ((strength >= STRENGTH_RANGE[0]) & (strength <= STRENGTH_RANGE[1])).all():
            raise SettingError("strengths must be positive numbers.")
    # With no event to carry tags, an item brings all that it has had.
    of_row = events.catalogue.item_tags.take(item)
    given = tagging.tags.codes(tags)
    given = given[given >= 0]
    of_row = Ragged(
        np.append(of_row.starts[:-1], of_row.starts[-1] + len(given)),
        np.append(of_row.values, given),
    )
    now = Histories(1, np.zeros(rows, np.int32), time, item, of_row, strength)
    if user is None:
        return now if times is None else now.take(time.argsort(kind="stable"))
    return Histories.of_users(events, events.users.codes([user])).plus(now, events.median_strength)


def _instant(value: object) -> int:
    if isinstance(value, datetime):
        return micros(value.replace(tzinfo=value.tzinfo or UTC) - EPOCH)
    return parse_instant(value, "times")


def _one_each(values: list[float], items: list[Id], name: str) -> list[float]:
    if len(values) != len(items):
        raise SettingError(f"There are {len(items)} items but {len(values)} {name}.")
    return values
