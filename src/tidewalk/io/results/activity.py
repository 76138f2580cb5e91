"""Take what people did from a log and the store's newer changes, as attribution needs it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tidewalk.data.changes.change_set import Merge, Part
from tidewalk.data.changes.erasure import GRAINS, GUEST, NEVER, Erasure, guest
from tidewalk.data.events import Events
from tidewalk.data.hashing import mixed
from tidewalk.data.ids import Coded
from tidewalk.data.kinds import Role
from tidewalk.data.raw_rows import POSTED, Record
from tidewalk.data.sessions.visits import are_reused, named_users, users_per_session
from tidewalk.durations import UNITS
from tidewalk.io.results.attribution import UNKNOWN_LIST, Action
from tidewalk.io.results.records import Source, parsed_id, person_key
from tidewalk.io.results.sales import kept_shares, values_of
from tidewalk.io.store import posted
from tidewalk.io.store.changes import Change, StoredEvent, detail_of
from tidewalk.runtime.jit import Array

_ORDER = GUEST * 2
_NO_ROWS = np.empty(0, np.int32)


class Export:
    """What attribution needs to know of a whole log, and that posted events do not change."""

    def __init__(self, log: Events) -> None:
        self._log = log

    @cached_property
    def span(self) -> tuple[int, int]:
        """The times of its first and last exported rows."""
        parts = (one.time[~one.is_posted] for one in (self._log.rows, self._log.inactive) if one)
        times = np.concatenate([np.empty(0, np.int64), *parts])
        return (int(times.min()), int(times.max())) if len(times) else (NEVER, NEVER)

    @cached_property
    def grains(self) -> dict[str | None, int]:
        """The unit that each source's times are rounded to."""
        rows, source = self._log.rows, self._log.rows.column("source")
        return {
            label: next(grain for grain in GRAINS if not (times % grain).any())
            for code, label in enumerate([None, *source.ids.text], -1)
            if label != POSTED and len(times := rows.time[source.codes == code])
        }

    @cached_property
    def reuses_sessions(self) -> bool:
        log = self._log
        named = named_users(log.rows, log.sessions_are_users)
        users = users_per_session(named, log.rows.column("session").codes, 0)
        return are_reused(int(users.sum()), int(np.count_nonzero(users)))

    @cached_property
    def digest(self) -> int:
        activity = Activity.of_log(self._log)
        own = activity.digests * activity.names.hash().to_numpy().view(np.int64)
        return int(own.sum())


@dataclass(frozen=True, eq=False)
class Activity:
    """Rows in time order, each with its ``owner``.

    A *person* is a user's id or a session's `guest`. With neither, an order stands for its buyer.
    """

    rows: Record
    owner: Coded
    gap: int

    @classmethod
    def of_log(cls, log: Events) -> "Activity":
        return cls(log.rows, Coded(log.owner, log.rows.columns["user"].ids), log.session_gap)

    @cached_property
    def names(self) -> pl.Series:
        orders = _ORDER + self._guests_orders.ids.text
        return pl.concat([self.owner.ids.text, GUEST + self._session.ids.text, orders]).alias("")

    @cached_property
    def person(self) -> Array:
        """Each row's position in `names`, or -1."""
        owner, session = self.owner.codes, self._session.codes
        order, users = self._guests_orders.codes, len(self.owner.ids)
        codes = [owner, users + session, users + len(self._session.ids) + order]
        return np.select([owner >= 0, session >= 0, order >= 0], codes, -1)

    @cached_property
    def digests(self) -> Array:
        """For each of `names`, a hash of all that bears on their credits; 0 if they have no rows."""
        rows, hashes = self.rows, np.full(len(self.rows), self.gap, np.uint64)
        units = np.zeros(len(rows), np.float32) if rows.quantity is None else rows.quantity
        numbers = np.nan_to_num(units).view(np.uint32), values_of(rows).view(np.uint64)
        named = (rows.column(name) for name in ("item", "session", "basket", "list"))
        texts = (np.append(one.ids.text.hash(), np.uint64(0))[one.codes] for one in named)
        for group in (rows.time, self._role, rows.is_posted), numbers, texts:
            for cells in group:
                hashes = mixed(hashes, cells)
        sums = np.zeros(len(self.names) + 1, np.uint64)
        np.add.at(sums, self.person, hashes)
        return sums[:-1].view(np.int64)

    def may_have_clicked(self, since: int = NEVER) -> Array:
        """Marks the `names` with a row that names a list, or one of interest from then on."""
        is_interest = (self._role == Role.INTEREST) & (self.rows.time >= since - UNITS["min"])
        marks = np.zeros(len(self.names) + 1, bool)
        marks[self.person[is_interest | (self.rows.column("list").codes >= 0)]] = True
        return marks[:-1]

    def actions(self, grains: Mapping[str | None, int]) -> dict[str, list[Action]]:
        """Each person's events of interest and goal events. ``grains`` are the `Export`'s."""
        rows, source = self.rows, self.rows.column("source")
        grain = np.array([grains.get(label, 0) for label in [*source.ids.text, None]])[source.codes]
        for unit in UNITS["s"], UNITS["ms"], UNITS["us"]:
            grain[(grain == 0) & (rows.time % unit == 0)] = unit
        share, item, named = (
            kept_shares(rows, self.person),
            rows.columns["item"],
            rows.column("list"),
        )
        columns = (
            self.person,
            item.codes,
            rows.time,
            grain,
            named.codes,
            self._role == Role.GOAL,
            share > 0,
            share * values_of(rows),
            np.where(rows.is_posted, Source.POSTED, Source.EXPORTED),
        )
        at = np.flatnonzero((self._role <= Role.INTEREST) & (self.person >= 0))
        names, items = self.names.to_list(), item.ids.text.to_list()
        ids = [*(parsed_id(text) or UNKNOWN_LIST for text in named.ids.text), None]
        found = defaultdict(list)
        for who, what, time, unit, shown, *rest in zip(
            *(column[at].tolist() for column in columns), strict=True
        ):
            action = Action(items[what], time, unit, ids[shown], *rest)
            found[names[who]].append(action)
        return found

    def sessions(self) -> dict[int, list[tuple[int, str]]]:
        """For each session's key, the time and person of each of its rows."""
        session, names = self._session, self.names.to_list()
        keys, found = [person_key(guest(text)) for text in session.ids.text], defaultdict(list)
        at = np.flatnonzero(session.codes >= 0)
        columns = session.codes, self.rows.time, self.person
        for visit, time, who in zip(*(column[at].tolist() for column in columns), strict=True):
            found[keys[visit]].append((time, names[who]))
        return found

    @cached_property
    def _session(self) -> Coded:
        return self.rows.column("session")

    @cached_property
    def _guests_orders(self) -> Coded:
        order, is_nobody = (
            self.rows.column("basket"),
            (self.owner.codes < 0) & (self._session.codes < 0),
        )
        return Coded(np.where(is_nobody, order.codes, -1), order.ids).take(slice(None))

    @cached_property
    def _role(self) -> Array:
        return np.zeros(len(self.rows), np.int8) if self.rows.role is None else self.rows.role


