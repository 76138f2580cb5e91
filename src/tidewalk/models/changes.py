"""A log with events added or removed."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from tidewalk.data.ids import Id, as_list
from tidewalk.data.log import Events
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.read import WHOLE_LOG_FILTERS, read_events
from tidewalk.data.read.sources import Source
from tidewalk.data.read.times import absurd_times
from tidewalk.durations import format_instant
from tidewalk.errors import DataError

logger = logging.getLogger("tidewalk")


def read_more(events: Events, source: Source, options: ReadOptions) -> Events:
    """More events of the same log. Filters that need the whole log do not apply."""
    if any(options.get(name) for name in WHOLE_LOG_FILTERS):
        logger.info("Filters that look at the whole log are not applied to added events.")
    rest = {name: value for name, value in options.items() if name not in WHOLE_LOG_FILTERS}
    return read_events(source, cast(ReadOptions, rest), earlier=events)


def with_events(events: Events, source: Source, options: ReadOptions) -> Events:
    newer = read_more(events, source, options)
    # Judged beside the log, since a batch can be absurd as a whole.
    if not (events.read_with | newer.read_with).get("keep_odd_times") and not isinstance(
        source, Events
    ):
        absurd = absurd_times(np.concatenate([events.time, newer.time]))[len(events) :]
        if absurd.any() and not options.get("skip_bad_rows"):
            raise DataError(
                f"A new event at {format_instant(newer.time[absurd][0])} is decades away from the "
                "model's. Pass --skip-bad-rows to leave such events out, or --keep-odd-times."
            )
        if absurd.any():
            logger.info("Skipped %d events that are decades away from the model's.", absurd.sum())
            newer = newer.take(~absurd)
    habits = {name: value for name, value in newer.read_with.items() if name == "habits"}
    return replace(events.merged(newer), read_with=events.read_with | habits)


def without(events: Events, users: Iterable[Id] | None, source: Source | None) -> Events:
    """Events are matched by time, user and item."""
    gone = np.zeros(len(events), bool)
    if users is not None:
        gone |= np.isin(events.user, events.users.codes(as_list(users)))
    if source is not None:
        named = read_more(events, source, {})
        user, item = events.users.codes(named.users.values), events.items.codes(named.items.values)
        unwanted = pl.DataFrame(
            {"time": named.time, "user": user[named.user], "item": item[named.item]}
        )
        every = pl.DataFrame({"time": events.time, "user": events.user, "item": events.item})
        gone[
            every.with_row_index().join(unwanted, unwanted.columns, how="semi")["index"].to_numpy()
        ] = True
    if gone.all():
        raise DataError("That would remove every event, and a model needs at least one.")
    logger.info("Removed %d events.", gone.sum())
    return events.take(~gone)
