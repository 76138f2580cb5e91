"""Prepare a log for ``auto``: put each person's events in order, and work out their ages."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from tidewalk.auto.features.trails import (
    FIRST,
    GOAL,
    KIND,
    OPENS_VISIT,
    EventColumns,
    Trails,
    trails_of,
)
from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.heavy_users import capped_weights, few
from tidewalk.data.timeline import fade
from tidewalk.durations import DAY, YEAR
from tidewalk.runtime.jit import Array, Number, helper, kernel

Result = TypeVar("Result")

_LONGEST_SILENCE = 0.5
_STEPS, _STEPS_PER_ROOT = 2048, 128  # ages are tabled finely when young, and up to 256 horizons
_MOST_KINDS = 6
_LEAD = 2
_SHARPNESS = 8  # steps merge by half once about nine in ten are simultaneous


class Pace(NamedTuple):
    """The typical timing of a log's visits.

    Attributes:
        pause: The usual time from one instant of a visit to the next.
        merging: From 0 in a log of single clicks to 1 in a log of baskets: how far things that are
            chosen one by one count as chosen at once, as the log would have them.
    """

    pause: float
    merging: float


class Places(NamedTuple):
    """Some choices of each person, and where each item is among them, newest first."""

    starts: Array
    item: Array
    age: Array
    person: Array
    of_item: Ragged

    @classmethod
    def of(cls, trails: Trails, items: int) -> "Places":
        starts, item, age, *_ = trails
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

    def where(self, is_kept: Array, kept: Trails) -> "Places":
        """The places of the ``kept`` choices, which need no sorting again."""
        starts, old = self.of_item.where(is_kept[self.of_item.values])
        of_item = Ragged(starts, (is_kept.cumsum(dtype=np.int32) - 1)[old])
        return Places(kept.starts, kept.item, kept.age, self.person[is_kept], of_item)


class Outline(NamedTuple):
    """What all the parts of a log must agree on, to give their choices the same ages and marks.

    Attributes:
        times: Ascending times of events, among them those at both ends of every long silence.
        interested: How many of the ``people`` have an event that is no goal.
    """

    times: Array
    people: int
    interested: int
    people_by_kind: dict[str, int]

    @classmethod
    def of(cls, events: Events) -> "Outline":
        interested, by_kind = events.user[:0], {}
        if events.is_goal is not None:
            interested = np.bincount(events.user[~events.is_goal])
        if events.kind is not None:
            people = np.bincount(distinct_pairs(events.kind, events.user).left).tolist()
            by_kind = dict(zip(events.kinds, people, strict=False))
        return cls(events.time, events.people, int(np.count_nonzero(interested)), by_kind)


class Parts(Protocol):
    """A log whose people are dealt into parts, which other processes may hold."""

    def __len__(self) -> int: ...

    def each(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Yield ``work(choices, *arguments)`` for each part's `Choices`."""


