"""Reading and writing changes inside a transaction."""

import json
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sql

from tidewalk.service.store import blocks, tables
from tidewalk.service.store.changes import (
    Change,
    Erasure,
    Event,
    ItemChange,
    Position,
    fingerprint,
    key_of,
)
from tidewalk.service.store.database import insert, rows_with

LATEST_COMMIT = f"SELECT seq, stamp FROM {tables.commits.name} ORDER BY seq DESC LIMIT 1"

_LOCK_HEAD = (
    f"UPDATE {tables.head.name} SET seq = seq WHERE version = {tables.SCHEMA_VERSION} RETURNING seq"
)
_BLANK = {column.name: None for column in tables.events.columns if column.name != "seq"}


class Contents(NamedTuple):
    """All that a store holds at one ``position``. No event in it is an erased one."""

    position: Position
    events: pl.DataFrame
    items: list[ItemChange]
    erasures: list[Erasure]


def contents(connection: sql.Connection) -> Contents:
    position = latest(connection)
    return Contents(
        position,
        blocks.every_event(connection, position.seq),
        list(_items_after(connection, 0).values()),
        list(_erasures_after(connection, 0).values()),
    )


def latest(connection: sql.Connection) -> Position:
    return Position(*connection.exec_driver_sql(LATEST_COMMIT).one())


def has_passed(connection: sql.Connection, position: Position) -> bool:
    query = f"SELECT stamp FROM {tables.commits.name} WHERE seq = {position.seq:d}"
    return connection.exec_driver_sql(query).scalar() == position.stamp


def changes_between(connection: sql.Connection, after: int, last: int) -> list[Change]:
    numbered: dict[int, Change] = dict(blocks.numbered_events(connection, after, last))
    numbered |= _items_after(connection, after) | _erasures_after(connection, after)
    return [numbered[seq] for seq in sorted(numbered)]


class Writer:
    """One commit. ``changes`` is what a reader would see of it, or None if that must be read.

    The head stays locked until the commit, so numbers become visible in order, and a reader that
    has seen one has seen all before it.
    """

    def __init__(self, connection: sql.Connection) -> None:
        self.connection = connection
        self.start = self.seq = connection.exec_driver_sql(_LOCK_HEAD).scalar_one()
        self.changes: list[Change] | None = []
        self.position: Position | None = None
        self.has_blanked = False

    def add(self, events: Sequence[Event], are_vetted: bool = False) -> int:
        """How many were stored: not those stored before, nor those that an erasure covers."""
        prints = {user: fingerprint(user) for user in {event.user for event in events}}
        if not are_vetted and (erased := self.erasures_of(prints.values())):
            events = [
                event
                for event in events
                if not ((found := erased.get(prints[event.user])) and found.covers(event.time))
            ]
        rows = [
            (
                seq,
                key_of(prints[user]),
                user.encode(),
                item.encode(),
                time,
                detail,
                _variant(detail),
            )
            for seq, (user, item, time, detail) in enumerate(events, self.seq + 1)
        ]
        if new := insert(self.connection, tables.events, rows):
            self._count(events)
            if new < len(events):
                self.changes = None
        return new

    def describe(self, item: str, detail: dict[str, Any], overrules: bool = True) -> bool:
        """Whether nothing had been set for the item before."""
        key = item.encode()
        known = next(rows_with(self.connection, tables.items.c.item_id, [key]), None)
        older = {} if known is None else json.loads(known.detail)
        change = ItemChange(item, json.dumps(older | detail if overrules else detail | older))
        self._count([change])
        self._put(tables.items, (key, self.seq, change.detail))
        return known is None

    def erase(self, erasure: Erasure, takes_all: bool = True) -> None:
        """Without ``takes_all``, the user's stored events that it does not cover stay."""
        events, key = tables.events.c, key_of(erasure.fingerprint)
        is_theirs = events.user_key == key
        own = self.connection.execute(sql.select(events.seq, events.time_us).where(is_theirs)).all()
        if takes_all:
            erasure = erasure.covering(time for _, time in own)
        if gone := [seq for seq, time in own if erasure.covers(time)]:
            is_covered = (events.time_us <= erasure.until) | events.time_us.in_(erasure.ahead)
            self.connection.execute(
                sql.update(tables.events).where(is_theirs, is_covered).values(_BLANK)
            )
            blocks.take_out(self.connection, gone)
            self.has_blanked = True
        self.connection.execute(sql.delete(tables.sample).where(tables.sample.c.user_key == key))
        self.remember(erasure)

    def remember(self, erasure: Erasure) -> None:
        """For files and for events that are yet to come."""
        for earlier in self.erasures_of([erasure.fingerprint]).values():
            erasure = erasure.joined(earlier)
        self._count([erasure])
        ahead = json.dumps(sorted(erasure.ahead))
        self._put(
            tables.erasures, (erasure.fingerprint, self.seq, erasure.until, ahead, erasure.is_dated)
        )

    def erasures_of(self, fingerprints: Iterable[str]) -> dict[str, Erasure]:
        rows = rows_with(self.connection, tables.erasures.c.fingerprint, list(fingerprints))
        return {row.fingerprint: _erasure(row) for row in rows}

    def start_afresh(self) -> None:
        """Forget earlier commits, so that every running service loads the store again."""
        self.connection.execute(sql.delete(tables.commits))
        self.seq += 1

    def finish(self) -> None:
        if self.seq > self.start:
            self.position = Position(self.seq, secrets.randbits(63))
            self.connection.exec_driver_sql(f"UPDATE {tables.head.name} SET seq = {self.seq:d}")
            insert(self.connection, tables.commits, [self.position])

    def _count(self, changes: Sequence[Change]) -> None:
        self.seq += len(changes)
        if self.changes is not None:
            self.changes += changes

    def _put(self, table: sql.Table, row: tuple[Any, ...]) -> None:
        self.connection.execute(sql.delete(table).where(table.columns[0] == row[0]))
        insert(self.connection, table, [row])


def _variant(detail: str | None) -> int:
    return key_of(fingerprint(detail)) if detail else 0


def _erasure(row: sql.Row[Any]) -> Erasure:
    return Erasure(row.fingerprint, row.until_us, frozenset(json.loads(row.ahead)), row.is_dated)


def _items_after(connection: sql.Connection, seq: int) -> dict[int, Any]:
    rows = connection.execute(sql.select(tables.items).where(tables.items.c.seq > seq))
    return {row.seq: ItemChange(row.item_id.decode(), row.detail) for row in rows}


def _erasures_after(connection: sql.Connection, seq: int) -> dict[int, Any]:
    rows = connection.execute(sql.select(tables.erasures).where(tables.erasures.c.seq > seq))
    return {row.seq: _erasure(row) for row in rows}
