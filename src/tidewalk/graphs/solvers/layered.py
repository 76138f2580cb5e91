"""Walk steps through user and session nodes, where those link only to items and tags.

Each one's value is gathered and handed straight on. It is never stored, so a block's working set
is two rows for each item and tag, however many users there are.
"""

from typing import NamedTuple

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.hashing import row_hashes
from tidewalk.graphs.graph import Link
from tidewalk.graphs.solvers.queries import Seeds
from tidewalk.graphs.transitions import Matrix, Transitions
from tidewalk.runtime.jit import Array, helper, kernel
from tidewalk.runtime.vectors import (
    Lanes,
    Rows,
    Vector,
    filled,
    flushed,
    lanes_above,
    larger_size,
    prefetch,
    rows_of,
)

_CACHED_BYTES = 2**22  # past this, rows come from main memory and are best asked for early
_AHEAD = np.uint64(16)
_FEW_ARCS = 16  # people with more are hardly ever alike


class PersonNodes(NamedTuple):
    """A row for each user or session node: its arcs out, and the values of the same arcs in."""

    leaving: Matrix
    entering: Array
    size: int


def first_steps(
    transitions: Transitions, dtype: type, incoming: bool = False, like: Matrix | None = None
) -> Matrix:
    """A row of arcs for each user or session node."""
    personal = range(transitions.graph.shared_size, transitions.graph.size)
    return transitions.matrix(dtype, incoming=incoming, keep=_is_personal, rows=personal, like=like)


def layered_matrices(
    transitions: Transitions, dtype: type, reverse: bool
) -> tuple[PersonNodes, Matrix]:
    """The arcs that touch people, and each item's or tag's incoming arcs from the other kind."""
    leaving = first_steps(transitions, dtype, reverse)
    entering = first_steps(transitions, dtype, not reverse, leaving).value
    tagging = transitions.matrix(
        dtype,
        incoming=not reverse,
        keep=lambda side: not _is_personal(side) and not _is_personal(side.flipped()),
        rows=range(transitions.graph.shared_size),
    )
    return PersonNodes(leaving, entering, len(leaving.starts) - 1), tagging


def in_sweeping_order(people: PersonNodes) -> PersonNodes:
    """The same steps through people, made cheaper. Rows are no longer those of the graph's nodes.

    All who have one arc, to the same node, become one row. People follow others with the same
    rarest neighbour, whose rows are then in the cache.
    """
    rarest, returning = _rarest_neighbours(people)
    linking, looped = np.flatnonzero(rarest >= 0), np.flatnonzero(returning)
    order = linking[rarest[linking].argsort(kind="stable")]
    (starts, column, share), loops = people.leaving, np.ones(len(looped), np.uint64)

    def reordered(of_arcs: Array, of_loops: Array) -> Array:
        taken = Ragged(starts.view(np.int64), of_arcs).take(order).values
        return np.append(taken, of_loops.astype(taken.dtype))

    ends = np.append(np.diff(starts)[order], loops).cumsum()
    leaving = Matrix(np.insert(ends, 0, 0), reordered(column, looped), reordered(share, loops))
    return PersonNodes(leaving, reordered(people.entering, returning[looped]), len(ends))


@kernel
def _rarest_neighbours(people: PersonNodes) -> tuple[Array, Array]:
    """A sort key for each person, or -1 with under two arcs, and what those give back to each node."""
    (starts, column, share), entering, size = people
    count = np.bincount(column)
    rarest, returning = np.full(size, -1), np.zeros(len(count))
    for person in range(size):
        first, end = starts[person], starts[person + 1]
        if end - first == 1:
            returning[column[first]] += share[first] * entering[first]
            continue
        for arc in range(first, end):
            key = count[column[arc]] << 32 | np.int64(column[arc])
            rarest[person] = key if arc == first else min(key, rarest[person])
    return rarest, returning


def landing_hashes(seeds: Seeds, leaving: Matrix, first_person: int) -> Array:
    """A hash for each query, which those share whose walks land alike on the same few items and tags."""
    starts, person = leaving.starts.view(np.int64), np.maximum(seeds.node - first_person, -1)
    is_small = (person >= 0) & (starts[person + 1] - starts[person] <= _FEW_ARCS)
    column, share = (
        Ragged(starts, one).take(np.where(is_small, person, -1)) for one in leaving[1:]
    )
    landing = row_hashes(*column, share.values)
    return row_hashes(seeds.starts, np.where(is_small, -1, seeds.node), landing, seeds.weight)


def _is_personal(side: Link) -> bool:
    return side.left_layer.stands_for == "user"


@helper
def gathered(total: Vector, matrix: Matrix, row: int, source: Rows, first_column: int) -> Vector:
    """``total`` plus what a row's arcs carry. ``source`` starts at ``first_column``."""
    for arc in range(matrix.starts[row], matrix.starts[row + 1]):
        total += source[matrix.column[arc] - first_column] * matrix.value[arc]
    return total


@kernel
def inject(seeds: Seeds, scale: float, leaving: Matrix, values: Array) -> None:
    """Add the seeds to the values of items and tags. Those on people first take one step."""
    for lane in range(len(seeds.starts) - 1):
        for entry in range(seeds.starts[lane], seeds.starts[lane + 1]):
            node, weight = seeds.node[entry], scale * seeds.weight[entry]
            if node < len(values):
                values[node, lane] += weight
                continue
            person = node - len(values)
            for arc in range(leaving.starts[person], leaving.starts[person + 1]):
                values[leaving.column[arc], lane] += weight * leaving.value[arc]


@kernel
def through_people(
    people: PersonNodes,
    first: int,
    last: int,
    values: Array,
    update: Array,
    tiny: float,
    lanes: Lanes,
) -> None:
    """Add to ``update`` what two steps by way of these people make of ``values``."""
    starts, column, share = people.leaving
    entering = people.entering
    source, target = rows_of(values, lanes), rows_of(update, lanes)
    zero = filled(source[0], 0)
    is_large, last_arc = values.nbytes > _CACHED_BYTES, np.uint64(len(column) - 1)
    for person in range(first, last):
        total = zero
        for arc in range(starts[person], starts[person + 1]):
            if is_large:
                soon = column[min(arc + _AHEAD, last_arc)]
                prefetch(source, soon)
                prefetch(target, soon)
            total += source[column[arc]] * entering[arc]
        total = flushed(total, tiny)
        if lanes_above(larger_size(total, zero), zero):
            for arc in range(starts[person], starts[person + 1]):
                target[column[arc]] += total * share[arc]