class Choices:
    """A log's choices as `Trails`, with the views of them that signals share.

    A long silence of the whole log, such as a shop's summer break, counts as half a horizon.

    These may be of one of a log's ``parts``. `each` and `total` then reach all of them.

    Attributes:
        kinds: The kinds of event that the most people have, if there are several. Any other is one past them.
        has_interest: Whether a crowd has events that are no goals.
        gap: The longest pause within a visit.
    """

    parts: Parts | None = None

    def __init__(self, events: Events, horizon: int, outline: Outline | None = None) -> None:
        self.events, self.horizon, self.gap = events, horizon, events.session_gap / horizon
        outline = outline or Outline.of(events)
        common = _common_kinds(events.kinds, outline)
        self.has_interest = outline.interested > few(outline.people)
        self.kinds = [events.kinds[code] for code in common]
        self._kind = np.full(len(events.kinds), len(common), np.uint16)
        self._kind[common] = range(len(common))
        # Between silences, ages run at the clock's pace.
        times, now = outline.times, events.now
        silent = np.flatnonzero(np.diff(times) > _LONGEST_SILENCE * horizon)
        ends = times[np.unique([0, *silent, *silent + 1, len(times) - 1])]
        silences = np.minimum([times[silent], times[silent + 1]], now)
        self._calendar = (
            _ages(ends, now, horizon, silences)[::-1],
            np.maximum(now - ends[::-1], 0) / DAY,
        )
        self.span = float(_ages(np.array([now - events.span]), now, horizon, silences)[0])
        age = _ages(events.time, now, horizon, silences)
        rows = EventColumns(
            events.item,
            age,
            self.marks(events.kind, events.is_goal),
            self.weigh(events.strength),
            events.visit if "session" in events.columns else events.item[:0],
        )
        self.trails = trails_of(events.user, rows, events.people, len(events.items), self.gap)

    @property
    def part_count(self) -> int:
        return len(self.parts or [self])

    def each(self, work: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """Yield ``work(choices, *arguments)`` for each part of the log. Keep results item-sized."""
        return self.parts.each(work, *arguments) if self.parts else iter([work(self, *arguments)])

    def total(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """The sum of what `each` yields. Tuples are added place by place."""
        return reduce(_added, self.each(work, *arguments))

    def forget_views(self) -> None:
        """Free the views that only building an index needs. Each is made again if it is asked for."""
        for name in "firsts", "_counted", "counted_days", "opens_visit", "visit":
            vars(self).pop(name, None)

    def days_ago(self, age: Array | float) -> Any:
        """How many days before the log's now these ages are."""
        return np.interp(age, *self._calendar)

    @cached_property
    def days(self) -> Array:
        """`days_ago` of each of the `trails`' choices."""
        return self.days_ago(self.trails.age).astype(np.float32)

    @cached_property
    def counted_days(self) -> Array:
        """`days_ago` of each of the `counted` choices."""
        return self.days_ago(self.counted.age).astype(np.float32)

    def marks(self, kind: Array | None, is_goal: Array | None) -> Array:
        """Pack each event's kind, and whether it is a goal, into the bits of `Trails.mark`."""
        if kind is None or not self.kinds:
            return np.empty(0, np.uint16) if is_goal is None else is_goal * np.uint16(GOAL)
        return self._kind[kind] << KIND | (True if is_goal is None else is_goal) * np.uint16(GOAL)

    def weigh(self, strength: Array | None) -> Array:
        """Each event's weight: the root of its strength over the median. Empty if there are none."""
        if strength is None:
            return np.empty(0, np.float32)
        return np.sqrt(np.clip(strength / self.events.median_strength, 1e-3, 1e3), dtype=np.float32)

    @cached_property
    def firsts(self) -> Places:
        """Each person's first choice of each item."""
        return Places.of(_kept(self.trails, (self.trails.mark & FIRST) > 0), len(self.events.items))

    @property
    def counted(self) -> Trails:
        """The choices that count for co-occurrence: all but those that would let a few outweigh the rest."""
        return self._counted[0]

    @property
    def places(self) -> Places:
        """The `counted` choices, indexed by item. `opens_visit` and `visit` are of the same choices."""
        return self._counted[1]

    @cached_property
    def _counted(self) -> tuple[Trails, Places]:
        every = Places.of(self.trails, len(self.events.items))
        if not few(self.events.people):
            return self.trails, every
        is_counted = _is_in_proportion(every)
        counted = _kept(self.trails, is_counted)
        visit = ((self.trails.mark & OPENS_VISIT) > 0).cumsum(dtype=np.int32)[is_counted]
        counted.mark[np.diff(visit, prepend=0) > 0] |= OPENS_VISIT
        return counted, every.where(is_counted, counted)

    @cached_property
    def opens_visit(self) -> Array:
        return (self.counted.mark & OPENS_VISIT).astype(bool)

    @cached_property
    def visit(self) -> Array:
        """A number for each choice's visit, rising along the trails."""
        return self.opens_visit.cumsum(dtype=np.int32) - 1

    @property
    def cooccurrence_half_life(self) -> float:
        """The half-life of item-to-item links, in horizons.

        What goes with what changes over years, even in a log whose trends last days.
        """
        return float(np.clip(YEAR / self.horizon, 1.5, 12))

    @cached_property
    def pace(self) -> Pace:
        """The log's `Pace`. Each person has one vote: their share of simultaneous choices, and last pause."""
        later, age = np.flatnonzero(~self.opens_visit)[-(2**20) :], self.counted.age
        person, pause = self.places.person[later], age[later - 1] - age[later]
        steps, tied = np.bincount(person), np.bincount(person, pause == 0)
        share = np.mean(tied[steps > 0] / steps[steps > 0]) if len(later) else 0
        pauses = pause[pause > 0][np.diff(person[pause > 0], append=-1) != 0]
        return Pace(
            float(np.median(pauses)) if len(pauses) else self.gap / 30, float(share**_SHARPNESS)
        )


def _added(first: Any, second: Any) -> Any:
    return tuple(map(_added, first, second)) if type(first) is tuple else first + second


def _common_kinds(kinds: tuple[str, ...], outline: Outline) -> Array:
    """The codes of the kinds that the most people have, if a crowd has more than one."""
    people = np.array([outline.people_by_kind.get(word, 0) for word in kinds], int)
    common = np.argsort(-people, kind="stable")[:_MOST_KINDS]
    common = np.sort(common[people[common] > few(outline.people)])
    return common if len(common) > 1 else common[:0]


def _kept(trails: Trails, is_kept: Array) -> Trails:
    """Some of the choices, without their strengths."""
    starts = np.append(np.int32(0), is_kept.cumsum(dtype=np.int32))[trails.starts].astype(np.int64)
    _, item, age, mark, strength = trails
    return Trails(starts, item[is_kept], age[is_kept], mark[is_kept], strength[:0])


def _is_in_proportion(every: Places) -> Array:
    """Marks all choices but repeats far beyond anyone else's, and the busiest people's earliest.

    Those few keep as many as the next busiest has.
    """
    sizes = np.diff(every.starts)
    is_kept, weight = (
        _is_within_lead(every.of_item, every.person, len(sizes)),
        capped_weights(sizes),
    )
    for person in np.flatnonzero(weight < 1):
        dropped = round(sizes[person] * (1 - weight[person]))
        is_kept[every.starts[person] :][:dropped] = False
    return is_kept


@kernel
def _is_within_lead(of_item: Ragged, person: Array, people: int) -> Array:
    """Marks the choices after which their person is at most `_LEAD` ahead of all others on that item."""
    is_within, count = np.empty(len(person), np.bool_), np.zeros(people, np.int32)
    for item in range(len(of_item.starts) - 1):
        leader, most, second = -1, 0, 0
        for entry in range(of_item.starts[item + 1] - 1, of_item.starts[item] - 1, -1):
            at = of_item.values[entry]
            who = person[at]
            is_within[at] = who != leader or most < second + _LEAD
            count[who] += is_within[at]
            if who != leader:
                second = max(second, min(most, count[who]))
            if count[who] > most:
                leader, most = who, count[who]
        for entry in range(of_item.starts[item], of_item.starts[item + 1]):
            count[person[of_item.values[entry]]] = 0
    return is_within


def fading(*half_lives: float) -> Array:
    """A decay table for kernels: row ``step(age)`` has what is left at that age, for each half-life."""
    table = np.column_stack([fade(STEP_AGES, half_life) for half_life in half_lives]).astype(
        np.float32
    )
    return np.where(table < 1e-9, np.float32(0), table)  # keeps clear of slow denormal floats


STEP_AGES = ((np.arange(_STEPS) + 0.5) / _STEPS_PER_ROOT) ** 2


@helper
def step(age: Number) -> int:
    """The row for an age in a `fading` table."""
    return min(int(np.sqrt(np.float32(age)) * _STEPS_PER_ROOT), _STEPS - 1)


def _ages(time: Array, now: int, horizon: int, silences: Array) -> Array:
    """The ages of ascending times, in horizons. ``silences`` has a row of starts and one of ends."""
    excess = np.maximum(silences[1] - silences[0] - int(_LONGEST_SILENCE * horizon) - 1, 0)
    ticks = now - np.minimum(time, now)
    stretches = np.diff(time.searchsorted(silences[0], "right"), prepend=0)
    ticks[: stretches.sum()] -= excess[::-1].cumsum()[::-1].repeat(stretches)
    return ticks / horizon
