"""A log with events added or removed."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from tidewalk.data.ids import Id, as_list, recode
from tidewalk.data.log import Events
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.read import WHOLE_LOG_FILTERS, read_events
from tidewalk.data.read.sources import Source
from tidewalk.data.read.times import absurd_times
from tidewalk.data.record import Record
from tidewalk.data.visits import owners
from tidewalk.durations import format_instant
from tidewalk.errors import DataError
from tidewalk.runtime.jit import Array

logger = logging.getLogger("tidewalk")


def read_more(events: Events, source: Source, options: ReadOptions) -> Events:
    """More events of the same log, with its users and items under the ids that it knows."""
    newer = _read_more(events, source, options)
    columns = events.aliases.taken_back(newer.aliases, newer.rows.columns)
    return (
        newer
        if columns == newer.rows.columns
        else newer.with_rows(replace(newer.rows, columns=columns))
    )


def _read_more(events: Events, source: Source, options: ReadOptions) -> Events:
    """Filters that need the whole log do not apply."""
    if any(options.get(name) for name in WHOLE_LOG_FILTERS):
        logger.info("Filters that look at the whole log are not applied to added events.")
    rest = {name: value for name, value in options.items() if name not in WHOLE_LOG_FILTERS}
    return read_events(source, cast(ReadOptions, rest), earlier=events)


def with_events(events: Events, source: Source, options: ReadOptions) -> Events:
    newer = _read_more(events, source, options)
    time = newer.rows.time
    # Judged beside the log, since a batch can be absurd as a whole.
    if not (events.read_with | newer.read_with).get("keep_odd_times") and not isinstance(
        source, Events
    ):
        absurd = absurd_times(np.concatenate([events.time, time]))[len(events) :]
        if absurd.any() and not options.get("skip_bad_rows"):
            raise DataError(
                f"A new event at {format_instant(time[absurd][0])} is decades away from the "
                "model's. Pass --skip-bad-rows to leave such events out, or --keep-odd-times."
            )
        if absurd.any():
            logger.info("Skipped %d events that are decades away from the model's.", absurd.sum())
            newer = newer.with_rows(newer.rows.take(~absurd))
    if events.rows.role is not None or events.rows.quantity is not None:
        newer = newer.with_rows(newer.rows.take(~_sent_again(events.rows, newer.rows)))
    habits = {
        name: value for name, value in newer.read_with.items() if name in ("habits", "missing")
    }
    if options.get("session_gap"):
        events = replace(events, session_gap=newer.session_gap)
    return replace(events.merged(newer), read_with=events.read_with | habits)


def without(events: Events, users: Iterable[Id] | None, source: Source | None) -> Events:
    """Events are matched by time, user and item; anonymous ones by session; and by any kind."""
    record = events.rows
    gone = np.zeros(len(record), bool)
    if users is not None:
        gone[events.rows_by_user.take(events.users.codes(as_list(users))).values] = True
    if source is not None:
        owner = owners(record, events.session_gap)
        gone |= _matches(record, owner, read_more(events, source, {}).rows)
    left = events.with_rows(record.take(~gone))
    if not left:
        raise DataError("That would remove every event, and a model needs at least one.")
    logger.info("Removed %d events.", gone.sum())
    return replace(left, aliases=left.aliases.among(left.rows.columns))


def _sent_again(record: Record, newer: Record) -> Array:
    """Where repeated rows add up, a batch that overlaps the log must not count twice.

    A few rows like the log's are not that: a log kept by the day has many.
    """
    names = [name for name in ("user", "session", "item", "kind") if name in record.columns]
    overlap = np.arange(newer.time.searchsorted(record.time[-1], "right"))
    is_known = np.zeros(len(newer), bool)
    if len(overlap):
        since = record.time.searchsorted(newer.time[0])
        old = {name: record.columns[name].codes[since:] for name in names}
        new = {name: _codes_in(record, newer, name)[overlap] for name in names}
        old_rows, new_rows = (
            pl.DataFrame(rows).with_columns(nth=pl.int_range(pl.len()).over("time", *names))
            for rows in (old | {"time": record.time[since:]}, new | {"time": newer.time[overlap]})
        )
        known = new_rows.with_row_index().join(old_rows, old_rows.columns, how="semi")["index"]
        is_known[known.to_numpy()] = len(known) >= 0.9 * len(overlap)
    return is_known


def _codes_in(record: Record, other: Record, name: str) -> Array:
    column = other.column(name)
    codes = record.columns[name].ids.codes(column.ids.values)
    codes[codes < 0] = -2  # an unknown id must not match an empty cell
    return recode(column.codes, codes)


def _matches(record: Record, owner: Array, named: Record) -> Array:
    names = [n for n in ("item", "user", "session", "basket", "kind") if n in record.columns]
    every = pl.DataFrame({"time": record.time} | {n: record.columns[n].codes for n in names})
    every = every.with_columns(user=owner).with_row_index()
    unwanted = pl.DataFrame({"time": named.time} | {n: _codes_in(record, named, n) for n in names})
    gone = np.zeros(len(record), bool)
    what = ["time", "item", *["kind"] * ("kind" in names and "kind" in named.columns)]
    for who in filter(names.__contains__, ("user", "session", "basket")):
        known = unwanted.filter(pl.col(who) != -1)
        gone[every.join(known, [*what, who], how="semi")["index"].to_numpy()] = True
        unwanted = unwanted.filter(pl.col(who) == -1)
    return gone
