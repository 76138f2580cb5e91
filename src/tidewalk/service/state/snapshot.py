"""Build the fitted models that are served.

The first comes from the starting file and the store, and each next from the last and some changes.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from tidewalk.data.changes.change_set import apply
from tidewalk.data.decimals import as_json_numbers
from tidewalk.data.events import Events
from tidewalk.data.sessions.histories import Row
from tidewalk.io.store import posted
from tidewalk.io.store.changes import Change
from tidewalk.models.base import Model
from tidewalk.models.fitted import Fitted
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer
from tidewalk.ranking.query import Query
from tidewalk.service.state.pending import LogIndex
from tidewalk.service.state.relearning import TrainingState


@dataclass(frozen=True, eq=False)
class Startup:
    """The log and model that the service starts from.

    ``saved`` is the starting file's own fitted model, if that is the one to serve.
    """

    log: Events
    model: Model
    saved: Fitted | None = None
    expires: bool = False
    """Whether to delete old events from the store. A ``keep`` that a model only remembers does not."""
    arguments: tuple[str, ...] = ()
    """The command-line arguments that give another command the same source and model."""

    @cached_property
    def placeholders(self) -> dict[str, set[str]]:
        """The ids that mean no user, no session and no item."""
        return posted.placeholders(self.log)

    def fresh_log(self) -> Events:
        """A copy of the log, whose caches go when its model does."""
        log = self.log.with_reading(item_feeds=self.log.item_feeds)
        return replace(log, item_table=_for_json(log.item_table))

    def snapshot(self, log: Events) -> "Snapshot":
        """Fit the first snapshot, to the log with its store's changes."""
        if self.saved is None or log.has_lost_rows_of(self.log):
            return Snapshot.tried(self.model.fit(log), TrainingState.of(log))
        return Snapshot.tried(self.saved.refit(log), TrainingState.of(self.log))


def _for_json(items: pl.DataFrame | None) -> pl.DataFrame | None:
    """Turn decimal attributes into plain numbers, once for every route that shows them."""
    if items is None:
        return None
    return items.with_columns(as_json_numbers(cells) for cells in items if cells.name != "item")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A fitted model that is ready to serve, and is replaced as a whole at a rebuild.

    ``erasures`` counts the rebuilds so far that took events out. ``ready_for`` names the
    `warming.Demands` that it has met.
    """

    fitted: Fitted
    training: TrainingState
    erasures: int = 0
    ready_for: set[str] = field(default_factory=set)
    built: int = field(default_factory=lambda: time.time_ns() // 1000)

    @classmethod
    def tried(cls, fitted: Fitted, training: TrainingState, erasures: int = 0) -> "Snapshot":
        """Make a snapshot that is prepared and used once, so that no request waits for that."""
        snapshot = cls(fitted.prepare(), training, erasures)
        try_lists(snapshot)
        _ = snapshot.index
        answer(snapshot.fitted.trending, Query(People.nobody()).on(fitted.events)).to_records()
        return snapshot

    @property
    def with_all_learnt(self) -> Fitted:
        """The fitted model, prepared so that a refit keeps what it has learnt on demand."""
        return self.fitted if self.fitted.learnt is None else self.fitted.prepare()

    @cached_property
    def index(self) -> LogIndex:
        return LogIndex(self.fitted.events)

    def after(
        self, changes: Sequence[Change], newer: tuple[Fitted, TrainingState] | None
    ) -> "Snapshot":
        """Build the next snapshot by refitting with ``changes``.

        ``newer`` is a retrained model, whose weights to use from now on.
        """
        old = self.fitted.events
        log = apply(old, posted.of_changes(old, changes))
        fitted, training = newer or (self.with_all_learnt, self.training)
        return Snapshot.tried(
            fitted.refit(log), training, self.erasures + log.has_lost_rows_of(old)
        )


def try_lists(snapshot: Snapshot, **asked: Any) -> None:
    """Make trial lists: for the horizon and for a visit, with newer events and without."""
    log = snapshot.fitted.events
    code = log.users.codes(log.users.text[:1].to_list() or [""])
    rows = [Row(item, log.now, session="-") for item in log.items.text[:1]]
    for people in People(code), People.of_rows(log, code, rows):
        answer(snapshot.fitted.scorer, Query(people, **asked).on(log)).to_records()
