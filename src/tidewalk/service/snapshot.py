"""One fitted model, and how the next is made from it and some changes."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, same_type
from tidewalk.data.log import Events
from tidewalk.data.read.item_table import ITEM_TABLE_TYPES
from tidewalk.data.read.tags import joined_tags, split_tags
from tidewalk.durations import rounded_duration
from tidewalk.models.baselines import Popular
from tidewalk.models.fitted import Fitted
from tidewalk.service.store import ERASURE, EVENT, ITEM, Change, fingerprint

_TREND_HALF_LIVES = 50  # in the log's span, for a model with no half-life of its own


@dataclass(frozen=True, eq=False)
class Snapshot:
    """``fitted`` holds every change up to ``seq``."""

    fitted: Fitted
    seq: int

    @cached_property
    def popular(self) -> Fitted:
        events = self.fitted.events
        usual = rounded_duration((events.time[-1] - events.time[0]) / _TREND_HALF_LIVES)
        return Popular(half_life=self.fitted.model.settings.get("half_life") or usual).fit(events)

    def after(self, changes: list[Change]) -> "Snapshot":
        """Built, prepared and tried, so that no request has to wait for it."""
        events = changed_events(self.fitted.events, changes)
        fitted = self.fitted.refit(events) if changes else self.fitted
        snapshot = Snapshot(fitted.prepare(), changes[-1].seq if changes else self.seq)
        user, item = events.users.values[0], events.items.values[0]
        snapshot.fitted.recommend(user)
        snapshot.fitted.visitor([item], user=user).recommend()
        snapshot.popular.visitor().recommend()
        return snapshot


def detail_of(change: Change) -> dict[str, Any]:
    return json.loads(change.detail) if change.detail else {}


def changed_events(events: Events, changes: list[Change]) -> Events:
    erased = {change.user: change.seq for change in changes if change.kind == ERASURE}
    kept = np.ones(len(events), bool)
    if erased:
        kept = np.array([fingerprint(user) not in erased for user in events.users.text])[
            events.user
        ]
    added = [
        change
        for change in changes
        if change.kind == EVENT
        and (not erased or erased.get(fingerprint(str(change.user)), 0) < change.seq)
    ]
    changed = events if kept.all() else events.take(kept)
    if added:
        changed = changed.merged(_as_events(added, events))
    if not len(changed):
        raise ValueError("Every event has been erased, and a model needs at least one.")
    described = [
        (change.item, detail)
        for change in changes
        if change.kind == ITEM and (detail := detail_of(change)).keys() - {"hidden"}
    ]
    if described:
        rows = [{"item": item} | detail for item, detail in described]
        table = pl.DataFrame(rows, {"item": pl.String} | ITEM_TABLE_TYPES)
        changed = changed.with_item_table(
            table.with_columns(item=same_type(table["item"], events.items.values))
        )
    return changed


def _as_events(added: list[Change], like: Events) -> Events:
    _, _, user, item, time, *_ = zip(*added, strict=True)
    columns = {"user": Coded.of(pl.Series(user)), "item": Coded.of(pl.Series(item))}
    details, strength = [detail_of(change) for change in added], None
    if any("tags" in detail for detail in details):
        lists = pl.Series([detail.get("tags") for detail in details], dtype=pl.List(pl.String))
        columns["tags"] = split_tags(Coded.of(joined_tags(lists)), {})
    if like.strength is not None or any("strength" in detail for detail in details):
        strength = np.array(
            [detail.get("strength", like.median_strength) for detail in details], float
        )
    return Events(np.array(time, np.int64), columns, strength).in_time_order()
