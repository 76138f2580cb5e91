"""A log as ``auto`` sees it: trails of choices, with their ages in horizons."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidewalk.auto.trails import FIRST, GOAL, KIND, OPENS_VISIT, Rows, trails_of
from tidewalk.data.grouping import Ragged, largest_by
from tidewalk.data.log import Events
from tidewalk.data.timeline import fade
from tidewalk.durations import YEAR
from tidewalk.runtime.jit import Array, Number, helper, kernel

_LONGEST_SILENCE = 0.5
_STEPS, _STEPS_PER_ROOT = 2048, 128  # ages are tabled finely when young, and up to 256 horizons
_MOST_KINDS = 6


class Places(NamedTuple):
    """Some choices of each person, and where each item is among them, newest first."""

    starts: Array
    item: Array
    age: Array
    person: Array
    of_item: Ragged

    @classmethod
    def of(cls, starts: Array, item: Array, age: Array, items: int) -> "Places":
        keys = (
            age.astype(np.float32).view(np.uint32).astype(np.uint64)
        )  # they sort as their bits do
        keys <<= 32
        keys |= np.arange(len(age), dtype=np.uint32)
        keys.sort()
        keys = keys.astype(np.int32)
        return cls(
            starts, item, age, Ragged(starts, item).keys, Ragged.from_keys(item[keys], keys, items)
        )


class Choices:
    """A long silence of the whole log, such as a shop's summer break, counts as half a horizon.

    Attributes:
        kinds: The commonest kinds of event, if there are several. Any other is one past them.
        born: The age of each item's first choice.
        gap: The longest pause within a visit.
    """

    def __init__(self, events: Events, horizon: int) -> None:
        self.events, self.horizon, self.gap = events, horizon, events.session_gap / horizon
        counts = (
            np.bincount(events.kind)
            if events.kind is not None and len(events.kinds) > 1
            else np.empty(0)
        )
        common = np.argsort(-counts, kind="stable")[:_MOST_KINDS]
        self.kinds = [events.kinds[code] for code in sorted(common)]
        self._kind = np.full(len(events.kinds), len(common), np.uint16)
        self._kind[sorted(common)] = range(len(common))
        age = _ages(events.time, events.now, horizon)
        self.span = float(age[events.time.searchsorted(events.now - events.span)])
        self.born = largest_by(events.item, age, len(events.items))
        rows = Rows(
            events.item,
            age,
            self.marks(events.kind, events.is_goal),
            self.weigh(events.strength),
            events.visit if "session" in events.columns else events.item[:0],
        )
        self.trails = trails_of(events.user, rows, events.people, len(events.items), self.gap)

    def marks(self, kind: Array | None, is_goal: Array | None) -> Array:
        if kind is None or not self.kinds:
            return np.empty(0, np.uint16) if is_goal is None else is_goal * np.uint16(GOAL)
        return self._kind[kind] << KIND | (True if is_goal is None else is_goal) * np.uint16(GOAL)

    def weigh(self, strength: Array | None) -> Array:
        if strength is None:
            return np.empty(0, np.float32)
        return np.sqrt(np.clip(strength / self.events.median_strength, 1e-3, 1e3), dtype=np.float32)

    @cached_property
    def firsts(self) -> Places:
        """Each person's first choice of each item."""
        starts, item, age, mark, _ = self.trails
        is_first = (mark & FIRST).astype(bool)
        before = np.append(np.int32(0), is_first.cumsum(dtype=np.int32))[starts].astype(np.int64)
        return Places.of(before, item[is_first], age[is_first], len(self.born))

    @cached_property
    def places(self) -> Places:
        """Every choice."""
        return Places.of(*self.trails[:3], len(self.born))

    @cached_property
    def opens_visit(self) -> Array:
        return (self.trails.mark & OPENS_VISIT).astype(bool)

    @cached_property
    def visit(self) -> Array:
        """A number for each choice's visit, rising along the trails."""
        return self.opens_visit.cumsum(dtype=np.int32) - 1

    @property
    def ties_half_life(self) -> float:
        """In horizons. What goes with what changes over years, even in a log whose trends last days."""
        return float(np.clip(YEAR / self.horizon, 1.5, 12))

    @cached_property
    def usual_pause(self) -> float:
        """From one choice to the next of the same visit. It is 0 in a log of baskets."""
        pauses = -np.diff(self.trails.age[-(2**20) :])[~self.opens_visit[-(2**20) :][1:]]
        return float(np.median(pauses)) if len(pauses) else self.gap / 30


def fading(*half_lives: float) -> Array:
    """For kernels: row ``step(age)`` has what is left at that age, for each half-life."""
    table = np.column_stack([fade(STEP_AGES, half_life) for half_life in half_lives]).astype(
        np.float32
    )
    return np.where(table < 1e-9, np.float32(0), table)  # keeps clear of slow denormal floats


STEP_AGES = ((np.arange(_STEPS) + 0.5) / _STEPS_PER_ROOT) ** 2


@helper
def step(age: Number) -> int:
    return min(int(np.sqrt(np.float32(age)) * _STEPS_PER_ROOT), _STEPS - 1)


@kernel
def _ages(time: Array, now: int, horizon: int) -> Array:
    age, ticks, later = np.empty(len(time)), 0, now
    for row in range(len(time) - 1, -1, -1):
        moment = min(time[row], now)
        ticks, later = ticks + min(later - moment, int(_LONGEST_SILENCE * horizon) + 1), moment
        age[row] = ticks / horizon
    return age
