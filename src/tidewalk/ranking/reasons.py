"""Explanations: shares as tables, and reasons in words."""

from functools import lru_cache

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.kinds import deed
from tidewalk.data.log import Events, as_datetimes
from tidewalk.durations import DAY, UNITS, format_instant
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer, Shares, Stop
from tidewalk.runtime.jit import Array

POPULAR = "because it is popular"
_NEW = "because it is new, and shares tags with likely items"
_PATHS_PER_ITEM = 3
_AGES = [(730 * DAY, 365 * DAY, "year"), (60 * DAY, 30 * DAY, "month"), (DAY, DAY, "day"),
         (UNITS["h"], UNITS["h"], "hour"), (UNITS["min"], UNITS["min"], "minute")]  # fmt: skip


def because(scorer: Scorer, who: People, wanted: Ragged, scores: Array) -> pl.Series:
    """A short reason for each slot: its largest share."""
    shares = _shares(scorer, who, wanted, scores, only_largest=True)
    shares = shares.take(shares.rank == 0)
    reasons = _unshared(scorer, wanted, scores)
    return reasons.scatter(shares.slot, _openings(scorer, who, wanted, shares)).alias("because")


def share_rows(
    scorer: Scorer, who: People, wanted: Ragged, scores: Array, top: int | None
) -> tuple[Array, pl.DataFrame]:
    """Rows of shares for one query's slots, and the slot of each row."""
    shares = _shares(scorer, who, wanted, scores, only_largest=False)
    shares = shares if top is None else shares.take(shares.rank < top)
    words = _openings(scorer, who, wanted, shares).to_list()
    strongest = np.flatnonzero((shares.rank < _PATHS_PER_ITEM) & (shares.thing >= 0))
    for slot in np.unique(shares.slot[strongest]):
        rows, item = strongest[shares.slot[strongest] == slot], int(wanted.values[slot])
        for row, stops in zip(rows, scorer.paths(shares.take(rows), item), strict=True):
            names = _path(scorer, stops, int(shares.thing[row]), item, who)
            words[row] += ", through " + ", then ".join(names) if names else ""
    if caveats := scorer.caveats(shares):
        words = [f"{text} {caveat}" for text, caveat in zip(words, caveats, strict=True)]
    kind = np.where(shares.thing < 0, 2, shares.thing >= len(scorer.events.items))
    table = pl.DataFrame(
        [
            pl.Series("kind", ["item", "tag", scorer.impersonal_kind]).gather(kind),
            scorer.inventory.things[0].gather(shares.thing).alias("via"),
            pl.Series("share", shares.share),
            as_datetimes(shares.time).alias("time"),
            pl.Series("reason", words, pl.String),
        ]
    )
    bare = np.setdiff1d(np.arange(len(scores)), shares.slot)
    if not len(bare):
        return shares.slot, table
    reasons = _unshared(scorer, wanted, scores).gather(bare)
    others = pl.DataFrame({"kind": np.where(scores[bare] > 0, "new", "popular"), "reason": reasons})
    slots = np.append(shares.slot, bare)
    order = slots.argsort(kind="stable")
    return slots[order], pl.concat([table, others], how="diagonal")[order]


def _shares(
    scorer: Scorer, who: People, wanted: Ragged, scores: Array, only_largest: bool
) -> Shares:
    is_old = wanted.values < len(scorer.events.items)
    if not (scores * is_old).any():
        return Shares.none()
    wanted = Ragged(wanted.starts, wanted.values * is_old)
    return scorer.shares(who, wanted, scores * is_old, only_largest)


def _unshared(scorer: Scorer, wanted: Ragged, scores: Array) -> pl.Series:
    is_new = (wanted.values >= len(scorer.events.items)) & (scores > 0)
    return pl.Series([POPULAR, _NEW]).gather(is_new.astype(np.uint32))


def _openings(scorer: Scorer, who: People, wanted: Ragged, shares: Shares) -> pl.Series:
    end, items = scorer.events.now, len(scorer.events.items)
    impersonal = iter(scorer.impersonal_reasons(shares.take(shares.thing < 0)))
    forms = np.where(shares.thing < items, "because of {}", "because of the tag {}").astype(object)
    time = shares.time.copy()
    if scorer.events.kinds and len(time):
        rows, deeds, when = _deeds(scorer.events, who, wanted.keys[shares.slot], shares.thing)
        forms[rows], time[rows] = deeds, when
    columns = (
        forms.tolist(),
        scorer.inventory.things[1].gather(shares.thing).to_list(),
        ((end - time) // UNITS["min"] * UNITS["min"]).tolist(),
    )
    return pl.Series(
        [
            next(impersonal) if name is None else f"{form.format(name)}, {_ago(age)}"
            for form, name, age in zip(*columns, strict=True)
        ],
        dtype=pl.String,
    )


def _deeds(events: Events, who: People, query: Array, thing: Array) -> tuple[Array, Array, Array]:
    """Which things are the person's own items, what they last did with each, and when.

    A goal event comes before any of mere interest.
    """
    own = who.histories(events, tags=False)
    assert own.kind is not None
    is_goal = np.ones(len(own.time), bool) if own.is_goal is None else own.is_goal
    keys, wanted = (
        (own.query.astype(np.int64) << 32) + own.item,
        (query.astype(np.int64) << 32) + thing,
    )
    order = np.lexsort((is_goal, keys))
    found = np.flatnonzero(np.isin(wanted, keys) & (thing >= 0))
    rows = order[keys[order].searchsorted(wanted[found], "right") - 1]
    forms = [[f"because you {deed(word, goal)}" for goal in (False, True)] for word in events.kinds]
    return found, np.array(forms, object)[own.kind[rows], is_goal[rows].astype(int)], own.time[rows]


def _path(scorer: Scorer, stops: list[Stop], first: int, item: int, who: People) -> list[str]:
    """Other users are never named: a reason may be shown to the user."""
    names, previous = [], None
    for kind, owner, time in stops:
        thing = owner + len(scorer.events.items) * (kind == "tag")
        if (kind, owner) == previous or (kind != "user" and thing in (first, item)):
            continue
        previous = kind, owner
        if kind != "user":
            names.append(f"{'the tag ' * (kind == 'tag')}{scorer.inventory.things[1][thing]}")
            continue
        whose = "the same user" if who.newer is None and owner == who.code[0] else "another user"
        names.append(whose + ("" if time is None else f" on {format_instant(time)[:10]}"))
    return names


@lru_cache(4096)
def _ago(age: int) -> str:
    """Counted back from the log's now."""
    for least, size, unit in _AGES:
        if age >= least:
            return f"{age // size} {unit}{'s' * (age >= 2 * size)} ago"
    return "just now"
