"""Make the lists of placements: one, or a page of them on which no item comes twice."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.ids import Id
from tidewalk.errors import TidewalkError
from tidewalk.models.placements.placement import Placement, blaming
from tidewalk.models.related.neighbours import Neighbours
from tidewalk.ranking.answer import Answer
from tidewalk.ranking.edits import NO_EDITS, Edits
from tidewalk.ranking.eligibility import Eligibility
from tidewalk.ranking.explain.wording import no_reasons
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import (
    Scorings,
    answer,
    inventory_for,
    ranked,
    scoring_for,
    with_explored,
    with_reasons,
)
from tidewalk.ranking.profiles import personal_names
from tidewalk.ranking.query import Query
from tidewalk.ranking.score_matrix import Scored
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.ranking.selection import Lists, Selection
from tidewalk.runtime.jit import Array

# Scores of the person's own list are scaled so far down that no boost lifts one past a related item.
_BELOW, _BETWEEN = 2.0**-600, 2.0**-300
_ALLOW_NOTHING_MORE = ("boost", "show", "quota", "pin", "max_alike", "explore")


class Sources(Protocol):
    """What the lists of a fitted model come from. A cluster's workers build these for themselves."""

    @property
    def scorer(self) -> Scorer: ...

    @property
    def trending(self) -> Scorer: ...

    @property
    def neighbours(self) -> Neighbours: ...


class Page:
    """The lists of one page, for the one person of ``query``. Earlier lists choose first.

    ``items`` are the page's product, or the cart. They are in no list. ``with_records`` gives a
    list's rules what is known of earlier lists.
    """

    def __init__(
        self,
        fitted: Sources,
        query: Query,
        items: Sequence[Id],
        with_records: Callable[[Query], Query],
    ) -> None:
        self._with_records = with_records
        self._fitted, self._query, self._items = fitted, query, items
        self._taken = list(items)
        self._scorings: Scorings = {}

    def add(self, placement: Placement) -> Answer:
        """The placement's list, of items that are not on the page yet."""
        query = self._with_records(placement.query(self._query))
        if self._taken:
            without = [*query.rules.get("without", ()), *self._taken]
            query = replace(query, rules={**query.rules, "without": without})
        found = lists_for(self._fitted, query, self._items, self._scorings)
        ids = found.inventory.as_lists[0]
        self._taken += [ids[item] for item in found.lists.item[0].tolist() if item >= 0]
        return found

    def add_what_works(self, placement: Placement) -> Answer | None:
        """Like `add`, but passing over broken rules that only order or adorn a list.

        None if any other is broken, since the list might then hold what it must not.
        """
        try:
            return self.add(placement)
        except TidewalkError as error:
            broken = error.options[0] if error.options else None
            if broken not in _ALLOW_NOTHING_MORE or broken not in placement.given:
                return None
        return self.add_what_works(replace(placement, own={**placement.own, broken: False}))


def lists_for(
    fitted: Sources, query: Query, items: Sequence[Id] = (), scorings: Scorings | None = None
) -> Answer:
    """Answer a query with its kind of list. ``items`` are only for a query of one person."""
    scorer, query = fitted.scorer, query.on(fitted.scorer.events)
    if query.list == "popular":
        return answer(fitted.trending, query)
    if query.list == "none":
        nothing = Lists(
            np.empty((query.people.size, 0), np.int32), np.empty((query.people.size, 0))
        )
        reasons = no_reasons(*nothing.item.shape) if query.because else None
        return replace(
            _trial(scorer, query), lists=nothing, reasons=reasons, popularity=None, explored=None
        )
    if query.list == "viewed":
        return _viewed(scorer, query)
    if query.list != "recommend" and items:
        near = fitted.neighbours.scoring(query.list, items, bool(query.rules.get("new_items")))
        if near is not None:
            return _related(fitted, query, items, near, scorings)
    return answer(scorer, query, scorings)


