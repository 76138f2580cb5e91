"""Add events to a fitted model's log, or remove them."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from tidewalk.data.changes.change_set import ChangeSet, Merge, apply
from tidewalk.data.changes.erased_rows import less_erased_follows
from tidewalk.data.changes.erasure import additions
from tidewalk.data.changes.validation import differences
from tidewalk.data.events import Events
from tidewalk.data.ids import Id, as_list, id_text
from tidewalk.data.untimed import in_steps
from tidewalk.durations import format_instant
from tidewalk.errors import DataError, SettingError, counted
from tidewalk.io import saved_model
from tidewalk.io.formats.database import has_database, with_tables_named
from tidewalk.io.formats.sources import Source
from tidewalk.io.options import ReadOptions
from tidewalk.io.parsing.times import ABSURD_GAP, absurd_times
from tidewalk.io.read import WHOLE_LOG_FILTERS, read_events
from tidewalk.io.store.attaching import is_same_log, with_latest_items
from tidewalk.io.tables.follows import read_follows
from tidewalk.io.tables.item_table import with_newer_items
from tidewalk.io.tables.user_table import read_users
from tidewalk.runtime.files import PathLike

logger = logging.getLogger("tidewalk")

_READ_APART = ("follows", "store", "users", "user_columns")
_LASTING = ("habits", "missing", "charges", "keep", "value")


def read_more(events: Events, source: Source, options: ReadOptions) -> Events:
    """Read more events of the same log, with its users and items under the ids that it knows."""
    newer = _read_more(events, source, options)
    columns = events.reading.aliases.taken_back(newer.reading.aliases, newer.rows.columns)
    return (
        newer
        if columns == newer.rows.columns
        else newer.with_rows(replace(newer.rows, columns=columns))
    )


def read_newer(events: Events, source: Source) -> Events:
    """Read events for lists that count them, from a model that stays as it is."""
    return read_more(events, source, {})


def _read_more(
    events: Events, source: Source, options: ReadOptions, needs_rows: bool = False
) -> Events:
    """Read events as the log was read, without the filters that need the whole log."""
    if any(options.get(name) for name in WHOLE_LOG_FILTERS):
        logger.info("Filters that look at the whole log are not applied to added events.")
    rest = {name: value for name, value in options.items() if name not in WHOLE_LOG_FILTERS}
    return read_events(source, cast(ReadOptions, rest), earlier=events, needs_rows=needs_rows)


def with_events(
    events: Events,
    source: Source | None,
    options: ReadOptions,
    force: bool = False,
    add_only: bool = False,
) -> Events:
    """The log plus any events of ``source``, and the tables that it or the options bring."""
    rest = {name: value for name, value in options.items() if not name.startswith(_READ_APART)}
    before, follows_before = events.reading, events.follows
    of_users = {name: value for name, value in options.items() if name.startswith("user")}
    users = with_tables_named([] if source is None else source, cast(ReadOptions, of_users))[1]
    if source is not None:
        events = _with_more(events, source, cast(ReadOptions, rest), force, add_only)
    elif options.get("items") is not None:
        named = with_tables_named([], cast(ReadOptions, rest | {"table": None, "query": None}))[1]
        events, note = with_newer_items(events, named)
        logger.info(note)
    elif options.get("follows") is None and users.get("users") is None:
        raise SettingError("Say what to add: events, `items=`, `users=` or `follows=`.")
    if users.get("users") is not None:
        given = {name: value for name, value in (rest | users).items() if value is not None}
        # Where there is a table already, a few more rows may well be of new customers alone.
        table, note = read_users(events, given, must_match=events.user_table is None)
        events = events.with_user_table(table)
        logger.info(note)
    if isinstance(source, Events) and source.follows:
        events = replace(events, follows=source.follows.plus(events.follows))
    if options.get("follows") is not None:
        follows, note = read_follows(options["follows"], events, options)
        events = replace(events, follows=follows.plus(events.follows))
        logger.info(note)
    if events.follows is not follows_before:
        erasures = {one.id_hash: one for one in events.erasures}
        events = replace(events, follows=less_erased_follows(events.follows, erasures))
    after = events.reading
    is_same = (after.item_feeds, after.user_feeds) == (before.item_feeds, before.user_feeds)
    return events if is_same else with_latest_items(events)


def _with_more(
    events: Events, source: Source, options: ReadOptions, force: bool, add_only: bool
) -> Events:
    newer = _read_more(events, source, options, needs_rows=True)
    if not (events.read_with | newer.read_with).get("keep_odd_times") and not isinstance(
        source, Events
    ):
        newer = _less_absurd(events, newer, bool(options.get("skip_bad_rows")), force)
    if not events.has_times and not force:
        _refuse_repeated_steps(events, newer)
    if not isinstance(source, Events):  # it was read with the log's charges, which it may overrule
        events = events.with_charges(newer.charges)
    if options.get("session_gap"):
        events = replace(events, session_gap=newer.session_gap)
    lasting = {name: value for name, value in newer.read_with.items() if name in _LASTING}
    if isinstance(source, Events) or "item column" not in lasting.get("habits", {}):
        lasting.pop("habits", None)  # they say nothing of how this log's files are read
    is_current = not isinstance(source, Events) and has_database(source)
    log = events.with_reading(options=events.read_with | lasting)
    merge = Merge(log, ChangeSet(newer, is_current, add_only))
    if found := differences(events, newer, merge.repeated):
        if not force:
            raise DataError(
                f"This batch does not look like the model's log, so nothing was changed. "
                f"{' '.join(found)} If it is right, pass `force=True`."
            )
        logger.info(f"The batch is added although it is unlike the log. {' '.join(found)}")
    _report(merge, force, add_only)
    both = merge.to_log()
    return both if both.has_times else both.with_rows(in_steps(both.rows))


def _report(merge: Merge, force: bool, add_only: bool) -> None:
    """Say what a batch does to the log's rows, and refuse a re-export that lacks too many."""
    if erased := merge.erased[merge.batch_rows].sum():
        logger.info("Rows of removed users, from before their removal, are skipped: %d.", erased)
    if merge.is_restoring:
        logger.info("The batch has nothing but events that were removed, so they are put back.")
    elif removed := merge.removed[merge.batch_rows].sum():
        logger.info(
            "Events that were removed are skipped: %d. To put some back, update with those alone.",
            removed,
        )
    if (outcome := merge.outcome) is None:
        return
    lacking = int(outcome.lacking.sum())
    if outcome.lacks_too_many and not (force or add_only):
        raise DataError(
            f"This batch is the model's log exported again, and lacks {lacking:,} of the "
            f"{outcome.covered:,} rows of the time that it covers, so nothing was changed. To keep "
            "those rows, pass `add_only=True`; to drop them, `force=True`."
        )
    if repeated := outcome.repeated[merge.batch_rows].sum():
        logger.info("Rows that the model has already are skipped: %d.", repeated)
    if outcome.covered:
        logger.info(
            f"The batch is the log exported again: {counted(outcome.changed, 'row')} changed, and "
            f"{counted(lacking, 'row')} that it lacks {'kept' if add_only else 'dropped'}."
        )
    elif outcome.changed:
        logger.info("Order lines that have changed are replaced: %d.", outcome.changed)
    if outcome.doubtful:
        logger.info(
            f"Added {counted(outcome.doubtful, 'new row')} with the user, item and time of an "
            "earlier one, since no order id shows a correction. To correct a row, give its whole "
            "period again, or remove it first."
        )


