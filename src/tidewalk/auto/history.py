"""What one person's choices say: their distinct items, where those lead, and their traits."""

from typing import NamedTuple

import numpy as np

from tidewalk.auto.choices import Choices, Trails, step
from tidewalk.auto.index import OWN_HALF_LIVES, Tables
from tidewalk.data.grouping import Ragged
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array, Number, helper, subroutine
from tidewalk.runtime.vectors import Lanes, filled, rows_of, zeros

REACHED, HAD = 1, 2
_COUNTS = len(OWN_HALF_LIVES)
AGE, STRENGTH, _OLDEST = _COUNTS, _COUNTS + 1, _COUNTS + 2
"""Columns of `Scratch.own`, after its faded counts."""


class Histories(NamedTuple):
    """Query q is ``user[q]`` of ``log``, or -1, and then row q of ``newer``.

    In ``newer``, a negative strength marks an item that only stands in for a tag.
    """

    log: Trails
    cut: Number
    user: Array
    newer: Trails

    @classmethod
    def of_log(cls, log: Trails, cut: Number, user: Array) -> "Histories":
        return cls(
            log, np.float32(cut), user, Trails(*Ragged.empty(len(user)), log.age[:0], log.age[:0])
        )

    @classmethod
    def of_people(cls, choices: Choices, who: People) -> "Histories":
        own = cls.of_log(choices.trails, 0, who.code)
        if who.newer is None:
            return own
        if choices not in who.memo:
            newer = who.newer.with_tags_as_items(choices.events)
            rows = np.lexsort((newer.item, newer.time, newer.query))
            rows = rows[newer.item[rows] >= 0]
            strength = (
                np.ones(len(rows), np.float32)
                if newer.strength is None
                else choices.weigh(newer.strength[rows])
            )
            if newer.for_tag is not None:
                strength[newer.for_tag[rows] >= 0] *= -1
            starts = newer.query[rows].searchsorted(np.arange(who.size + 1))
            who.memo[choices] = Trails(
                starts, newer.item[rows], choices.age_of(newer.time[rows]), strength
            )
        return own._replace(newer=who.memo[choices])

    def take(self, queries: Array) -> "Histories":
        """``queries`` are consecutive."""
        first, end = queries[0], queries[-1] + 1
        newer = Trails(self.newer.starts[first : end + 1], *self.newer[1:])
        return Histories(self.log, self.cut, self.user[first:end], newer)


class Scratch(NamedTuple):
    """A thread's working arrays. Between queries, the first four are 0."""

    totals: Array
    state: Array
    group_totals: Array
    slot: Array
    reached: Array
    groups: Array
    items: Array
    own: Array
    rough: Array
    places: Array

    @classmethod
    def of(cls, tables: Tables) -> "Scratch":
        items, groups, width = len(tables.facts), len(tables.walk_of_group), tables.views.shape[1]
        return cls(
            zeros(items, width, np.float32),
            np.zeros(items, np.uint8),
            zeros(groups + 1, width, np.float32),
            np.zeros(items, np.int32),
            np.empty(items + 1, np.uint32),
            np.empty(groups + 1, np.int32),
            np.empty(items, np.int32),
            np.empty((items, _OLDEST + 1), np.float32),
            np.empty(items, np.float32),
            np.empty(items + 1, np.int32),
        )


