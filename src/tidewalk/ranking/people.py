"""Who lists are for: users of the log, visitors, and users with events that the log lacks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.changes.change_set import as_newer
from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id, Ids, as_list, id_text, stack_ids
from tidewalk.data.sessions import newer as continuing
from tidewalk.data.sessions.carts import are_carts
from tidewalk.data.sessions.histories import Histories, Row
from tidewalk.data.sessions.newer_visits import with_visits
from tidewalk.ranking.context import as_context
from tidewalk.runtime.jit import Array


@dataclass(frozen=True, eq=False)
class People:
    """A batch of people to make lists for, with one query each.

    Attributes:
        code: Each one's user in the log, or -1.
        ids: Their ids, unless they are anonymous.
        newer: Their events that the log lacks.
        unknown_items: The (query, item) of each such goal event on an item that the log lacks too.
        in_visit: Whether the lists are for what comes next, and not for the horizon.
        rewritten: Marks those whose newer rows changed what counts of their logged ones. All that
            is left of their history is in ``newer``, and what they are against, in ``rejected``.
        when: The moment that each list is for, if one was given.
        attributes: Each one's attributes, with None for those that they lack, in place of the user table's.
        context: Attributes that overrule everyone's own.
        kept: What a scorer keeps of each one from scoring to explaining. See `Scorer.to_explain`.
    """

    code: Array
    ids: pl.Series | None = None
    newer: Histories | None = None
    unknown_items: Sequence[tuple[int, Id]] = ()
    in_visit: bool = False
    rewritten: Array | None = None
    rejected: Sequence[tuple[int, Id]] = ()
    when: Array | None = None
    attributes: Sequence[Mapping[str, Any]] = ()
    context: Mapping[str, Any] = field(default_factory=dict)
    kept: Any = None
    memo: dict[Any, Any] = field(default_factory=dict)
    """A cache of what has been computed for these people, for their next list."""

    @classmethod
    def of_users(
        cls,
        events: Events,
        users: Iterable[Id] | None = None,
        newer: Events | None = None,
        *newcomers: Ids | None,
    ) -> "People":
        """The given users, or by default all users of both logs and the ``newcomers``."""
        known, later = events.users, None if newer is None else as_newer(events, newer)
        if users is not None:
            wanted = list({id_text(user): user for user in as_list(users)}.values())
            ids, code = known.like(wanted), known.codes(wanted)
        elif more := [one.values for one in (later and later.users, *newcomers) if one]:
            ids = reduce(stack_ids, more, known.values).unique(maintain_order=True)
            code = known.codes(ids)
        else:
            ids, code = known.values, np.arange(len(known), dtype=np.int32)
        added = None if later is None else continuing.of_log(events, code, Ids(ids), later)
        return cls(code, ids) if added is None else cls(code, ids, in_visit=True, **added._asdict())

    @classmethod
    def nobody(cls, size: int = 1) -> "People":
        """Queries with no history, for lists that are for no person."""
        return cls(np.full(size, -1, np.int32))

    @classmethod
    def of_visit(
        cls,
        events: Events,
        user: Id | None,
        items: list[Id],
        tags: list[Id],
        times: Sequence[int] | None = None,
        strengths: Sequence[float] | None = None,
        kinds: Sequence[str | None] | None = None,
        earlier: Sequence[Row] = (),
    ) -> "People":
        """One person, who after ``user``'s events and ``earlier`` chose these items, by default just now."""
        code = np.full(1, -1, np.int32) if user is None else events.users.codes([user])
        now = events.now if code[0] < 0 else max(events.now, int(events.user_last_time[code[0]]))
        now, none = max([now, *(row.time for row in earlier)]), [None] * len(items)
        rows = list(map(Row, items, times or [now] * len(items), kinds or none, strengths or none))
        if times is None:
            rows = [row._replace(is_untimed=True) for row in rows]
        rows.append(Row(None, max([now, *(times or ())]), tags=tags, is_untimed=True))
        is_sequence = times is None and bool(items or not earlier)
        added = continuing.of_person(events, code, [*earlier, *rows], is_sequence)
        ids = None if user is None else pl.Series([id_text(user)])
        return cls(code, ids, in_visit=True, **added._asdict())

    @classmethod
    def of_rows(
        cls, events: Events, code: Array, rows: Sequence[Row], in_visit: bool = True
    ) -> "People":
        """One person, whose events in the log, if they have a ``code``, go on with these."""
        added = continuing.of_person(events, code, rows, is_sequence=False)
        return cls(code, in_visit=in_visit, **added._asdict())

    @classmethod
    def joined(cls, singles: list["People"]) -> "People":
        """Batch single people of one `shape`, without their ids."""
        if len(singles) == 1:
            return singles[0]
        code, parts = np.concatenate([one.code for one in singles]), [one.newer for one in singles]
        newer = None if parts[0] is None else Histories.of_each([*filter(None, parts)])
        return cls(code, newer=newer, in_visit=singles[0].in_visit)

    def at(self, when: int | Array) -> "People":
        """These people, with lists for a given moment."""
        return replace(self, when=np.full(self.size, when))

    def with_context(self, context: Any) -> "People":
        """These people, with attributes that overrule theirs. It takes what `as_context` does."""
        if context is None or not (given := as_context(context)):
            return self
        names = {name.casefold() for name in given}
        kept = {name: value for name, value in self.context.items() if name.casefold() not in names}
        return self if kept | given == self.context else replace(self, context=kept | given)

    @property
    def shape(self) -> tuple[object, ...] | None:
        """A key that people must share to be `joined`. None if these cannot be joined."""
        if self.unknown_items or self.rejected or self.rewritten is not None:
            return None
        return self.in_visit, self.newer and self.newer.shape

    @property
    def size(self) -> int:
        return len(self.code)

    @cached_property
    def has_newer(self) -> Array:
        queries = np.empty(0, np.int32) if self.newer is None else self.newer.query
        has_rows = np.bincount(queries, minlength=self.size) > 0
        return has_rows if self.rewritten is None else has_rows | self.rewritten

    @property
    def logged(self) -> Array:
        """`code`, but -1 for those whose events in the log no longer apply."""
        if self.rewritten is None:
            return self.code
        return np.where(self.rewritten, np.int32(-1), self.code)

    def take(self, queries: Array) -> "People":
        """The people at these positions, which must be ascending if any has newer events."""
        ids = None if self.ids is None else self.ids.gather(queries)
        when = None if self.when is None else self.when[queries]
        attributes = [self.attributes[query] for query in queries] if self.attributes else ()
        facts: dict[str, Any] = {"when": when, "attributes": attributes, "context": self.context}
        facts["kept"] = self.kept and self.kept.take(queries)
        if self.newer is None or not self.has_newer[queries].any():
            in_visit = self.in_visit and self.newer is None
            return People(self.code[queries], ids, in_visit=in_visit, **facts)
        place = dict(zip(queries.tolist(), range(len(queries)), strict=True))
        unknown, rejected = (
            [(place[query], item) for query, item in pairs if query in place]
            for pairs in (self.unknown_items, self.rejected)
        )
        rewritten = None if self.rewritten is None else self.rewritten[queries]
        newer = self.newer.of_queries(queries)
        return People(
            self.code[queries], ids, newer, unknown, self.in_visit, rewritten, rejected, **facts
        )

    def histories(self, events: Events, tags: bool = True, visits: bool = False) -> Histories:
        """Each one's logged and newer events that count; with ``visits``, numbered by visit."""
        if (
            self.newer is not None
            and self.newer.rows is None
            and not visits
            and self.logged.max() < 0
        ):
            return self.newer
        parts = [Histories.of_users(events, self.logged, tags), self.newer]
        own, *newer = (with_visits(events, self.logged, p) if visits else p for p in parts if p)
        return own.plus(newer[0], events.median_strength) if newer else own

    def choices(self, events: Events) -> Histories:
        """`histories` without items' tags, kept for the next caller."""
        if events not in self.memo:
            self.memo[events] = self.histories(events, tags=False)
        return self.memo[events]

    def seen(self, events: Events) -> Ragged:
        """The items that each has had, perhaps more than once."""
        own = events.seen.take(self.logged)
        if self.newer is None:
            return own
        if self.size > 1:
            return own.joined(self.newer.seen)
        items = np.concatenate([own.values, self.newer.item[self.newer.has_had]])
        return Ragged(np.array([0, len(items)]), items)

    def cart(self, events: Events) -> tuple[Array, Array]:
        """The query and item of each thing that was put in a cart during the running visit."""
        if "cart" not in self.memo:
            self.memo["cart"] = self._cart(events)
        return self.memo["cart"]

    def _cart(self, events: Events) -> tuple[Array, Array]:
        words = () if self.newer is None or self.newer.word is None else self.newer.word
        if not self.in_visit or not are_carts({*events.kinds, *words}).any():
            return np.empty(0, np.int32), np.empty(0, np.int32)
        own = self.histories(events, tags=False, visits=True)
        assert own.visit is not None
        is_cart = np.zeros(len(own.item), bool)
        if own.kind is not None:
            is_cart = are_carts(events.kinds)[own.kind]
        if own.word is not None:  # the kind as it was given, which the log may lack
            is_cart = np.where(own.word.astype(bool), are_carts(own.word), is_cart)
        last = np.zeros(self.size, np.int64)
        np.maximum.at(last, own.query, np.arange(len(own.query)))
        last = last[own.query]
        # A session on another device may come between the rows of one visit.
        is_near = own.time[last] - own.time <= events.session_gap
        is_cart &= is_near | (own.visit == own.visit[last])
        return own.query[is_cart], own.item[is_cart]
