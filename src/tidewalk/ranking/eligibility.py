"""Apply rules: who gets a list, and what each list may hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import as_text
from tidewalk.data.log import Events
from tidewalk.ranking import rules as built_in  # noqa: F401 (it declares them)
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.rule import RULES, Scope
from tidewalk.ranking.selection import Selection
from tidewalk.runtime.jit import Array


@dataclass
class Eligibility:
    """Each query may list the ``allowed`` items of ``inventory`` that are not in its row of ``denied``."""

    inventory: Inventory
    people: People
    rules: Mapping[str, Any]
    allowed: Array
    denied: Ragged
    most_alike: int = 0

    def deny(self, query: Array, item: Array) -> None:
        """Pairs with a -1 are passed over."""
        known = (query >= 0) & (item >= 0)
        more = Ragged.from_keys(query[known], item[known], self.denied.size)
        self.denied = self.denied.joined(more)


@dataclass
class Choice:
    """``chosen`` marks which of ``people`` get a list."""

    events: Events
    people: People
    rules: Mapping[str, Any]
    chosen: Array

    @property
    def names(self) -> pl.Series:
        assert self.people.ids is not None, "rules about users are not taken for visitors"
        return as_text(self.people.ids)


def selection_for(
    inventory: Inventory,
    people: People,
    rules: Mapping[str, Any],
    own: Ragged | None = None,
    hidden: frozenset[str] = frozenset(),
) -> Selection:
    """``own`` has the items that each query may not list, if those are not what they have had."""
    allowed = inventory.all_but(hidden)
    if own is None:
        own = Ragged.empty(people.size) if rules.get("repeats") else people.seen(inventory.events)
    lists = Eligibility(inventory, people, rules, allowed, own)
    if people.unknown_items and inventory.new is not None and not rules.get("repeats"):
        query, item = zip(*people.unknown_items, strict=True)
        lists.deny(np.array(query), inventory.ids.codes(item))
    _deny_what_they_are_against(lists)
    _apply(lists, "items", "pairs")
    words = inventory.words if lists.most_alike else None
    return Selection(inventory.ranked.order, lists.allowed, lists.denied, words, lists.most_alike)


def chosen_users(events: Events, people: People, rules: Mapping[str, Any]) -> Array:
    users = Choice(events, people, rules, np.ones(people.size, bool))
    _apply(users, "users")
    return users.chosen


def _deny_what_they_are_against(lists: Eligibility) -> None:
    inventory, people = lists.inventory, lists.people
    if (against := inventory.events.against) is not None:
        own = against.of_user.take(people.logged)
        if inventory.new is None:
            lists.deny(own.keys, against.item[own.values])
        else:
            lists.deny(own.keys, inventory.ids.codes(against.name.gather(own.values)))
    if people.rejected:
        query, item = zip(*people.rejected, strict=True)
        lists.deny(np.array(query), inventory.ids.codes(item))


def _apply(subject: Eligibility | Choice, *scopes: Scope) -> None:
    for name, value in subject.rules.items():
        if (rule := RULES[name]).scope in scopes and rule.apply and value is not False:
            rule.apply(subject, value)
