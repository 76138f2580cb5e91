"""Find the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence

from tidewalk.errors import DataError, LimitError, quoted
from tidewalk.io.formats.table import MAX_COLUMNS
from tidewalk.io.schema.names import Roles, distinct_names, find_column

Rows = Sequence[Sequence[str]]

SAMPLE_ROWS = 100


def used_width(cells: Sequence[str]) -> int:
    """The number of cells, less empty ones at the end."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def fit(rows: Rows, roles: Roles) -> tuple[int, ...]:
    """How well one way of splitting lines into cells suits the roles. Higher is better."""
    if roles.column_names:
        width = max(len(roles.column_names), _commonest_width(rows))
        fitting = [row for row in rows if used_width(row) <= width <= len(row)]
        # Of two separators that every line has, the later one lies within a cell, as in 7;Tea;4,50.
        return len(fitting), -sum(len(row[0]) for row in fitting), width
    known = max((roles.recognised(row) for row in rows if len(row) > 1), default=0)
    return known, _commonest_width(rows)


def find_header(rows: Rows, roles: Roles, source: str) -> tuple[list[str], int]:
    """Find the columns' names and the first row of data, skipping any title above the header."""
    start = int(bool(rows) and bool(re.fullmatch(r"sep=.?", "".join(rows[0]))))  # Excel's hint
    filled = [index for index, row in enumerate(rows) if index >= start and used_width(row)]
    if not filled:
        raise DataError(f"{source} is empty.")
    if max(map(len, rows)) > MAX_COLUMNS:
        raise LimitError(f"{source} has more than {MAX_COLUMNS:,} columns.")
    best = max(filled, key=lambda index: roles.recognised(rows[index]))
    is_header = roles.recognised(rows[best]) and not _has_values(rows[best])
    replaced = is_header and roles.recognised(rows[best]) > 1
    if roles.column_names and not (replaced and "columns" in roles.soft):
        # The names replace a header that the file has after all.
        if replaced:
            own = rows[best][: used_width(rows[best])]
            return names_for(roles.column_names, len(own), own), best + 1
        return names_for(roles.column_names, _commonest_width(rows[start:])), start
    if roles.recognised(rows[best]) < 2 and not is_header:
        width = _commonest_width(rows)
        best = next(index for index in filled if len(rows[index]) >= width)
        if _has_values(rows[best]):
            raise DataError(
                f"{source} has no header: it starts with {quoted(' '.join(rows[best]))}. "
                f"Name its {width} columns in order, as in {roles.columns_example}."
            )
    return distinct_names(rows[best][: used_width(rows[best])]), best + 1


def names_for(given: Sequence[str], width: int, own: Sequence[str] = ()) -> list[str]:
    """Name all of a table's columns from a list such as ``columns``.

    The given names are those of the first columns, unless a wider table has them all itself.
    """
    found = {find_column(name, own): name for name in given}
    if width > len(given) and None not in found:
        return distinct_names([found.get(name, "") for name in own])
    return distinct_names([*given, *[""] * (width - len(given))])


def _commonest_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _has_values(cells: Sequence[str]) -> bool:
    return any(re.match(r"\s*-?\d+([-/.:]\d|\s*$)", cell) for cell in cells)
