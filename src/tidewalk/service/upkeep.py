"""The work that goes on in the background."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tidewalk.service.live import Live
from tidewalk.service.store.database import StoreUnavailableError

logger = logging.getLogger("tidewalk")

_POLL_SECONDS, _CHECK_SECONDS = 0.2, 1
_REST = 5  # times as long as the work took, so that requests keep most of the machine


@contextmanager
def running(live: Live, least_rest: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat(work: Callable[[], None], rest: Callable[[], float]) -> None:
        while not stop.wait(rest()):
            try:
                with suppress(StoreUnavailableError):  # it is reported where it arises
                    work()
            except Exception:
                logger.exception("Background work failed, and will be tried again.")

    def rebuild() -> None:
        if live.overlay.changes:
            live.rebuild()
            gc.collect()  # a failure's traceback, or a model of the user's own, may hold a cycle

    for work, rest in (
        (live.catch_up, lambda: _POLL_SECONDS),
        (live.check_store, lambda: _CHECK_SECONDS),
        (rebuild, lambda: max(least_rest, _REST * live.rebuilding.seconds)),
        (live.relearn, lambda: max(least_rest, _REST * live.relearning.seconds)),
    ):
        threading.Thread(target=repeat, args=(work, rest), daemon=True).start()
    try:
        yield
    finally:
        stop.set()
