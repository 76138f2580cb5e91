"""A visitor's history from a few ids."""

from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from tidewalk.durations import EPOCH, micros
from tidewalk.errors import SettingError
from tidewalk.events.grouping import Ragged
from tidewalk.events.histories import Histories
from tidewalk.events.ids import Id, as_list
from tidewalk.events.log import Events
from tidewalk.reading.strengths import STRENGTH_RANGE
from tidewalk.reading.times import parse_instant


def visit(
    events: Events, items: list[Id], tags: list[Id], user: Id | None,
    times: Iterable[object] | None, strengths: Iterable[float] | None,
) -> Histories:  # fmt: skip
    """One row an item, and one for all the tags, after the events that ``user`` has in the log."""
    tagging, rows = events.catalogue.tagging, len(items) + 1
    item = np.append(events.items.codes(items), np.int32(-1))
    time = np.full(rows, events.time[-1])
    if times is not None:
        time[:-1] = _one_each([_instant(value) for value in as_list(times)], items, "times")
        time[-1] = time.max()
    strength = None
    if strengths is not None:
        strength = np.append(
            _one_each(as_list(strengths), items, "strengths"), events.median_strength
        )
        if not ((strength >= STRENGTH_RANGE[0]) & (strength <= STRENGTH_RANGE[1])).all():
            raise SettingError("strengths must be positive numbers.")
    # With no event to carry tags, an item brings all that it has had.
    of_row = events.catalogue.item_tags.take(item)
    given = tagging.tags.codes(tags)
    given = given[given >= 0]
    of_row = Ragged(
        np.append(of_row.starts[:-1], of_row.starts[-1] + len(given)),
        np.append(of_row.values, given),
    )
    now = Histories(1, np.zeros(rows, np.int32), time, item, of_row, strength)
    if user is None:
        return now if times is None else now.take(time.argsort(kind="stable"))
    return Histories.of_users(events, events.users.codes([user])).plus(now, events.median_strength)


def _instant(value: object) -> int:
    if isinstance(value, datetime):
        return micros(value.replace(tzinfo=value.tzinfo or UTC) - EPOCH)
    return parse_instant(value, "times")


def _one_each(values: list[float], items: list[Id], name: str) -> list[float]:
    if len(values) != len(items):
        raise SettingError(f"There are {len(items)} items but {len(values)} {name}.")
    return values
