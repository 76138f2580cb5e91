"""Ask the records what people were shown lately, and how items have done."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np
import polars as pl
import sqlalchemy as sql

from tidewalk.data.changes.erasure import guest
from tidewalk.data.events import Events
from tidewalk.data.exposure import ShownToUsers, Trials
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.ids import Coded
from tidewalk.data.sessions.visits import IDLE
from tidewalk.durations import DAY
from tidewalk.io.results import records, totals
from tidewalk.io.results.records import SEPARATOR, ShownList, person_key
from tidewalk.io.results.sends import Send
from tidewalk.io.store import tables
from tidewalk.io.store.database import Backend, fetch, in_parts

MOST_RECALLED = 2_000
"""Of one person's latest lists, so that a crawler's requests stay quick."""

ANY_PLACEMENT = ""
"""That of an impression, which does not say where it was."""

_LISTS = tables.lists.name
_PRIOR_SLOTS = 100  # with one click, so that the first few slots do not set the usual rate


def lists_since(
    database: Backend, user: int | None, sessions: Collection[int], since: int
) -> list[ShownList]:
    """A user's latest lists and the anonymous ones of their sessions, in one round trip."""
    latest = f"AND made_us >= ? ORDER BY made_us DESC LIMIT {MOST_RECALLED}"
    query = f"SELECT * FROM (SELECT * FROM {_LISTS} WHERE user_key = ? {latest}) own"
    numbers = [-1 if user is None else user, since]
    if sessions:
        anonymous = f"session_key IN ({','.join('?' * len(sessions))}) AND user_key IS NULL"
        query += (
            f" UNION ALL SELECT * FROM (SELECT * FROM {_LISTS} WHERE {anonymous} {latest}) visits"
        )
        numbers += [*sessions, since]
    return list(map(ShownList._make, database.rows(query, *numbers)))


def shown_before_visit(
    lists: Iterable[ShownList], placement: str | None, session: int | None, now: int, gap: int
) -> set[str]:
    """The items of a person's lists in a placement, less those of the visit that is going on.

    A visit is a session; where either side names none, it ends at a pause of over ``gap``.
    """
    earlier = set()
    for one in sorted(lists, key=lambda one: one.shown, reverse=True):
        pause = gap if session is None or one.session_key is None else IDLE
        is_elsewhere = one.is_batch or (session and one.session_key not in (None, session))
        if not is_elsewhere and now - one.shown <= pause:
            now = one.shown
        elif placement is None or one.placement in (placement, ANY_PLACEMENT):
            earlier.add(one.joined_items)
    return set(SEPARATOR.encode().join(earlier).decode().split(SEPARATOR)) - {""}


def _sessions_of(log: Events, users: Sequence[str], since: int) -> list[tuple[int, str]]:
    """The sessions that a log gives to users from some time on, each with the user's position."""
    if (column := log.rows.columns.get("session")) is None:
        return []
    own = log.rows_by_user.take(log.users.codes(users))
    own = own.where((log.rows.time[own.values] >= since - IDLE) & (column.codes[own.values] >= 0))
    user, session, *_ = distinct_pairs(own.keys, column.codes[own.values])
    return [(at, column.ids.text[code]) for at, code in zip(user.tolist(), session.tolist())]  # noqa: B905


def shown_to_users(
    connection: sql.Connection,
    log: Events,
    users: pl.Series,
    placement: str | None,
    duration: int,
    moment: int | None,
    send: Send | None,
) -> ShownToUsers:
    """What users were shown within ``duration`` of a ``moment``, which by default is now, apart from a ``send``.

    Lists that were dated back are then on the log's own clock.
    """
    who, now = Coded.of(users).ids, records.clock() if moment is None else moment
    since, names = now - duration, who.text.to_list()
    dated_since = since if moment is not None else min(now, log.now) - duration
    visits = [
        *_sessions_of(log, names, since),
        *(enumerate(names) if log.sessions_are_users else ()),
    ]
    is_lately = "shown_us >= CASE WHEN shown_us < made_us THEN ? ELSE ? END"
    only = [] if placement is None else [placement]
    is_other = "(send_key IS NULL OR send_key <> ? OR send_us <> ?)"
    own_send = (send.key, send.started) if send else (-1, 0)
    user, joined = list[int](), list[bytes]()
    for column, is_own, places in (
        ("user_key", "true", {person_key(name): at for at, name in enumerate(names)}),
        ("session_key", "user_key IS NULL", {person_key(guest(one)): at for at, one in visits}),
    ):
        for keys in in_parts(sorted(places)):
            query = (
                f"SELECT {column}, items FROM {_LISTS} WHERE {column} IN ({','.join('?' * len(keys))})"
                f" AND {is_own} AND {is_lately} AND {is_other}{' AND placement = ?' * len(only)}"
            )
            rows = fetch(connection, query, *keys, dated_since, since, *own_send, *only)
            user += (places[key] for key, _ in rows)
            joined += (items for _, items in rows)
    lists = pl.Series(joined, dtype=pl.Binary).cast(pl.String).str.split(SEPARATOR)
    item = Coded.of(lists.explode() if joined else pl.Series(dtype=pl.String))
    whose = np.array(user, np.int32).repeat(lists.list.len().to_numpy())
    of_user = Ragged.from_keys(whose[item.codes >= 0], item.codes[item.codes >= 0], len(who))
    return ShownToUsers(duration, who, item.ids, of_user)


def trials(
    connection: sql.Connection, placement: str | None, less: Iterable[ShownList] = ()
) -> Trials:
    """How items have done in a placement for as long as records are kept; later they are tried again.

    It is as if the lists in ``less`` had not been shown.
    """
    first = (records.clock() - records.KEPT) // DAY
    items, ranks = (totals.grouped(connection, by, placement, first) for by in ("item", "rank"))
    for cell, counts in totals.of_summaries([totals.summary_of((), less)]):
        found = {totals.ITEM: items, totals.RANK: ranks}.get(cell.facet, {})
        if cell.day >= first and cell.label in found:
            found[cell.label] = found[cell.label].plus(counts)
    ranks = {rank: counts for rank, counts in ranks.items() if counts.lists}
    if not ranks:
        return Trials()

    def rate(counts: Collection[totals.Counts]) -> float:
        clicks, slots = sum(one.clicks for one in counts), sum(one.lists for one in counts)
        return (clicks + 1) / (slots + _PRIOR_SLOTS)

    # The last slot gets fewer clicks than most, but its own rate is largely that of the trials.
    overall, last = rate(ranks.values()), rate([ranks[max(ranks, key=int)]])
    shown, clicks = np.fromiter(chain(*(one[:2] for one in items.values())), float).reshape(-1, 2).T
    return Trials(
        pl.Series(list(items), dtype=pl.String), shown, clicks, np.clip(last, overall / 2, overall)
    )
