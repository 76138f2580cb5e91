"""Apply changes to a log. `fit` with a store, `update`, `remove`, ``--newer`` and HTTP all come here.

A log keeps every fact that a later one may need, so the order in which facts arrive does not matter.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tidewalk.data.changes import erased_rows, matching
from tidewalk.data.changes.erasure import GUEST, NEVER, Erasure, additions, id_hash
from tidewalk.data.changes.removed_rows import are_removed, removal_hashes
from tidewalk.data.events import Events
from tidewalk.data.ids import Coded, Ids, recode
from tidewalk.data.kinds import Role
from tidewalk.data.raw_rows import BOOKKEEPING, Record
from tidewalk.data.sessions.newer import Newer
from tidewalk.data.sessions.visits import named_users, owner_codes
from tidewalk.data.user_table import UserEdit, less_erased
from tidewalk.durations import micros, parse_duration
from tidewalk.errors import DataError
from tidewalk.runtime.jit import Array


@dataclass(frozen=True, eq=False)
class ChangeSet:
    """Facts to add to a log.

    Attributes:
        batch: An export, with any item and user tables.
        is_current: Whether ``batch`` was read from a database just now.
        add_only: Keep the rows that a re-export lacks.
        posted: Events that came over HTTP.
        is_whole_store: Whether ``posted`` and ``erasures`` are all that a store holds. The log may
            then have some of those events, and the store has applied its erasures to them.
        erasures: Erasures that were made elsewhere.
        erase: Users to erase now, by id or other name.
        removed: Events to take out.
        item_edits: Cells of the item table to set, by item.
        user_edits: Users' attributes to set, by user.
    """

    batch: Events | None = None
    is_current: bool = False
    add_only: bool = False
    posted: Record | None = None
    is_whole_store: bool = False
    erasures: Sequence[Erasure] = ()
    erase: Sequence[str] = ()
    removed: Record | None = None
    item_edits: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    user_edits: Mapping[str, UserEdit] = field(default_factory=dict)


class Part(NamedTuple):
    """Some of a log's `rows` and `inactive` rows, for a change that bears on a few people only."""

    rows: Array
    inactive: Record | None
    is_reused: bool

    @classmethod
    def of(
        cls,
        log: Events,
        users: Collection[str],
        sessions: Collection[str],
        items: Collection[str],
        is_reused: bool,
    ) -> "Part":
        """The rows of these users, of their sessions and these others, and of these items."""
        record, inactive = log.rows, log.inactive
        rows = [log.rows_by_user.take(log.users.codes(users)).values]
        if session := record.columns.get("session"):
            codes = np.unique(np.append(session.codes[rows[0]], session.ids.codes(sessions)))
            rows.append(log.rows_by_session.take(codes).values)
            sessions = {*sessions, *session.ids.text.gather(codes[codes >= 0])}
        if inactive:
            own = inactive.columns["user"].is_in(users) | inactive.column("session").is_in(sessions)
            items = {*items, *inactive.columns["item"].take(own).ids.text}
            inactive = inactive.take(own | inactive.columns["item"].is_in(items))
        if items:
            rows.append(np.flatnonzero(record.columns["item"].is_in(items)))
        return cls(np.unique(np.concatenate(rows)), inactive, is_reused)


def apply(log: Events, changes: ChangeSet) -> Events:
    """The log with these changes."""
    held = {one.id_hash: one for one in log.erasures}
    has_rows = changes.batch is not None or changes.posted or changes.removed
    if has_rows or changes.erase or additions(changes.erasures, held):
        return Merge(log, changes).to_log()
    return _edited(log, changes)


def _edited(log: Events, changes: ChangeSet) -> Events:
    return within_keep(log.with_item_edits(changes.item_edits).with_user_edits(changes.user_edits))


def as_newer(log: Events, batch: Events) -> Newer:
    """What a batch would change in users' histories. Where `update` would refuse to, no row goes."""
    merge = Merge(log, ChangeSet(batch), in_place=True)
    if merge.outcome and merge.outcome.lacks_too_many:
        merge = Merge(log, ChangeSet(batch, add_only=True), in_place=True)
    return merge.to_newer()


def keep_from(log: Events) -> int:
    """The time of the oldest events that ``keep`` leaves in a log."""
    keep = log.read_with.get("keep")
    return NEVER if keep is None or not log else log.now - micros(parse_duration(keep, "`keep=`"))