@subroutine
def gather(
    histories: Histories, query: int, table: Array, scratch: Scratch
) -> tuple[int, int, float]:
    """Fill in ``items``, ``own`` and ``slot``. Gives the numbers of items and of choices, and the idle time.

    Ages count from the person's latest choice, so that someone who has been away keeps their taste.
    """
    log, cut, newer, user = histories.log, histories.cut, histories.newer, histories.user[query]
    first, end = (log.starts[user], log.starts[user + 1]) if user >= 0 else (0, 0)
    while end > first and log.age[end - 1] < cut:
        end -= 1
    new_first, new_end = newer.starts[query], newer.starts[query + 1]
    idle = min(
        log.age[end - 1] if end > first else np.inf,
        newer.age[new_end - 1] if new_end > new_first else np.inf,
    )
    slot_of, items, own, state = scratch.slot, scratch.items, scratch.own, scratch.state
    count = choices = 0
    while end > first or new_end > new_first:  # the two sets of rows, merged, newest first
        if end == first or (new_end > new_first and newer.age[new_end - 1] <= log.age[end - 1]):
            new_end -= 1
            item, age, strength = newer.item[new_end], newer.age[new_end], newer.strength[new_end]
        else:
            end -= 1
            item, age, strength = (
                log.item[end],
                log.age[end],
                log.strength[end] if len(log.strength) else np.float32(1),
            )
        age = np.float32(age - idle)
        if not slot_of[item]:
            items[count], slot_of[item] = item, count + 1
            for column in range(_COUNTS):
                own[count, column] = 0
            own[count, AGE], own[count, STRENGTH], own[count, _OLDEST] = age, 0, -1
            count += 1
        slot = slot_of[item] - 1
        own[slot, STRENGTH] = max(own[slot, STRENGTH], abs(strength))
        if strength > 0 and age != own[slot, _OLDEST]:
            state[item], own[slot, _OLDEST], choices, row = HAD, age, choices + 1, step(age)
            for column in range(_COUNTS):
                own[slot, column] += table[row, column]
    return count, choices, max(idle - cut, 0.0)


@helper
def _spread(starts, targets, weight, row, amount, totals, state, reached, count):  # type: ignore[no-untyped-def]
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        target = targets[entry]
        totals[target] += amount * weight[entry]
        reached[count], before = target, state[target]
        count += np.uint64(~before & REACHED)
        state[target] = before | REACHED
    return count


@subroutine
def walk(tables: Tables, items: int, scratch: Scratch, lanes: Lanes) -> tuple[Number, int]:
    """Follow every link and group from the gathered items. Gives how many items and groups are reached."""
    totals, group_totals = rows_of(scratch.totals, lanes), rows_of(scratch.group_totals, lanes)
    views, of_walk = rows_of(tables.views, lanes), rows_of(tables.lanes_of_walk, lanes)
    state, reached, own, size = scratch.state, scratch.reached, scratch.own, len(scratch.state)
    (starts, targets), weight = tables.links, tables.link_weight
    (group_starts, group_of), entering, walk_of_group = (
        tables.groups,
        tables.entering,
        tables.walk_of_group,
    )
    count, groups, met, first_lane = np.uint64(0), 0, scratch.groups, scratch.group_totals
    for slot in range(items):
        item = scratch.items[slot]
        amount = (views[step(own[slot, AGE])] + 1e-6) * own[slot, STRENGTH]
        for way in range((len(starts) - 1) // size):
            count = _spread(
                starts,
                targets,
                weight,
                way * size + item,
                amount * of_walk[way],
                totals,
                state,
                reached,
                count,
            )
        for entry in range(group_starts[item], group_starts[item + 1]):
            met[groups] = group = group_of[entry]
            way = walk_of_group[group]
            groups += entering[entry] > 0 and first_lane[group, 2 * way] == 0
            group_totals[group] += amount * of_walk[way] * entering[entry]
    (starts, targets), weight = tables.members, tables.member_weight
    for group in met[:groups]:
        count = _spread(
            starts, targets, weight, group, group_totals[group], totals, state, reached, count
        )
    return np.int64(count), groups


@subroutine
def clear(items: int, reached: int, groups: int, scratch: Scratch, lanes: Lanes) -> None:
    totals, group_totals = rows_of(scratch.totals, lanes), rows_of(scratch.group_totals, lanes)
    zero, state, slot = filled(totals[0], 0), scratch.state, scratch.slot
    for item in scratch.reached[:reached]:
        totals[item], state[item] = zero, 0
    for item in scratch.items[:items]:
        slot[item] = state[item] = 0
    for group in scratch.groups[:groups]:
        group_totals[group] = zero