def people_of(events: Iterable[StoredEvent]) -> set[str]:
    """The users and sessions that events name."""
    pairs = {(one.user, one.session) for one in events}
    return {user for user, _ in pairs if user} | {guest(visit) for _, visit in pairs if visit}


def people_between(log: Events, first: int, last: int) -> set[str]:
    """The users and sessions that a log's rows of some time name, however it was rounded."""
    at = np.arange(*log.rows.time.searchsorted([first - first % UNITS["min"], last + 1]))
    at = at[(log.rows.time[at] > first - UNITS["s"]) | (log.rows.time[at] % UNITS["min"] == 0)]
    return _texts(log.rows, "user", at) | set(map(guest, _texts(log.rows, "session", at)))


def activity_of(
    log: Events, newer: Sequence[Change], people: Collection[str], export: Export
) -> tuple[set[str], Activity | None]:
    """Merge some people's part of a log with its ``newer`` changes. None if they have no rows.

    A log-in or an order can move rows from one person to another, so those others come too. Also
    returns everyone whose rows are all there.
    """
    record, events = log.rows, [one for one in newer if isinstance(one, StoredEvent)]
    order_of = {
        one: order
        for one in events
        if one.detail and '"order"' in one.detail and (order := detail_of(one).get("order"))
    }
    users = {name for name in people if not name.startswith(GUEST)}
    of_guests = {name.removeprefix(_ORDER) for name in people if name.startswith(_ORDER)}
    sessions = {
        name[1:] for name in people if name.startswith(GUEST) and not name.startswith(_ORDER)
    }
    sessions |= users if log.sessions_are_users else set()

    def theirs(one: StoredEvent) -> bool:
        return one.user in users or one.session in sessions

    def of_sessions() -> Array:
        column = record.columns.get("session")
        return log.rows_by_session.take(column.ids.codes(sessions)).values if column else _NO_ROWS

    def of_orders(orders: Collection[str]) -> Array:
        return np.flatnonzero(record.column("basket").is_in(orders)) if orders else _NO_ROWS

    orders = of_guests | {order for one, order in order_of.items() if theirs(one)}
    users |= {one.user for one in events if one.user and one.session in sessions}
    users |= _texts(record, "user", np.append(of_sessions(), of_orders(orders)))
    own = log.rows_by_user.take(log.users.codes(users)).values
    placed = of_guests | _texts(record, "basket", own if order_of or log.inactive else _NO_ROWS)
    sessions |= _texts(record, "session", own)
    sessions |= {
        one.session
        for one in events
        if one.session and (one.user in users or (placed and order_of.get(one) in placed))
    }
    events = [one for one in events if theirs(one) or (placed and order_of.get(one) in placed)]
    orders = of_guests | {order_of[one] for one in events if one in order_of}
    if inactive := log.inactive:
        is_own = inactive.columns["user"].is_in(users) | inactive.column("session").is_in(sessions)
        orders |= _texts(inactive, "basket", is_own)
        inactive = inactive.take(is_own | inactive.column("basket").is_in(orders | placed))
    rows = np.unique(np.concatenate([own, of_sessions(), of_orders(orders)]))
    whole = users | set(map(guest, sessions)) | (sessions if log.sessions_are_users else set())
    whole |= {_ORDER + order for order in orders}
    changes = posted.of_changes(log, [*(one for one in newer if isinstance(one, Erasure)), *events])
    if not len(rows) and not changes.posted:
        return whole, None
    merge = Merge(log, changes, Part(rows, inactive, export.reuses_sessions))
    owner = merge.owner.take(merge.active)
    return whole, Activity(merge.rows.take(merge.active), owner, log.session_gap)


def _texts(record: Record, name: str, at: Array | slice) -> set[str]:
    if (column := record.columns.get(name)) is None:
        return set()
    codes = np.unique(column.codes[at])
    return set(column.ids.text.gather(codes[codes >= 0]))
