"""Hold the rows of one or more tables while they are parsed and filtered into events."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from tidewalk.data.frames import on_all_cores
from tidewalk.data.ids import Coded, as_text, stack_ids
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.errors import DataError, LimitError, quoted
from tidewalk.io.formats.table import MAX_CELL, Table
from tidewalk.io.parsing.numbers import is_blank
from tidewalk.io.parsing.tags import joined_tags
from tidewalk.io.schema.layout import resolve_columns
from tidewalk.io.schema.names import Roles, find_column
from tidewalk.io.schema.time_columns import time_cells
from tidewalk.runtime.jit import Array


class Rows:
    """Several tables read as one: gives each role's cells, and counts the rows dropped, by cause."""

    def __init__(
        self,
        tables: list[Table],
        roles: Roles,
        skip_bad: bool,
        inferred: InferredSchema | None = None,
        conditions: str = "",
    ) -> None:
        self.inferred = InferredSchema(inferred or {})
        self.notes: list[str] = []
        """What was decided from the values."""
        self.skip_bad = skip_bad
        # The table that shows most is judged first, and the others follow it.
        order = sorted(range(len(tables)), key=lambda k: tables[k].frame.shape[::-1], reverse=True)
        ready = {
            k: resolve_columns(tables[k], roles, self.inferred, self.notes, conditions)
            for k in order
        }
        self.replace_tables([ready[k][0] for k in sorted(ready)])
        self.columns = [ready[k][1] for k in sorted(ready)]
        self.aside: Array = np.zeros((), bool)
        """Marks the lines of guests' orders, which are not `kept`, and yet are no fault."""
        self.dropped: Counter[str] = Counter()
        self.faults: set[str] = set()
        """The causes that are something wrong with a row, and no choice."""

    def replace_tables(self, tables: list[Table]) -> None:
        """Start from these tables, with every row kept. They must have the roles' columns."""
        self.tables = tables
        self.ends = np.cumsum([len(table.frame) for table in tables])
        self.kept = np.ones(self.ends[-1], bool)

    @property
    def used(self) -> Array:
        """Marks the rows that are kept, or set `aside` as guests' orders."""
        return self.kept | self.aside

    def has(self, role: str) -> bool:
        return any(role in columns for columns in self.columns)

    def cells(self, role: str) -> pl.Series:
        """A role's cells from all the tables, dropped rows included."""
        names = [columns.get(role) for columns in self.columns]
        cells = self._stack(names, {"time": time_cells, "tags": _tag_cells}.get(role))
        too_long = pl.first().str.len_bytes() > MAX_CELL
        if cells.dtype == pl.String and on_all_cores(cells, too_long.any()).item():
            row = on_all_cores(cells, too_long).arg_true()[0]
            raise LimitError(f"{self.place(row)}: a cell is longer than {MAX_CELL:,} bytes.")
        return cells

    def named(self, name: str) -> pl.Series | None:
        """The column that the tables themselves call ``name``."""
        names = [find_column(name, table.frame.columns) for table in self.tables]
        return self._stack(names) if any(names) else None

    def spare_columns(self, lists: bool = False) -> list[str]:
        """The names of the columns that play no role, and hold plain cells or else ``lists`` of text."""
        used = {name for columns in self.columns for name in columns.values()}
        return [
            name
            for name, dtype in {
                n: t for one in self.tables for n, t in one.frame.schema.items()
            }.items()
            if name not in used and dtype not in (pl.Object, pl.Binary)
            if not dtype.is_nested() or (lists and dtype == pl.List(pl.String))
        ]

    def coded(self, role: str) -> Coded:
        return Coded.of(self.cells(role))

    def words(self, role: str) -> Coded:
        """A role's cells coded as text, whatever their type."""
        if (coded := self.coded(role)).ids.values.dtype == pl.String:
            return coded
        return Coded.from_labels(coded.codes, as_text(coded.ids.values))

    def place(self, row: int) -> str:
        """Where a row is in its source, for messages."""
        index = int(self.ends.searchsorted(row, side="right"))
        table = self.tables[index]
        return table.place(int(row - self.ends[index] + len(table.frame)))

    def drop(self, unwanted: Array, cause: str) -> None:
        if not unwanted.any():
            return
        if self.aside.ndim:
            self.aside &= ~unwanted
        if count := int(np.count_nonzero(unwanted & self.kept)):
            self.dropped[cause] += count
            self.kept &= ~unwanted

    def drop_faulty(self, bad: Array, cause: str) -> None:
        self.faults.add(cause)
        self.drop(bad, cause)

    def refuse(self, bad: Array, cause: str, complaint: Callable[[int], str]) -> None:
        """Stop at the first bad row, unless bad rows are to be skipped."""
        faulty = bad & self.kept
        if faulty.any() and not self.skip_bad:
            row, others = int(faulty.argmax()), int(faulty.sum()) - 1
            raise DataError(
                f"{self.place(row)}: {complaint(row)} To go on without this row"
                f"{f' and {others:,} more like it' if others else ''}, pass `skip_bad_rows=True`."
            )
        self.drop_faulty(bad, cause)

    def refuse_unread(self, role: str, cells: pl.Series, parsed: pl.Series, advice: str) -> None:
        """Refuse the rows whose cell holds something that did not parse."""
        if not parsed.has_nulls() or (parsed.is_null() == cells.is_null()).all():
            return
        unread = parsed.is_null().to_numpy(writable=True)
        unread[unread] = ~is_blank(cells.filter(unread)).to_numpy()
        if cells.dtype == pl.String:
            self.drop(unread & (cells == cells.name).fill_null(False).to_numpy(), "repeated header")
        self.refuse(
            unread,
            f"unreadable {role}",
            lambda row: f"cannot read the {role} {quoted(cells[row])}.{advice}",
        )

    def _stack(
        self, names: list[str | None], widen: Callable[[Table, str], pl.Series] | None = None
    ) -> pl.Series:
        parts = [
            None if name is None else widen(table, name) if widen else table.frame[name]
            for table, name in zip(self.tables, names, strict=True)
        ]
        stacked = next(part for part in parts if part is not None).clear()
        for table, part in zip(self.tables, parts, strict=True):
            if part is None:
                stacked = stacked.extend_constant(None, len(table.frame))
            else:
                stacked = stack_ids(stacked, part) if len(stacked) else part
        return stacked


def _tag_cells(table: Table, name: str) -> pl.Series:
    return joined_tags(table.frame[name])
