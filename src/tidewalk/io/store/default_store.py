"""Choose the store that a log is served with, and refuse one that belongs to another log."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tidewalk.data.changes.erased_rows import covered_rows
from tidewalk.data.database_url import is_url
from tidewalk.data.events import Events
from tidewalk.errors import DataError, TidewalkError
from tidewalk.io import saved_model
from tidewalk.io.store import log_identity, tables
from tidewalk.io.store.backup import copy_of
from tidewalk.io.store.locations import SUFFIX, stores_near
from tidewalk.io.store.log_identity import Verdict
from tidewalk.io.store.store import Store
from tidewalk.io.store.stream import Contents

logger = logging.getLogger("tidewalk")

Reader = Callable[..., Events]
"""`tidewalk.read`, which itself comes here for its store."""


class Candidate(NamedTuple):
    """A store found near a log, and how it compares with that log."""

    path: Path
    verdict: Verdict
    was_claimed: bool
    is_empty: bool
    has_erased_some: bool


def verdict_on(sample: pl.DataFrame, remembered: pl.DataFrame, contents: Contents) -> Verdict:
    """Judge whether the log that ``sample`` is from belongs with a store."""
    if not len(sample):  # a new shop, whose store has never met a log
        return Verdict.OTHER if len(remembered) else Verdict.SAME
    return log_identity.judge(sample, remembered, log_identity.sample_of_stored(contents.events))


def claim(store: Store, log: Events, benefit_of_doubt: bool, same_log: bool = False) -> None:
    """Record in the store that it serves this log, or raise if it is another log's.

    It remembers the earlier logs too, so an export's window can roll on.
    """
    sample, remembered, contents = log_identity.sample_of_log(log), store.sample(), store.contents()
    verdict = verdict_on(sample, remembered, contents)
    # A new store remembers no log, and nor does one of schema 1.
    is_doubted = verdict is Verdict.UNSURE and len(remembered) and not benefit_of_doubt
    if not same_log and not len(sample) and len(remembered):
        raise DataError(
            f"The store {store.name} has been served with a log, and now there is none, or it is "
            "empty. Name that log, or give a new shop a store of its own."
        )
    if not same_log and (is_doubted or verdict is Verdict.OTHER):
        raise DataError(
            f"The store {store.name} {'seems to belong' if is_doubted else 'belongs'} to another "
            "log: the one that it was served with has other events than this. Give this log a "
            "store of its own with --store or, if both are of one shop, pass --same-log once."
        )
    if log.rows.is_posted.all():  # a new shop has no log for the store to remember
        return
    kept = log_identity.without(log_identity.joined(remembered, sample), contents.erasures)
    if not kept.equals(log_identity.joined(remembered, remembered.clear())):
        store.keep_sample(kept)


def default_store(source: Path, log: Events, read: Reader) -> Path:
    """The store near ``source`` that is this log's, under whatever name, or else a new one."""
    own = Path(f"{source}{SUFFIX}").resolve()
    if not (others := [path for path in stores_near(source) if path != own]):
        return own
    sample = log_identity.sample_of_log(log)
    found = [_candidate(path, log, sample, read) for path in others]
    same = [one.path for one in found if one.verdict is Verdict.SAME]
    in_use = [one.path for one in found if one.path in same and not one.is_empty]
    named = _candidate(own, log, sample, read) if own.exists() else None
    if in_use and named and not named.is_empty:
        in_use.insert(0, own)
    if len(in_use) > 1:
        raise DataError(
            f"{in_use[0]} and {in_use[1]} both hold changes to this log. Join them with `tidewalk "
            f"restore {in_use[1]} --store {in_use[0]}` and delete {in_use[1].name}, or choose one "
            "with --store."
        )
    if in_use:
        return in_use[0]
    if named and named.was_claimed:
        return own
    if same and not named:
        return same[0]
    for one in found:
        if one.verdict is Verdict.UNSURE and one.has_erased_some:
            raise DataError(
                f"{one.path} has erased users whose ids are in this log, and the events do not "
                f"show whether both are of one shop. If they are, pass --store {one.path} (to serve, "
                f"with --same-log once); if not, --store none (to serve, --store {own})."
            )
    for one in found:
        if not one.is_empty:
            logger.log(
                logging.WARNING if one.verdict is Verdict.UNSURE else logging.INFO,
                f"{one.path} is not used, since its log has other events than this one. If both "
                f"are of one shop, pass --store {one.path} (to serve, with --same-log).",
            )
    return own


def warn_of_default_store(source: Path, log: Events, store: Store, read: Reader) -> None:
    """Warn if a store that was asked for by name leaves this log's default store unused."""
    others = [path for path in stores_near(source) if path != Path(store.name).resolve()]
    if not others or len(store.sample()):
        return
    sample = log_identity.sample_of_log(log)
    for one in (_candidate(path, log, sample, read) for path in others):
        if one.verdict is Verdict.SAME and not one.is_empty:
            logger.warning(
                f"{one.path} holds changes to this log, and is not used. Add its events and "
                f"erasures with `tidewalk restore {one.path} --store STORE`."
            )


def store_for_reading(source: Path, log: Events, read: Reader) -> Path | None:
    """The store that `serve` would use for this log, if that exists."""
    own = Path(f"{source}{SUFFIX}").resolve()
    if (path := default_store(source, log, read)) != own:
        return path
    return own if own.is_file() and own.stat().st_size else None


def _candidate(path: Path, log: Events, sample: pl.DataFrame, read: Reader) -> Candidate:
    with opened(path) as store:
        remembered, contents = store.sample(), store.contents()
    was_claimed = bool(len(remembered))
    if not was_claimed and (earlier := _log_beside(path, log, read)) is not None:
        remembered = log_identity.sample_of_log(earlier)
    verdict, erasures = (
        verdict_on(sample, remembered, contents),
        {one.id_hash: one for one in contents.erasures},
    )
    has_erased_some = (
        verdict is Verdict.UNSURE
        and covered_rows(log.rows.time, log.rows.columns["user"], erasures).any()
    )
    return Candidate(path, verdict, was_claimed, contents.is_empty, bool(has_erased_some))


def opened(address: str | Path) -> AbstractContextManager[Store]:
    """Open a store without migrating it, since an older service may be running on it."""
    if not is_url(address):
        with suppress(sqlite3.Error), closing(sqlite3.connect(address)) as connection:
            if connection.execute(f"SELECT version FROM {tables.head.name}").fetchall() != [(1,)]:
                return Store(address, as_is=True)
        return copy_of(Path(address))
    return Store(address, as_is=True)


def _log_beside(store: Path, like: Events, read: Reader) -> Events | None:
    """Read the log that a store is named after, since schema 1 remembers no log."""
    source = store.with_name(store.name.removesuffix(SUFFIX))
    given = {name: value for name, value in like.read_with.items() if name != "habits"}
    for options in (given, {}) if source.is_file() else ():
        with suppress(TidewalkError):
            if saved_model.is_saved_model(source):
                return saved_model.read(source)[1]
            return read(source, **options, store="none")
    return None