def check(scorer: Scorer, placement: Placement, edits: Edits = NO_EDITS) -> str | None:
    """Raise if a placement's rules do not work on these items. Return why, if they leave none."""
    query = placement.query(Query(People.nobody(), edits=edits)).on(scorer.events)
    with blaming(placement.name):
        why_empty = _trial(scorer, query).why_empty
    if personal_names(query.rules):  # what is left for nobody says nothing of other people
        return None
    is_empty = not Eligibility(inventory_for(scorer, query.rules), query).allowed.any()
    return why_empty if is_empty and placement.list != "none" else None


def _trial(scorer: Scorer, query: Query) -> Answer:
    """A list for nobody under a query's rules, which needs nothing to be scored or learnt."""
    rules = {name: value for name, value in query.rules.items() if name != "discovery"}
    nothing = SparseScoring.nothing(1, len(inventory_for(scorer, rules).ids))
    query = replace(query, people=People.nobody(), rules=rules)
    return with_explored(scorer, query, ranked(scorer, nothing, query))


def _viewed(scorer: Scorer, query: Query) -> Answer:
    """Each person's own items, latest first. It is never filled, which would make its heading untrue."""
    people, items = query.people, len(inventory_for(scorer, query.rules).ids)
    own = people.choices(scorer.events).usable(tags=False)
    pairs = distinct_pairs(own.query, own.item)
    order = np.lexsort((-pairs.last_row, pairs.left))
    latest = Ragged.from_keys(pairs.left[order], pairs.right[order], people.size)
    place = np.arange(len(order)) - latest.starts[latest.keys]
    scoring = SparseScoring.of(Scored(*latest, 1 / (place + 1)), items)
    found = ranked(scorer, scoring, query, Ragged.empty(people.size), fills=False)
    if not query.because:
        return found
    unscored = found.lists._replace(score=np.zeros_like(found.lists.score))
    return replace(with_reasons(scorer, people, replace(found, lists=unscored)), lists=found.lists)


def _related(
    fitted: Sources,
    query: Query,
    items: Sequence[Id],
    near: SparseScoring,
    scorings: Scorings | None,
) -> Answer:
    """What goes with the page's items, then the person's own list, and then what is popular."""
    people, scorer = query.people, fitted.scorer.for_job(bool(query.rules.get("repeats")))
    found = ranked(scorer, near, query)
    is_related = found.lists.score > 0
    is_short = not is_related.all() and set(found.lists.item[~is_related]) - {-1, *found.pinned}
    if is_short:
        own = scoring_for(scorer, people, query.rules, scorings)
        for _, popularity in scorer.popularities(people):
            query = replace(query, popularity=popularity)
        found = ranked(scorer, _followed_by(near, own), query)
        item, score = found.lists
        is_related = score > _BETWEEN
        found = replace(found, lists=Lists(item, np.where(is_related, score, score / _BELOW)))
    found = with_explored(scorer, query, found)
    if found.explored is not None:
        room = found.explored.shape[1] - is_related.shape[1]
        is_related = np.pad(is_related, ((0, 0), (0, room))) & ~found.explored
    if not query.because:
        return found
    item, score = found.lists
    others = replace(found, lists=Lists(item, score * ~is_related))
    reasons = with_reasons(scorer, people, others).reasons
    reasons[is_related] = fitted.neighbours.reasons(query.list, people, items, item[is_related])
    return replace(found, reasons=reasons)


def _followed_by(near: SparseScoring, own: Scoring) -> SparseScoring:
    """One scoring of both, so that quotas, pins and look-alikes are counted over the whole list."""

    def best(queries: Array, selection: Selection, depth: int) -> Scored:
        first, allowed = near.rows(queries), selection.allowed.copy()
        allowed[first.item] = False
        if not (length := min(depth, int(np.count_nonzero(allowed)))):
            return first
        rest = replace(selection, allowed=allowed, most_alike=0, mix=None)
        item, score = own.block_lists(queries, rest, length)
        item, score = item[score > 0], score[score > 0]
        score = score / selection.boost.factor[item] if selection.boost else score
        return first.joined(Scored(np.array([0, len(item)]), item, score * _BELOW))

    return replace(near, best=best)
