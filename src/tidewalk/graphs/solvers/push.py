"""PageRank on any graph by forward push: pass on a node's residual wherever that is large.

Nodes that the walk barely reaches cost nothing. A push serves every lane, so users who were last
active at about the same time share most of the work. Each lane's threshold for a push falls, round
by round, until the scores that matter stop moving. On a graph of chains, walks whose first rounds show
that pushing would take longer are handed on to `Chains`.
"""

from collections.abc import Callable
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from tidewalk.graphs.solvers.bits import ONE, bit_sets, clear_marked, plant, set_bit
from tidewalk.graphs.solvers.chains import Chains
from tidewalk.graphs.solvers.queries import (
    SMALLEST_SCORE,
    TINY,
    UNIT,
    Goal,
    Readout,
    Seeds,
    stopping,
    width_for,
)
from tidewalk.graphs.solvers.workspace import Workspace, narrow_lanes
from tidewalk.graphs.transitions import Matrix
from tidewalk.runtime.jit import Array, Number, kernel
from tidewalk.runtime.on_demand import OnDemand
from tidewalk.runtime.threads import checkpoint
from tidewalk.runtime.vectors import (
    Lanes,
    filled,
    flushed,
    highest_bit,
    lanes_above,
    larger_size,
    lowest_bit,
    rows_of,
)

_FIRST_THRESHOLD = 4e-6
FALL = 4
_SCATTERED = FALL**3  # dozens of seeds put many items one step away, so lists settle sooner
# When the threshold falls by FALL, what is still unpushed is worth about this many times the
# round's gain, and goes to much the same items. Counting it cuts the error by a factor of four.
REMAINDER = 0.7
_ARCS_PER_CALL = 5_000_000  # so that Ctrl-C is noticed between calls
# The arcs that may be pushed by the end of each round, as shares of what `Chains` would cost. A walk's
# first round is about a tenth of its work, and each of the next few about doubles the total.
_ALLOWED = (0.1, 0.25, 0.5, 1, 2)
_LEAST_COST = 500_000  # so that walks on a small graph seldom wait for `Chains` to compile


class _State(NamedTuple):
    left: Array
    gain: Array
    threshold: Array
    due: Array
    touched: Array


class Push:
    """The forward-push solver. In its arrays, ``left`` is each node's residual."""

    is_local = True

    def __init__(
        self,
        matrix: Matrix,
        readout: Readout,
        damping: float,
        tolerance: float,
        dtype: type,
        scattered: bool = False,
        chains: Callable[[], Chains] | None = None,
        chains_cost: float = np.inf,
    ) -> None:
        self._matrix, self._readout = matrix, readout
        self.dtype, self._damping, self._tolerance = dtype, damping, tolerance
        self._first_threshold = _FIRST_THRESHOLD * (_SCATTERED if scattered else 1)
        self._size = len(matrix.starts) - 1
        self._chains = chains and OnDemand(chains)
        self._allowed = [share * max(_LEAST_COST, chains_cost) for share in _ALLOWED]
        self._workspace = Workspace(dtype, self._size, readout.size, readout.size, 4)
        self.lanes, self.workspace_bytes = narrow_lanes(dtype, self._size + 2 * readout.size)

    def solve(self, seeds: Seeds, goal: Goal) -> Array:
        lanes = (0,) * width_for(seeds.size, self.lanes)
        arrays = self._workspace.borrow(len(lanes))
        left, gain, scores, (threshold, least, weight, change) = arrays
        state = _State(left, gain, threshold, *bit_sets(2, self._size))
        scores.fill(0)
        plant(seeds, (1 - self._damping) * UNIT, left, state.touched, self._readout, scores)
        threshold.fill(self._first_threshold * UNIT)
        least.fill(SMALLEST_SCORE * UNIT)
        weight.fill(1)
        weight[seeds.size :] = 0
        pushed = 0
        for allowed in chain(self._allowed, repeat(self._allowed[-1])):
            _find_due(state, lanes)
            is_due = True
            while is_due and pushed < allowed:
                checkpoint()
                most = int(min(allowed - pushed, _ARCS_PER_CALL)) + 1
                is_due, arcs = _push(self._matrix, self._readout.of_node, state, most, lanes)
                pushed += arcs
            if is_due:
                self._finish_by_chains(arrays, state.touched, goal)
                break
            _collect(gain, weight, scores, least, change, lanes)
            if not _plan_round(
                goal.least(scores), change, self._tolerance, least, threshold, weight
            ):
                break
        clear_marked(left, state.touched, lanes)
        self._workspace.give_back(arrays)
        return scores

    def _finish_by_chains(self, arrays: list[Array], touched: Array, goal: Goal) -> None:
        assert self._chains
        left, gain, scores, (_, least, weight, change) = arrays
        np.minimum(weight, 1, out=weight)
        settled, most = stopping(self._damping, self._tolerance)
        lanes, passes = (0,) * len(weight), self._chains().passes(left, touched, gain)
        for earlier, _ in enumerate(islice(passes, most)):
            _collect(gain, weight, scores, least, change, lanes)
            np.maximum(goal.least(scores), SMALLEST_SCORE * UNIT, out=least)
            # What was left on items reaches other items only in the second pass.
            if earlier and change.max() <= settled:
                break
        left[len(self._readout.of_node) :] = 0


