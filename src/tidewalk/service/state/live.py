"""The served model, kept in step with the store."""

import logging
import threading
import time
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
from tidewalk.io.store.settings import Settings, by_kind
from tidewalk.io.store.snapshot_file import discard_snapshot
from tidewalk.io.store.store import LostPlaceError, Store
from tidewalk.io.store.stream import Writer, changes_between
from tidewalk.models.fitted import Fitted
from tidewalk.runtime.context import using
from tidewalk.service.state import erasing
from tidewalk.service.state.checkpoint import Checkpoint, Publisher, StoreState
from tidewalk.service.state.enrolling import Enrolling
from tidewalk.service.state.overlay import Overlay, hidden_after
from tidewalk.service.state.recurring_job import RecurringJob
from tidewalk.service.state.relearning import TrainingState, relearn
from tidewalk.service.state.results import LiveResults
from tidewalk.service.state.shared_counters import State, Tally
from tidewalk.service.state.snapshot import Snapshot, Startup, try_lists
from tidewalk.service.state.warming import Demands, warm

logger = logging.getLogger("tidewalk")

Result = TypeVar("Result")

_READ_PATIENCE_SECONDS = 0.25
_EXPIRY_STEP = UNITS["h"]  # finding old events takes a pass over the store


class FailedWrite(NamedTuple):
    """A write that the store refused, kept so that health checks can try it again."""

    work: Callable[[Writer], object]
    error: str


