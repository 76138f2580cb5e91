"""PageRank on layered graphs, by sweeps over the items and tags alone.

With users and sessions passed through, what is left is a small system whose eigenvalues are real and
lie in [0, α²]. Sweep k is stretched to cancel the error at one eigenvalue z_k, and the z_k are Leja
points, which are near the best choice wherever the sweeps stop.
"""

from functools import cache, cached_property, partial

import numpy as np

from tidewalk.graphs.solvers.layered import (
    gathered,
    in_sweeping_order,
    inject,
    landing_hashes,
    layered_matrices,
    through_people,
)
from tidewalk.graphs.solvers.queries import (
    SMALLEST_SCORE,
    TINY,
    UNIT,
    Goal,
    Seeds,
    stopping,
    width_for,
)
from tidewalk.graphs.solvers.tiles import TILE, Tiles, through_tiles
from tidewalk.graphs.solvers.workspace import WIDEST, Workspace, wide_lanes
from tidewalk.graphs.transitions import Matrix, Transitions
from tidewalk.runtime.jit import Array, kernel
from tidewalk.runtime.on_demand import OnDemand
from tidewalk.runtime.threads import checkpoint
from tidewalk.runtime.vectors import Lanes, filled, flushed, larger_size, rows_of

_ROUNDING = 2**-8  # the most that half precision can move a score


class Sweeps:
    """The exact PageRank solver for layered graphs."""

    is_local = False

    def __init__(
        self,
        transitions: Transitions,
        damping: float,
        tolerance: float,
        dtype: type,
        reverse: bool = False,
    ) -> None:
        graph = transitions.graph
        self.dtype, self._damping = dtype, damping
        self._size, self._items = graph.shared_size, len(graph.item_of_node)
        self._outputs = self._size if reverse else self._items
        self._people, self._tagging = layered_matrices(transitions, dtype, reverse)
        self._settled, self._most_sweeps = stopping(damping, tolerance)
        self._workspace = Workspace(dtype, self._size, self._size, self._size - self._items, 2)
        self.lanes, self.workspace_bytes = wide_lanes(dtype, 2 * self._size)
        self._may_round = dtype is np.float32 and tolerance >= _ROUNDING and self.lanes == WIDEST
        self._tile_space = (
            Workspace(np.float32, *[self._size] * 2),
            Workspace(np.uint32, self._size, TILE),
        )
        self._reordered = OnDemand(partial(in_sweeping_order, self._people))

    def walk_hashes(self, seeds: Seeds) -> Array:
        """A hash for each query. Queries with the same one have the same scores."""
        return landing_hashes(seeds, self._people.leaving, self._size)

    def solve(self, seeds: Seeds, goal: Goal) -> Array:
        lanes = (0,) * width_for(seeds.size, self.lanes)
        arrays = values, update, tag_values, (least, change) = self._workspace.borrow(len(lanes))
        values.fill(0)
        tiles = self._tiles if len(lanes) == WIDEST else None
        people = self._people if tiles or len(lanes) == 1 else self._reordered()
        if tiles:
            kept = self._tile_space[0].borrow(WIDEST)
            halves = self._tile_space[1].borrow(WIDEST // 2)
            for array in kept:
                array.fill(0)
        least.fill(SMALLEST_SCORE * UNIT)
        squared, roots = self._damping**2, _leja_points()
        for sweep in range(self._most_sweeps):
            checkpoint()
            inject(seeds, (1 - self._damping) * UNIT, self._people.leaving, update)
            if sweep and tiles:
                through_tiles(self._people, tiles, values, update, (*kept,), (*halves,), lanes)
            elif sweep:
                through_people(people, 0, people.size, values, update, TINY, lanes)
            if len(tag_values):
                _through_tags(self._tagging, values, update, tag_values, lanes)
            stretch = 1 / (1 - squared * roots[sweep % len(roots)])
            _relax(values, update, stretch, least, change, lanes)
            if sweep:
                np.maximum(goal.least(values[: self._outputs]), SMALLEST_SCORE * UNIT, out=least)
                if change.max() * stretch <= self._settled:
                    break
        self._workspace.give_back(arrays)
        if tiles:
            self._tile_space[0].give_back(kept)
            self._tile_space[1].give_back(halves)
        return values[: self._outputs]

    @cached_property
    def _tiles(self) -> Tiles | None:
        return Tiles.of(self._people, self._size) if self._may_round else None


@cache
def _leja_points() -> list[float]:
    """Leja points on [0, 1]: each is as far as can be from those before.

    The first few are chosen: on real logs, nearly all of the error is at 1 or close to 0.
    """
    grid = (1 - np.cos(np.linspace(0, np.pi, 2049))) / 2
    points, distance = [0.0, 0.3, 1.0, 0.05], np.zeros(len(grid))
    for index in range(128):
        if index == len(points):
            points.append(float(grid[distance.argmax()]))
        distance += np.log(np.abs(grid - points[index]) + 1e-300)
    return points


@kernel
def _through_tags(
    tagging: Matrix, values: Array, update: Array, tag_values: Array, lanes: Lanes
) -> None:
    """Step between items and tags.

    Tags, items, then tags again: the symmetry is what keeps the eigenvalues real.
    """
    old, new, halfway = rows_of(values, lanes), rows_of(update, lanes), rows_of(tag_values, lanes)
    items = len(values) - len(tag_values)
    for tag in range(items, len(values)):
        halfway[tag - items] = flushed(gathered(new[tag], tagging, tag, old, 0), TINY)
    for item in range(items):
        new[item] = flushed(gathered(new[item], tagging, item, halfway, items), TINY)
    for tag in range(items, len(values)):
        new[tag] = gathered(new[tag], tagging, tag, new, 0)


@kernel
def _relax(
    values: Array, update: Array, stretch: float, least: Array, change: Array, lanes: Lanes
) -> None:
    """Move the values, clear the update, and find each lane's largest relative change."""
    old, new, floor = rows_of(values, lanes), rows_of(update, lanes), rows_of(least, lanes)[0]
    largest = zero = filled(floor, 0)
    for node in range(len(values)):
        step = new[node] - old[node]
        value = flushed(old[node] + step * stretch, TINY)
        old[node], new[node] = value, zero
        largest = larger_size(step / larger_size(value, floor), largest)
    rows_of(change, lanes)[0] = largest
