"""Merge a store's events, item changes and erasures into a log that is read or loaded.

The database libraries are imported only where there is a store.
"""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidewalk.data.changes.change_set import ChangeSet, apply, within_keep
from tidewalk.data.database_url import Database, file_of, is_url
from tidewalk.data.events import Events
from tidewalk.errors import DataError, counted
from tidewalk.io.store.locations import STORE_VARIABLE, stores_near
from tidewalk.runtime.extras import require

if TYPE_CHECKING:
    from tidewalk.io.store.store import Store

logger = logging.getLogger("tidewalk")

_OPTIONAL_STORE = "The service's store, which `store='none'` leaves out,"


def with_store(
    log: Events, source: Any, store: Any, read: Callable[..., Events], until: int | None = None
) -> Events:
    """The log with the changes of the ``store`` that is named, or else of the one that `serve` would use.

    Events after ``until`` are left out, and so are those that are too old for ``keep``.
    """
    if store == "none" or (address := _address(log, source, store, read)) is None:
        return within_keep(log)
    require("sqlalchemy", "serve", _OPTIONAL_STORE)
    from tidewalk.io.store import default_store, log_identity, posted
    from tidewalk.io.store.backup import require_store

    try:
        require_store(address)
    except DataError:
        if store is not None and not is_url(address):
            raise
        logger.info("The store has not been made yet, so it adds nothing.")
        return within_keep(log)
    with default_store.opened(address) as opened:
        contents, name = opened.contents(), opened.name if is_url(address) else address
        verdict = default_store.verdict_on(
            log_identity.sample_of_log(log), opened.sample(), contents
        )
        is_doubted = (
            verdict is log_identity.Verdict.UNSURE
            and store is None
            and address == os.environ.get(STORE_VARIABLE)
            and len(opened.sample())
        )
        if verdict is log_identity.Verdict.OTHER or is_doubted:
            if store is not None:
                raise DataError(
                    f"The store {name} belongs to another log. Pass `store='none'` or, if both are "
                    "of one shop, serve this log with it once, with --same-log."
                )
            logger.warning(
                f"The store {name} is not used, since its log has other events than this."
            )
            return within_keep(log)
        opened.take_in_items(log)
        if not opened.is_at(contents.position):
            contents = opened.contents()
    if not log.has_times:  # its steps are no dates, so posted events have no place among them
        contents = contents._replace(events=contents.events.clear())
    note = (
        f"Using the store {name}, with {counted(len(contents.events), 'event')}, "
        + f"{counted(len(contents.users), 'changed user')}, " * bool(contents.users)
        + f"{counted(len(contents.items), 'changed item')} and {counted(len(contents.erasures), 'erased id')}. "
        "`store='none'` leaves it out."
    )
    logger.info(note)
    merged = replace(apply(log, posted.whole_store(log, contents, until)), origin=log.origin)
    return merged.with_reading(
        store=address, store_seq=contents.position.seq, at=until, notes=(*log.notes, note)
    )


def with_latest_items(log: Events) -> Events:
    """Tell a log's store of its newer item or user table, and set again the cells that still hold."""
    if log.reading.store is None:
        return log
    from tidewalk.io.store import default_store, posted

    with default_store.opened(log.reading.store) as store:
        store.take_in_items(log)
        contents = store.contents()
    edits = ChangeSet(
        erasures=contents.erasures,
        item_edits=posted.item_edits(contents.items),
        user_edits=posted.user_edits(contents.users),
    )
    return apply(log, edits)


def share_erasures(log: Events) -> None:
    """Apply a log's erasures to its store, if it has one, and so to every other model of that log."""
    if log.reading.store is None or not log.erasures:
        return
    from tidewalk.data.changes.erasure import additions
    from tidewalk.io.store import default_store
    from tidewalk.io.store.store import Store

    with default_store.opened(log.reading.store) as store:
        held = {one.id_hash: one for one in store.contents().erasures}
    if additions(log.erasures, held):
        with Store(log.reading.store) as store, store.writing() as writer:
            writer.reinstate(log.erasures)


def with_new_store(log: Events, source: Path, read: Callable[..., Events]) -> Events:
    """Make the store that `serve` would, to carry a log's erasures. Without its libraries, none is made."""
    if log.reading.store is not None or not find_spec("sqlalchemy"):
        return log
    from tidewalk.io.store.default_store import claim, default_store
    from tidewalk.io.store.store import Store

    with Store(os.environ.get(STORE_VARIABLE) or default_store(source, log, read)) as store:
        claim(store, log, benefit_of_doubt=True)
        store.take_in_items(log)
        logger.info(f"The erasure is kept in {store.name} too, for the log and its other models.")
        return log.with_reading(store=str(store.address))


def make_store(address: str | Path) -> None:
    """Make an empty store in a SQLite file or at a ``postgresql://`` URL, unless there is one.

    `read` refuses a store that is not there, since its name may be mistyped.
    """
    require("sqlalchemy", "serve")
    from tidewalk.io.store.store import Store

    Store(address, as_is=True).close()


def settle_results(store: "Store", log: Events) -> None:
    """Bring a store's results up to date with a log that was read with it, unless that was cut short."""
    from tidewalk.io.results.activity import Export
    from tidewalk.io.results.settling import Known, Ledger

    if store.has_results and log.reading.at is None:
        ledger = Ledger(store, Export(log), lambda: Known(log, (), log.reading.store_seq))
        ledger.settle()
        ledger.expire()


def is_same_log(one: Events, other: Events) -> bool:
    """Whether two logs may be of one shop."""
    from tidewalk.io.store.log_identity import Verdict, judge, sample_of_log

    first, second = sample_of_log(one), sample_of_log(other)
    return judge(first, second, second.clear()) is not Verdict.OTHER


def _address(log: Events, source: Any, store: Any, read: Callable[..., Events]) -> str | None:
    if named := store or os.environ.get(STORE_VARIABLE):
        return None if named == "none" else str(named)
    for one in source if isinstance(source, list | tuple) else [source]:
        is_path = isinstance(one, str | os.PathLike) and one != "-"
        file = (
            one.file if isinstance(one, Database) else file_of(os.fspath(one)) if is_path else None
        )
        if file is not None and stores_near(file):
            require("sqlalchemy", "serve", _OPTIONAL_STORE)
            from tidewalk.io.store.default_store import store_for_reading

            if found := store_for_reading(file, log, read):
                return str(found)
    return None
