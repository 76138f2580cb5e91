"""Keep, find and delete the records of shown lists."""

import re
import secrets
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import sqlalchemy as sql

from tidewalk.data.changes.erasure import id_hash
from tidewalk.durations import DAY
from tidewalk.io.events.credit_columns import LIST_ID
from tidewalk.io.store import tables
from tidewalk.io.store.changes import key_of
from tidewalk.io.store.database import fetch, in_parts, rows_with

KEPT = 90 * DAY
SALE_WINDOW = 7 * DAY
"""How long after a click a sale is credited to it."""
SEPARATOR = "\0"

ListId = tuple[int, int]
"""When a list was made, and a random number. So records are stored in the order of their ids."""

_ID = re.compile(LIST_ID)
_EXPIRED_AT_ONCE = 5_000
_LISTS, _CREDITS = tables.lists.name, tables.credits.name


class Source(IntEnum):
    """Where a credited event came from. A store holds these numbers."""

    POSTED = 0
    EXPORTED = 1
    EXPIRED = 2


class ShownList(NamedTuple):
    """The record of one list, as its table has it. People are known only by `person_key`.

    Attributes:
        shown: The moment that it was for, which a batch may put before or after ``made``.
        arm: "" outside an experiment.
        joined_items: Its items' ids, with `SEPARATOR` between them.
        filled: How many of its slots popularity filled.
        send_key: With ``send_start``, which `Send` a batch's list is of.
        is_replaced: Whether a retry gave the user another list, which counts as shown instead.
    """

    made: int
    salt: int
    shown: int
    user_key: int | None
    session_key: int | None
    placement: str
    arm: str
    joined_items: bytes
    first_rank: int = 1
    filled: int = 0
    send_key: int | None = None
    send_start: int = 0
    is_replaced: bool = False

    @property
    def is_batch(self) -> bool:
        return self.send_key is not None

    @property
    def id(self) -> ListId:
        return self.made, self.salt

    @property
    def items(self) -> list[str]:
        return self.joined_items.decode().split(SEPARATOR) if self.joined_items else []


def clock() -> int:
    return time.time_ns() // 1000


def person_key(name: str) -> int:
    """The hash by which records know a user, or the `guest` of a session."""
    return key_of(id_hash(name))


def new_id(made: int) -> ListId:
    return made, secrets.randbits(48)


def id_text(made: int, salt: int) -> str:
    """A list's id as callers see it. The letter keeps spreadsheets from taking it for a number.

    >>> parsed_id(id_text(5, 255)), parsed_id("home")
    ((5, 255), None)
    """
    return f"L{made:013x}{salt:012x}"


def parsed_id(text: str) -> ListId | None:
    found = _ID.fullmatch(text)
    return (int(found[1], 16), int(found[2], 16)) if found else None


def with_ids(connection: sql.Connection, ids: Collection[ListId]) -> list[ShownList]:
    rows = rows_with(connection, tables.lists.c.made_us, list({made for made, _ in ids}))
    return [ShownList(*row) for row in rows if row[:2] in ids]


def of_people(
    connection: sql.Connection, users: Iterable[int], sessions: Iterable[int]
) -> set[ShownList]:
    """The lists that were made for these users, or in these sessions."""
    columns = tables.lists.c
    return {
        ShownList(*row)
        for column, keys in ((columns.user_key, users), (columns.session_key, sessions))
        for row in rows_with(connection, column, list(keys))
    }


def erased_since(connection: sql.Connection, seq: int) -> dict[int, int]:
    """The keys of the people who were erased after a change, each with the time that this covers."""
    query = f"SELECT fingerprint, until_us FROM {tables.erasures.name} WHERE seq > ?"
    return {key_of(fingerprint): until for fingerprint, until in fetch(connection, query, seq)}


def is_erased(one: ShownList, erased: Mapping[int, int]) -> bool:
    """Whether erasures cover a list. A visit's covers all of its anonymous lists."""
    if one.user_key is None:
        return one.session_key in erased
    return one.user_key in erased and one.made <= erased[one.user_key]


