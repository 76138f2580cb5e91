"""Keep a process in step with the store: make its writes, and apply every writer's to the overlay."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from tidewalk.data.changes.change_set import apply
from tidewalk.data.changes.erasure import NEVER, Erasure
from tidewalk.data.events import Events
from tidewalk.data.ids import as_text
from tidewalk.durations import UNITS
from tidewalk.io.results.settling import Known
from tidewalk.io.store import posted
from tidewalk.io.store.changes import Change, Position, StoredEvent
from tidewalk.io.store.database import StoreUnavailableError
from tidewalk.io.store.settings import Settings
from tidewalk.io.store.snapshot_file import discard_snapshot
from tidewalk.io.store.store import LostPlaceError, Store
from tidewalk.io.store.stream import Writer, changes_between
from tidewalk.service.state import erasing
from tidewalk.service.state.checkpoint import StoreState
from tidewalk.service.state.overlay import Overlay
from tidewalk.service.state.snapshot import Startup

logger = logging.getLogger("tidewalk")

Result = TypeVar("Result")

_READ_PATIENCE_SECONDS = 0.25
_EXPIRY_STEP = UNITS["h"]  # finding old events takes a pass over the store


class FailedWrite(NamedTuple):
    """A write that the store refused, kept so that health checks can try it again."""

    work: Callable[[Writer], object]
    error: str


class StoreFollower(ABC):
    """Writes to the store, and adds the store's changes to an overlay. `LiveModel` makes the overlays."""

    def __init__(self, start: Startup, store: Store) -> None:
        self.start, self.store = start, store
        self.overlay: Overlay
        self._state = StoreState(Position(0, 0), frozenset(), {}, {})
        # One guards the overlay and the state; the other lets one thread at a time read the store.
        self._lock, self._reading = threading.Lock(), threading.Lock()
        self._read_error: str | None = None
        self._check_error: str | None = None
        self._failed_write: FailedWrite | None = None
        self._checked, self._expired_to = 0, NEVER

    @abstractmethod
    def publish(self) -> None:
        """Tell the other workers how this one stands."""

    @abstractmethod
    def _load(self) -> None:
        """Make the overlay and the state afresh, from all that the store holds."""

    @property
    def hidden(self) -> frozenset[str]:
        return self._state.hidden

    @property
    def erasures(self) -> dict[str, Erasure]:
        return self._state.erasures

    @property
    def settings(self) -> dict[str, Settings]:
        return self._state.settings

    @property
    def position(self) -> Position:
        """The store's last commit that this process has applied."""
        return self._state.position

    @property
    def seq(self) -> int:
        """The number of the store's last change that this process has applied."""
        return self.position.seq

    @property
    def store_error(self) -> str | None:
        failed = self._failed_write
        return self._read_error or self._check_error or (failed.error if failed else None)

    @property
    def can_read_store(self) -> bool:
        return not self._read_error

    def whole_log(self) -> Events:
        """The log with all the changes so far, as the next rebuild will have it."""
        overlay = self.overlay
        log = overlay.snapshot.fitted.events
        return apply(log, posted.of_changes(log, overlay.changes[:]))

    def known(self) -> Known:
        with self._lock:
            return Known(self.overlay.snapshot.fitted.events, self.overlay.changes[:], self.seq)

    def current(self, arrived: int) -> Overlay:
        """The overlay to read from, with all acknowledged writes for as long as the store answers.

        Other processes' writes count too. Reads that had ``arrived``, by the monotonic clock,
        before one look at the store share it.
        """
        if arrived >= self._checked and not self._read_error:
            with suppress(StoreUnavailableError):
                self.catch_up(_READ_PATIENCE_SECONDS)
        return self.overlay

    def record(self, batches: Sequence[Sequence[StoredEvent]]) -> list[int]:
        """Store batches of events in one commit, and return how many of each were new.

        Like every write, it is on disk and seen by every later read.
        """
        events = list(chain.from_iterable(batches))

        def work(writer: Writer) -> list[int]:
            are_new = iter(writer.add_each(events))
            if any(event.user and event.session for event, _ in writer.turned_away):
                log, newer = self._all_changes(writer)
                erasing.erase_late_log_ins(
                    writer, log, newer + events, self.overlay.pending.is_reused
                )
            return [sum(islice(are_new, len(batch))) for batch in batches]

        return self.write(work)

    def describe_items(self, details: dict[str, dict[str, Any]]) -> set[str]:
        """Store items' details in one commit, and return the items that are new.

        A new one is in no event or item table, and was never described before.
        """
        first = self.write(lambda writer: writer.describe(details))
        if first and (table := self.start.log.item_table) is not None:
            first -= set(as_text(table["item"]))
        return first - self.overlay.with_events(first)

    def describe_user(self, user: str, attributes: dict[str, Any]) -> None:
        self.write(lambda writer: writer.describe_user(user, attributes, time.time_ns() // 1000))

    def erase(self, user: str) -> None:
        def work(writer: Writer) -> None:
            erasing.erase(writer, user, *self._all_changes(writer), self.overlay.pending.is_reused)

        self.write(work)

    def expire(self) -> None:
        """Delete from the store the events that are too old for ``keep``."""
        start = self.overlay.snapshot.index.keep_from
        if self.start.expires and start > self._expired_to + _EXPIRY_STEP:
            self.store.expire(start)
            self._expired_to = start

    def write(self, work: Callable[[Writer], Result], may_reload: bool = True) -> Result:
        """Run ``work`` in one commit, and apply its changes to the overlay."""
        seen = self.position
        try:
            with self.store.writing(seen) as writer:
                result = work(writer)
        except LostPlaceError:
            if not may_reload:
                raise
            self.catch_up()
            return self.write(work, may_reload=False)
        except StoreUnavailableError as error:
            self._failed_write = FailedWrite(work, str(error))
            self.publish()
            raise
        if writer.position:
            self._failed_write = None
        if not self._apply_own(seen, writer):
            self.catch_up()
        self.publish()
        return result

    def catch_up(self, patience: float | None = None) -> None:
        """Apply the changes that the store has gained, or load it again if our place in it is lost.

        ``patience`` is for a request: it waits that many seconds at most for another thread's read,
        and raises instead of loading the store again.
        """
        if not self._reading.acquire(timeout=-1 if patience is None else patience):
            return
        try:
            started = time.monotonic_ns()
            if not self.store.is_at(position := self.position):
                try:
                    while not self._apply(position, *self.store.since(position)):
                        position = self.position
                except LostPlaceError as error:
                    if patience is not None:
                        raise
                    self._read_error = str(error)
                    logger.warning(f"{error} Loading it again.")
                    self._load()
            self._read_error, self._checked = None, started
        except StoreUnavailableError as error:
            if not self._read_error:
                logger.error(error)
            self._read_error = str(error)
            raise
        finally:
            self._reading.release()

    def check_store(self) -> None:
        """Find out whether writes work before a caller has to, and pack what has gathered.

        No check foresees every fault, so a caller's write that failed is rehearsed until it works.
        """
        try:
            self.store.check()
            if failed := self._failed_write:
                self.store.rehearse(failed.work)
                if self._failed_write is failed:
                    self._failed_write = None
            self.store.tidy()
            self.expire()
            self._check_error = None
        except StoreUnavailableError as error:
            if not self.store_error:
                logger.error(error)
            self._check_error = str(error)

    def _all_changes(self, writer: Writer) -> tuple[Events, list[Change]]:
        """A log, and every stored change that it lacks, those of other processes included."""
        log, changes, seq = self.known()
        return log, [*changes, *changes_between(writer.connection, seq, writer.start)]

    def _apply_own(self, seen: Position, writer: Writer) -> bool:
        """Apply a commit without reading it back, after any events of others. False if that cannot be."""
        if writer.changes is None:
            return False
        if writer.start == seen.seq:
            return self._apply(seen, writer.changes, writer.position or seen)
        with self._reading:
            if not writer.position or (at := self.position).seq > writer.start:
                return False
            with suppress(StoreUnavailableError):  # for `catch_up` to report
                if (others := self.store.events_between(at.seq, writer.start)) is not None:
                    return self._apply(at, [*others, *writer.changes], writer.position)
        return False

    def _apply(self, start: Position, changes: Sequence[Change], end: Position) -> bool:
        """Add changes to the overlay. False if another thread has moved on from ``start``."""
        with self._lock:
            if start != self.position:
                return False
            self.overlay.add(changes)
            self._state = self._advanced(self._state, changes, end)
        return True

    def _advanced(self, state: StoreState, changes: Sequence[Change], end: Position) -> StoreState:
        """The state after some changes. An erasure, from whichever machine, deletes the kept snapshot."""
        if (later := state.after(changes, end)).erasures is not state.erasures:
            discard_snapshot(self.store.database)
        return later
