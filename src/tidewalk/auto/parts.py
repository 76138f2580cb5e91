"""Short walks from a user's items to others. Each is linear, and takes one pass over the log."""

from typing import NamedTuple, Protocol

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.graphs.solvers.lanes import Lanes, filled, flushed, rows_of, zeros
from tidewalk.graphs.solvers.layered import People, through_people
from tidewalk.graphs.transitions import Matrix
from tidewalk.runtime.jit import Array, kernel

_FAINT = 1e-18  # keeps clear of denormal floats


class Part(Protocol):
    def __call__(self, history: Array, reverse: bool = False) -> Array:
        """Items by lanes, in and out. In reverse: what each item would give to these."""
        ...


class Through:
    """From an item to the groups that hold it, such as tags, and on to their items."""

    def __init__(self, members: Ragged, entering: Array, leaving: Array) -> None:
        self.members, self._weights = members, (as_weights(entering), as_weights(leaving))

    def __call__(self, history: Array, reverse: bool = False) -> Array:
        entering, leaving = self._weights[:: -1 if reverse else 1]
        matrix = Matrix(
            self.members.starts.view(np.uint64), self.members.values.view(np.uint32), leaving
        )
        scores = zeros(len(history), history.shape[1], np.float32)
        groups = People(matrix, entering, self.members.size)
        through_people(groups, 0, groups.size, history, scores, _FAINT, (0,) * history.shape[1])
        return scores


class Timelines(NamedTuple):
    """Every user's items in the order chosen. ``fade`` is what carries over from the one before."""

    item: Array
    entering: Array
    leaving: Array
    fade: Array


class Along:
    """From an item to what its users chose at about the same time.

    This is the link stream graph's walk along a user's chain, summed in closed form.
    """

    def __init__(self, lines: Timelines) -> None:
        self._lines = Timelines(lines.item, *map(as_weights, lines[1:]))

    def __call__(self, history: Array, reverse: bool = False) -> Array:
        lines, scores = self._lines, zeros(len(history), history.shape[1], np.float32)
        if reverse:
            lines = lines._replace(entering=lines.leaving, leaving=lines.entering)
        for backward in (False, True):
            _along(lines, backward, history, scores, (0,) * history.shape[1])
        return scores


def as_weights(values: Array) -> Array:
    return np.where(values < 1e-9, 0, values).astype(np.float32)


@kernel
def _along(lines: Timelines, backward: bool, history: Array, scores: Array, lanes: Lanes) -> None:
    item, entering, leaving, fade = lines
    source, target = rows_of(history, lanes), rows_of(scores, lanes)
    carried = filled(source[0], 0)
    for step in range(len(item)):
        at = len(item) - 1 - step if backward else step
        carried = carried * fade[at + 1 if backward else at]
        if step % 4 == 0:  # each step waits for the one before, so it is kept short
            carried = flushed(carried, _FAINT)
        target[item[at]] += carried * leaving[at]
        carried += source[item[at]] * entering[at]


@kernel
def reach(fade: Array, backward: bool) -> Array:
    """For each place on the timelines, the total that carries over to it from the others."""
    total, carried = np.empty(len(fade) - 1), 0.0
    for step in range(len(total)):
        at = len(total) - 1 - step if backward else step
        carried *= fade[at + 1 if backward else at]
        total[at] = carried
        carried += 1
    return total
