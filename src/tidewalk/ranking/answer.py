"""The lists for a query, and their rows as a table or as records."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, Library
from tidewalk.data.ids import pick
from tidewalk.data.result_frames import Column, frame_of
from tidewalk.errors import TidewalkWarning
from tidewalk.ranking.explain.wording import REASON_COLUMNS, Reason
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.selection import Lists
from tidewalk.runtime.jit import Array

_OWN_COLUMNS = {"user", "similar", "together", "rank", "score", "source", "baskets", "item_baskets"}
_OWN_COLUMNS |= {*REASON_COLUMNS, "list"}
_SOURCES = ["popular", "model", "pinned", "explore"]
_SOURCE_NAMES = pl.Series(_SOURCES)


def shown_as(attribute: str) -> str:
    """The column for a shown attribute. Most databases take "Source" and "source" for one name."""
    return f"item_{attribute}" if attribute.lower() in _OWN_COLUMNS else attribute


@dataclass(frozen=True)
class Answer:
    """The lists for a query, with what is needed to output them as rows.

    ``lists`` hold codes into ``inventory``. ``reasons`` has a `Reason` for each slot.

    Attributes:
        popularity: What each slot shows as its score if it was filled, in place of 0.
        shown: The attributes that rows have, over the inventory.
        why_empty: Which rule left a list with nothing.
        boost: What each slot's score was multiplied by.
        pinned: The items that are in a list only where the rule ``pin`` put them. They score 0.
        features: By name, the ranker's inputs for each slot, or NaN where it had no such input.
        explored: Marks the slots of the rule ``explore``. They score 0.
    """

    lists: Lists
    inventory: Inventory
    offset: int = 0
    reasons: Any = None
    popularity: Array | None = None
    shown: Mapping[str, pl.Series] = field(default_factory=dict)
    why_empty: str | None = None
    boost: Array | None = None
    pinned: Sequence[int] = ()
    features: Mapping[str, Array] = field(default_factory=dict)
    explored: Array | None = None

    @classmethod
    def joined(cls, parts: list["Answer"], queries: list[Array]) -> "Answer":
        """Merge answers in query order. ``parts[k]`` has the lists of ``queries[k]``."""
        order, width = np.concatenate(queries).argsort(), max(p.lists.item.shape[1] for p in parts)

        def stacked(of_slots: Iterable[Array], padding: Any = 0) -> Array:
            padded = [
                np.pad(
                    one,
                    [(0, 0), (0, width - one.shape[1]), (0, 0)][: one.ndim],
                    constant_values=padding,
                )
                if one.shape[1] < width
                else one
                for one in of_slots
            ]
            return np.concatenate(padded)[order]

        items, scores = zip(*(part.lists for part in parts), strict=True)
        features = {
            name: stacked(part.features.get(name, part.lists.score * np.nan) for part in parts)
            for name in dict.fromkeys(name for part in parts for name in part.features)
        }
        optional: dict[str, Any] = {
            name: stacked(getattr(part, name) for part in parts)
            for name in ("reasons", "popularity", "boost", "explored")
            if all(getattr(part, name) is not None for part in parts)
        }
        return replace(
            parts[0],
            lists=Lists(stacked(items, -1), stacked(scores)),
            features=features,
            why_empty=next((part.why_empty for part in parts if part.why_empty), None),
            **optional,
        )

    def warn_if_empty(self) -> None:
        if self.why_empty:
            warnings.warn(self.why_empty, TidewalkWarning, stacklevel=3)

    def to_frame(
        self, key: pl.Series | None, column: str = "item", library: Library = "polars"
    ) -> Frame:
        """The lists as a table, with a row for each listed item, headed by its list's ``key``."""
        self.warn_if_empty()
        inventory, is_listed = self.inventory, self.lists.item >= 0
        item, listed = self.lists.item[is_listed], inventory.ids.values.alias(column)
        columns = slot_columns(self.lists, key, listed, self.offset, self.pinned, self.explored)
        if self.popularity is not None:
            score = self.lists.score[is_listed]
            columns["score"] = np.where(score > 0, score, self.popularity[is_listed])
        if inventory.titles is not None:
            columns["title"] = pick(inventory.titles, item)
        columns |= {name: _flat(pick(cells, item)) for name, cells in self.shown.items()}
        if self.reasons is not None:
            for name, cells in zip(REASON_COLUMNS, self.reasons[is_listed].T, strict=True):
                columns[name] = pl.Series(cells.tolist(), dtype=pl.String)
        for name, values in self.features.items():
            columns[name] = pl.Series(values[is_listed], dtype=pl.Float32, nan_to_null=True)
        return frame_of(columns, library)

    def to_records(self, query: int = 0) -> list[dict[str, Any]]:
        """One list's rows as dicts, which is far quicker than `to_frame`."""
        ids, titles = self.inventory.as_lists
        slots = zip(self.lists.item[query].tolist(), self.lists.score[query].tolist(), strict=True)
        shown = [(name, cells, cells.dtype.is_nested()) for name, cells in self.shown.items()]
        records = []
        for position, (item, score) in enumerate(slots):
            if item < 0:
                break
            record = {
                "item": ids[item],
                "rank": self.offset + position + 1,
                "score": score
                if score or self.popularity is None
                else float(self.popularity[query, position]),
                "source": "model" if score else "pinned" if item in self.pinned else "popular",
            }
            if self.explored is not None and self.explored[query, position]:
                record["source"] = "explore"
            if titles is not None:
                record["title"] = titles[item]
            for name, cells, is_list in shown:
                record[name] = cells[item : item + 1].to_list()[0] if is_list else cells[item]
            if self.reasons is not None:
                record |= Reason(*self.reasons[query, position]).as_record()
            for name, values in self.features.items():
                record[name] = None if np.isnan(value := values[query, position]) else float(value)
            records.append(record)
        return records


def _flat(cells: pl.Series) -> pl.Series:
    """Join list cells into text, since files and databases hold no lists."""
    return cells.list.join(", ") if cells.dtype.is_nested() else cells


def slot_columns(
    lists: Lists,
    key: pl.Series | None,
    listed: pl.Series,
    offset: int = 0,
    pinned: Sequence[int] = (),
    explored: Array | None = None,
) -> dict[str, Column]:
    """The output columns of some lists: ``key`` if given, the listed id, rank, score and source."""
    row, position = np.nonzero(lists.item >= 0)
    item, score = lists.item[row, position], lists.score[row, position]
    source = (score > 0).astype(np.uint32)
    if pinned:
        source[np.isin(item, pinned)] = _SOURCES.index("pinned")
    if explored is not None:
        source[explored[row, position]] = _SOURCES.index("explore")
    return {
        **({} if key is None else {key.name: pick(key, row)}),
        listed.name: pick(listed, item),
        "rank": position + min(offset, 2**62) + 1,
        "score": score,
        "source": pick(_SOURCE_NAMES, source),
    }
