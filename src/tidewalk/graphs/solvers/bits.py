"""Bit sets of nodes, which are quick to visit in order."""

from typing import Any

import numpy as np

from tidewalk.graphs.solvers.queries import Readout, Seeds
from tidewalk.runtime.jit import Array, helper, kernel
from tidewalk.runtime.vectors import Lanes, filled, lowest_bit, rows_of

ONE = np.uint64(1)


def bit_sets(count: int, size: int) -> Array:
    return np.zeros((count, size // 64 + 1), np.uint64)


@helper
def set_bit(bits: Array, node: Any, value: bool) -> None:
    """Add the node if ``value`` is true, without a branch."""
    bits[node >> 6] |= np.uint64(value) << np.uint64(node & 63)


@helper
def has_bit(bits: Array, node: Any) -> bool:
    return bool(bits[node >> 6] >> np.uint64(node & 63) & ONE)


@kernel
def plant(
    seeds: Seeds, scale: float, values: Array, marked: Array, readout: Readout, scores: Array
) -> None:
    """Add the seeds to their nodes' values and scores, and mark those nodes."""
    for lane in range(len(seeds.starts) - 1):
        for entry in range(seeds.starts[lane], seeds.starts[lane + 1]):
            node = seeds.node[entry]
            if seeds.weight[entry]:
                values[node, lane] += scale * seeds.weight[entry]
                set_bit(marked, node, True)
                if node < len(readout.of_node):
                    scores[readout.of_node[node], lane] += scale * seeds.weight[entry]


@kernel
def clear_marked(values: Array, marked: Array, lanes: Lanes) -> None:
    rows = rows_of(values, lanes)
    for word in range(len(marked)):
        while marked[word]:
            rows[64 * word + lowest_bit(marked[word])] = filled(rows[0], 0)
            marked[word] &= marked[word] - ONE
