"""A log as ``auto`` sees it: each user's distinct choices, with their ages in horizons."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidewalk.auto.ordering import sort_few
from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events
from tidewalk.data.timeline import fade
from tidewalk.runtime.jit import Array, Number, helper, kernel

_LONGEST_SILENCE = 0.5
_STEPS, _STEPS_PER_ROOT = 2048, 128  # ages are tabled finely when young, and up to 256 horizons


class Trails(NamedTuple):
    """Row u is user u's choices, oldest first. An empty ``strength`` means that all count alike."""

    starts: Array
    item: Array
    age: Array
    strength: Array


class Choices:
    """Lines of one order are one choice, and neither the order of rows nor repeated rows matter.

    A long silence of the whole log, such as a shop's summer break, counts as half a horizon.

    Attributes:
        is_first: Whether a choice is its user's first of that item.
        born: The age of each item's first choice.
    """

    def __init__(self, events: Events, horizon: int) -> None:
        self.events, self.horizon = events, horizon
        age = _ages(events.time, events.now, horizon)
        strength = (
            np.empty(0, np.float32) if events.strength is None else self.weigh(events.strength)
        )
        users, items = len(events.users), len(events.items)
        ends, item, by_user, strength, self.born = _by_user(
            events.user, events.item, age, strength, users, items
        )
        starts, self.is_first = _distinct(ends, item, by_user, strength, items)
        self.trails = Trails(
            starts, *(column[: starts[-1]] for column in (item, by_user, strength))
        )
        self.span = float(age[events.time.searchsorted(events.now - events.span)])

    def weigh(self, strength: Array) -> Array:
        return np.sqrt(np.clip(strength / self.events.median_strength, 1e-3, 1e3), dtype=np.float32)

    def age_of(self, time: Array) -> Array:
        """For events outside the log, which may be up to half a horizon after now."""
        return np.maximum((self.events.now - time) / self.horizon, -_LONGEST_SILENCE).astype(
            np.float32
        )

    @cached_property
    def firsts(self) -> Trails:
        """Only each user's first choice of each item."""
        starts, item, age, strength = self.trails
        counts = np.add.reduceat(self.is_first, starts[:-1], dtype=np.int64)
        return Trails(
            *Ragged.from_lengths(counts, item[self.is_first]), age[self.is_first], strength[:0]
        )

    @cached_property
    def first_users(self) -> Array:
        """The user of each of `firsts`."""
        return Ragged(self.firsts.starts, self.firsts.item).keys

    @cached_property
    def firsts_by_item(self) -> Ragged:
        """Where each item is in `firsts`, newest first."""
        _, item, age, _ = self.firsts
        keys = age.view(np.uint32).astype(np.uint64) << 32  # positive floats sort as their bits do
        keys |= np.arange(len(age), dtype=np.uint32)
        keys.sort()
        newest_first = keys.astype(np.int32)
        return Ragged.from_keys(item[newest_first], newest_first, len(self.born))


def fading(*half_lives: float) -> Array:
    """For kernels: row ``step(age)`` has what is left at that age, for each half-life."""
    ages = ((np.arange(_STEPS) + 0.5) / _STEPS_PER_ROOT)[:, None] ** 2
    table = np.hstack([fade(ages, half_life) for half_life in half_lives]).astype(np.float32)
    return np.where(table < 1e-9, np.float32(0), table)  # keeps clear of slow denormal floats


@helper
def step(age: Number) -> int:
    return min(int(np.sqrt(np.float32(age)) * _STEPS_PER_ROOT), _STEPS - 1)


@kernel
def _ages(time: Array, now: int, horizon: int) -> Array:
    age, ticks, later = np.empty(len(time), np.float32), 0, now
    for row in range(len(time) - 1, -1, -1):
        moment = min(time[row], now)
        ticks, later = ticks + min(later - moment, int(_LONGEST_SILENCE * horizon) + 1), moment
        age[row] = ticks / horizon
    return age


@kernel
def _by_user(
    user: Array, item: Array, age: Array, strength: Array, users: int, items: int
) -> tuple[Array, Array, Array, Array, Array]:
    ends, born = np.zeros(users + 1, np.int64), np.full(items, -1, np.float32)
    for code in user:
        ends[code + 1] += 1
    for code in range(users):
        ends[code + 1] += ends[code]
    own_item, own_age, own_strength = (
        np.empty_like(item),
        np.empty_like(age),
        np.empty_like(strength),
    )
    for row, code in enumerate(user):
        at, ends[code] = ends[code], ends[code] + 1
        own_item[at], own_age[at], born[item[row]] = (
            item[row],
            age[row],
            max(born[item[row]], age[row]),
        )
        if len(strength):
            own_strength[at] = strength[row]
    return ends[:-1], own_item, own_age, own_strength, born


@kernel
def _distinct(
    ends: Array, item: Array, age: Array, strength: Array, items: int
) -> tuple[Array, Array]:
    """Compact in place, with each instant's items in order. Gives users' starts, and marks first choices."""
    starts, is_first = np.zeros(len(ends) + 1, np.int64), np.empty(len(item), np.bool_)
    had_by, strongest = np.full(items, -1, np.int32), np.zeros(items, np.float32)
    count, start = np.int64(0), np.int64(0)
    for user, end in enumerate(ends):
        while start < end:
            stop, moment = start, age[start]
            while stop < end and age[stop] == moment:
                if len(strength):
                    strongest[item[stop]] = max(strongest[item[stop]], strength[stop])
                stop += 1
            sort_few(item, start, stop)
            previous = -1
            for at in range(start, stop):
                chosen = item[at]
                if chosen != previous:
                    item[count], age[count], is_first[count] = (
                        chosen,
                        moment,
                        had_by[chosen] != user,
                    )
                    if len(strength):
                        strength[count], strongest[chosen] = strongest[chosen], 0
                    had_by[chosen], previous, count = user, chosen, count + 1
            start = stop
        starts[user + 1] = count
    return starts, is_first[:count]
