"""The served model, the changes that it lacks, and the threads that catch it up."""

import json
import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tidewalk.models.fitted import Fitted
from tidewalk.models.visitor import Visitor
from tidewalk.runtime.context import using
from tidewalk.service.snapshot import Snapshot, detail_of
from tidewalk.service.store import (
    ERASURE,
    EVENT,
    ITEM,
    Change,
    Store,
    StoreUnavailableError,
    fingerprint,
)

logger = logging.getLogger("tidewalk")

_POLL_SECONDS = 0.2
_READ_PATIENCE_SECONDS = 0.25
_REST = 5  # times as long as the last rebuild took, so that requests keep most of the machine


@dataclass
class Overlay:
    """A snapshot, and what requests must know of the changes since."""

    snapshot: Snapshot
    changes: list[Change] = field(default_factory=list)
    events_of: dict[str, list[Change]] = field(default_factory=dict)
    erased: set[str] = field(default_factory=set)
    titles: dict[str, str] = field(default_factory=dict)
    visitors: dict[str, tuple[Change, Visitor]] = field(default_factory=dict)

    def add(self, changes: Sequence[Change]) -> None:
        self.changes += changes
        for change in changes:
            if change.kind == EVENT:
                self.events_of.setdefault(str(change.user), []).append(change)
            elif change.kind == ERASURE:
                self.erased.add(str(change.user))
                for user in [user for user in self.events_of if fingerprint(user) == change.user]:
                    del self.events_of[user]
                    self.visitors.pop(user, None)
            elif title := detail_of(change).get("title"):
                self.titles[str(change.item)] = title

    def is_erased(self, user: str) -> bool:
        """Whether the snapshot still holds events of theirs that no longer count."""
        return bool(self.erased) and fingerprint(user) in self.erased


class Live:
    def __init__(self, fitted: Fitted, store: Store, rebuild_seconds: float) -> None:
        self.store, self._least_rest = store, rebuild_seconds
        self.store_error: str | None = None
        self.rebuild_error: str | None = None
        self.rebuilds = self.failed_rebuilds = 0
        self.hidden: frozenset[str] = frozenset()
        self._lock, self._reading, self._stop = (
            threading.Lock(),
            threading.Lock(),
            threading.Event(),
        )
        changes = store.since(0)
        self._note_hidden(changes)
        started = time.monotonic()
        self.overlay = Overlay(Snapshot(fitted, 0).after(changes))
        self.last_rebuild_seconds, self._seq = time.monotonic() - started, self.overlay.snapshot.seq

    def start(self) -> None:
        for work in (self._keep_reading, self._keep_rebuilding):
            threading.Thread(target=work, daemon=True).start()

    def stop(self) -> None:
        self._stop.set()
        self.store.close()

    def current(self) -> Overlay:
        """For a read. It sees what other replicas have acknowledged, while the store answers."""
        if self.store.is_shared and not self.store_error:
            with suppress(StoreUnavailableError):
                self.catch_up(_READ_PATIENCE_SECONDS)
        return self.overlay

    def record(self, rows: Sequence[tuple[Any, ...]], erased: str | None = None) -> int:
        """Returns once the rows are on disk and every later read will see them."""
        changes, stored = self.store.append(rows, erased)
        if stored < len(changes) or not self._apply(changes, after=changes[0].seq - 1):
            self.catch_up()
        return stored

    def describe_item(self, item: str, detail: dict[str, Any]) -> None:
        self.record([(ITEM, None, item, None, json.dumps(detail), None)])

    def erase(self, user: str) -> None:
        self.record([(ERASURE, fingerprint(user), None, None, None, None)], erased=user)

    def catch_up(self, patience: float = -1) -> None:
        if not self._reading.acquire(timeout=patience):
            return
        try:
            self._apply(self.store.since(self._seq))
            self.store_error = None
        except StoreUnavailableError as error:
            if not self.store_error:
                logger.error(error)
            self.store_error = str(error)
            raise
        finally:
            self._reading.release()

    def rebuild(self) -> None:
        """Requests go on with the old snapshot meanwhile, and for good if this fails."""
        overlay, started = self.overlay, time.monotonic()
        changes = list(overlay.changes)
        try:
            with using(threads=1):
                fresh = Overlay(overlay.snapshot.after(changes))
        except Exception as error:
            self.rebuild_error, self.failed_rebuilds = (
                f"{type(error).__name__}: {error}",
                self.failed_rebuilds + 1,
            )
            logger.exception("A rebuild failed; the old model goes on serving.")
        else:
            with self._lock:
                fresh.add(overlay.changes[len(changes) :])
                self.overlay = fresh
            self.rebuild_error, self.rebuilds = None, self.rebuilds + 1
            logger.info(
                "Rebuilt with %d changes in %.1f s.", len(changes), time.monotonic() - started
            )
        self.last_rebuild_seconds = time.monotonic() - started

    def _apply(self, changes: Sequence[Change], after: int | None = None) -> bool:
        """With ``after``, only if nothing lies between that number and what was applied."""
        with self._lock:
            if after is not None and after != self._seq:
                return False
            if changes and changes[0].seq <= self._seq:
                changes = [change for change in changes if change.seq > self._seq]
            if changes:
                self.overlay.add(changes)
                self._note_hidden(changes)
                self._seq = changes[-1].seq
        return True

    def _note_hidden(self, changes: Sequence[Change]) -> None:
        flags = {
            str(c.item): detail["hidden"]
            for c in changes
            if c.kind == ITEM and "hidden" in (detail := detail_of(c))
        }
        if flags:
            self.hidden = (self.hidden - flags.keys()) | {
                item for item, is_hidden in flags.items() if is_hidden
            }

    def _keep_reading(self) -> None:
        while not self._stop.wait(_POLL_SECONDS):
            with suppress(StoreUnavailableError):
                self.catch_up()

    def _keep_rebuilding(self) -> None:
        while not self._stop.wait(max(self._least_rest, _REST * self.last_rebuild_seconds)):
            if self.overlay.changes:
                self.rebuild()
