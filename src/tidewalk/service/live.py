"""The served model, kept in step with the store."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from tidewalk.data.ids import as_text
from tidewalk.models.fitted import Fitted
from tidewalk.service.job import Job
from tidewalk.service.overlay import Overlay, hidden_after
from tidewalk.service.relearning import Lesson, relearn
from tidewalk.service.replay import rows_of_erased
from tidewalk.service.snapshot import Start
from tidewalk.service.store.backup import reinstate
from tidewalk.service.store.changes import Change, Erasure, Event, Position, fingerprint
from tidewalk.service.store.database import StoreUnavailableError
from tidewalk.service.store.store import LostPlaceError, Store
from tidewalk.service.store.stream import Contents, Writer

logger = logging.getLogger("tidewalk")

Result = TypeVar("Result")

_READ_PATIENCE_SECONDS = 0.25


class Live:
    """It runs no threads of its own: `upkeep.running` calls it."""

    def __init__(self, start: Start, store: Store) -> None:
        self.start, self.store = start, store
        self.rebuilding = Job("A rebuild failed; the old model goes on serving.")
        self.relearning = Job("Learning again failed; the old blend goes on serving.")
        self.blends_kept = 0
        self._read_error: str | None = None
        self._write_error: str | None = None
        self._erasures: dict[str, Erasure] = {}
        # One guards the state; the others let one thread at a time read the store, or build.
        self._lock, self._reading, self._building = (threading.Lock() for _ in range(3))
        self._loads = 0
        self.overlay: Overlay
        self.hidden: frozenset[str]
        self._position: Position
        self._load()

    @property
    def store_error(self) -> str | None:
        return self._read_error or self._write_error

    def current(self) -> Overlay:
        """For a read. It sees what other processes have acknowledged, while the store answers."""
        if not self._read_error:
            with suppress(StoreUnavailableError):
                self.catch_up(_READ_PATIENCE_SECONDS)
        return self.overlay

    def record(self, events: Sequence[Event]) -> int:
        """How many were new. Like every write, it is on disk and seen by every later read."""
        return self._write(lambda writer: writer.add(events))

    def describe_item(self, item: str, detail: dict[str, Any]) -> bool:
        """Whether the item is new: in no event or item table, and never described before."""
        is_first = self._write(lambda writer: writer.describe(item, detail))
        table = self.start.log.item_table
        is_listed = table is not None and item in as_text(table["item"])
        return is_first and not is_listed and not self.overlay.has_events_on(item)

    def erase(self, user: str) -> None:
        log = self.overlay.snapshot.fitted.events
        rows = log.rows_by_user.take(log.users.codes([user])).values
        moment = max(time.time_ns() // 1000, log.now)
        erasure = Erasure(fingerprint(user), moment).covering(log.rows.time[rows].tolist())
        self._write(lambda writer: writer.erase(erasure))

    def catch_up(self, patience: float | None = None) -> None:
        """With ``patience``, for a request that must not wait for the store to be loaded again."""
        if not self._reading.acquire(timeout=-1 if patience is None else patience):
            return
        try:
            if not self.store.is_at(position := self._position):
                try:
                    while not self._apply(position, *self.store.since(position)):
                        position = self._position
                except LostPlaceError as error:
                    if patience is not None:
                        raise
                    self._read_error = str(error)
                    logger.warning(f"{error} Loading it again.")
                    self._load()
            self._read_error = None
        except StoreUnavailableError as error:
            if not self._read_error:
                logger.error(error)
            self._read_error = str(error)
            raise
        finally:
            self._reading.release()

    def check_store(self) -> None:
        """Find out whether writes work before a caller has to, and pack what has gathered."""
        try:
            self.store.check()
            self._write_error = None
            self.store.tidy()
        except StoreUnavailableError as error:
            if not self.store_error:
                logger.error(error)
            self._write_error = str(error)

    def rebuild(self) -> None:
        if self.overlay.changes:
            with self.rebuilding.attempt():
                count = self._swap(self._loads, None)
                logger.info("Rebuilt with %d changes.", count)

    def relearn(self) -> None:
        loads, snapshot = self._loads, self.overlay.snapshot
        fitted = snapshot.fitted
        if fitted.learnt is None or not snapshot.lesson.is_due(fitted.events, snapshot.erasures):
            return
        if self.rebuilding.error:  # it could not be swapped in
            return
        with self.relearning.attempt():
            chosen, lesson = relearn(fitted, snapshot.lesson, snapshot.erasures)
            self._swap(loads, (chosen, lesson))
            self.blends_kept += chosen is fitted
            logger.info(
                "A new blend did worse; the old stays." if chosen is fitted else chosen.learnt
            )

    def _swap(self, loads: int, newer: tuple[Fitted, Lesson] | None) -> int:
        """Requests go on with the old snapshot meanwhile, and for good if this fails."""
        with self._building:
            overlay = self.overlay
            changes = list(overlay.changes)
            fresh = Overlay(overlay.snapshot.after(changes, newer))
            with self._lock:
                if loads == self._loads:
                    fresh.add(overlay.changes[len(changes) :])
                    self.overlay = fresh
        return len(changes)

    def _write(self, work: Callable[[Writer], Result], may_reload: bool = True) -> Result:
        seen = self._position
        try:
            with self.store.writing(seen) as writer:
                result = work(writer)
        except LostPlaceError:
            if not may_reload:
                raise
            self.catch_up()
            return self._write(work, may_reload=False)
        except StoreUnavailableError as error:
            self._write_error = str(error)
            raise
        if (
            writer.start != seen.seq
            or writer.changes is None
            or not self._apply(seen, writer.changes, writer.position or seen)
        ):
            self.catch_up()
        return result

    def _apply(self, start: Position, changes: Sequence[Change], end: Position) -> bool:
        """False if another thread has moved on from ``start`` meanwhile."""
        with self._lock:
            if start != self._position:
                return False
            self.overlay.add(changes)
            self.hidden = hidden_after(self.hidden, changes)
            self._erasures |= {c.fingerprint: c for c in changes if isinstance(c, Erasure)}
            self._position = end
        return True

    def _load(self) -> None:
        contents = self._contents()
        try:
            overlay = Overlay(self.start.snapshot(contents))
        except Exception as error:
            # As before the restart: the file's model serves, and the changes wait beside it.
            overlay = Overlay(self.start.snapshot(None))
            events = [Event(*row) for row in contents.events.iter_rows()]
            overlay.add([*contents.erasures, *contents.items, *events])
            self.rebuilding.note(error)
        with self._lock:
            self.overlay, self._position = overlay, contents.position
            self.hidden = hidden_after(frozenset(), contents.items)
            self._erasures = {erasure.fingerprint: erasure for erasure in contents.erasures}
            self._loads += 1

    def _contents(self) -> Contents:
        """After making good the erasures that a restore undid, and dating those of schema 1."""
        if self._erasures:
            with self.store.writing() as writer:
                reinstate(writer, list(self._erasures.values()))
        contents, log = self.store.contents(), self.start.log
        undated = [
            erasure._replace(until=max(erasure.until, log.now), is_dated=True)
            for erasure in contents.erasures
            if not erasure.is_dated
        ]
        if not undated:
            return contents
        found = [
            e.covering(log.rows.time[rows].tolist()) for e, rows in rows_of_erased(log, undated)
        ]
        with self.store.writing() as writer:
            for erasure in undated + found:
                writer.remember(erasure)
        return self.store.contents()