def _refuse_repeated_steps(events: Events, newer: Events) -> None:
    """With no times to match rows by, a log that is given again would count twice."""
    pair = ["user", "item"]
    old, new = (
        one.to_frame("polars").select(pl.col(pair).cast(pl.String)) for one in (events, newer)
    )
    if len(old.join(new, pair, how="semi")) > len(old) / 2:
        raise DataError(
            "This batch seems to hold the model's own log again, and with no times its new rows "
            "cannot be told apart. Fit again on the whole log, or if all are new, pass `force=True`."
        )


def _less_absurd(events: Events, newer: Events, skip: bool, force: bool) -> Events:
    """Skip or refuse new events whose times are decades from the log's.

    They are judged beside the log, since a batch can be absurd as a whole, even one larger than the log.
    """
    time = newer.rows.time
    absurd = absurd_times(np.concatenate([events.time, time]))[len(events) :]
    if len(time) and max(time[0] - events.time[-1], events.time[0] - time[-1]) > max(
        ABSURD_GAP, events.span
    ):
        absurd[:] = True
    if absurd.any() and skip and not absurd.all():
        logger.info("Skipped %d events that are decades away from the model's.", absurd.sum())
        return newer.with_rows(newer.rows.take(~absurd))
    if absurd.any() and (skip or not force):
        way_out = "" if absurd.all() else "; to leave them out, `skip_bad_rows=True`"
        raise DataError(
            f"A new event at {format_instant(time[absurd][0])} is decades away from the model's, "
            f"which end at {format_instant(events.now)}. If its times are in another unit, give "
            f"`time_unit=`. To add such events, pass `keep_odd_times=True`{' or `force=True`' * (not skip)}{way_out}."
        )
    return newer


def without(
    events: Events,
    users: Iterable[Id] | None,
    source: Source | None,
    unfollow: Source | None = None,
) -> Events:
    """The log without these users, events or follows.

    Events are matched by time, user and item; anonymous ones by session; and by any kind.
    """
    if source is not None and not events.has_times:
        raise DataError(
            "Events are matched by time, and this log has none. Fit again without them."
        )
    left = events
    if unfollow is not None and events.follows:
        left = replace(events, follows=events.follows.less(read_follows(unfollow, events, {})[0]))
    names = [] if users is None else list(map(id_text, as_list(users)))
    unwanted = None if source is None else read_more(events, source, {}).rows
    left = apply(left, ChangeSet(erase=names, removed=unwanted))
    gone = len(events.rows) - len(left.rows)
    lost = (
        len(events.follows.table) - len(left.follows.table)
        if events.follows and left.follows
        else 0
    )
    removed = [counted(gone, "event")] if gone or unfollow is None else []
    removed += [counted(lost, "follow")] if lost or unfollow is not None else []
    logger.info("Removed %s.", " and ".join(removed))
    return left


def with_erasures_of(path: PathLike, events: Events) -> Events:
    """Apply the erasures of the model of the same log that is about to be replaced, if there is one."""
    if not saved_model.has_erasures(path):
        return events
    old = saved_model.read(path)[1]
    if not additions(
        old.erasures, {one.id_hash: one for one in events.erasures}
    ) or not is_same_log(events, old):
        return events
    logger.info(f"The users who were removed from {path} stay out.")
    return apply(events, ChangeSet(erasures=old.erasures))