def within_keep(log: Events) -> Events:
    """The log less the rows that are too old for ``keep``."""
    start, rows, inactive = keep_from(log), log.rows, log.inactive
    if inactive and inactive.time[0] < start:
        log = replace(log, inactive=inactive.take(inactive.time >= start))
    if not rows or rows.time[0] >= start:
        return log
    return replace(log.with_rows(rows.take(rows.time >= start)), origin=log.origin)


class Merge:
    """Works out what changes do to a log, row by row. The log's own rows come first in ``rows``.

    Attributes:
        active: The positions of the rows that stay and can count, in time order.
        owner: Each row's user.
        erasures: The log's erasures and the new ones, with those that follow from them.
        erased: Marks the rows that erasures took out, and ``removed`` those taken out by name, now or before.
        is_restoring: Whether the batch has nothing but removed events, and so puts them back.
        outcome: What a batch did.
    """

    def __init__(
        self, log: Events, changes: ChangeSet, part: Part | None = None, in_place: bool = False
    ) -> None:
        """With ``in_place``, the log's rows keep their ids, and stay where a batch repeats them."""
        self.log, self.changes, self._in_place = log, changes, in_place
        self._is_reused = None if part is None else part.is_reused
        self._gather(
            *(
                (log.rows, log.inactive)
                if part is None
                else (log.rows.take(part.rows), part.inactive)
            )
        )
        assert self.rows.role is not None
        self._role, self._kept = self.rows.role, ~self._is_named
        self._is_posted = self.rows.is_posted
        self._named = named_users(self.rows, log.sessions_are_users)
        self.outcome = self._match_batch()
        self._match_stored()
        self._match_posted()
        self._remove()
        self._erase()
        self.active = self._in_time_order(self._kept & self._can_count)

    @property
    def repeated(self) -> Array:
        """Marks those of the batch's `rows` that bring nothing new."""
        known = self.erased | self.removed
        return (known if self.outcome is None else known | self.outcome.repeated)[self.batch_rows]

    def to_log(self) -> Events:
        log, batch, rows = self.log, self.changes.batch, self.rows
        inactive = self._in_time_order(self._kept & ~self._can_count)
        log = replace(log, inactive=rows.take(inactive) if len(inactive) else None)
        log = replace(log, removed=self._removals)
        if log.sessions_are_users:
            session = rows.column("session")
            guest = np.where(self.owner.codes == rows.columns["user"].codes, -1, session.codes)
            columns = {"user": self.owner, "guest": Coded(guest, session.ids)}
            rows = replace(rows, columns=rows.columns | columns)
        rows, aliases, follows = self._trimmed(rows.take(self.active)), self._aliases, log.follows
        if batch is not None:
            follows = follows and follows.renamed(
                log.reading.aliases.renames(batch.reading.aliases, "user")
            )
            log = log if batch.item_table is None else log.with_item_table(batch.item_table)
            log = replace(log, title_tags=log.title_tags or batch.title_tags)
            log = log.with_reading(roles=log.roles | batch.roles)
        if self.erased.any() or self.removed.any():
            aliases = aliases.among(rows.columns)
        follows = erased_rows.less_erased_follows(follows, self._fresh)
        log = replace(log, follows=follows, erasures=tuple(self.erasures.values()))
        log = replace(log, user_table=less_erased(log.user_table, self._fresh))
        if batch is not None and batch.user_table is not None:
            log = log.with_user_table(batch.user_table)
        log = log.with_reading(aliases=aliases).with_rows(rows)
        log = log if batch is None else log.with_charges(log.charges + batch.charges)
        if not log and not log.began_empty:
            raise DataError(
                "That would undo or remove every event, and a model needs at least one."
            )
        return _edited(log, self.changes)

    def to_newer(self) -> Newer:
        """What a batch changes in each user's history."""
        assert self.changes.batch is not None
        log, time, owner = self.log, self.rows.time, self.owner
        before, now = np.full((2, len(time)), -1, np.int32)
        before[: self._logged] = recode(
            log.owner, owner.ids.codes(log.rows.columns["user"].ids.values)
        )
        now[self.active] = owner.codes[self.active]
        is_gained, is_rewritten = (now != before) & (now >= 0), np.zeros(len(owner.ids) + 1, bool)
        is_rewritten[before[now != before]] = True
        # A row from before a logged return may change what that took back.
        undone = np.full(len(is_rewritten), NEVER)
        undoes = (self._role == Role.RETURN) | (self._role == Role.AGAINST)
        np.maximum.at(undone, before[undoes], time[undoes])
        is_rewritten[now[is_gained & (time <= undone[now])]] = True
        is_rewritten[-1] = False
        wanted = self.active[(is_gained | is_rewritten[now])[self.active]]
        rows = replace(self.rows, columns=self.rows.columns | {"user": owner}).take(wanted)
        rewritten = owner.take(is_rewritten[owner.codes]).ids
        return Newer(self._trimmed(rows), rewritten, self.changes.batch)

    def _gather(self, logged: Record, inactive: Record | None) -> None:
        """Put the log's rows and all the new ones in one record."""
        log, changes, batch = self.log, self.changes, self.changes.batch
        parts = [logged, inactive, *[None] * 2, changes.posted, changes.removed]
        self._aliases = log.reading.aliases
        if batch is not None:
            parts[2:4] = (
                _labelled(one, batch.reading.source, log) for one in (batch.rows, batch.inactive)
            )
            self._aliases = self._aliases.followed_by(batch.reading.aliases)
        ends = np.cumsum([len(part or ()) for part in parts]).tolist()
        ready = [
            self._prepared(part, is_new=place > 1)
            for place, part in enumerate(parts)
            if part is not None and (part or not place)
        ]
        self.rows = Record.joined(ready, log.median_strength, Role.GOAL)
        if batch is not None and not self._in_place:
            columns = log.reading.aliases.brought_up_to(batch.reading.aliases, self.rows.columns)
            self.rows = replace(self.rows, columns=columns)
        position = np.arange(ends[-1], dtype=np.int32)
        self._logged, self.batch_rows = ends[0], slice(*ends[1:3])
        self._is_new, self._is_named = position >= ends[1], position >= ends[4]

    def _prepared(self, rows: Record, is_new: bool) -> Record:
        """Give rows roles of their own, and the users that they had before any log-in."""
        columns = dict(rows.columns)
        if "guest" in columns:
            columns["user"] = columns.pop("guest").or_else(columns["user"])
        elif is_new and self.log.sessions_are_users and "session" in columns:
            columns["user"] = columns["user"].or_else(columns["session"])
        if "amount" in self.log.rows.columns and (
            worth := columns.get("amount") or columns.get("value")
        ):
            columns["amount"] = Coded(worth.codes, Ids(worth.ids.values.cast(pl.Float64)))
        usual = self.log.usual_role if is_new and "kind" not in columns else Role.GOAL
        role = np.full(len(rows), usual, np.int8) if rows.role is None else rows.role.copy()
        return replace(rows, columns=columns, role=role)

    def _match_batch(self) -> matching.Outcome | None:
        batch, log, is_exported = self.changes.batch, self.log, self._kept & ~self._is_posted
        old, new = is_exported & ~self._is_new, is_exported & self._is_new
        if batch is None or not new.any():
            return None
        if not (
            batch.reading.statuses
            or batch.inactive
            or self.rows.time[new].min() <= self.rows.time[old].max(initial=NEVER)
        ):
            return None
        has, names = _value_names(log.rows), _value_names(batch.rows)
        source = self.rows.column("source")
        labels = [*source.ids.text, log.reading.source]
        is_in_batch = np.zeros(len(labels), bool)
        is_in_batch[source.codes[new]] = True
        given = [label for label, is_in in zip(labels, is_in_batch, strict=True) if is_in]
        is_own = np.array([any(_is_same_source(one, other) for other in given) for one in labels])
        is_labelled = np.array(list(map(bool, labels)))
        is_replaceable = is_own & (is_labelled | (has <= names)) & (not self._in_place)
        outcome = matching.match_export(
            self.rows,
            matching.Export(
                old,
                new,
                old & is_own[source.codes],
                old & is_replaceable[source.codes],
                old & ~is_own[source.codes] & (has <= names and not self._in_place),
                sorted(has & names),
                batch.reading.statuses,
                self.changes.is_current,
            ),
        )
        # An older model's rows may be from several sources, so they are corrected but never lacking.
        outcome = outcome._replace(lacking=outcome.lacking & is_labelled[source.codes])
        self._kept &= ~outcome.dropped & ~(outcome.lacking & (not self.changes.add_only))
        return outcome

    def _match_stored(self) -> None:
        """Keep one copy of each posted event that the log has already."""
        is_posted = self._kept & self._is_posted
        if self.changes.is_whole_store or self.changes.batch is not None:
            old, new = is_posted & ~self._is_new, is_posted & self._is_new
            self._kept[matching.match_stored(self.rows, old, new)] = False

    def _match_posted(self) -> None:
        """Set aside the posted events that an export has too, and give all rows their owners."""
        rows, self._can_count = self.rows, self._role != Role.IGNORE
        self._assign()
        posted = self._kept & self._is_posted & self._can_count
        self._partner = np.full(len(rows), -1, np.int32)
        if posted.any():
            self._partner = matching.match_posted(
                rows, self._kept & ~self._is_posted, posted, self.owner.codes
            )
        if not len(sent := np.flatnonzero(self._partner >= 0)):
            return
        self._can_count[sent] = False
        # An export of orders has no sessions, and an order may be all that shows whose a visit was.
        row, user = self._partner[sent], self._named
        is_agreed = (user[sent] < 0) | (user[row] < 0) | (user[sent] == user[row])
        sent, row, columns = sent[is_agreed], row[is_agreed], dict(rows.columns)
        for name in {"user", "session", "value", "list"} & columns.keys():
            codes = columns[name].codes.copy()
            is_blank = ((user if name == "user" else codes)[row] < 0) & (codes[sent] >= 0)
            codes[row[is_blank]] = codes[sent[is_blank]]
            columns[name] = Coded(codes, columns[name].ids)
        self.rows = replace(rows, columns=columns)
        self._named = named_users(self.rows, self.log.sessions_are_users)
        self._assign()
        anonymous = sent[user[sent] < 0]
        self.owner.codes[anonymous] = self.owner.codes[self._partner[anonymous]]

    def _assign(self) -> None:
        user, session = self.rows.columns["user"], self.rows.columns.get("session")
        owner = user.codes.copy()
        if session is not None and self._named.min(initial=0) < 0:
            rows = self._in_time_order(self._kept & self._can_count)
            found = owner_codes(
                self.rows.time[rows],
                self._named[rows],
                session.codes[rows],
                self.log.session_gap,
                is_reused=self._is_reused,
            )
            owner[rows] = np.where(found < 0, owner[rows], found)
        self.owner = Coded(owner, user.ids)

    def _remove(self) -> None:
        """Take out the events that are named now, and those named before that have come again."""
        self._removals, self.is_restoring = self.log.removed, False
        self.removed = found = self._removed_before()
        if self.changes.removed:
            found |= matching.match_named(self.rows, self._kept, self._is_named, self.owner.codes)
        if not found.any():
            return
        sent = np.flatnonzero(self._partner >= 0)
        found[self._partner[sent[found[sent]]]] = True
        found[sent] |= found[self._partner[sent]]
        hashes = removal_hashes(self.rows.take(found), self.owner.take(found))
        held = hashes[:0] if self._removals is None else self._removals
        is_given = self._is_new & ~self._is_posted & ~self._is_named
        self.is_restoring = bool(is_given.any() and found[is_given].all())
        if self.is_restoring:
            back = is_given.copy()
            back[sent] |= is_given[self._partner[sent]]
            again = removal_hashes(self.rows.take(back), self.owner.take(back))
            self._removals = np.setdiff1d(held, again)
            found &= ~back
        else:
            self._removals = np.union1d(held, hashes)
        # A posted event is kept aside, so that the export's row for it is known when it comes.
        self._can_count &= ~found
        self._kept &= ~found | self._is_posted

    def _removed_before(self) -> Array:
        found, batch = np.zeros(len(self.rows), bool), self.changes.batch
        if self.log.removed is None:
            return found
        is_due = self._kept & (self._is_new | self._is_posted)
        if self.outcome is not None:
            is_due &= ~self.outcome.repeated
        found[is_due] = are_removed(
            self.rows.take(is_due),
            Coded(self._named, self.owner.ids).take(is_due),
            self.log.removed,
            self._aliases,
            by_order=batch is not None and batch.reading.statuses is not None,
        )
        return found

    def _erase(self) -> None:
        log, changes, times = self.log, self.changes, self.rows.time
        owner = Coded(np.where(self._kept, self.owner.codes, -1), self.owner.ids)
        held, given = {one.id_hash: one for one in log.erasures}, list(changes.erasures)
        if changes.batch is not None:
            given += changes.batch.erasures
        for user in self._aliases.same_people(changes.erase, owner.ids):
            moment = max(time.time_ns() // 1000, log.now)
            given += erased_rows.erasures_of(user, moment, log, times, owner)
        fresh = additions(self._dated(given, owner), held)
        if fresh or changes.batch is not None:
            fresh |= additions(
                erased_rows.through_aliases(held | fresh, self._aliases), held | fresh
            )
        self._fresh, self.erasures = fresh, held | fresh
        self.erased = np.zeros(len(times), bool)
        if not self.erasures:
            return

        # The log's own erasures have been applied to its rows, unless those now get an owner.
        session, is_anonymous = self.rows.column("session"), self._kept & (self._named < 0)
        is_due = self._is_new | (is_anonymous & session.has_code(session.codes[self._is_new]))

        def covered(
            who: Coded, among: Array, erasures: Mapping[str, Erasure], prefix: str = ""
        ) -> Array:
            who = Coded(np.where(among, who.codes, -1), who.ids)
            return erased_rows.covered_rows(times, who, erasures, prefix)

        gone = covered(owner, is_due, held) | covered(owner, self._kept, fresh)
        if (
            changes.is_whole_store
        ):  # schema 1 kept what was sent after an erasure, whatever its date
            stored = {one.id_hash: one for one in changes.erasures}
            gone &= ~covered(owner, gone & self._is_new & self._is_posted & ~is_anonymous, stored)
        present = replace(
            self.rows,
            columns={"session": Coded(np.where(self._kept, session.codes, -1), session.ids)},
        )
        visits = erased_rows.visit_erasures(present, self._named, owner, gone, self.erasures)
        self._fresh = fresh = fresh | additions(visits, self.erasures)
        self.erasures |= fresh
        gone |= covered(session, is_anonymous & is_due, held, GUEST)
        self.erased = gone | covered(session, is_anonymous, fresh, GUEST)
        if self.erased.any():
            self._kept &= ~self.erased
            self._assign()

    def _dated(self, erasures: list[Erasure], owner: Coded) -> list[Erasure]:
        """Make each erasure of schema 1, which has no time, cover all that the log has of its user."""
        undated = {one.id_hash: one for one in erasures if not one.is_dated}
        for key, one in undated.items():
            undated[key] = one._replace(until=max(one.until, self.log.now), is_dated=True)
        late = np.flatnonzero(~self._is_new & (self.rows.time > self.log.now) & (owner.codes >= 0))
        for row in late.tolist() if undated else ():
            if (key := id_hash(owner.ids.text[int(owner.codes[row])])) in undated:
                undated[key] = undated[key].covering([int(self.rows.time[row])])
        return [one if one.is_dated else undated[one.id_hash] for one in erasures]

    def _in_time_order(self, is_wanted: Array) -> Array:
        rows = np.flatnonzero(is_wanted)
        return rows[self.rows.time[rows].argsort(stable=True)]

    def _trimmed(self, rows: Record) -> Record:
        """Drop the columns that only rows which have gone brought."""
        given = [self.log.rows, *([] if self.changes.batch is None else [self.changes.batch.rows])]
        had = {name for one in given for name in one.columns} - {*BOOKKEEPING}
        has_units = rows.quantity is not None and (
            any(one.quantity is not None for one in given) or not np.isnan(rows.quantity).all()
        )
        return replace(
            rows,
            columns={n: c for n, c in rows.columns.items() if n in had or len(c.ids)},
            quantity=rows.quantity if has_units else None,
            role=rows.role if rows.role is not None and rows.role.any() else None,
        ).in_time_order()


def _labelled(rows: Record | None, source: str, log: Events) -> Record | None:
    """Name the source of a batch's rows, unless it is the log's first."""
    if not rows or source == log.reading.source:
        return rows
    first = Coded(np.zeros(len(rows), np.int32), Coded.of(pl.Series([source or ":"])).ids)
    return replace(rows, columns=rows.columns | {"source": rows.column("source").or_else(first)})


def _is_same_source(one: str, other: str) -> bool:
    """Tables are told apart by name, and files by their columns. Older models have no such label."""
    (columns, _, table), (other_columns, _, other_table) = one.partition(":"), other.partition(":")
    if table and other_table:
        return table == other_table
    return columns == other_columns or not (columns and other_columns)


def _value_names(rows: Record) -> set[str]:
    has_units = rows.quantity is not None and bool((rows.quantity > 0).any())
    numbers = ["quantity"] * has_units + ["strength"] * (rows.strength is not None)
    return {*rows.columns, *numbers} - {*BOOKKEEPING, "value"}
