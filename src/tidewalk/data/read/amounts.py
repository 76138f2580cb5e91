"""What each row is worth: an SQL expression on the log's columns, such as price times quantity."""

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, Ids, as_text
from tidewalk.data.read.habits import Habits
from tidewalk.data.read.numbers import is_blank, parse_numbers
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.sql import QUOTING, row_expression
from tidewalk.errors import SettingError, nearest, quoted


def read_amounts(sql: str, rows: Rows, decimal: str | None) -> Coded:
    """Floats, coded so that they travel with the other columns. An empty cell gives an empty one."""
    expression = row_expression(sql, "--value")
    columns = {name: _column(name, rows, decimal) for name in expression.meta.root_names()}
    if not columns:
        raise SettingError(f"--value {quoted(sql)} names no column. {QUOTING}")
    try:
        amounts = pl.DataFrame(columns).select(expression).to_series()
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise SettingError(f"--value {quoted(sql)} cannot be used: {reason}. {QUOTING}") from error
    if not (amounts.dtype.is_numeric() or amounts.dtype == pl.Boolean):
        raise SettingError(f"--value {quoted(sql)} is not a number for each row.")
    amounts = amounts.cast(pl.Float64)
    rows.refuse(
        ~amounts.is_finite().fill_null(True).to_numpy(),
        "--value is not finite",
        lambda row: f"--value is {amounts[row]}, as when dividing by 0.",
    )
    codes = np.where(amounts.is_null().to_numpy(), -1, np.arange(len(amounts), dtype=np.int32))
    return Coded(codes, Ids(amounts))


def _column(name: str, rows: Rows, decimal: str | None) -> pl.Series:
    """By its own name or its role. A column of mostly numbers must hold nothing else."""
    cells = rows.named(name)
    if cells is None and rows.has(name.lower()):
        cells = rows.cells(name.lower())
    if cells is None:
        known = [*rows.tables[0].frame.columns, *rows.columns[0]]
        raise SettingError(
            f"--value names the column {quoted(name)}, which the log lacks. The nearest column is "
            f"{quoted(nearest(name, known))}. {QUOTING}"
        )
    if cells.name in (rows.columns[0].get("user"), rows.columns[0].get("item")):
        return as_text(cells)
    if cells.dtype == pl.Boolean or cells.dtype.is_temporal():
        return cells
    numbers = parse_numbers(cells, decimal, Habits(rows.habits))
    if 2 * numbers.count() < (~is_blank(cells)).sum():
        return as_text(cells).str.strip_chars()
    rows.refuse_unread(f"number in {quoted(cells.name)}:", cells, numbers, "")
    return numbers
