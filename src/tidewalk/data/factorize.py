"""Number a column's distinct values."""

from typing import Any

import numpy as np
import polars as pl

from tidewalk.errors import DataError
from tidewalk.runtime.jit import Array, helper, kernel

_CHUNK = 2**17  # rows whose hashes stay in the cache


def factorize(column: pl.Series) -> tuple[Array, pl.Series]:
    """Codes into the column's distinct values, in order of appearance. Null is one of them."""
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        column = column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise DataError(
            f"Column {column.name!r} holds lists or records. Give each event a row, with one value in it."
        )
    codes, rows = np.empty(len(column), np.int32), np.empty(len(column), np.uint32)
    table, count = np.zeros((1, 3), np.uint64), 0
    for start in range(0, len(column), _CHUNK):
        chunk, older = column.slice(start, _CHUNK), table[:0]
        if len(table) < 1.5 * (count + len(chunk)):
            older, table = (
                table,
                np.zeros((2 ** (2 * (count + len(chunk))).bit_length(), 3), np.uint64),
            )
        # Two 64-bit hashes tell values apart, at a fraction of the cost of comparing text.
        hashes = np.stack([chunk.hash(seed).to_numpy() for seed in (1, 2)])
        count = _number(hashes, start, older, table, count, codes, rows)
    return codes, column.gather(rows[:count])


@kernel
def _number(
    hashes: Array, start: int, older: Array, table: Array, count: int, codes: Array, rows: Array
) -> int:
    """``table`` is open-addressed: two hashes, and one more than the code. It takes over ``older``."""
    for entry in range(len(older)):
        if older[entry, 2]:
            slot = _slot(table, older[entry, 0], older[entry, 1])
            table[slot, 0], table[slot, 1], table[slot, 2] = (
                older[entry, 0],
                older[entry, 1],
                older[entry, 2],
            )
    for row in range(hashes.shape[1]):
        slot = _slot(table, hashes[0, row], hashes[1, row])
        if not table[slot, 2]:
            rows[count], count = start + row, count + 1
            table[slot, 0], table[slot, 1], table[slot, 2] = hashes[0, row], hashes[1, row], count
        codes[start + row] = table[slot, 2] - 1
    return count


@helper
def _slot(table: Array, one: Any, two: Any) -> Any:
    slot = np.int64(one >> np.uint64(24)) & (len(table) - 1)
    while table[slot, 2] and (table[slot, 0] != one or table[slot, 1] != two):
        slot = (slot + 1) & (len(table) - 1)
    return slot
