"""The events that models are fitted on."""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.catalogue import TAG_JOINER, Catalogue
from tidewalk.data.frames import Frame, Library, to_library
from tidewalk.data.grouping import Pairs, Ragged, dense_ranks, distinct_pairs
from tidewalk.data.ids import Coded, Ids, stack_ids
from tidewalk.data.timeline import extent
from tidewalk.durations import format_instant, to_datetime
from tidewalk.errors import LimitError
from tidewalk.runtime.jit import Array

MAX_INDEX = 2**31 - 1


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Who chose what and when, in time order. Make one with `tidewalk.read`.

    Attributes:
        time: Microseconds since 1970, UTC.
        columns: ``user`` and ``item``; ``tags``, ``title`` and ``group`` where the log has them.
        strength: Positive numbers as given, or None when every event counts the same.
        item_table: ``item``, ``title``, ``group`` and ``tags``, one row an item.
        title_tags: Whether the words of titles serve as tags.
        library: The library whose data frames results come back as.
        notes: What the reader understood, used and skipped.
        hindsight: The filters used that looked at the whole log.
        read_with: The reading options that later events of the same log will need too.
    """

    time: Array
    columns: dict[str, Coded]
    strength: Array | None = None
    item_table: pl.DataFrame | None = None
    title_tags: bool = False
    library: Library = "polars"
    notes: tuple[str, ...] = ()
    hindsight: tuple[str, ...] = ()
    read_with: dict[str, Any] = field(default_factory=dict)
    # Graph parts that many fits on the same events share; only evaluation keeps them.
    shared_parts: dict[Any, Any] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # Kernels would be compiled a second time for read-only arrays.
        object.__setattr__(self, "time", np.require(self.time, requirements=["C", "W"]))

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)} | {
            "shared_parts": None
        }

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = (
            f", {format_instant(self.time[0])} to {format_instant(self.time[-1])}" if self else ""
        )
        return f"<{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items{span}>"

    @property
    def user(self) -> Array:
        """Each event's position in `users`."""
        return self.columns["user"].codes

    @property
    def item(self) -> Array:
        """Each event's position in `items`."""
        return self.columns["item"].codes

    @property
    def users(self) -> Ids:
        return self.columns["user"].ids

    @property
    def items(self) -> Ids:
        return self.columns["item"].ids

    @property
    def start(self) -> datetime:
        return to_datetime(self.time[0])

    @property
    def end(self) -> datetime:
        return to_datetime(self.time[-1])

    @property
    def now(self) -> int:
        """The last event's `time`, not counting a few strays long after the rest.

        Ages, rules, horizons and windows all count from here. Later events count as happening now.
        """
        return self._extent[1]

    @property
    def span(self) -> int:
        """Microseconds from the first event to `now`, not counting strays at either end."""
        return self._extent[1] - self._extent[0]

    @cached_property
    def _extent(self) -> tuple[int, int]:
        return extent(self.time)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.columns, self.item_table, self.title_tags)

    @cached_property
    def median_strength(self) -> float:
        return 1.0 if self.strength is None else float(np.median(self.strength))

    @cached_property
    def pairs(self) -> Pairs:
        """The distinct (user, item) pairs; ``last_row`` is the latest event of each."""
        return distinct_pairs(self.user, self.item)

    @cached_property
    def links_per_pair(self) -> Array:
        """How many distinct times each of `pairs` has."""
        return np.bincount(distinct_pairs(self.pairs.of_row, dense_ranks(self.time)).left)

    @cached_property
    def seen(self) -> Ragged:
        """Each user's distinct items."""
        starts = self.pairs.left.searchsorted(np.arange(len(self.users) + 1, dtype=np.int32))
        return Ragged(starts, self.pairs.right)

    @cached_property
    def item_last_time(self) -> Array:
        return _last_times(self.time, self.columns["item"])

    @cached_property
    def user_last_time(self) -> Array:
        return _last_times(self.time, self.columns["user"])

    @cached_property
    def history(self) -> Ragged:
        """Each user's events, oldest first."""
        return Ragged.from_keys(self.user, np.arange(len(self), dtype=np.int32), len(self.users))

    @cached_property
    def users_per_item(self) -> Array:
        return np.bincount(self.pairs.right, minlength=len(self.items))

    @cached_property
    def items_by_tag(self) -> Ragged:
        """Each tag's items, those with the most users first."""
        order = np.argsort(-self.users_per_item, kind="stable").astype(np.int32)
        tags = self.catalogue.item_tags.take(order)
        return Ragged.from_keys(tags.values, order[tags.keys], len(self.catalogue.tagging.tags))

    def tags_of(self, rows: Array) -> Ragged:
        """The tags of some events: their items' and their own."""
        tagging = self.catalogue.tagging
        tags = tagging.of_item.take(self.item[rows])
        if "tags" not in self.columns:
            return tags
        return tags.joined(tagging.of_cell.take(self.columns["tags"].codes[rows]))

    def take(self, rows: Array | slice) -> "Events":
        """Some rows, with no trace of the users, items and tags of the others."""
        return replace(
            self,
            time=self.time[rows],
            columns={name: column.take(rows) for name, column in self.columns.items()},
            strength=None if self.strength is None else self.strength[rows],
            shared_parts=None,
        )

    def in_time_order(self) -> "Events":
        if len(self) > MAX_INDEX:
            raise LimitError(f"A log may hold at most {MAX_INDEX:,} events.")
        if (self.time[1:] >= self.time[:-1]).all():
            return self
        return self.take(self.time.argsort())

    def merged(self, other: "Events") -> "Events":
        """These events and ``other``. Where both describe an item, ``other`` wins."""
        sizes = [len(self), len(other)]
        strength = joined_column([self.strength, other.strength], sizes, self.median_strength)
        table = (
            self.item_table
            if other.item_table is None
            else self.with_item_table(other.item_table).item_table
        )
        return replace(
            self,
            time=np.concatenate([self.time, other.time]),
            columns={
                name: self._column(name).followed_by(other._column(name))
                for name in self.columns | other.columns
            },
            strength=strength,
            item_table=table,
            title_tags=self.title_tags or other.title_tags,
            shared_parts=None,
        ).in_time_order()

    def with_item_table(self, newer: pl.DataFrame) -> "Events":
        """Later rows win, cell by cell; an empty cell changes nothing."""
        older = newer.clear() if self.item_table is None else self.item_table
        both = pl.concat([older.drop("item"), newer.drop("item")])
        both.insert_column(0, stack_ids(older["item"], newer["item"]))
        table = both.group_by("item", maintain_order=True).agg(pl.all().drop_nulls().last())
        return replace(self, item_table=table)

    def to_frame(self, library: Library | None = None) -> Frame:
        """One row an event: ``time``, ``user``, ``item`` and whatever else the log holds."""
        frame = pl.DataFrame(
            {"time": as_datetimes(self.time)}
            | {name: column.decoded() for name, column in self.columns.items()}
            | ({} if self.strength is None else {"strength": self.strength})
        )
        if "tags" in frame:
            frame = frame.with_columns(pl.col("tags").str.split(TAG_JOINER))
        return to_library(frame, library or self.library)

    def _column(self, name: str) -> Coded:
        empty = Coded(np.full(len(self), -1, np.int32), Ids(pl.Series(dtype=pl.String)))
        return self.columns.get(name, empty)


def joined_column(parts: list[Array | None], sizes: list[int], usual: float) -> Array | None:
    """An optional column of several sets of rows. Sets that lack it get the ``usual`` value."""
    if all(part is None for part in parts):
        return None
    return np.concatenate(
        [
            np.full(size, usual) if part is None else part
            for part, size in zip(parts, sizes, strict=True)
        ]
    )


def as_datetimes(time: Array) -> pl.Series:
    return pl.Series(time, dtype=pl.Int64).cast(pl.Datetime("us", "UTC"))


def _last_times(time: Array, column: Coded) -> Array:
    last = np.full(len(column.ids), time[0])
    np.maximum.at(last, column.codes, time)
    return last
