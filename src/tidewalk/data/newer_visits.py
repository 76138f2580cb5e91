"""How events that a fitted log lacks continue its visits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidewalk.data.histories import Histories
from tidewalk.data.ids import Coded, Id, recode
from tidewalk.data.kinds import Role
from tidewalk.data.log import Events
from tidewalk.data.record import Record
from tidewalk.data.visits import owners
from tidewalk.runtime.jit import Array

_LONG_AGO = -(2**62)


class LoggedVisit(NamedTuple):
    """A session's last user; or, if it has had none, its rows as `Fitted.visitor` takes them."""

    user: Id | None
    items: list[Id]
    times: list[int]
    strengths: list[float]
    kinds: list[str]


def logged_visit(events: Events, session: Id) -> LoggedVisit:
    record, rows = events.rows, np.empty(0, np.int32)
    if "session" in record.columns:
        rows = events.rows_by_session.take(record.columns["session"].ids.codes([session])).values
    user = record.columns["user"].codes[rows]
    if (user >= 0).any():
        return LoggedVisit(events.users.values[int(user[user >= 0][-1])], [], [], [], [])
    roles = np.zeros(len(rows), np.int8) if record.role is None else record.role[rows]
    kinds = [str(Role(role)) for role in roles.tolist()]
    if kind := record.columns.get("kind"):
        words = Coded(kind.codes[rows], kind.ids).decoded().fill_null("")
        kinds = [
            word if events.roles.get(word.casefold()) == role else role
            for word, role in zip(words, kinds, strict=True)
        ]
    item = record.columns["item"]
    return LoggedVisit(
        None,
        item.ids.values.gather(item.codes[rows]).to_list(),
        record.time[rows].tolist(),
        [1.0] * len(rows) if record.strength is None else record.strength[rows].tolist(),
        kinds,
    )


def joined_rows(events: Events, newer: Record) -> Record:
    """The newer rows under their owners, after the log's anonymous rows of the same sessions."""
    if "session" not in newer.columns:
        return newer
    log, is_wanted = events.rows, np.ones(len(newer), bool)
    if "session" in log.columns:
        shared = log.columns["session"].ids.codes(newer.columns["session"].ids.values)
        earlier = log.take(np.sort(events.rows_by_session.take(shared).values))
        is_wanted = np.append(owners(earlier, events.session_gap) < 0, is_wanted)
        newer = earlier.followed_by(newer, events.median_strength)
        order = newer.time.argsort(stable=True)
        newer, is_wanted = newer.take(order), is_wanted[order]
    user = Coded(owners(newer, events.session_gap), newer.columns["user"].ids)
    return replace(newer, columns=newer.columns | {"user": user}).take(is_wanted)


def opens_by_session(events: Events, code: Array, newer: Histories, session: Coded) -> Array:
    last, before = _last_rows(events, code), np.full(len(code), -1, np.int32)
    if logged := events.columns.get("session"):
        logged = Coded(recode(last, logged.codes), logged.ids)
        before = session.ids.codes(logged.decoded())
    changes = session.codes != _previous(newer.query, session.codes, before)
    return np.where(session.codes < 0, _after_gaps(events, last, newer), changes)


def with_visits(events: Events, code: Array, rows: Histories) -> Histories:
    """With `visit` set. Newer rows go on from the last logged visit of their user in ``code``."""
    if rows.rows is not None:
        return replace(rows, visit=events.visit[rows.rows])
    last = _last_rows(events, code)
    opens = _after_gaps(events, last, rows) if rows.opens_visit is None else rows.opens_visit
    order = rows.query.argsort(stable=True)
    query, position = rows.query[order], np.arange(len(order), dtype=np.int32)
    opened = np.maximum.accumulate(np.where(opens[order], position, -1))
    goes_on = (opened < 0) | (query[opened] != query)
    visit = np.empty(len(order), np.int32)
    visit[order] = np.where(goes_on, _visit_of(events, last)[query], -2 - opened)
    return replace(rows, visit=visit)


def openings(events: Events, code: Array, rows: Histories) -> Array:
    """The reverse of `with_visits`."""
    assert rows.visit is not None
    before = _visit_of(events, _last_rows(events, code))
    return rows.visit != _previous(rows.query, rows.visit, before)


def _visit_of(events: Events, rows: Array) -> Array:
    return np.where(rows < 0, -1, events.visit[rows])


def _last_rows(events: Events, code: Array) -> Array:
    """Each one's latest event in the log, or -1."""
    starts, rows = events.history
    return np.where((code >= 0) & (starts[code + 1] > starts[code]), rows[starts[code + 1] - 1], -1)


def _after_gaps(events: Events, last: Array, newer: Histories) -> Array:
    before = np.where(last < 0, _LONG_AGO, events.time[last])
    return np.abs(newer.time - _previous(newer.query, newer.time, before)) > events.session_gap


def _previous(query: Array, values: Array, before: Array) -> Array:
    """For each row, the value of its query's row before; ``before`` has that for first rows."""
    order = query.argsort(stable=True)
    follows = query[order[1:]] == query[order[:-1]]
    previous = before[query]
    previous[order[1:][follows]] = values[order[:-1][follows]]
    return previous
