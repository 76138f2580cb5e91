"""Answer a query with ranked lists. Users, visitors, evaluation and the service all come here."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.exposure import Exploring
from tidewalk.data.frames import Frame, Library
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import pick
from tidewalk.data.result_frames import Column, Picked, frame_of
from tidewalk.errors import SettingError, TidewalkWarning
from tidewalk.io.parsing.times import parse_instant
from tidewalk.ranking.eligibility import Eligibility
from tidewalk.ranking.explain.reasons import Reasons
from tidewalk.ranking.explain.wording import PINNED, REASON_COLUMNS, Reason, no_reasons
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.profiles import Profiles, personal_names
from tidewalk.ranking.query import Query
from tidewalk.ranking.rules import declarations  # noqa: F401 (it declares the rules)
from tidewalk.ranking.rules.discovery import with_discovery
from tidewalk.ranking.rules.explore import explored
from tidewalk.ranking.rules.personal import PersonalScoring
from tidewalk.ranking.rules.reserved import reserved_slots
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring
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
            columns["title"] = Picked(inventory.titles, item)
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


Scorings = dict[tuple[Scorer, bool], Scoring]
"""Where one person's scorings are kept, so that the lists of a page can share them."""


def answer(scorer: Scorer, query: Query, scorings: Scorings | None = None) -> Answer:
    """Score the query's people, rank under its rules, and add reasons if it asks for them."""
    people, scorer = query.people, scorer.for_job(bool(query.rules.get("repeats")))
    if "when" in query.rules:
        people = people.at(_moment(query.rules["when"], scorer.events))
    if people.size > 1 and (groups := _regrouped(scorer.events, query)):
        parts = [answer(scorer, replace(query, people=people.take(g))) for g in groups]
        return Answer.joined(parts, groups)
    if query.popularity is None:
        parts, groups = [], []
        for group, popularity in scorer.popularities(people):
            if len(group) == people.size:
                query = replace(query, popularity=popularity)
            else:
                parts += [
                    answer(scorer, replace(query, people=people.take(group), popularity=popularity))
                ]
                groups += [group]
        if parts:
            return Answer.joined(parts, groups)
    scoring = scoring_for(scorer, people, query.rules, scorings)
    found = with_explored(scorer, query, ranked(scorer, scoring, query))
    if query.rules.get("features"):
        found = replace(found, features=_features(scorer, people, found.lists.item))
    return with_reasons(scorer, people, found) if query.because else found


def _regrouped(events: Events, query: Query) -> list[Array]:
    """The positions of the people to answer together, unless all are best answered as they come."""
    people = query.people
    # A user's list must not depend on whether others in the batch have newer events.
    if people.has_newer.any() and not people.has_newer.all():
        return [np.flatnonzero(people.has_newer), np.flatnonzero(~people.has_newer)]
    # People whose rules are alike are quicker to score side by side.
    if people.newer is None and personal_names(query.rules):
        profile = Profiles.of(events, query).of_person
        return [profile.argsort(kind="stable")] if (np.diff(profile) < 0).any() else []
    return []


def scoring_for(
    scorer: Scorer, people: People, rules: Mapping[str, Any], kept: Scorings | None = None
) -> Scoring:
    """Prepare to score the `inventory_for` these rules."""
    kept, new_items = {} if kept is None else kept, bool(rules.get("new_items"))
    if (scorer, new_items) not in kept:
        scoring = scorer.scoring(people)
        kept[scorer, new_items] = scorer.with_new_items(scoring, people) if new_items else scoring
    return kept[scorer, new_items]


def with_reasons(scorer: Scorer, people: People, found: Answer) -> Answer:
    """Add each slot's main reason. One that scores 0 gets a reason that owes nothing to the model."""
    wanted, scores = listed_slots(found.lists)
    if found.boost is not None:
        factor = found.boost[found.lists.item >= 0]
        scores = scores / np.where(factor > 0, factor, 1)
    finder = Reasons(scorer, found.inventory, people, wanted)
    reasons = no_reasons(*found.lists.item.shape)
    reasons[found.lists.item >= 0] = finder.main(
        finder.attribution(scores, only_largest=True).shares
    )
    if found.pinned:
        reasons[np.isin(found.lists.item, found.pinned)] = PINNED
    return replace(found, reasons=reasons)


def _features(scorer: Scorer, people: People, item: Array) -> dict[str, Array]:
    is_old = (item >= 0) & (item < len(scorer.events.items))
    found = scorer.features(people, Ragged.from_lengths(is_old.sum(axis=1), item[is_old]))
    table = np.full((len(found), *item.shape), np.nan, np.float32)
    table[:, is_old] = list(found.values())
    return dict(zip(found, table, strict=True))


