"""Answer a query with ranked lists. Users, visitors, evaluation and the service all come here."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.exposure import Exploring
from tidewalk.data.grouping import Ragged
from tidewalk.errors import SettingError
from tidewalk.io.parsing.times import parse_moment
from tidewalk.ranking.answer import Answer, shown_as
from tidewalk.ranking.eligibility import Eligibility
from tidewalk.ranking.explain.reasons import Reasons
from tidewalk.ranking.explain.wording import PINNED, no_reasons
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
from tidewalk.ranking.scoring import Scoring, in_blocks
from tidewalk.ranking.selection import Lists
from tidewalk.runtime.jit import Array
from tidewalk.runtime.progress import progress
from tidewalk.runtime.threads import in_parallel

_REASONS_AT_ONCE = 512  # lists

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
    if query.because:
        people = scorer.to_explain(people, query.n)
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
    item, score = found.lists
    if found.boost is not None:
        score = score / np.where(found.boost > 0, found.boost, 1)
    reasons = no_reasons(*item.shape)

    def tell(block: Array) -> Array:
        wanted, scores = listed_slots(Lists(item[block], score[block]))
        who = people if len(block) == people.size else people.take(block)
        finder = Reasons(scorer, found.inventory, who, wanted)
        return finder.main(finder.attribution(scores, only_largest=True).shares)

    # In blocks, one thread can word reasons while another's kernels run.
    size = _REASONS_AT_ONCE if scorer.is_same_in_batches else max(people.size, 1)
    blocks, told = in_blocks(np.arange(people.size), size), [no_reasons(0)]
    with progress("Explaining", len(blocks)) as advance:
        for of_block in in_parallel(tell, blocks):
            told.append(of_block)
            advance(1)
    reasons[item >= 0] = np.concatenate(told)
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
    return parse_moment(when, events)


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


def listed_slots(lists: Lists) -> tuple[Ragged, Any]:
    """The items of each list, and their scores, without the padding."""
    return Ragged.of_padded(lists.item), lists.score[lists.item >= 0]
