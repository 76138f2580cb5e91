"""Cases to learn from: histories at a cut-off, and the items that came after."""

from typing import NamedTuple

import numpy as np

from tidewalk.auto.choices import Choices
from tidewalk.auto.queries import Queries
from tidewalk.auto.trails import FIRST_GOAL, GOAL, Trails
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.runtime.jit import Array, kernel


class Cases(NamedTuple):
    queries: Queries
    relevant: Ragged


def horizon_cases(
    choices: Choices, cut: float, repeats: bool, most: int, random: np.random.Generator
) -> Cases:
    """People with choices before ``cut``, and all their goals in the horizon after it."""
    starts, item, age, *_ = choices.trails
    goal, person = _goals(choices.trails, choices.born, cut, max(cut - 1, 0), repeats)
    people = np.unique(person)
    people = np.sort(random.permutation(people[age[starts[people]] >= cut])[:most])
    case = np.full(len(starts), -1, np.int32)
    case[people] = np.arange(len(people))
    is_drawn = case[person] >= 0
    pairs = distinct_pairs(case[person[is_drawn]], item[goal[is_drawn]])
    end = _ends(age, starts[people], starts[people + 1], np.full(len(people), cut))
    return Cases(
        Queries.of_log(starts[people], end), Ragged.from_keys(pairs.left, pairs.right, len(people))
    )


def next_cases(
    choices: Choices, cut: float, repeats: bool, most: int, random: np.random.Generator
) -> Cases:
    """Single goals after ``cut``, each with all that its person chose earlier, and any rest of its basket."""
    starts, item, age, mark, _ = choices.trails
    goal, person = _goals(choices.trails, choices.born, cut, max(cut - 1, 0), repeats)
    drawn = random.permutation(len(goal))[: 3 * most]
    goal, first, last = goal[drawn], starts[person[drawn]], starts[person[drawn] + 1]
    before, through = (
        _ends(age, first, last, moment) for moment in (np.nextafter(age[goal], np.inf), age[goal])
    )
    # Where baskets are not all there is, a basket's items are also what came next.
    is_all_baskets = not choices.usual_pause and choices.events.is_goal is None
    completes = _has_other_goals(item, mark, before, through, goal) & (
        is_all_baskets | (random.random(len(goal)) < 0.5)
    )
    end = np.where(completes, through, before)
    kept = np.flatnonzero(end > first)[:most]
    hidden = np.where(completes, item[goal], np.int32(-1))
    relevant = Ragged(np.arange(len(kept) + 1), item[goal[kept]])
    return Cases(Queries.of_log(first[kept], end[kept], hidden[kept]), relevant)


@kernel
def _goals(
    trails: Trails, born: Array, cut: float, until: float, repeats: bool
) -> tuple[Array, Array]:
    """The places and people of goals between two ages, on items known at the cut. Strays have age 0."""
    starts, items, ages, marks, _ = trails
    places, people, count = np.empty(len(items), np.int32), np.empty(len(items), np.int32), 0
    for person in range(len(starts) - 1):
        for at in range(starts[person], starts[person + 1]):
            if (
                until < ages[at] < cut
                and marks[at] & (GOAL if repeats else FIRST_GOAL)
                and born[items[at]] >= cut
            ):
                places[count], people[count], count = at, person, count + 1
    return places[:count], people[:count]


@kernel
def _ends(age: Array, first: Array, end: Array, least: Array) -> Array:
    """Where each stretch's choices of at least that age end."""
    ends = end.copy()
    for case in range(len(ends)):
        while ends[case] > first[case] and age[ends[case] - 1] < least[case]:
            ends[case] -= 1
    return ends


@kernel
def _has_other_goals(item: Array, mark: Array, first: Array, end: Array, goal: Array) -> Array:
    found = np.zeros(len(goal), np.bool_)
    for case in range(len(goal)):
        for at in range(first[case], end[case]):
            if mark[at] & GOAL and item[at] != item[goal[case]]:
                found[case] = True
                break
    return found
