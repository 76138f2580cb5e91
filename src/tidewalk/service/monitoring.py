"""Prometheus metrics and structured logs."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tidewalk.service.live import Live

logger = logging.getLogger("tidewalk")

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
        }
        entry |= {"message": record.getMessage()} | getattr(record, "fields", {})
        return json.dumps(
            entry
            | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {})
        )


def registry_for(live: Live) -> CollectorRegistry:
    class State:
        def collect(self) -> Iterator[Any]:
            overlay = live.overlay
            rebuilding, relearning = live.rebuilding, live.relearning
            for name, about, count in [
                ("rebuilds", "Rebuilds that were swapped in.", rebuilding.successes),
                ("failed_rebuilds", "Rebuilds that failed.", rebuilding.failures),
                ("relearnings", "Times that the model learnt again.", relearning.successes),
                ("failed_relearnings", "Times that learning failed.", relearning.failures),
                ("blends_kept", "Times that a new blend did worse.", live.blends_kept),
            ]:
                yield CounterMetricFamily(f"tidewalk_{name}", about, count)
            for name, about, value in [
                ("rebuild_ok", "0 if the last rebuild failed.", rebuilding.error is None),
                ("rebuild_seconds", "How long the last rebuild took.", rebuilding.seconds),
                ("store_ok", "0 if the store cannot be read or written.", live.store_error is None),
                ("pending_changes", "Stored changes that await a rebuild.", len(overlay.changes)),
                (
                    "model_events",
                    "Events in the served model.",
                    len(overlay.snapshot.fitted.events),
                ),
            ]:
                yield GaugeMetricFamily(f"tidewalk_{name}", about, value)

    registry = CollectorRegistry()
    registry.register(State())
    ProcessCollector(registry=registry)
    return registry


class Observed:
    """Times and logs requests by their route's pattern, so no id or key is ever recorded."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, access_log: bool) -> None:
        self._app, self._access_log = app, access_log
        about = "Time to answer, by route and status."
        self._seconds: Callable[..., Any] = Histogram(
            "tidewalk_request_seconds",
            about,
            ["route", "status"],
            registry=registry,
            buckets=_BUCKETS,
        ).labels

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 500

        async def noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noted)
        finally:
            if scope["type"] == "http":
                route, seconds = (
                    getattr(scope.get("route"), "path_format", "other"),
                    time.perf_counter() - start,
                )
                self._seconds(route, status).observe(seconds)
                if self._access_log:
                    fields = {
                        "method": scope["method"],
                        "route": route,
                        "status": status,
                        "ms": round(1000 * seconds, 2),
                    }
                    logger.info("request", extra={"fields": fields})
