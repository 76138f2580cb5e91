"""Hash whole numbers, and rows of them, into 64 bits."""

import numpy as np

from tidewalk.runtime.jit import Array

_ODD = np.uint64(0x9E37_79B9_7F4A_7C15)


def mixed(hashes: Array, cells: Array) -> Array:
    """Mix a whole number into each 64-bit hash. Saved models hold the results."""
    hashes = (hashes ^ cells.astype(np.uint64)) * _ODD + _ODD
    return hashes ^ hashes >> np.uint64(29)


def row_hashes(starts: Array, *columns: Array) -> Array:
    """A hash of each ragged row's entries, in whatever order. Floats count by their bits."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for cells in columns:
        hashes = mixed(hashes, cells.view(f"u{cells.itemsize}"))
    # Mixed once more, so that rows whose entries have one sum do not meet.
    totals = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(mixed(hashes, np.array(_ODD)), out=totals[1:])
    return totals[starts[1:]] - totals[starts[:-1]]