def erase(connection: sql.Connection, erased: dict[int, int]) -> bool:
    """Delete what the records hold of some people, and return whether there was any. Totals stay.

    ``erased`` is as from `erased_since`. A session in which a user was given a list is theirs too.
    """
    found = of_people(connection, erased, erased)
    visits = {one.session_key: 0 for one in found if one.session_key and is_erased(one, erased)}
    found |= of_people(connection, (), visits)
    gone = {one.id for one in found if is_erased(one, visits | erased)}
    credits = rows_with(connection, tables.credits.c.person_key, list(erased))
    own = [
        (person, key)
        for person, key, made, salt, moment, *_ in credits
        if min(made, moment) <= erased[person] or (made, salt) in gone
    ]
    delete(connection, tables.lists, list(gone))
    delete(connection, tables.credits, own)
    delete(connection, tables.settled, [(key,) for key in erased])
    mark_changed(connection)
    return bool(gone or own)


def delete(connection: sql.Connection, table: sql.Table, keys: Sequence[tuple[int, ...]]) -> None:
    """Delete rows by their primary keys."""
    for some in in_parts(keys):
        connection.execute(sql.delete(table).where(_has_key(table, some)))


def mark_replaced(connection: sql.Connection, ids: Sequence[ListId]) -> None:
    for some in in_parts(ids):
        found = _has_key(tables.lists, some)
        connection.execute(sql.update(tables.lists).where(found).values(is_replaced=True))


def _has_key(table: sql.Table, keys: Sequence[tuple[int, ...]]) -> sql.ColumnElement[bool]:
    """The condition for some primary keys. SQLite uses the index only if given the first column."""
    columns = list(table.primary_key)
    return columns[0].in_({key[0] for key in keys}) & sql.tuple_(*columns).in_(keys)


def mark_changed(connection: sql.Connection) -> None:
    """Tell whoever is working out credits meanwhile to do it again."""
    fetch(connection, f"UPDATE {tables.ledger.name} SET version = version + 1")


def outlive_events(connection: sql.Connection, before: int) -> None:
    """Make the credits final whose posted events are deleted for their age."""
    statement = f"UPDATE {_CREDITS} SET source = ? WHERE source = ? AND time_us < ?"
    fetch(connection, statement, int(Source.EXPIRED), int(Source.POSTED), before)
    mark_changed(connection)


def has_expired(connection: sql.Connection, now: int) -> bool:
    return any(
        fetch(connection, f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", *values)
        for table, condition, values in _expired(now)
    )


def expire(connection: sql.Connection, now: int) -> None:
    """Delete some of the records that have been kept long enough, oldest first."""
    for table, condition, values in _expired(now):
        query = f"SELECT made_us FROM {table} WHERE {condition} ORDER BY made_us LIMIT ?"
        if oldest := fetch(connection, query, *values, _EXPIRED_AT_ONCE):
            statement = f"DELETE FROM {table} WHERE made_us <= ? AND {condition}"
            fetch(connection, statement, oldest[-1][0], *values)
    mark_changed(connection)


def _expired(now: int) -> list[tuple[str, str, tuple[int, ...]]]:
    """Each table's condition for rows to go, with its values.

    A click outlasts its list for as long as a sale can follow it. A credit waits while an earlier
    click on a younger list could claim its sale.
    """
    waits = (
        f"SELECT 1 FROM {_CREDITS} other WHERE other.person_key = {_CREDITS}.person_key"
        f" AND other.item_id = {_CREDITS}.item_id AND other.time_us <= {_CREDITS}.time_us"
        " AND other.made_us >= ?"
    )
    end = now - KEPT - SALE_WINDOW
    return [
        (_LISTS, "made_us < ?", (now - KEPT,)),
        (_CREDITS, f"made_us < ? AND NOT EXISTS ({waits})", (end, end)),
    ]
