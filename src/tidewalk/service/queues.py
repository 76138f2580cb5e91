"""Bounded queues of work. A full one refuses at once."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response

from tidewalk.runtime.context import using

_QUICK_SECONDS = 0.004


class Queue:
    """Used from the event loop only."""

    def __init__(self, threads: int, most_waiting: int) -> None:
        self._pool, self._room = ThreadPoolExecutor(threads), threads + most_waiting
        self._usual_seconds = _QUICK_SECONDS

    async def answer(self, work: Callable[[], Any], is_light: bool = False) -> Response:
        """Light work runs on the event loop for as long as it proves quick: a thread would double its cost."""
        if not self._room:
            raise HTTPException(
                503, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"}
            )
        self._room -= 1
        try:
            if is_light and self._usual_seconds < _QUICK_SECONDS:
                await asyncio.sleep(0)  # so that every request that has arrived is counted first
                body, seconds = _as_json(work)
            else:
                body, seconds = await asyncio.get_running_loop().run_in_executor(
                    self._pool, _as_json, work
                )
        finally:
            self._room += 1
        self._usual_seconds += is_light * (seconds - self._usual_seconds) / 8
        return Response(body, media_type="application/json")


def _as_json(work: Callable[[], Any]) -> tuple[bytes, float]:
    start = time.thread_time()
    with using(threads=1):
        return to_json(work(), bytes_mode="hex"), time.thread_time() - start
