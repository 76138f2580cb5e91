"""Columns that tell a row's kind with a yes or a no, a date or a number of units."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded
from tidewalk.data.kinds import Role
from tidewalk.data.read.numbers import either_way
from tidewalk.data.read.vocabulary import spellings
from tidewalk.runtime.jit import Array

if TYPE_CHECKING:
    from tidewalk.data.read.rows import Rows

_UNITS = "(?:qty|quantity)"
_FLAGS = {
    Role.IGNORE: re.compile(rf"(is|{_UNITS})?(cancell?ed|voided)(at|on|date|{_UNITS})?"),
    Role.RETURN: re.compile(rf"(is|{_UNITS})?(refunded|returned)({_UNITS})?"),
    Role.AGAINST: re.compile(r"votedup|isrecommended|recommend(ed|s)?|dorecommend|recommendedind"),
}
_YES, _NO = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]
_REVIEWS = re.compile(r"review|rating|helpful|playtime|hours|text")


def flag_of(name: str) -> Role | None:
    """The role of the rows that such a column marks."""
    fits = (r for r, names in _FLAGS.items() if any(map(names.fullmatch, spellings(name))))
    return next(fits, None)


def flagged(rows: "Rows", quantity: Array | None) -> Iterator[tuple[str, Role, Array]]:
    """Each such column's name and role, and the rows that it marks."""
    names = dict.fromkeys(name for table in rows.tables for name in table.frame.columns)
    for name in names:
        if (role := flag_of(name)) is None:
            continue
        cells = rows.named(name)
        if cells is None or cells.dtype.is_nested() or cells.dtype == pl.Object:
            continue
        spelled = spellings(name)[-1]
        if re.search(_UNITS, spelled):
            units = either_way(cells, None).abs().to_numpy()
            yield name, role, (units > 0) & ~(units < (1 if quantity is None else np.abs(quantity)))
            continue
        column = Coded.of(cells)
        text = column.ids.text.str.to_lowercase()
        if spelled.endswith(("at", "on", "date")):
            marks = text.str.contains(r"[1-9].*\d")
        elif role != Role.AGAINST:
            marks = text.is_in(_YES)
        elif any(_REVIEWS.search(other.lower()) for other in names) or spelled == "votedup":
            marks = text.is_in(_NO)
        else:  # elsewhere it may say whether the shop had recommended the item
            continue
        yield name, role, np.append(marks.to_numpy(), False)[column.codes]
