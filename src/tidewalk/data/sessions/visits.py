"""Assign each row to its user, visit and basket."""

import numpy as np

from tidewalk.data.grouping import dense_ranks, distinct_pairs
from tidewalk.data.ids import Coded, recode, with_guests as with_guests
from tidewalk.data.raw_rows import Record
from tidewalk.durations import UNITS
from tidewalk.runtime.jit import Array, kernel

SESSION_GAP = 30 * UNITS["min"]
IDLE = UNITS["d"]
"""After a longer pause, a session is no longer its user's."""
_REUSED = 1.2  # users to a session value, past which values are each user's own count: 1, 2, 3
_NEVER = np.iinfo(np.int64).max


def owners(record: Record, gap: int, ahead: bool = True) -> Array:
    """Each row's user, or -1: see `owner_codes`."""
    user, session = record.columns["user"].codes, record.columns.get("session")
    return user if session is None else owner_codes(record.time, user, session.codes, gap, ahead)


def owner_codes(
    time: Array,
    user: Array,
    session: Array,
    gap: int,
    ahead: bool = True,
    is_reused: bool | None = None,
) -> Array:
    """Give each row its user, or -1. This is the one rule of ownership.

    A session's rows with no user go to the next to log in, or else the last. Once someone has
    logged in, that does not reach across a pause of over a day. Where session ids `are_reused`, in
    one that several users have, it does not reach across a pause of over ``gap``.

    Args:
        ahead: Without it, rows go only to the last: that is all that was known at the time.
        is_reused: The whole log's answer, where these rows are only a part.
    """
    if user.min(initial=0) >= 0:
        return user
    users = users_per_session(user, session, int(session.max()) + 1)
    if is_reused is None:
        is_reused = are_reused(int(users.sum()), int(np.count_nonzero(users)))
    time = np.require(time, requirements="W")  # a read-only one would need another compilation
    return _owners(time, user, session, is_reused & (users > 1), gap, ahead)


def users_per_session(user: Array, session: Array, sessions: int) -> Array:
    named = (user >= 0) & (session >= 0)
    return np.bincount(distinct_pairs(session[named], user[named]).left, minlength=sessions)


def are_reused(log_ins: int, sessions: int) -> bool:
    """Whether session ids repeat across users, from the distinct pairs of the two, and their sessions."""
    return log_ins > _REUSED * sessions


def named_users(record: Record, sessions_are_users: bool) -> Array:
    """Each row's user as it was given, so -1 where a session stands in for one."""
    user, session = record.columns["user"], record.columns.get("session")
    if session is None or not sessions_are_users:
        return user.codes
    stands_in = user.codes == recode(session.codes, user.ids.codes(session.ids.values))
    return np.where(stands_in | (record.column("guest").codes >= 0), np.int32(-1), user.codes)


def number_visits(time: Array, person: Array, session: Coded | None, gap: int) -> Array:
    """Number each row's visit, in order of their starts. Rows with no session go by gaps."""
    if session is None:
        return _visits(time, person, np.empty(0, np.int32), gap)
    key = distinct_pairs(person, session.codes + 1).of_row
    key[session.codes < 0] = -1
    return _visits(time, person, key, gap)


def number_baskets(time: Array, person: Array, order: Coded | None, is_goal: Array | None) -> Array:
    """Number each row's basket: one person's goal rows of one order, or else of one instant.

    Other rows get -1.
    """
    key = dense_ranks(time)
    if order is not None:
        key = np.where(order.codes < 0, key + len(order.ids), order.codes)
    if is_goal is None:
        return distinct_pairs(key, person).of_row
    basket = np.full(len(time), -1, np.int32)
    basket[is_goal] = distinct_pairs(key[is_goal], person[is_goal]).of_row
    return basket


@kernel
def _owners(
    time: Array, user: Array, session: Array, is_shared: Array, gap: int, ahead: bool
) -> Array:
    owner, first_log_in = user.copy(), np.full(len(is_shared), -1)
    for row in range(len(time) - 1, -1, -1):
        if session[row] >= 0 and user[row] >= 0:
            first_log_in[session[row]] = row
    for step in range(-1 if ahead else 1, 2, 2):
        who, when = np.full(len(is_shared), -1, np.int32), np.zeros(len(is_shared), np.int64)
        for position in range(len(time)):
            row = position if step > 0 else len(time) - 1 - position
            key = session[row]
            if key < 0:
                continue
            reach = gap if is_shared[key] else _NEVER if row < first_log_in[key] else IDLE
            if owner[row] < 0 and abs(time[row] - when[key]) <= reach:
                owner[row] = who[key]
            if owner[row] >= 0:
                who[key], when[key] = owner[row], time[row]
    return owner


@kernel
def _visits(time: Array, person: Array, key: Array, gap: int) -> Array:
    visit = np.empty(len(time), np.int32)
    latest = np.full(person.max() + 1 if len(person) else 0, -1, np.int32)
    of_key = np.full(key.max() + 1 if len(key) else 0, -1, np.int32)
    count = 0
    for row in range(len(time)):
        previous = latest[person[row]]
        if len(key) and key[row] >= 0:
            if of_key[key[row]] < 0:
                of_key[key[row]] = count
            visit[row] = of_key[key[row]]
        elif previous >= 0 and time[row] - time[previous] <= gap:
            visit[row] = visit[previous]
        else:
            visit[row] = count
        count += visit[row] == count
        latest[person[row]] = row
    return visit
