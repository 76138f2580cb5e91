"""Write shown lists to the store. It is kept short: `settling` counts them into the totals later."""

import json
import secrets
from collections.abc import Sequence

import sqlalchemy as sql

from tidewalk.io.results import records, totals
from tidewalk.io.results.records import ShownList
from tidewalk.io.store import tables
from tidewalk.io.store.database import fetch, insert
from tidewalk.io.store.store import Store


def record(
    store: Store, lists: Sequence[ShownList], seen: int, replaced: Sequence[ShownList] = ()
) -> None:
    """Store lists in one commit. They were made knowing the store's changes up to ``seen``.

    The list of a person who has been erased since then is only counted. The lists that these have
    ``replaced`` no longer count as shown. Their records stay, since they may have gone out.
    """
    summary = json.dumps(totals.summary_of(lists, replaced))
    times = [one.shown for one in (*lists, *replaced)]
    with store.writing() as writer:
        connection, kept = writer.connection, lists
        if erased := records.erased_since(connection, seen):
            if lists[0].is_batch:  # made after the erasure, perhaps, but from events before it
                erased = dict.fromkeys(erased, 2**62)
            kept = [one for one in lists if not records.is_erased(one, erased)]
        records.mark_replaced(connection, [one.id for one in replaced])
        insert(connection, tables.lists, kept)
        unsettled = secrets.randbits(63), seen, min(times), max(times), summary
        insert(connection, tables.unsettled, [unsettled])
        open_ledger(connection, writer.seq, min(times))


def open_ledger(connection: sql.Connection, seq: int, shown: int) -> None:
    """Start the ledger unless there is one, and note when the earliest list was ``shown``."""
    name = tables.ledger.name
    statement = (
        f"INSERT INTO {name} VALUES (1, 0, ?, ?, NULL, NULL) ON CONFLICT (id) DO UPDATE"
        f" SET first_us = excluded.first_us WHERE excluded.first_us < {name}.first_us"
    )
    fetch(connection, statement, seq, shown)
