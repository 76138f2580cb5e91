"""Copy an order's fields to all its lines, where an export has them on the first line only."""

from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.data.kinds import Role
from tidewalk.errors import quoted
from tidewalk.io.events.placeholders import placeholders_in
from tidewalk.io.formats.table import Table
from tidewalk.io.parsing.numbers import BLANKS
from tidewalk.io.schema.flags import flag_of
from tidewalk.io.schema.time_columns import time_parts
from tidewalk.io.schema.vocabulary import KIND_NAMES, STATUS_NAMES, is_called, plain
from tidewalk.runtime.jit import Array

_KINDS, _STATUSES = set(KIND_NAMES), set(STATUS_NAMES)
_FEWEST_LINES = 5


def with_order_fields(
    table: Table,
    columns: dict[str, str],
    inferred: InferredSchema,
    notes: list[str],
    conditions: str,
) -> Table:
    """Fill empty cells with their order's value, if it has just one."""
    frame = table.frame
    always = []
    if has_orders := "basket" in columns or _has_bare_lines(frame, columns, inferred):
        always = [columns[r] for r in ("basket", "user", "session", "time") if r in columns]
        always += [*inferred.listed("user stand-ins"), *time_parts(table)]
    elif "user" not in columns:
        return table
    of_lines = [columns.get(role) for role in ("item", "title", "tags", "quantity", "rating")]
    empty = {
        name: blank.to_numpy()
        for name, dtype in frame.schema.items()
        if name not in of_lines and not dtype.is_nested() and dtype != pl.Object
        if name in always
        or is_called(name, _STATUSES)
        or flag_of(name) in (Role.IGNORE, Role.RETURN)
        or (has_orders and (name == columns.get("kind") or is_called(name, _KINDS)))
        or (has_orders and plain(name) in plain(conditions))
        if 0 < (blank := _is_empty(frame[name])).sum() < len(frame)
    }
    if not empty:
        return table
    order, filled = (_orders if has_orders else _implied_orders)(frame, columns), []
    for name, gaps in empty.items():
        source = np.full(order.max() + 2, -1)
        valued = np.flatnonzero(~gaps & (order >= 0))
        source[order[valued]] = valued
        wanting = gaps & (source[order] >= 0)
        if not wanting.any() or not (
            name in always or _is_order_field(name, order, valued, inferred)
        ):
            continue
        differs = (
            frame[name].gather(valued) != frame[name].gather(source[order[valued]])
        ).to_numpy()
        source[order[valued[differs]]] = -1
        if (wanting := wanting & (source[order] >= 0)).any():
            filled.append(
                frame[name].gather(np.where(wanting, source[order], np.arange(len(order))))
            )
    if filled:
        notes.append(
            f"An order's {', '.join(quoted(cells.name) for cells in filled)} on one line "
            "holds for all its lines. `basket_col='none'` turns this off."
        )
    return replace(table, frame=frame.with_columns(filled))


def _is_empty(cells: pl.Series) -> pl.Series:
    """Mark empty cells, in any of the spellings that the first rows use."""
    if cells.dtype != pl.String:
        return cells.is_null()
    sample = {"", *cells.head(1000).drop_nulls().to_list()}
    blanks = (cells == cell for cell in sample if cell.strip().lower() in BLANKS)
    return reduce(or_, blanks).fill_null(True)


def _bare_lines(frame: pl.DataFrame, columns: dict[str, str]) -> Array:
    """Marks the rows with an item, and no order, user or time."""
    bare = ~_is_empty(frame[columns["item"]])
    for role in filter(columns.__contains__, ("basket", "user", "time")):
        bare &= _is_empty(frame[columns[role]])
    return bare.to_numpy()


def _has_bare_lines(frame: pl.DataFrame, columns: dict[str, str], inferred: InferredSchema) -> bool:
    """Whether rows with only an item continue the order above. It takes many to show that."""
    head = frame.head(1000)
    if "bare lines" not in inferred and _is_empty(head[columns["time"]]).any():
        bare = _bare_lines(head, columns)
        if bare.sum() >= max(_FEWEST_LINES, len(bare) / 10) and not bare[0]:
            inferred["bare lines"] = "continue"
    return "bare lines" in inferred


def _orders(frame: pl.DataFrame, columns: dict[str, str]) -> Array:
    """Each row's order, or -1."""
    row = np.arange(len(frame))
    above = np.maximum.accumulate(np.where(_bare_lines(frame, columns), 0, row))
    if "basket" not in columns:
        return above
    orders = Coded.of(frame[columns["basket"]])
    return np.where(np.isin(orders.codes, placeholders_in(orders.ids)), -1, orders.codes)[above]


def _implied_orders(frame: pl.DataFrame, columns: dict[str, str]) -> Array:
    """Each row's order, where no column says: adjacent rows of one user and time are one order."""
    user, time = pl.col(columns["user"]), pl.col(columns["time"])
    order = pl.when(user.is_not_null()).then(pl.struct(user, time).rle_id().cast(pl.Int64))
    return frame.select(order.fill_null(-1)).to_series().to_numpy()


def _is_order_field(name: str, order: Array, valued: Array, inferred: InferredSchema) -> bool:
    """Whether a partly empty column belongs to the order, and not to its lines.

    A line's own status may be empty too, but it is not on just one line of nearly every order.
    """
    question = f"whose {name}"
    if question not in inferred:
        known = np.flatnonzero(order >= 0)
        numbers, first = np.unique(order[known], return_index=True)
        is_once = np.bincount(order[valued]).max() == 1
        is_on_first = np.isin(valued, known[first]).all()
        has_more = np.count_nonzero(np.bincount(order[known])[order[valued]] > 1)
        is_dated = plain(name).endswith(("at", "date", "on"))
        is_order_field = is_once and (
            len(valued) >= 0.8 * len(numbers) or (is_on_first and (has_more >= 3 or is_dated))
        )
        inferred[question] = "order" if is_order_field else "line"
    return inferred[question] == "order"