@kernel
def _plan_round(
    lowest: Array, change: Array, tolerance: float, least: Array, threshold: Array, weight: Array
) -> bool:
    """Set each lane's next threshold, and what its gain will weigh: 0 once the lane is done."""
    for lane in range(len(weight)):
        least[lane] = max(lowest[lane], SMALLEST_SCORE * UNIT)
        if weight[lane] != 1:
            weight[lane], threshold[lane] = 0, np.inf
            continue
        # The next round gains under half of this one, and leaves a fraction of that as error.
        if change[lane] <= 7 * tolerance and threshold[lane] <= 4 * tolerance * least[lane]:
            weight[lane] += REMAINDER
        threshold[lane] /= FALL**2 if threshold[lane] > least[lane] else FALL
    return bool(weight.any())


@kernel
def _find_due(state: _State, lanes: Lanes) -> None:
    left, threshold = rows_of(state.left, lanes), rows_of(state.threshold, lanes)[0]
    for word, bits in enumerate(state.touched):
        while bits:
            node = 64 * word + lowest_bit(bits)
            bits &= bits - ONE
            set_bit(state.due, node, lanes_above(left[node], threshold) != 0)


@kernel
def _push(
    matrix: Matrix, output_of: Array, state: _State, most: int, lanes: Lanes
) -> tuple[bool, Number]:
    """Go down and up through the nodes that are due. Whether some may still be, and the arcs pushed."""
    starts, column, share = matrix
    due, touched = state.due, state.touched
    left, gain = rows_of(state.left, lanes), rows_of(state.gain, lanes)
    threshold = rows_of(state.threshold, lanes)[0]
    work, upward = np.int64(0), False
    while work < most or upward:
        before = work
        for position in range(len(due)):
            word = position if upward else len(due) - 1 - position
            while due[word]:
                bit = lowest_bit(due[word]) if upward else highest_bit(due[word])
                due[word] ^= ONE << np.uint64(bit)
                node = 64 * word + bit
                amount = flushed(left[node], TINY)
                left[node] = filled(amount, 0)
                for arc in range(starts[node], starts[node + 1]):
                    target = np.int64(column[arc])
                    arriving = amount * share[arc]
                    total = left[target] + arriving
                    left[target] = total
                    set_bit(touched, target, True)
                    set_bit(due, target, lanes_above(total, threshold) != 0)
                    if target < len(output_of):
                        gain[output_of[target]] += arriving
                work += np.int64(starts[node + 1] - starts[node]) + 1
        if work == before:
            return False, work
        upward = not upward
    return True, work


@kernel
def _collect(
    gain: Array, weight: Array, scores: Array, least: Array, change: Array, lanes: Lanes
) -> None:
    """Move a round's gain into the scores, and find each lane's largest relative change."""
    new, total = rows_of(gain, lanes), rows_of(scores, lanes)
    factor, floor = rows_of(weight, lanes)[0], rows_of(least, lanes)[0]
    largest = zero = filled(floor, 0)
    for row in range(len(scores)):
        if lanes_above(larger_size(new[row], zero), zero):
            step = new[row] * factor
            new[row] = zero
            total[row] += step
            largest = larger_size(step / larger_size(total[row], floor), largest)
    rows_of(change, lanes)[0] = largest
