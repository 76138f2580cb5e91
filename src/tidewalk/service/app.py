"""Put the service together, and run it."""

import gc
import logging
import socket
import sys
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tidewalk.errors import TidewalkError, TidewalkWarning
from tidewalk.runtime.context import thread_count
from tidewalk.service.guard import Guard
from tidewalk.service.live import Live
from tidewalk.service.monitoring import JsonLines, Observed, registry_for
from tidewalk.service.paths import KeepSegments
from tidewalk.service.refusals import refuse, refuse_invalid
from tidewalk.service.routes import routes
from tidewalk.service.upkeep import running
from tidewalk.version import __version__

logger = logging.getLogger("tidewalk")

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'"
)
_SHUTDOWN_SECONDS = 20


def create_app(
    live: Live, rest: float, key: str | None = None, access_log: bool = False
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with running(live, rest):
            yield
        live.store.close()

    app: FastAPI = FastAPIOffline(
        title="Tidewalk",
        version=__version__,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
    )
    registry = registry_for(live)
    app.include_router(routes(live, thread_count()))
    app.add_middleware(Guard, key=key)
    app.add_middleware(Observed, registry=registry, access_log=access_log)
    app.add_middleware(KeepSegments)
    app.add_exception_handler(TidewalkError, refuse)
    app.add_exception_handler(RequestValidationError, refuse_invalid)

    @app.get("/health/live", tags=["operation"])
    async def is_live() -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}

    @app.get("/health/ready", tags=["operation"])
    async def is_ready() -> dict[str, Any]:
        """Reads work. `degraded` means that the store cannot be written, or a rebuild or learning failed."""
        parts = {
            "store": live.store_error,
            "rebuild": live.rebuilding.error,
            "learning": live.relearning.error,
        }
        health = {name: "failing" if error else "ok" for name, error in parts.items()}
        return {
            "status": "degraded" if any(parts.values()) else "ok",
            **health,
            "pending": len(live.overlay.changes),
        }

    @app.get("/metrics", tags=["operation"])
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(_asset("page.html"), headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/page.js", include_in_schema=False)
    async def script() -> Response:
        return Response(_asset("page.js"), media_type="text/javascript")

    if key:  # so that the docs page can send it
        app.openapi().setdefault("components", {})["securitySchemes"] = {
            "key": {"type": "http", "scheme": "bearer"}
        }
        app.openapi()["security"] = [{"key": []}]
    return app


def run(
    live: Live,
    rest: float,
    listener: socket.socket,
    key: str | None,
    access_log: bool,
    greeting: str,
) -> None:
    """Until SIGTERM or Ctrl-C, which let requests in flight finish."""
    _try_every_path(live)
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    logger.handlers[:] = logging.getLogger("uvicorn").handlers[:] = [handler]
    warnings.simplefilter("ignore", TidewalkWarning)
    gc.collect()
    gc.freeze()  # a full collection of the libraries' objects would stall requests
    gc.set_threshold(100_000)  # nor should a batch of events set off dozens of small ones
    sys.setswitchinterval(0.0005)  # so a rebuild's Python code soon yields to a request
    config = uvicorn.Config(
        create_app(live, rest, key, access_log),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    listener.listen()
    logger.info(greeting)
    uvicorn.Server(config).run([listener])


def _try_every_path(live: Live) -> None:
    """Kernels are compiled or loaded on first use, which no request should wait for."""
    fitted = live.overlay.snapshot.fitted
    users, item = fitted.events.users.values[:4], fitted.events.items.values[0]
    fitted.recommend(users, because=True)
    fitted.explain(users[0], n=1)
    fitted.similar([item])
    fitted.audience(item)


def _asset(name: str) -> bytes:
    return files(__package__).joinpath(name).read_bytes()
