"""Expressions over what is known of each item."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tidewalk.data.ids import as_text, id_text
from tidewalk.data.item_table import TRUTHS, Columns, spelling_among
from tidewalk.data.log import Events
from tidewalk.data.read.expressions import USES_TIMES, as_given, as_instants, evaluated
from tidewalk.data.read.habits import Habits
from tidewalk.data.read.names import find_column
from tidewalk.durations import DAY, to_datetime
from tidewalk.errors import SettingError, nearest, quoted
from tidewalk.ranking.popularity import Popularity
from tidewalk.ranking.selection import Boost
from tidewalk.runtime.jit import Array

_KEPT = 16  # expressions, whose results are as long as the catalogue
_LARGEST_BOOST = 1e30
_TODAY = re.compile(
    r"""(?i)('[^']*'|"[^"]*")|\b(current_date\b|current_timestamp\b|now *\( *\))( *[-+] *\d{1,5}\b)?"""
)
_QUOTED_FRACTION = re.compile(r"'-?\d+\.(\d*0)'")


class Boosted(NamedTuple):
    """``popularity`` then settles ties and fills lists. ``bad`` items have no usable factor."""

    boost: Boost
    popularity: Popularity
    bad: Array
    bad_factors: Array


class Attributes:
    """A row for each item of an inventory: its attributes, ``item``, ``title`` and ``group``."""

    def __init__(self, columns: Columns, popularity: Popularity, events: Events) -> None:
        self.columns = {name: cells.alias(name) for name, cells in columns.items()}
        self.popularity, self._events = popularity, events
        self._masks: dict[str, Array] = {}
        self._boosts: dict[str, Boosted] = {}

    def named(self, name: str, option: str) -> pl.Series:
        found = name if name in self.columns else spelling_among(name, self.columns)
        if found not in self.columns and not (found := find_column(name, list(self.columns)) or ""):
            advice = (
                f"The nearest attribute is {quoted(nearest(name, self.columns))}."
                if self.columns.keys() - {"item", "title", "group"}
                else "Attributes are the further columns of an item table: give one with --items."
            )
            as_text_advice = " If it is text, put it in single quotes." * (option != "--show")
            raise SettingError(
                f"{option} names {quoted(name)}, which is no attribute.{as_text_advice} {advice}"
            )
        return self.columns[found]

    def meeting(self, condition: str) -> Array:
        """A mask, which the caller must not change."""
        if (mask := self._masks.get(condition)) is None:
            verdict = self._values(condition, "--only-where")
            if verdict.dtype != pl.Boolean and verdict.count() and not _is_flag(verdict):
                raise SettingError(
                    f"--only-where {quoted(condition)} is not true or false for each item."
                )
            mask = _keep(
                self._masks, condition, verdict.cast(bool, strict=False).fill_null(False).to_numpy()
            )
        return mask

    def boost(self, expression: str) -> Boosted:
        if (found := self._boosts.get(expression)) is None:
            values = self._values(expression, "--boost")
            if not values.dtype.is_numeric() and values.count():
                raise SettingError(f"--boost {quoted(expression)} is not a number for each item.")
            given = values.cast(pl.Float64).fill_nan(None).fill_null(1).to_numpy()
            is_bad = (given < 0) | (given > _LARGEST_BOOST)
            factor, bad = np.where(is_bad, 0, given), np.flatnonzero(is_bad)
            found = Boosted(Boost(factor), self.popularity.times(factor), bad, given[bad])
            _keep(self._boosts, expression, found)
        return found

    def check_boost(self, expression: str, allowed: Array) -> None:
        """A bad factor matters only for an item that could be listed."""
        *_, bad, factor = self.boost(expression)
        if len(bad) and (is_met := allowed[bad]).any():
            item = self.columns["item"][int(bad[is_met][0])]
            raise SettingError(
                f"--boost {quoted(expression)} is {factor[is_met][0]:g} for the item {quoted(item)}. "
                "It must be finite and not negative."
            )

    def knows(self, rules: Mapping[str, Any]) -> bool:
        """Whether these rules' expressions are worked out already."""
        conditions, boost = rules.get("only_where", ()), rules.get("boost")
        return all(one in self._masks for one in conditions) and (
            boost is None or boost in self._boosts
        )

    def _values(self, sql: str, option: str) -> pl.Series:
        sql = _TODAY.sub(self._spelt_out, sql)
        values = evaluated(sql, option, lambda name: self._readings(name, sql, option))
        size = len(self.columns["item"])
        return values if len(values) == size else values.new_from_index(0, size)

    def _spelt_out(self, token: re.Match[str]) -> str:
        """Today is the log's, as for every other rule."""
        if token[1]:
            return token[0]
        moment = to_datetime(self._events.now + int((token[3] or "0").replace(" ", "")) * DAY)
        clock = "00:00:00" if token[2].lower() == "current_date" else f"{moment:%H:%M:%S}"
        return f"TIMESTAMP '{moment.date()} {clock}'"

    def _readings(self, name: str, sql: str, option: str) -> list[pl.Series]:
        cells = self.named(name, option)
        if not cells.count():
            return [cells.cast(dtype) for dtype in (pl.Float64, pl.String, pl.Boolean)]
        if cells.dtype == pl.Boolean:
            # As text, each takes the spelling of a 'Yes' or 'false' beside it.
            words = [word for word in re.findall(r"'(\w+)'", sql) if word.lower() in TRUTHS]
            spelling = {str(TRUTHS[word.lower()]).lower(): word for word in words}
            text = cells.cast(pl.String).replace(spelling)
            return [text] * bool(words) + [cells, cells.cast(pl.Float64)]
        is_id = cells.name in ("item", "title", "group")
        if cells.dtype.is_numeric() and not is_id and (cells.cast(pl.Float64).abs() < 2**53).all():
            # Floats, or 1 / 2 would be 0. As text, 9.9 takes the spelling of a '9.90' beside it.
            spelt = {id_text(float(m[0][1:-1])): m[0][1:-1] for m in _QUOTED_FRACTION.finditer(sql)}
            is_compared_with_text = "'" in sql
            texts = [as_text(cells).replace(spelt)] if is_compared_with_text else []
            return [cells.cast(pl.Float64), *[cells != 0] * _is_flag(cells), *texts]
        may_be_times = not is_id and USES_TIMES.search(sql)
        instants = (
            as_instants(cells, Habits(self._events.read_with.get("habits", {})), option)
            if may_be_times
            else []
        )
        return instants + as_given(cells, None, Habits(), is_id=is_id)


def _is_flag(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() and bool(cells.cast(pl.Float64).is_in([0.0, 1.0]).all())


def _keep(kept: dict[str, Any], key: str, value: Any) -> Any:
    if len(kept) >= _KEPT:
        kept.clear()
    kept[key] = value
    return value
