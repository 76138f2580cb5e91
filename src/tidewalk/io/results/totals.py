"""Keep running totals of lists, clicks, sales and value, so that results never read the records.

Each count is kept by day, and again by spans of days. Any range of dates is then a few spans.
"""

import json
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import sqlalchemy as sql

from tidewalk.durations import DAY
from tidewalk.io.results.records import ShownList
from tidewalk.io.store import tables
from tidewalk.io.store.database import fetch, in_parts

LIST, RANK, ITEM = range(3)
"""What a cell counts by."""
GROUPINGS = {
    "placement": (LIST, "placement"),
    "day": (LIST, "day"),
    "item": (ITEM, "label"),
    "rank": (RANK, "label"),
    "arm": (LIST, "arm"),
}

_SPANS = (1, 5, 25, 125)
_FAR = 10**7 * _SPANS[-1]
_TABLE = tables.totals.name


class Cell(NamedTuple):
    """One day's lists of a placement and arm: all of them, or those with a rank or item as ``label``."""

    facet: int
    day: int
    placement: str
    arm: str
    label: str


class Counts(NamedTuple):
    """What a cell holds. Only those of whole lists count ``slots``, and the ``filled`` among them."""

    lists: int = 0
    clicks: int = 0
    sales: int = 0
    value: float = 0.0
    slots: int = 0
    filled: int = 0

    def plus(self, other: "Counts") -> "Counts":
        return Counts._make(map(operator.add, self, other))


Changes = list[tuple[Cell, Counts]]
"""Numbers to add to cells. A cell may come more than once."""


@dataclass
class _Group:
    lengths: Counter[tuple[int, int]] = field(default_factory=Counter)
    items: Counter[str] = field(default_factory=Counter)
    filled: int = 0


def summary_of(lists: Iterable[ShownList], less: Iterable[ShownList] = ()) -> list[Any]:
    """Count lists, ``less`` some others, as plain JSON data that names no person."""
    groups: defaultdict[tuple[int, str, str], _Group] = defaultdict(_Group)
    for sign, count, some in (1, Counter.update, lists), (-1, Counter.subtract, less):
        for one in some:
            group, items = groups[one.shown // DAY, one.placement, one.arm], one.items
            group.lengths[one.first_rank, len(items)] += sign
            count(group.items, items)
            group.filled += sign * one.filled
    return [(*key, list(one.lengths.items()), one.items, one.filled) for key, one in groups.items()]


def of_summaries(summaries: Iterable[list[Any]]) -> Changes:
    """What the lists of some `summary_of` add to the totals."""
    changes: Changes = []
    held: defaultdict[tuple[int, int, str, str], Counter[str]] = defaultdict(Counter)
    for day, placement, arm, lengths, items, filled in chain.from_iterable(summaries):
        whole = Cell(LIST, day, placement, arm, "")
        changes.append((whole, Counts(filled=filled)))
        held[ITEM, day, placement, arm].update(items)
        for (first, length), count in lengths:
            changes.append((whole, Counts(count, slots=count * length)))
            ranks = map(str, range(first, first + length))
            held[RANK, day, placement, arm].update(dict.fromkeys(ranks, count))
    return changes + [
        (Cell(*key, label), Counts(count))
        for key, counts in held.items()
        for label, count in counts.items()
    ]


def add(connection: sql.Connection, changes: Changes) -> None:
    rows: dict[tuple[Any, ...], Counts] = {}
    for (facet, day, placement, arm, label), counts in changes:
        for span in _SPANS:
            key = facet, span, day - day % span, placement, arm, label.encode()
            rows[key] = rows[key].plus(counts) if key in rows else counts
    keys = ", ".join(tables.totals.primary_key.columns.keys())
    sums = ", ".join(f"{name} = {_TABLE}.{name} + excluded.{name}" for name in Counts._fields)
    marks = f"({','.join('?' * len(tables.totals.columns))})"
    for some in in_parts([key + counts for key, counts in sorted(rows.items()) if any(counts)]):
        statement = (
            f"INSERT INTO {_TABLE} VALUES {','.join([marks] * len(some))}"
            f" ON CONFLICT ({keys}) DO UPDATE SET {sums}"
        )
        fetch(connection, statement, *chain.from_iterable(some))


def grouped(
    connection: sql.Connection,
    by: str,
    placement: str | None = None,
    first: int | None = None,
    last: int | None = None,
) -> dict[Any, Counts]:
    """The totals for each key of one of `GROUPINGS`, from the ``first`` day to the ``last``."""
    facet, column = GROUPINGS[by]
    start, end = -_FAR if first is None else first, _FAR if last is None else last + 1
    pieces = [(1, start, end)] if by == "day" else list(_pieces(start, end))
    if not pieces:
        return {}
    only = [] if placement is None else [placement]
    part = (
        f"SELECT * FROM {_TABLE} WHERE facet = {facet} AND span = ? AND day >= ? AND day < ?"
        + " AND placement = ?" * len(only)
    )
    sums = ", ".join(f"SUM({name})" for name in Counts._fields)
    query = f"SELECT {column}, {sums} FROM ({' UNION ALL '.join([part] * len(pieces))}) pieces GROUP BY 1"
    rows = fetch(connection, query, *(value for piece in pieces for value in (*piece, *only)))
    return {
        key.decode() if column == "label" else key: Counts(
            int(lists), int(clicks), int(sales), round(value, 6) + 0.0, int(slots), int(filled)
        )
        for key, lists, clicks, sales, value, slots, filled in rows
        if lists or clicks or sales
    }


def days(connection: sql.Connection) -> list[int]:
    """The days on which lists were shown, whether or not those have been counted yet."""
    return sorted({*grouped(connection, "day"), *(cell.day for cell, _ in _uncounted(connection))})


def of_day(connection: sql.Connection, day: int) -> Mapping[Cell, Counts]:
    """One day's cells, with the lists that have yet to be counted."""
    query = f"SELECT * FROM {_TABLE} WHERE facet IN {LIST, RANK, ITEM} AND span = 1 AND day = ?"
    cells = {
        Cell(facet, day, placement, arm, label.decode()): Counts(*counts)
        for facet, _, _, placement, arm, label, *counts in fetch(connection, query, day)
    }
    for cell, counts in _uncounted(connection, day):
        cells[cell] = cells.get(cell, Counts()).plus(counts)
    return cells


def _uncounted(connection: sql.Connection, day: int | None = None) -> Changes:
    rows = fetch(connection, f"SELECT first_us, last_us, summary FROM {tables.unsettled.name}")
    texts = (
        text for first, last, text in rows if day is None or first // DAY <= day <= last // DAY
    )
    return [one for one in of_summaries(map(json.loads, texts)) if day in (None, one[0].day)]


def _pieces(start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Cover the days from ``start`` up to ``end`` with runs of spans: a span, and where it starts and ends.

    >>> list(_pieces(3, 31))
    [(1, 3, 5), (1, 30, 31), (5, 5, 30)]
    """
    for span, wider in zip(_SPANS, (*_SPANS[1:], 4 * _FAR), strict=True):
        inner_start, inner_end = -(-start // wider) * wider, end // wider * wider
        if inner_start >= inner_end:
            yield from [(span, start, end)] * (start < end)
            return
        yield from ((span, a, b) for a, b in ((start, inner_start), (inner_end, end)) if a < b)
        start, end = inner_start, inner_end
