"""Build the table of `explain`: one person's scores, split by the items and tags behind them."""

from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.events import as_datetimes
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id, id_text, pick
from tidewalk.data.items.unknown import required_codes
from tidewalk.errors import whole_number
from tidewalk.ranking.explain.reasons import Reasons
from tidewalk.ranking.explain.shares import Attribution, Stop
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer, listed_slots
from tidewalk.ranking.query import Query
from tidewalk.ranking.scorer import Scorer
from tidewalk.runtime.jit import Array

_PATHS_PER_ITEM = 3


def explanation(
    scorer: Scorer, person: People, item: Id | None, n: int, top: int | None
) -> pl.DataFrame:
    """The shares of ``item``'s score, or of each of the ``n`` best."""
    return _explained(scorer, person, item, n, top)[0]


def shares_and_parts(
    scorer: Scorer, person: People, item: Id | None, n: int, top: int | None
) -> tuple[pl.DataFrame, list[dict[str, Any]]]:
    """`explanation`, and what each part of the model did for those items, if it has parts."""
    table, found, items = _explained(scorer, person, item, n, top)
    return table, _part_rows(found, pick(scorer.events.items.values, items).to_list())


def _explained(
    scorer: Scorer, person: People, item: Id | None, n: int, top: int | None
) -> tuple[pl.DataFrame, Attribution, Array]:
    items, titles = scorer.events.items, scorer.inventory.titles
    if item is None:
        wanted, scores = listed_slots(answer(scorer, Query(person, n)).lists)
    else:
        wanted = Ragged(np.arange(2), required_codes(scorer.events, [item]))
        person = scorer.to_explain(person, 1)
        scores = scorer.scoring(person).scores(wanted)
    reasons = Reasons(scorer, scorer.inventory, person, wanted)
    found = reasons.attribution(scores, only_largest=False)
    if top is not None:
        found = found._replace(
            shares=found.shares.take(found.shares.rank < whole_number(top, "top"))
        )
    slot, rows = _share_rows(scorer, person, wanted, found, reasons)
    listed = wanted.values[slot]
    heading = [pick(items.values, listed).alias("item"), pl.Series("score", scores[slot])]
    if titles is not None:
        heading.insert(1, pick(titles, listed).alias("title"))
    return pl.DataFrame(heading + rows.get_columns()), found, wanted.values


def _part_rows(found: Attribution, items: list[Id]) -> list[dict[str, Any]]:
    """A row for each part that moved an item, with its share of all that raised it."""
    rows = []
    for slot, item in enumerate(items):
        gains = {name: float(values[slot]) for name, values in found.gains.items() if values[slot]}
        raised = sum(max(gain, 0) for gain in gains.values())
        traced = {part.name for part in found.shares.part[found.shares.slot == slot]}
        rows += [
            {
                "item": item,
                "part": name,
                "about": found.about[name],
                "gain": gain,
                "share": gain / raised if gain > 0 else 0.0,
                "in_shares": name in traced,
            }
            for name, gain in sorted(gains.items(), key=lambda pair: -pair[1])
        ]
    return rows


def _share_rows(
    scorer: Scorer, who: People, wanted: Ragged, found: Attribution, reasons: Reasons
) -> tuple[Array, pl.DataFrame]:
    """The slot of each row, and the rows. A slot's first opens with the reason that its list gives."""
    shares, rank = found.shares, found.shares.rank
    main = reasons.main(shares)[:, 0]
    words, later = main[shares.slot], np.flatnonzero(rank)
    if len(later):
        told = reasons.of_shares(shares.take(later), False)[:, 0]
        words[later] = np.where(told.astype(bool), told, words[later])
    strongest = np.flatnonzero((rank < _PATHS_PER_ITEM) & (shares.thing >= 0))
    for slot in np.unique(shares.slot[strongest]):
        rows, item = strongest[shares.slot[strongest] == slot], int(wanted.values[slot])
        paths = found.paths(shares.take(rows), item) if found.paths else []
        for row, stops in zip(rows, paths, strict=False):
            names = _path(scorer, stops, int(shares.thing[row]), item, who, reasons)
            words[row] += ", through " + ", then ".join(names) if names else ""
    texts = [
        f"{text} {p.note}" if p.note else text for text, p in zip(words, shares.part, strict=True)
    ]
    inventory, items = scorer.inventory, len(scorer.events.items)
    things = [
        (part.kind, None)
        if thing < 0
        else ("item", id_text(inventory.cited[0][thing]))
        if thing < items
        else ("tag", inventory.tag_names[thing - items])
        for thing, part in zip(shares.thing.tolist(), shares.part, strict=True)
    ]
    time = as_datetimes(shares.time).alias("time")
    table = pl.DataFrame(
        [
            pl.Series("kind", [kind for kind, _ in things], pl.String),
            pl.Series("via", [via for _, via in things], pl.String),
            pl.Series("share", shares.share),
            time if scorer.events.has_times else time.clear(len(time)),
            pl.Series("reason", texts, pl.String),
        ]
    )
    bare = np.flatnonzero(np.bincount(shares.slot, minlength=len(main)) == 0)
    if not len(bare):
        return shares.slot, table
    others = pl.DataFrame({"kind": "popular", "reason": main[bare].tolist()})
    slots = np.append(shares.slot, bare)
    order = slots.argsort(kind="stable")
    return slots[order], pl.concat([table, others], how="diagonal")[order]


def _path(
    scorer: Scorer, stops: list[Stop], first: int, item: int, who: People, reasons: Reasons
) -> list[str]:
    """Name a path's stops. It ends at another user, whose identity and choices are private."""
    names, previous, inventory = list[str](), None, scorer.inventory
    for kind, owner in stops:
        if owner is None or (kind == "user" and (who.newer is not None or owner != who.code[0])):
            return [*names, "another user"]
        thing = owner + len(scorer.events.items) * (kind == "tag")
        if (kind, owner) == previous or (kind != "user" and thing in (first, item)):
            continue
        previous = kind, owner
        if kind == "user":
            names.append("the same user")
        elif kind == "tag" and not reasons.may_tell(np.zeros(1, int), np.array([owner]))[0]:
            names.append("a tag")
        elif kind == "tag":
            names.append(f"the tag {inventory.tag_names[owner]}")
        else:
            names.append(inventory.cited[1][owner])
    return names
