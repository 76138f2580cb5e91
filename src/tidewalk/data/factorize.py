"""Number a column's distinct values."""

import numpy as np
import polars as pl

from tidewalk.errors import DataError
from tidewalk.runtime.jit import Array, helper, kernel
from tidewalk.runtime.vectors import prefetch, rows_of

_CHUNK = 2**17  # rows whose hashes stay in the cache
_SMALLEST = 2**10
_SHIFT, _AHEAD, _CODE = np.uint64(24), np.uint64(24), np.uint64(2**32 - 1)


def factorize(column: pl.Series) -> tuple[Array, pl.Series]:
    """Codes into the column's distinct values, in order of appearance. Null is one of them."""
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        column = column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise DataError(
            f"Column {column.name!r} holds lists or records. Give each event a row, with one value in it."
        )
    codes, rows = np.empty(len(column), np.int32), np.empty(len(column), np.uint32)
    table, count = np.zeros((_SMALLEST, 2), np.uint64), 0
    for start in range(0, len(column), _CHUNK):
        # Two hashes, 96 bits in all, tell values apart at a fraction of the cost of comparing text.
        chunk = column.slice(start, _CHUNK)
        first, second = (chunk.hash(seed).to_numpy() for seed in (1, 2))
        table, count = _number(first, second, start, table, count, codes, rows)
    return codes, column[pl.Series(rows[:count])]


@kernel
def _number(
    first: Array, second: Array, start: int, table: Array, count: int, codes: Array, rows: Array
) -> tuple[Array, int]:
    """Fill ``codes`` for a chunk, and ``rows`` with each new value's first row.

    ``table`` is open-addressed: a hash, then half of another beside one more than the code.
    """
    row = 0
    while row < len(first):
        if 3 * count > len(table):
            table = _larger(table)
        entries, mask = rows_of(table, (0, 0)), np.uint64(len(table) - 1)
        end = min(len(first), row + len(table) // 2 - count)
        for at in range(np.uint64(row), np.uint64(end)):
            prefetch(entries, (first[min(at + _AHEAD, np.uint64(end - 1))] >> _SHIFT) & mask)
            one, two = first[at], second[at] & ~_CODE
            slot = (one >> _SHIFT) & mask
            while table[slot, 1] and (table[slot, 0] != one or table[slot, 1] & ~_CODE != two):
                slot = (slot + np.uint64(1)) & mask
            if not table[slot, 1]:
                rows[count], count = np.uint64(start) + at, count + 1
                table[slot, 0], table[slot, 1] = one, two | np.uint64(count)
            codes[np.uint64(start) + at] = np.int64(table[slot, 1] & _CODE) - 1
        row = end
    return table, count


@helper
def _larger(table: Array) -> Array:
    larger = np.zeros((2 * len(table), 2), np.uint64)
    mask = np.uint64(len(larger) - 1)
    for entry in range(len(table)):
        if table[entry, 1]:
            slot = (table[entry, 0] >> _SHIFT) & mask
            while larger[slot, 1]:
                slot = (slot + np.uint64(1)) & mask
            larger[slot, 0], larger[slot, 1] = table[entry, 0], table[entry, 1]
    return larger
