"""Each user's outcomes in the test, and their earlier activity as covariates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.ids import Coded
from tidewalk.data.kinds import Role
from tidewalk.data.raw_rows import Record
from tidewalk.data.sessions.visits import owners
from tidewalk.effects.measures import Measure, ValuedRows, buyers_and_value
from tidewalk.evaluation.lift.groups import LiftGroups
from tidewalk.evaluation.lift.returns import worth_of_returns
from tidewalk.runtime.jit import Array


def sales(log: Record, role: Array) -> Array:
    """Mark the goals among these roles, however few people have one; or in a log with none, the interest."""
    has_any = log.role is None or (log.role == Role.GOAL).any()
    return role == (Role.GOAL if has_any else Role.INTEREST)


@dataclass(frozen=True, eq=False)
class Ledger:
    """The groups' activity in a log that is cut at some moment, so that no later return shows."""

    events: Events
    groups: LiftGroups

    @cached_property
    def goals(self) -> ValuedRows:
        return self._of_events(self._is_goal)

    @cached_property
    def occasions(self) -> ValuedRows:
        """One goal event for each basket, since its lines are no separate decisions."""
        is_first = np.zeros(len(self.events), bool)
        is_first[np.unique(self.events.basket, return_index=True)[1]] = True
        return self._of_events(is_first & self._is_goal)

    @cached_property
    def looks(self) -> ValuedRows:
        """The events that are not goals, such as views."""
        return self._of_events(~self._is_goal)

    @cached_property
    def listed_items(self) -> Array:
        """The code in this log of each item in the groups' lists, or -1."""
        assert self.groups.pairs is not None
        return self.events.items.codes(self.groups.pairs["item"])

    @cached_property
    def listed(self) -> ValuedRows:
        """The goal events on items that were, or would have been, in that user's list."""
        pairs, items, item = self.groups.pairs, self.events.items, self.listed_items
        assert pairs is not None
        wanted = (pairs["user"].to_numpy().astype(np.int64) * len(items) + item)[item >= 0]
        chosen = pl.Series(self._user.astype(np.int64) * len(items) + self.events.item)
        return self._of_events(self._is_goal & chosen.is_in(pl.Series(wanted).implode()).to_numpy())

    @cached_property
    def value(self) -> ValuedRows:
        """The rows' amounts, net of returns; in a log with none, the goal events."""
        record = self.events.rows
        if "amount" not in record.columns:
            return self.goals
        worth = record.columns["amount"].decoded().fill_null(0).to_numpy()
        owner = owners(record, self.events.session_gap)
        if record.role is not None:
            is_sale = sales(record, record.role)
            is_sale |= (record.role == Role.AGAINST) & self._is_kind_a_goal(record.column("kind"))
            is_return = record.role == Role.RETURN
            if record.quantity is not None:
                is_return &= record.quantity != 0  # such a line is a sale and its refund at once
            returned = worth_of_returns(record, owner, worth, is_sale, is_return)
            worth = np.select([is_sale, is_return], [worth, returned], 0.0)
        user = self._positions[owner]
        return ValuedRows(
            user[user >= 0], record.time[user >= 0], worth[user >= 0], len(self.groups.users)
        )

    @cached_property
    def is_known(self) -> Array:
        return self.events.users.codes(self.groups.users.text) >= 0

    def _is_kind_a_goal(self, kind: Coded) -> Array:
        """Whether each row's kind is a goal: a purchase with a low rating was still paid for."""
        roles = [self.events.roles.get(word.casefold()) for word in kind.ids.text]
        return np.array([role == str(Role.GOAL) for role in roles] + [True])[kind.codes]

    @cached_property
    def _is_goal(self) -> Array:
        if self.events.role is None:
            return np.ones(len(self.events), bool)
        return sales(self.events.rows, self.events.role)

    @cached_property
    def _positions(self) -> Array:
        return self.groups.positions(self.events)

    @cached_property
    def _user(self) -> Array:
        return self._positions[self.events.user]

    def _of_events(self, marked: Array) -> ValuedRows:
        rows = np.flatnonzero(marked & (self._user >= 0))
        return ValuedRows(
            self._user[rows], self.events.time[rows], np.ones(len(rows)), len(self.groups.users)
        )


def measures(
    before: Ledger, after: Ledger, start: int, end: int, length: int
) -> dict[str, Measure]:
    """Build the measures ``buyers``, ``value`` and, if both groups have lists, ``listed``."""
    found = buyers_and_value(
        after.goals.total(start, end) > 0,
        after.value.total(start, end),
        *(rows.faded(start, length) for rows in (before.value, before.occasions, before.looks)),
    )
    if after.groups.pairs is not None:
        own = [np.log1p(rows.faded(start, length)[:, 1:]) for rows in (before.goals, before.listed)]
        found["listed"] = Measure(
            after.listed.total(start, end) > 0, np.column_stack([found["buyers"].past, *own])
        )
    return found
