"""The events that models are fitted on."""

import time as clock
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.changes.erasure import Erasure, additions, id_hash
from tidewalk.data.changes.returns import BarredItems, net_events
from tidewalk.data.follows import Follows
from tidewalk.data.frames import Frame, Library
from tidewalk.data.grouping import Pairs, Ragged, dense_ranks, distinct_pairs, latest_by
from tidewalk.data.ids import Coded, Ids
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.data.items.catalogue import TAG_JOINER, Catalogue
from tidewalk.data.items.item_table import Feed, edited_table, is_whole_table, merged_tables
from tidewalk.data.kinds import Role, verb_phrase
from tidewalk.data.origin import Origin
from tidewalk.data.raw_rows import BOOKKEEPING, Record
from tidewalk.data.reading import Reading
from tidewalk.data.result_frames import to_library
from tidewalk.data.sessions.visits import (
    SESSION_GAP,
    number_baskets,
    number_visits,
    owners,
    with_guests,
)
from tidewalk.data.timeline import extent
from tidewalk.data.user_table import UserAttributes, UserEdit, less_erased, user_feed, with_edits
from tidewalk.durations import DAY, format_instant, to_datetime
from tidewalk.runtime.jit import Array

_MOST_FEEDS = 30
_FIRST_WEEKS = 28 * DAY
_FEWEST_ITEMS = 50  # with events, to fill a page from


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Who chose what and when, in time order. Make one with `tidewalk.read`.

    These are the events that count: not returns or dislikes, nor what those undid, nor impressions
    or charges. `rows` has them all.

    Attributes:
        time: Microseconds since 1970, UTC.
        columns: ``user`` and ``item``; ``tags``, ``title``, ``group``, ``session``, ``basket``
            and ``kind`` where the log has them.
        strength: Positive numbers as given, or None when every event counts the same.
        item_table: ``item``, ``title``, ``group``, ``tags`` and attributes, one row an item.
        user_table: ``user`` and attributes, one row a user.
        follows: Who follows whom, if a table of that was given.
        title_tags: Whether the words of titles serve as tags.
        library: The library whose data frames results come back as.
        session_gap: The longest pause within a visit, in microseconds, where no session says.
        reading: How the log was read.
        erasures: Records of the users who were removed, whose old rows an update leaves out.
        removed: The hashes of the events that were removed by name, which an update leaves out.
        record: The rows as given, unless they are just these events.
        inactive: Rows that count for nothing, and are kept for later rows to be matched with:
            cancelled order lines, and posted events that were removed or that an export has too.
        origin: Where the rows were read from, unless they have been changed or saved since.
    """

    time: Array
    columns: dict[str, Coded]
    strength: Array | None = None
    quantity: Array | None = None
    role: Array | None = None
    barred: BarredItems | None = None
    record: Record | None = None
    inactive: Record | None = None
    item_table: pl.DataFrame | None = None
    user_table: pl.DataFrame | None = None
    follows: Follows | None = None
    title_tags: bool = False
    session_gap: int = SESSION_GAP
    erasures: tuple[Erasure, ...] = ()
    removed: Array | None = None
    reading: Reading = field(default_factory=Reading)
    library: Library = "polars"
    origin: Origin | None = None
    # Graph parts that many fits on the same events share; only evaluation keeps them.
    shared_parts: dict[Any, Any] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # Kernels would be compiled a second time for read-only arrays.
        object.__setattr__(self, "time", np.require(self.time, requirements=["C", "W"]))

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)} | {
            "origin": None,
            "reading": replace(self.reading, store=None),
            "shared_parts": None,
        }

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = ""
        if self and self.has_times:
            span = f", {format_instant(self.time[0])} to {format_instant(self.time[-1])}"
        return f"<{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items{span}>"

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader understood, used and skipped."""
        return self.reading.notes

    @property
    def read_with(self) -> dict[str, Any]:
        return self.reading.options

    @property
    def roles(self) -> dict[str, str]:
        return self.reading.roles

    @property
    def hindsight(self) -> tuple[str, ...]:
        return self.reading.hindsight

    def with_reading(self, **changes: Any) -> "Events":
        """The same log, with these fields of its `reading` changed."""
        return replace(self, reading=replace(self.reading, **changes))

    @property
    def user(self) -> Array:
        """Each event's position in `users`. Guests, who are anonymous visits, come after those."""
        return self._people[0]

    @property
    def people(self) -> int:
        """How many users and guests there are."""
        return self._people[1]

    @cached_property
    def _people(self) -> tuple[Array, int]:
        return with_guests(self.columns["user"], self.columns.get("session"))

    @property
    def item(self) -> Array:
        """Each event's position in `items`."""
        return self.columns["item"].codes

    @property
    def users(self) -> Ids:
        return self.columns["user"].ids

    @property
    def items(self) -> Ids:
        return self.columns["item"].ids

    @property
    def start(self) -> datetime:
        return to_datetime(self.time[0])

    @property
    def end(self) -> datetime:
        return to_datetime(self.time[-1])

    @property
    def now(self) -> int:
        """The last event's `time`, not counting a few strays long after the rest.

        Ages, rules, horizons and windows all count from here. Later events count as happening now.
        """
        return self._extent[1]

    @property
    def span(self) -> int:
        """Microseconds from the first event to `now`, not counting strays at either end."""
        return self._extent[1] - self._extent[0]

    @property
    def time_scale(self) -> int:
        """What default horizons and half-lives are shares of: the `span`, or more in a shop's first weeks."""
        return max(self.span, _FIRST_WEEKS * self.began_empty)

    @cached_property
    def _extent(self) -> tuple[int, int]:
        return extent(self.time, self.user) if self else (clock.time_ns() // 1000,) * 2

    @cached_property
    def visit(self) -> Array:
        """Each event's visit, as a number."""
        return number_visits(self.time, self.user, self.columns.get("session"), self.session_gap)

    @cached_property
    def basket(self) -> Array:
        """Each event's basket, or -1 for one that is no goal."""
        return number_baskets(self.time, self.user, self.columns.get("basket"), self.is_goal)

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The words for these events' kinds, with "" last if some have none."""
        column = self.columns.get("kind")
        return () if column is None else (*column.ids.text, *[""] * int((column.codes < 0).any()))

    @cached_property
    def kind(self) -> Array | None:
        """Each event's position in `kinds`."""
        if not self.kinds:
            return None
        codes = self.columns["kind"].codes
        return codes if self.kinds[-1] else codes % len(self.kinds)

    @cached_property
    def is_goal(self) -> Array | None:
        """Marks the goal events.

        None when all are goals, as events of interest are in a log with hardly any other.
        """
        if self.role is None or not self.has_goals or not self.role.any():
            return None
        return self.role == Role.GOAL

    @property
    def has_goals(self) -> bool:
        return self.rows.has_goals

    @property
    def usual_role(self) -> Role:
        """The role of a later event that has no kind.

        In a log of views alone, one goal would demote all the rest.
        """
        return Role.GOAL if self.has_goals else Role.INTEREST

    @cached_property
    def usual_kinds(self) -> Array:
        """Two codes into `kinds`: the non-goal kind and the goal kind that the most people have."""
        assert self.kind is not None
        parts: list[Array | slice] = [slice(None)] * 2
        if self.is_goal is not None:
            parts = [~self.is_goal, self.is_goal]
        kinds = (distinct_pairs(self.kind[part], self.user[part]).left for part in parts)
        return np.array([np.bincount(kind, minlength=1).argmax() for kind in kinds], np.int32)

    def verb_phrase(self, kind: str, is_goal: bool) -> str:
        """The phrase for an event in a reason, such as "bought {}".

        With orders or quantities, a goal of no kind is a purchase.
        """
        is_shop = "basket" in self.columns or self.rows.quantity is not None
        return verb_phrase(kind or ("purchase" if is_shop and is_goal else ""), is_goal)

    @property
    def time_zone(self) -> str:
        """The zone that the log's times were written in. Reasons' dates follow it."""
        return str(self.read_with.get("habits", {}).get("time zone", "UTC"))

    @property
    def goal_phrase(self) -> str:
        """The `verb_phrase` of most people's goals."""
        return self.verb_phrase(self.kinds[self.usual_kinds[1]] if self.kinds else "", True)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.columns, self.item_table, self.title_tags)

    @cached_property
    def median_strength(self) -> float:
        return 1.0 if self.strength is None else float(np.median(self.strength))

    @cached_property
    def pairs(self) -> Pairs:
        """The distinct (user, item) pairs; ``last_row`` is the latest event of each."""
        return distinct_pairs(self.user, self.item)

    @cached_property
    def links_per_pair(self) -> Array:
        """How many distinct times each of `pairs` has."""
        return np.bincount(distinct_pairs(self.pairs.of_row, dense_ranks(self.time)).left)

    @cached_property
    def seen(self) -> Ragged:
        """The distinct items that each person has had a goal event on."""
        person, item = self.pairs.left, self.pairs.right
        if self.is_goal is not None:
            had = self.pairs.largest(self.is_goal)
            person, item = person[had], item[had]
        return Ragged(person.searchsorted(np.arange(self.people + 1, dtype=np.int32)), item)

    @cached_property
    def item_last_time(self) -> Array:
        return latest_by(self.item, self.time, len(self.items))

    @cached_property
    def user_last_time(self) -> Array:
        return latest_by(self.user, self.time, self.people)

    @cached_property
    def history(self) -> Ragged:
        """Each person's events, oldest first."""
        return Ragged.from_keys(self.user, np.arange(len(self), dtype=np.int32), self.people)

    @cached_property
    def users_per_item(self) -> Array:
        return np.bincount(self.pairs.right, minlength=len(self.items))

    @cached_property
    def items_by_tag(self) -> Ragged:
        """Each tag's items, those with the most users first."""
        order = np.argsort(-self.users_per_item, kind="stable").astype(np.int32)
        tags = self.catalogue.item_tags.take(order)
        return Ragged.from_keys(tags.values, order[tags.keys], len(self.catalogue.tagging.tags))

    def tags_of(self, rows: Array) -> Ragged:
        """The tags of some events: their items' and their own."""
        tagging = self.catalogue.tagging
        tags = tagging.of_item.take(self.item[rows])
        if "tags" not in self.columns:
            return tags
        return tags.joined(tagging.of_cell.take(self.columns["tags"].codes[rows]))

    @property
    def rows(self) -> Record:
        """The rows as given."""
        return self.record or self._counting

    @cached_property
    def owner(self) -> Array:
        """The user whom each of `rows` belongs to, or -1."""
        return owners(self.rows, self.session_gap)

    @cached_property
    def rows_by_user(self) -> Ragged:
        """Each user's `rows`, with those of the visits that they logged in to."""
        if self.record is None:
            return self.history
        owner = self.owner
        rows = np.flatnonzero(owner >= 0).astype(np.int32)
        return Ragged.from_keys(owner[rows], rows, len(self.users))

    @cached_property
    def rows_by_session(self) -> Ragged:
        """For each of the sessions in `rows`, its rows."""
        session = self.rows.columns["session"]
        rows = np.flatnonzero(session.codes >= 0).astype(np.int32)
        return Ragged.from_keys(session.codes[rows], rows, len(session.ids))

    @property
    def sessions_are_users(self) -> bool:
        """Whether the reader took session ids to stand in for user ids."""
        return self.read_with.get("habits", {}).get("users") == "sessions"

    @property
    def began_empty(self) -> bool:
        """Whether all events are from a store, or later updates. Only such a log may have none."""
        return self.read_with.get("habits", {}).get("log") == "none"

    @property
    def is_new_shop(self) -> bool:
        """Whether it `began_empty`, and still has events on too few items to list only those."""
        table = self.item_table if self.began_empty else None
        return table is not None and len(self.items) < max(_FEWEST_ITEMS, len(table) / 2)

    @property
    def has_times(self) -> bool:
        """False for a log that had only an order. Its `time` counts steps, and is no date."""
        return "order" not in self.read_with.get("habits", {})

    @cached_property
    def charges(self) -> list[str]:
        """The item ids that stand for postage, fees and the like, and are no items."""
        return InferredSchema(self.read_with.get("habits", {})).listed("charges")

    def is_choice(self, rows: Record) -> Array:
        """Marks the rows that are neither impressions nor charges. One mark may stand for all."""
        marks: Array = np.ones((), bool) if rows.role is None else rows.role < Role.SHOWN
        if self.charges:
            item = rows.columns["item"]
            marks = marks & ~item.ids.text.is_in(self.charges).to_numpy()[item.codes]
        return marks

    def with_charges(self, charges: Iterable[str]) -> "Events":
        """The log with these item ids as its `charges`."""
        if (charges := sorted(set(charges))) == self.charges:
            return self
        inferred = InferredSchema(self.read_with.get("habits", {}))
        inferred.put("charges", charges)
        return self.with_reading(options=self.read_with | {"habits": dict(inferred)}).with_rows(
            self.rows
        )

    @cached_property
    def _counting(self) -> Record:
        return Record(self.time, self.columns, self.strength, self.quantity, self.role)

    def with_rows(self, rows: Record) -> "Events":
        """A log like this one, of what counts among these rows, which are in time order."""
        counting, barred = net_events(rows, self.session_gap, self.is_choice(rows))
        record = None if counting is rows else rows
        return replace(
            self,
            **counting.parts,
            record=record,
            barred=barred,
            origin=None,
            shared_parts=None,
        )

    def before(self, time: int) -> "Events":
        """The log as it stood just before that instant."""
        inactive = self.inactive and self.inactive.take(self.inactive.time < time)
        earlier = replace(
            self, follows=self.follows and self.follows.before(time), inactive=inactive
        )
        earlier = earlier.with_reading(at=time - 1)
        return earlier.with_rows(self.rows.take(slice(self.rows.time.searchsorted(time))))

    def take(self, rows: Array | slice) -> "Events":
        """Some of these events alone. To cut a log with its returns, use `before`."""
        some = replace(self, inactive=None).with_rows(self._counting.take(rows))
        return some.with_reading(store=None)

    @property
    def item_feeds(self) -> tuple[Feed, ...]:
        """The item tables that were read, oldest first."""
        return self.reading.item_feeds or (Feed.of(self.item_table),)

    def with_item_table(self, newer: pl.DataFrame) -> "Events":
        """The log with a newer item table merged into its own."""
        is_whole = is_whole_table(self.item_table, newer)
        feeds = (*self.item_feeds, Feed.of(newer, is_whole))[-_MOST_FEEDS:]
        table = merged_tables(self.item_table, newer, is_whole)
        return replace(self, item_table=table).with_reading(item_feeds=feeds)

    def with_item_edits(self, edits: Mapping[str, Mapping[str, Any]]) -> "Events":
        """The log with some cells of its item table set: see `edited_table`."""
        if not edits:
            return self
        table = edited_table(self.item_table, edits, self.items.values)
        return replace(self, item_table=table).with_reading(item_feeds=self.item_feeds)

    @cached_property
    def user_attributes(self) -> UserAttributes:
        return UserAttributes(self.user_table)

    def with_user_table(self, newer: pl.DataFrame) -> "Events":
        """The log with a newer user table merged into its own, less the users who were erased."""
        is_whole = is_whole_table(self.user_table, newer)
        feeds = (*self.reading.user_feeds, user_feed(newer, is_whole))[-_MOST_FEEDS:]
        kept = less_erased(newer, {one.id_hash: one for one in self.erasures})
        assert kept is not None
        table = merged_tables(self.user_table, kept, is_whole)
        return replace(self, user_table=table).with_reading(user_feeds=feeds)

    def with_user_edits(self, edits: Mapping[str, UserEdit]) -> "Events":
        """The log with some users' attributes set."""
        if not edits:
            return self
        table = with_edits(self.user_table, edits, self.erasures, self.users.values)
        return replace(self, user_table=table)

    def has_lost_rows_of(self, earlier: "Events") -> bool:
        """Whether erasures that an earlier state of this log lacked cover any of its users' rows."""
        fresh = additions(self.erasures, {one.id_hash: one for one in earlier.erasures})
        users = earlier.users.text if fresh else ()
        return any(
            fresh[key].covers(int(earlier.rows.time[rows[0]]))
            for code, user in enumerate(users)
            if (key := id_hash(user)) in fresh and len(rows := earlier.rows_by_user.row(code))
        )

    def to_frame(self, library: Library | None = None) -> Frame:
        """One row an event: ``time``, ``user``, ``item`` and whatever else the log holds."""
        frame = pl.DataFrame(
            {"time": as_datetimes(self.time)}
            | {
                name: column.decoded()
                for name, column in self.columns.items()
                if name not in BOOKKEEPING
            }
            | ({} if self.strength is None else {"strength": self.strength})
        )
        if "tags" in frame:
            frame = frame.with_columns(pl.col("tags").str.split(TAG_JOINER))
        return to_library(frame, library or self.library)


def as_datetimes(time: Array) -> pl.Series:
    return pl.Series(time, dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))