class LiveModel:
    """One process's served model, and the reads and writes that keep it in step with the store.

    It runs no threads of its own: `upkeep.running` calls it. With a ``publisher`` it builds each
    snapshot. With none it is a later worker's, and serves the checkpoints that it is ``offered``.

    Args:
        resumed: The checkpoint to go on from, in place of building one.
        seen: A later position than that checkpoint's, which the store is known to have passed.
    """

    def __init__(
        self,
        start: Startup,
        store: Store,
        publisher: Publisher | None,
        resumed: Checkpoint | None = None,
        seen: Position | None = None,
        tally: Tally | None = None,
    ) -> None:
        self.start, self.store = start, store
        self.publisher, self.tally = publisher, tally or Tally()
        self.offered: Checkpoint | None = None
        self.on_demands: Callable[[Demands], None] = lambda demands: None
        self.enrolling = Enrolling(store)
        self._demands: Demands = {}
        self.rebuilding = RecurringJob("A rebuild failed; the old model goes on serving.")
        self.relearning = RecurringJob("Learning again failed; the old blend goes on serving.")
        self.refreshing = RecurringJob("Rising items could not be added, and wait for a rebuild.")
        self.blends_kept = 0
        self._read_error: str | None = None
        self._check_error: str | None = None
        self._failed_write: FailedWrite | None = None
        # One guards the state; the others let one thread at a time read the store, or build.
        self._lock, self._reading, self._building = (threading.Lock() for _ in range(3))
        self._loads = self._checked = 0
        self.overlay: Overlay
        self._state = StoreState(Position(0, 0), frozenset(), {}, {})
        self._expired_to = NEVER
        self.results = LiveResults(self)
        self.was_resumed = resumed is not None and self._resume(resumed, seen)
        if not self.was_resumed:
            self._load()
        with suppress(StoreUnavailableError):
            self.expire()

    @property
    def is_first_worker(self) -> bool:
        return self.publisher is not None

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

    @property
    def seq(self) -> int:
        """The number of the store's last change that this process has applied."""
        return self.position.seq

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

    def get_ready(self, demands: Demands) -> None:
        """Warm the snapshot for these demands, and every later one before it serves."""
        self.expect(demands)
        warm((overlay := self.overlay).snapshot, demands)
        warm(overlay.served, demands)

    def expect(self, demands: Demands) -> None:
        """Have every later snapshot warmed for these demands, by whichever process builds it."""
        if new := {name: demands[name] for name in demands.keys() - self._demands.keys()}:
            self._demands |= new
            self.on_demands(new)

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

        self.results.before_erasure()
        self.write(work)

    def expire(self) -> None:
        """Delete from the store the events that are too old for ``keep``."""
        start = self.overlay.snapshot.index.keep_from
        if self.start.expires and start > self._expired_to + _EXPIRY_STEP:
            self.store.expire(start)
            self._expired_to = start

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

    def publish(self) -> None:
        """Write this worker's gauges and counters where every worker can read them."""
        seq = self.position.seq
        rebuilding, relearning, overlay = self.rebuilding, self.relearning, self.overlay
        state = State(
            seq=seq,
            pending=len(overlay.changes),
            store_failing=self.store_error is not None,
            rebuild_failing=rebuilding.error is not None,
            learning_failing=relearning.error is not None,
            rebuild_seconds=rebuilding.seconds,
            model_events=len(overlay.snapshot.fitted.events),
            rebuilds=rebuilding.successes,
            failed_rebuilds=rebuilding.failures,
            relearnings=relearning.successes,
            failed_relearnings=relearning.failures,
            blends_kept=self.blends_kept,
            unrecorded_lists=self.results.recorder.lost,
        )
        self.tally.publish(state)

    def refresh(self, overlay: Overlay | None = None) -> bool:
        """Have new and suddenly popular items count ahead of the next rebuild. False if none has changed."""
        overlay = overlay or self.overlay
        if has_changed := overlay.risers.have_changed(overlay.changes):
            with self.refreshing.attempt():
                overlay.refresh(self._demands)
        return has_changed

    def rebuild(self) -> None:
        """Refit the model with the pending changes, keeping its learnt weights, and swap it in."""
        if self.overlay.changes:
            with self.rebuilding.attempt():
                count = self._swap(self._loads, None)
                logger.info("Rebuilt with %d changes.", count)

    def relearn(self) -> None:
        """Retrain the model, if that is due."""
        loads, snapshot = self._loads, self.overlay.snapshot
        fitted = snapshot.fitted
        if not self.is_first_worker:
            return
        if fitted.learnt is None or not snapshot.training.is_due(fitted.events, snapshot.erasures):
            return
        if self.rebuilding.error:  # it could not be swapped in
            return
        with self.relearning.attempt():
            chosen, training = relearn(fitted, snapshot.training, snapshot.erasures)
            trial = Snapshot(chosen, training)
            # All learning comes before the swap, which holds up rebuilds.
            warm(trial, self._demands)
            self._swap(loads, (trial.with_all_learnt, training))
            self.blends_kept += chosen is fitted
            logger.info(
                "A new blend did worse; the old stays." if chosen is fitted else chosen.learnt
            )

    def adopt(self) -> None:
        """Serve the checkpoint that the first worker has offered, if there is one."""
        if (offered := self.offered) is not None:
            with using(threads=1):
                self._resume(offered, self.position)
            if self.offered is offered:
                self.offered = None

    def checkpoint(self) -> None:
        """Publish the snapshot as it is."""
        with self._building:
            self._serve(self._loads, self._as_it_stands())

    def _swap(self, loads: int, newer: tuple[Fitted, TrainingState] | None) -> int:
        """Build and serve the next snapshot, and return how many changes it took in.

        Requests go on with the old snapshot meanwhile, and for good if this fails.
        """
        with self._building:
            old = self._as_it_stands()
            fresh = old.snapshot.after(old.changes, newer)
            warm(fresh, self._demands)
            self._serve(loads, old._replace(snapshot=fresh, changes=()), len(old.changes))
        return len(old.changes)

    def _as_it_stands(self) -> Checkpoint:
        with self._lock:
            overlay = self.overlay
            return Checkpoint(overlay.snapshot, overlay.changes[:], self._state, overlay.arrivals)

    def _serve(self, loads: int, built: Checkpoint, taken: int = 0) -> None:
        """Publish a checkpoint whose snapshot has the overlay's first changes, and swap it in."""
        assert self.publisher is not None
        overlay = self.overlay

        def has_nobody_erased() -> bool:
            return not any(isinstance(one, Erasure) for one in overlay.changes[taken:])

        if loads == self._loads:
            fresh = self._ready(self.publisher.publish(built, has_nobody_erased).snapshot)
            fresh.keep_arrivals(overlay.arrivals)
            fresh.add(since := overlay.changes[taken:])
            self.refresh(fresh)  # or what rose during the rebuild would vanish for a moment
            with self._lock:
                if loads == self._loads:
                    fresh.add(overlay.changes[taken + len(since) :])
                    self.overlay = fresh

    def _ready(self, snapshot: Snapshot) -> Overlay:
        """An overlay on a snapshot, which may be from a file, that no request will have to wait for."""
        snapshot.ready_for.clear()  # a file cannot hold all that warming does
        try_lists(snapshot)
        warm(snapshot, self._demands)
        return Overlay(snapshot)

    def _resume(self, kept: Checkpoint, seen: Position | None) -> bool:
        """Serve a checkpoint with the store's later changes. False if it is not of the store's history."""
        overlay, state = self._ready(kept.snapshot), kept.state
        overlay.keep_arrivals(kept.arrivals)
        overlay.add(kept.changes)

        def caught_up(state: StoreState) -> StoreState:
            changes, position = self.store.since(state.position, seen)
            overlay.add(changes)
            return self._advanced(state, changes, position)

        try:
            state = caught_up(state)
            if hasattr(self, "overlay"):  # a start need not wait for it
                self.refresh(overlay)
            with self._lock:  # so that no acknowledged write is lost from view for a moment
                self.overlay, self._state = overlay, caught_up(state)
        except LostPlaceError:
            return False
        return True

    def _all_changes(self, writer: Writer) -> tuple[Events, list[Change]]:
        """A log, and every stored change that it lacks, those of other processes included."""
        log, changes, seq = self.known()
        return log, [*changes, *changes_between(writer.connection, seq, writer.start)]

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

    def _load(self) -> None:
        seen = [*self.erasures.values()]
        contents, log = erasing.log_with_store(self.store, self.start.fresh_log(), seen)
        try:
            if isinstance(log, Exception):
                raise log
            overlay = Overlay(self.start.snapshot(log))
            overlay.recall_arrivals(contents.events)
        except Exception as error:
            # As before the restart: the file's model serves, and the changes wait beside it.
            overlay = Overlay(self.start.snapshot(self.start.fresh_log()))
            events = [StoredEvent(*row) for row in contents.events.iter_rows()]
            overlay.add([*contents.erasures, *contents.items, *contents.users, *events])
            self.rebuilding.note(error)
        warm(overlay.snapshot, self._demands)
        state = StoreState(
            contents.position,
            hidden_after(self.start.log.catalogue.hidden, contents.items),
            {erasure.id_hash: erasure for erasure in contents.erasures},
            by_kind(contents.settings),
        )
        with self._lock:
            self.overlay, self._state = overlay, state
            self._loads += 1
