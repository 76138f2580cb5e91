"""Build the served model's snapshots, and swap each one in between requests."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from tidewalk.data.changes.erasure import Erasure
from tidewalk.io.store.changes import Position, StoredEvent
from tidewalk.io.store.database import StoreUnavailableError
from tidewalk.io.store.settings import by_kind
from tidewalk.io.store.store import LostPlaceError, Store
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
from tidewalk.service.state.store_follower import StoreFollower
from tidewalk.service.state.warming import Demands, warm

logger = logging.getLogger("tidewalk")


class LiveModel(StoreFollower):
    """One process's served model: its snapshot, under the overlay that follows the store.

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
        super().__init__(start, store)
        self.publisher, self.tally = publisher, tally or Tally()
        self.offered: Checkpoint | None = None
        self.on_demands: Callable[[Demands], None] = lambda demands: None
        self.enrolling = Enrolling(store)
        self._demands: Demands = {}
        self.rebuilding = RecurringJob("A rebuild failed; the old model goes on serving.")
        self.relearning = RecurringJob("Learning again failed; the old blend goes on serving.")
        self.refreshing = RecurringJob("Rising items could not be added, and wait for a rebuild.")
        self.blends_kept = 0
        self._building, self._loads = threading.Lock(), 0
        self.results = LiveResults(self)
        self.was_resumed = resumed is not None and self._resume(resumed, seen)
        if not self.was_resumed:
            self._load()
        with suppress(StoreUnavailableError):
            self.expire()

    @property
    def is_first_worker(self) -> bool:
        return self.publisher is not None

    def erase(self, user: str) -> None:
        self.results.before_erasure()
        super().erase(user)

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
