"""Measure how a table's columns depend on each other, from its first rows."""

import numpy as np
import polars as pl

from tidewalk.data.factorize import factorize
from tidewalk.data.grouping import largest_by
from tidewalk.data.ids import Coded, Ids, as_text, trimmed
from tidewalk.io.events.placeholders import PLACEHOLDERS
from tidewalk.io.formats.table import Table
from tidewalk.runtime.jit import Array

ENOUGH = 5  # repeats or orders, for a pattern to be more than chance
_ROWS = 5000  # in one piece, so that orders are whole
_IS_REAL = ~pl.first().str.to_lowercase().is_in(PLACEHOLDERS).fill_null(True)


class Sample:
    """A table's first rows as text, with null for cells that are empty or might be placeholders."""

    def __init__(self, table: Table) -> None:
        self.source, self._frame = table.name, table.frame.head(_ROWS)
        self.names = [name for name, dtype in table.frame.schema.items() if not dtype.is_nested()]
        self._cells: dict[str, pl.Series] = {}
        self._written: dict[str, pl.Series] = {}
        self._codes: dict[str, Coded] = {}

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._cells:
            self._cells[name] = self._coded(name).decoded().alias(name)
        return self._cells[name]

    def written(self, name: str) -> pl.Series:
        """A column's trimmed text, placeholders included."""
        if name not in self._written:
            self._written[name] = trimmed(_text(self._frame[name]))
        return self._written[name]

    def filled(self, name: str) -> int:
        return int(np.count_nonzero(self._coded(name).codes >= 0))

    def pairs(self, one: str, other: str) -> Array:
        """Two rows of codes: those of ``one`` and ``other``, in the rows that have both."""
        both = np.array([self._coded(one).codes, self._coded(other).codes])
        return both.compress(both.min(axis=0) >= 0, axis=1)

    def agreement(self, one: str, other: str) -> tuple[int, int]:
        """How often a value of ``one`` recurs with its usual ``other``, and how often at all."""
        ones, others = self.pairs(one, other)
        pairs, counts = np.unique(ones * _ROWS + others, return_counts=True)
        usual = largest_by(pairs // _ROWS, counts.astype(float), _ROWS)
        values = int(np.count_nonzero(usual))
        return int(usual.sum()) - values, len(ones) - values

    def determines(self, one: str, other: str, share: float = 0.9, repeats: int = 0) -> bool:
        """Whether ``one`` predicts ``other``, on the evidence of at least ``repeats`` repeated values."""
        agreeing, every = self.agreement(one, other)
        return every >= repeats and agreeing >= share * every

    def distinct(self, one: str, other: str) -> tuple[int, int]:
        """How many values each has, in the rows that have both."""
        ones, others = (int(np.count_nonzero(np.bincount(c))) for c in self.pairs(one, other))
        return ones, others

    def _coded(self, name: str) -> Coded:
        """A column as codes into its values, which are in no order."""
        if name not in self._codes:
            codes, values = factorize(self.written(name))
            is_real = values.to_frame().select(_IS_REAL).to_series().to_numpy()
            self._codes[name] = Coded(np.where(is_real[codes], codes, -1), Ids(values))
        return self._codes[name]


def _text(cells: pl.Series) -> pl.Series:
    """Cells as text. Times are simply cast, since spelling them as ids is slow."""
    is_quick = cells.dtype.is_temporal() and cells.dtype != pl.Duration
    return cells.cast(pl.String) if is_quick or cells.dtype == pl.Categorical else as_text(cells)
