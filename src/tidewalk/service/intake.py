"""Writes: check a batch of events as a whole, and turn it into rows for the store."""

import json
import time
from datetime import UTC
from typing import Any

import polars as pl

from tidewalk.data.ids import Ids, same_type
from tidewalk.data.log import Events
from tidewalk.durations import DAY, EPOCH, MICROSECOND, YEAR
from tidewalk.errors import DataError, quoted
from tidewalk.service.schemas import Event
from tidewalk.service.store import EVENT, fingerprint

_MOST_AHEAD, _MOST_BEFORE = DAY, 10 * YEAR


def event_rows(batch: list[Event], log: Events, log_end: int) -> list[tuple[Any, ...]]:
    """``log_end`` is where the starting log ended, which for made-up data can be in the future."""
    earliest, latest = (
        log.time[0] - _MOST_BEFORE,
        max(log_end, time.time_ns() // 1000) + _MOST_AHEAD,
    )
    rows = []
    for position, event in enumerate(batch):
        moment = event["time"]
        instant = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND
        if not earliest <= instant <= latest:
            raise DataError(
                f"Event {position} is dated {moment.isoformat()}, which is over a day ahead or over ten "
                "years before the log, and would distort decay for everyone. Nothing was stored."
            )
        detail, variant = None, 0
        if len(event) > 3:
            extras = {"tags": sorted(set(event.get("tags", ()))), "strength": event.get("strength")}
            detail = json.dumps({key: value for key, value in extras.items() if value})
            variant = int(fingerprint(detail)[:15], 16)
        rows.append((EVENT, event["user"], event["item"], instant, detail, variant))
    require_type("user", [row[1] for row in rows], log.users)
    require_type("item", [row[2] for row in rows], log.items)
    return rows


def require_type(role: str, ids: list[str], known: Ids) -> None:
    """One text id among integers would turn every id in every answer into text."""
    if (
        known.values.dtype == pl.String
        or same_type(pl.Series(ids, dtype=pl.String), known.values).dtype != pl.String
    ):
        return
    odd = next(one for one in ids if same_type(pl.Series([one]), known.values).dtype == pl.String)
    raise DataError(
        f"This log's {role} ids are of type {known.values.dtype}, and {quoted(odd)} is not."
    )
