"""Bounded queues of work. A full one refuses at once."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response

from tidewalk.runtime.context import using


class Queue:
    """Used from the event loop only."""

    def __init__(self, threads: int, most_waiting: int) -> None:
        self._pool, self._room = ThreadPoolExecutor(threads), threads + most_waiting

    async def answer(self, work: Callable[[], Any]) -> Response:
        if not self._room:
            raise HTTPException(
                503, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"}
            )
        self._room -= 1
        try:
            body = await asyncio.get_running_loop().run_in_executor(self._pool, _as_json, work)
        finally:
            self._room += 1
        return Response(body, media_type="application/json")


def _as_json(work: Callable[[], Any]) -> bytes:
    with using(threads=1):
        return to_json(work(), bytes_mode="hex")
