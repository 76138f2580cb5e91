"""Add one store's records and totals to another's, for a backup or a restore. It can be run again."""

import sqlalchemy as sql

from tidewalk.io.results import credits, recording, records, totals
from tidewalk.io.results.records import ShownList
from tidewalk.io.results.totals import Counts
from tidewalk.io.store import tables
from tidewalk.io.store.database import fetch, insert
from tidewalk.io.store.store import Store

_LISTS_AT_ONCE = 20_000
_NEXT_LISTS = (
    f"SELECT * FROM {tables.lists.name} WHERE (made_us, salt) > (?, ?)"
    f" ORDER BY made_us, salt LIMIT {_LISTS_AT_ONCE}"
)


def copy_results(source: Store, target: Store) -> int:
    """Copy what the target lacks, and return how many lists that was. Its erasures must be there first."""
    new, last, oldest = 0, (0, 0), records.clock() - records.KEPT
    with source.database.reading() as connection:
        if not (ledger := fetch(connection, f"SELECT first_us FROM {tables.ledger.name}")):
            return 0
    with target.writing() as writer:
        recording.open_ledger(writer.connection, 0, ledger[0][0])
    while True:
        with source.database.reading() as connection:
            if not (lists := [ShownList(*row) for row in fetch(connection, _NEXT_LISTS, *last)]):
                break
            earned = credits.of_lists(connection, {one.id for one in lists})
        last = lists[-1].id
        with target.writing() as writer:
            new += _add(writer.connection, [one for one in lists if one.made >= oldest], earned)
    with source.database.reading() as connection:
        days = totals.days(connection)
    for day in days:
        with source.database.reading() as connection:
            theirs = totals.of_day(connection, day)
        with target.writing() as writer:
            ours = totals.of_day(writer.connection, day)
            lacking = [
                (cell, _lacking(one, ours.get(cell, Counts()))) for cell, one in theirs.items()
            ]
            totals.add(writer.connection, lacking)
    with target.writing() as writer:  # so that everyone is credited afresh, by the events of both
        fetch(writer.connection, f"UPDATE {tables.settled.name} SET digest = 0")
        fetch(
            writer.connection,
            f"UPDATE {tables.ledger.name} SET export = NULL, export_end_us = NULL",
        )
    return new


def _add(connection: sql.Connection, lists: list[ShownList], earned: list[credits.Stored]) -> int:
    """Add the lists that a store lacks and has not erased, with their credits."""
    erased = records.erased_since(connection, 0)
    known = {one.id for one in records.with_ids(connection, {one.id for one in lists})}
    lists = [one for one in lists if one.id not in known and not records.is_erased(one, erased)]
    lists = [one._replace(is_replaced=bool(one.is_replaced)) for one in lists]
    insert(connection, tables.lists, lists)
    summary = totals.summary_of(one for one in lists if not one.is_replaced)
    totals.add(connection, totals.of_summaries([summary]))
    ids = {one.id for one in lists}
    earned = [
        one
        for one in earned
        if one.credit.slot[:2] in ids and one.credit.slot.made > erased.get(one.person_key, 0)
    ]
    credits.change(connection, (), earned)
    insert(connection, tables.settled, [(key, 0) for key in {one.person_key for one in earned}])
    records.mark_changed(connection)
    return len(lists)


def _lacking(theirs: Counts, ours: Counts) -> Counts:
    """What a cell lacks of another store's. Its lists that have expired or were erased count only there."""
    if theirs.lists <= ours.lists:
        return Counts()
    more = Counts._make(max(0, one - other) for one, other in zip(theirs, ours, strict=True))
    return more._replace(value=theirs.value - ours.value if more.sales else 0.0)
