"""The command that starts the HTTP service."""

import os
import socket
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from tidewalk.cli import shared
from tidewalk.cli.config import in_use, named_in_config
from tidewalk.cli.flags import command
from tidewalk.cli.placements import configured_placements, inherited_options
from tidewalk.data.database_url import file_of
from tidewalk.durations import parse_duration
from tidewalk.errors import SettingError
from tidewalk.io.options import Names, ReadOptions, each
from tidewalk.io.store.locations import STORE_VARIABLE
from tidewalk.option_names import flag
from tidewalk.runtime.extras import require

if TYPE_CHECKING:
    from tidewalk.service.state.live import LiveModel

KEY_VARIABLE, SITE_KEY_VARIABLE = "TIDEWALK_API_KEY", "TIDEWALK_SITE_KEY"


@command()
def serve(
    reading: ReadOptions,
    source: Annotated[
        str | None,
        Argument(
            metavar="[SOURCE]",
            help="An event file, a quoted pattern, -, a URL, or a saved model." + shared.NO_SOURCE,
        ),
    ] = None,
    model: shared.Spec = None,
    host: Annotated[
        str, Option(help=f"Any address but loopback needs a key in {KEY_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
    same_log: Annotated[
        bool,
        Option(
            help="Use a store that seems to belong to another log, because you know that it is this one's."
        ),
    ] = False,
    rebuild_every: Annotated[
        str, Option(help="The least time between rebuilds of the shared model.")
    ] = "5s",
    workers: Annotated[
        int | None,
        Option(
            min=1,
            max=256,
            envvar="TIDEWALK_WORKERS",
            help="Processes that serve. By default one a core, up to 8, as far as memory allows. One on Windows.",
        ),
    ] = None,
    access_log: Annotated[bool, Option(help="Log each request's route, status and time.")] = False,
) -> None:
    """Serve lists over HTTP, reacting to each new event at once."""
    require("sqlalchemy", "serve")
    require("fastapi_offline", "serve")
    from tidewalk.models.experiments.definition import KIND
    from tidewalk.models.experiments.runs import checked
    from tidewalk.service.http.access import is_loopback
    from tidewalk.service.process.server import Settings
    from tidewalk.service.process.workers import is_own_program, run
    from tidewalk.service.state.experiments import ServedExperiments
    from tidewalk.service.state.placements import ServedPlacements

    key, rest = (
        os.environ.get(KEY_VARIABLE, "").strip(),
        parse_duration(rebuild_every, "--rebuild-every"),
    )
    if not key and not is_loopback(host):
        raise SettingError(
            f"Others could reach {host}, so it needs an API key. Put one in {KEY_VARIABLE}."
        )
    site_key = os.environ.get(SITE_KEY_VARIABLE, "").strip()
    if site_key and key in ("", site_key):
        raise SettingError(
            f"{SITE_KEY_VARIABLE} limits its holders only beside a different key in {KEY_VARIABLE}."
        )
    placements, experiments = configured_placements(), checked(named_in_config(KIND))
    inherited = inherited_options()
    store = reading.pop("store", None) or os.environ.get(STORE_VARIABLE) or None
    if store == "none":
        raise SettingError(
            "The service needs a store for new events. Name one, or leave --store out."
        )
    if source is None and not (store and "items" in reading):
        raise SettingError("Name a log or a model to serve. A new shop gives --items and --store.")
    if (file := file_of(source or "")) is None and store is None:
        raise SettingError(
            "A log on a server needs --store to say where new events are kept: a file, or a "
            "postgresql:// URL, which may be the log's own."
        )
    if store is None and file and file.is_dir():
        raise SettingError(
            f"{source} is a folder, so it needs --store to say where new events are kept, as in "
            "--store events.db."
        )
    if store is None and file and not file.is_file():
        raise SettingError(
            f"{source} is not one file to keep new events beside. Check the name, or give --store."
        )
    # Bound first, so that a port in use is reported before the long work.
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        try:
            listener.bind((host, port))
        except OSError as error:
            raise SettingError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. See --port."
            ) from error
        live = open_live(source, reading, model, store, same_log, not is_own_program())
        if in_use.get().config:  # with no file, nothing has been taken out of one
            (served := ServedPlacements(live)).configure(placements, inherited)
            ServedExperiments(live, served).configure(experiments)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        run(
            live,
            listener,
            Settings(rest.total_seconds(), key or None, access_log, site_key or None),
            workers,
            f"Serving on {address}. New events are kept in {live.store.name}.",
        )


def open_live(
    source: str | None,
    reading: ReadOptions,
    spec: str | None,
    address: str | None,
    same_log: bool,
    keeps_snapshot: bool = False,
) -> "LiveModel":
    """Open the log and its store, and build the state that the service answers from.

    The store comes before any fitting, so that nothing is learnt from an erased user.
    """
    from tidewalk.io.read import read, read_events
    from tidewalk.io.store.default_store import claim, default_store, warn_of_default_store
    from tidewalk.io.store.snapshot_file import snapshot_path
    from tidewalk.io.store.store import Store
    from tidewalk.service.state.checkpoint import Publisher
    from tidewalk.service.state.live import LiveModel
    from tidewalk.service.state.snapshot import Startup
    from tidewalk.specs import model

    alone: ReadOptions = reading | {"store": "none"}
    chosen, saved = model(spec or "auto"), shared.open_saved(source or [], alone)
    if saved is None or spec:
        log = read_events(source, alone, may_be_empty=True) if saved is None else saved.events
        start = Startup(log, chosen)
    else:
        start = Startup(saved.events, saved.model, saved)
    start = replace(
        start,
        expires="keep" in reading,
        arguments=_arguments(source, reading | {"store": address}, spec),
    )
    file = file_of(source) if source else None
    store = Store(address or default_store(cast(Path, file), start.log, read))
    try:
        if address and file:
            warn_of_default_store(file, start.log, store, read)
        publisher = Publisher(start, snapshot_path(store.database) if keeps_snapshot else None)
        kept = publisher.restore()
        # With a checkpoint of this store's history, this log has already claimed it.
        if kept is None or not store.has_passed(kept.state.position):
            claim(store, start.log, benefit_of_doubt=not address, same_log=same_log)
            store.take_in_items(start.log)
            kept = None
        live = LiveModel(start, store, publisher, kept)
    except BaseException:
        store.close()
        raise
    if live.was_resumed:
        shared.logger.info(f"Starting from the kept snapshot, {publisher.path}.")
    if learnt := live.overlay.snapshot.fitted.learnt:
        shared.logger.info(learnt)
    return live


def _arguments(source: str | None, reading: ReadOptions, spec: str | None) -> tuple[str, ...]:
    """The source and flags as typed, with URLs and queries hidden, since they may hold a password.

    >>> _arguments("a.csv", {"items": ["postgresql://me:secret@db/shop"], "title_tags": True}, "bip")
    ('a.csv', '--items', 'URL', '--title-tags', '--model', 'bip')
    """
    words = [source] if source else []
    for name, given in {**reading, "model": spec}.items():
        if given is True:
            words.append(flag(name))
        elif name.endswith("query"):
            words += [flag(name), "SQL"]
        elif given is not None and given is not False:
            words += [word for value in each(cast(Names, given)) for word in (flag(name), value)]
    return tuple("URL" if "://" in word else word for word in words)
