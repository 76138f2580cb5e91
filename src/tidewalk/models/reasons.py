"""Explanations: shares as tables, and reasons in words."""

from functools import lru_cache

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.log import as_datetimes
from tidewalk.durations import DAY, UNITS, format_instant
from tidewalk.ranking.scorer import Scorer, Shares, Stop, Who
from tidewalk.runtime.jit import Array

POPULAR = "because it is popular"
_NEW = "because it is new, and shares tags with likely items"
_TREND = "because it is popular now"
_PATHS_PER_ITEM = 3
_AGES = [(730 * DAY, 365 * DAY, "year"), (60 * DAY, 30 * DAY, "month"), (DAY, DAY, "day"),
         (UNITS["h"], UNITS["h"], "hour"), (UNITS["min"], UNITS["min"], "minute")]  # fmt: skip


class Reasons:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._events = scorer, scorer.events
        events = scorer.events
        tags, titles = events.catalogue.tagging.tags.text, events.catalogue.titles
        names = events.items.text if titles is None else titles.fill_null(events.items.text)
        # A last, empty entry serves the thing -1.
        self._ids = pl.concat([events.items.text, tags]).extend_constant(None, 1)
        self._names = pl.concat([names, tags]).extend_constant(None, 1)

    def because(self, who: Who, wanted: Ragged, scores: Array) -> pl.Series:
        """A short reason for each slot: its largest share."""
        credits = self._credits(who, wanted, scores, only_largest=True)
        credits = credits.take(credits.rank == 0)
        reasons = self._unshared(wanted, scores)
        return reasons.scatter(credits.slot, self._openings(credits)).alias("because")

    def shares(
        self, who: Who, wanted: Ragged, scores: Array, top: int | None
    ) -> tuple[Array, pl.DataFrame]:
        """Rows of shares for one query's slots, and the slot of each row."""
        credits = self._credits(who, wanted, scores, only_largest=False)
        credits = credits if top is None else credits.take(credits.rank < top)
        words = self._openings(credits).to_list()
        strongest = np.flatnonzero((credits.rank < _PATHS_PER_ITEM) & (credits.thing >= 0))
        for slot in np.unique(credits.slot[strongest]):
            rows, item = strongest[credits.slot[strongest] == slot], int(wanted.values[slot])
            for row, stops in zip(rows, self._scorer.paths(credits.take(rows), item), strict=True):
                names = self._path(stops, int(credits.thing[row]), item, who)
                words[row] += ", through " + ", then ".join(names) if names else ""
        if caveats := self._scorer.caveats(credits):
            words = [f"{text} {caveat}" for text, caveat in zip(words, caveats, strict=True)]
        kind = np.where(credits.thing < 0, 2, credits.thing >= len(self._events.items))
        table = pl.DataFrame(
            [
                pl.Series("kind", ["item", "tag", "trend"]).gather(kind),
                self._ids.gather(credits.thing).alias("via"),
                pl.Series("share", credits.share),
                as_datetimes(credits.time).alias("time"),
                pl.Series("reason", words, pl.String),
            ]
        )
        bare = np.setdiff1d(np.arange(len(scores)), credits.slot)
        if not len(bare):
            return credits.slot, table
        reasons = self._unshared(wanted, scores).gather(bare)
        others = pl.DataFrame(
            {"kind": np.where(scores[bare] > 0, "new", "popular"), "reason": reasons}
        )
        slots = np.append(credits.slot, bare)
        order = slots.argsort(kind="stable")
        return slots[order], pl.concat([table, others], how="diagonal")[order]

    def _credits(self, who: Who, wanted: Ragged, scores: Array, only_largest: bool) -> Shares:
        is_old = wanted.values < len(self._events.items)
        if not (scores * is_old).any():
            return Shares.none()
        wanted = Ragged(wanted.starts, wanted.values * is_old)
        return self._scorer.credits(who, wanted, scores * is_old, only_largest)

    def _unshared(self, wanted: Ragged, scores: Array) -> pl.Series:
        is_new = (wanted.values >= len(self._events.items)) & (scores > 0)
        return pl.Series([POPULAR, _NEW]).gather(is_new.astype(np.uint32))

    def _openings(self, credits: Shares) -> pl.Series:
        end, items = self._events.now, len(self._events.items)
        columns = (
            credits.thing.tolist(),
            self._names.gather(credits.thing).to_list(),
            ((end - credits.time) // UNITS["min"] * UNITS["min"]).tolist(),
        )
        return pl.Series(
            [
                _TREND
                if thing < 0
                else f"because of {'the tag ' * (thing >= items)}{name}, {_ago(age)}"
                for thing, name, age in zip(*columns, strict=True)
            ],
            dtype=pl.String,
        )

    def _path(self, stops: list[Stop], first: int, item: int, who: Who) -> list[str]:
        """Other users are never named: a reason may be shown to the user."""
        names, previous = [], None
        for kind, owner, time in stops:
            thing = owner + len(self._events.items) * (kind == "tag")
            if (kind, owner) == previous or (kind != "user" and thing in (first, item)):
                continue
            previous = kind, owner
            if kind != "user":
                names.append(f"{'the tag ' * (kind == 'tag')}{self._names[thing]}")
                continue
            whose = (
                "the same user"
                if isinstance(who, np.ndarray) and owner == who[0]
                else "another user"
            )
            names.append(whose + ("" if time is None else f" on {format_instant(time)[:10]}"))
        return names


@lru_cache(4096)
def _ago(age: int) -> str:
    """Counted back from the log's now."""
    for least, size, unit in _AGES:
        if age >= least:
            return f"{age // size} {unit}{'s' * (age >= 2 * size)} ago"
    return "just now"
