"""Writes: check a batch of events as a whole, and turn it into rows for the store."""

import json
import time
from datetime import UTC

import polars as pl

from tidewalk.data.ids import Ids, same_type
from tidewalk.data.log import Events
from tidewalk.durations import DAY, EPOCH, MICROSECOND, YEAR
from tidewalk.errors import DataError, quoted
from tidewalk.service import schemas
from tidewalk.service.store.changes import Event

_MOST_AHEAD, _MOST_BEFORE = DAY, 10 * YEAR


def event_rows(batch: list[schemas.Event], log: Events) -> list[Event]:
    """``log`` is the starting file, which for made-up data can end in the future."""
    earliest = log.now - log.span - _MOST_BEFORE
    latest = max(log.now, time.time_ns() // 1000) + _MOST_AHEAD
    rows = []
    for position, event in enumerate(batch):
        moment = event["time"]
        instant = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND
        if not earliest <= instant <= latest:
            raise DataError(
                f"Event {position} is dated {moment.isoformat()}, which is over a day ahead or over ten "
                "years before the log, and would distort decay for everyone. Nothing was stored."
            )
        detail = None
        if len(event) > 3:
            extras = {"tags": sorted(set(event.get("tags", ()))), "strength": event.get("strength")}
            detail = json.dumps({key: value for key, value in extras.items() if value})
        rows.append(Event(event["user"], event["item"], instant, detail))
    require_type("user", [row.user for row in rows], log.users)
    require_type("item", [row.item for row in rows], log.items)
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