def _moment(when: object, events: Events) -> int:
    if not events.has_times:
        raise SettingError("`when=` needs times, and this log has only an order.")
    return parse_instant(when, "`when=`", events.read_with)


def ranked(
    scorer: Scorer, scoring: Scoring, query: Query, own: Ragged | None = None, fills: bool = True
) -> Answer:
    """Cut given scores to lists under the query's rules.

    The scores are over the `inventory_for` those rules. ``own`` is as for `Eligibility`, and
    ``fills`` as for `Selection`.
    """
    inventory = inventory_for(scorer, query.rules)
    if query.horizon is None and query.rules.get("due"):
        query = replace(query, horizon=scorer.horizon)
    eligible = Eligibility(inventory, query, own)
    if eligible.boost:
        eligible.attributes.check_boost(query.rules["boost"], eligible.allowed)
    shown = _shown(eligible)
    selection = eligible.selection()
    if (reserved := reserved_slots(eligible)) or not fills:
        selection = replace(selection, reserved=reserved, fills=fills)
    if eligible.discovery:
        selection = with_discovery(selection, eligible.discovery, scorer, inventory, query)
    personal = PersonalScoring(scoring, eligible) if eligible.differs_by_person else None
    lists = (personal or scoring).lists(selection, query.n, query.offset)
    boost = selection.boost.factor[lists.item] if selection.boost else None
    popularity = eligible.popularity.score[lists.item]
    if personal and (own_boost := personal.factors()) is not None:
        boost, popularity = own_boost * (1 if boost is None else boost), own_boost * popularity
    shows_popularity = scorer.shows_popularity and not selection.skips  # it would be out of order
    why_empty = None
    if query.rules and scoring.size and not query.offset:
        first = lists.item[:, 0] if lists.item.size else np.full(scoring.size, -1)
        why_empty = eligible.why_empty(np.flatnonzero(first < 0)) if first.min() < 0 else None
    return Answer(
        lists,
        inventory,
        query.offset,
        popularity=popularity if shows_popularity else None,
        shown=shown,
        why_empty=why_empty,
        boost=boost,
        pinned=reserved.pinned.tolist() if reserved else (),
    )


def with_explored(scorer: Scorer, query: Query, found: Answer) -> Answer:
    """Give slots of the first page to the rule ``explore``.

    Lists that will be shown also try the items that only the item table has.
    """
    if not (given := query.rules.get("explore")) or query.offset:
        return found
    is_live, inventory = isinstance(given, Exploring), found.inventory
    exploring = given if is_live else Exploring(given)
    if exploring.slots > query.n:
        raise SettingError(
            f"`explore=` is {exploring.slots}, and a list has only n = {query.n} slots."
        )
    if is_live and scorer.events.item_table is not None:
        inventory = scorer.inventory.with_new_items
    if query.horizon is None and query.rules.get("due"):
        query = replace(query, horizon=scorer.horizon)
    eligible, room = Eligibility(inventory, query), query.n - found.lists.item.shape[1]

    def widened(slots: Array, padding: int = 0) -> Array:
        more = (0, 0), (0, min(room, exploring.slots))
        return np.pad(slots, more, constant_values=padding) if room else slots

    item, is_explored = explored(eligible, widened(found.lists.item, -1), exploring)
    score, popularity, boost = (
        None if slots is None else np.where(is_explored, 0, widened(slots))
        for slots in (found.lists.score, found.popularity, found.boost)
    )
    return replace(
        found,
        lists=Lists(item, cast(Array, score)),
        inventory=inventory,
        popularity=popularity,
        shown=_shown(eligible),
        why_empty=None if is_explored.any(axis=1).all() else found.why_empty,
        boost=boost,
        explored=is_explored,
    )


def _shown(eligible: Eligibility) -> dict[str, pl.Series]:
    """The attributes that the rule ``show`` adds to rows, by the names of their columns."""
    shown = [eligible.attributes.named(name, "`show=`") for name in eligible.rules.get("show", ())]
    return {shown_as(cells.name): cells for cells in shown if cells.name not in ("item", "title")}


def inventory_for(scorer: Scorer, rules: Mapping[str, Any]) -> Inventory:
    return scorer.inventory.with_new_items if rules.get("new_items") else scorer.inventory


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
        **({} if key is None else {key.name: Picked(key, row)}),
        listed.name: Picked(listed, item),
        "rank": position + min(offset, 2**62) + 1,
        "score": score,
        "source": Picked(_SOURCE_NAMES, source),
    }


def listed_slots(lists: Lists) -> tuple[Ragged, Any]:
    """The items of each list, and their scores, without the padding."""
    return Ragged.of_padded(lists.item), lists.score[lists.item >= 0]
