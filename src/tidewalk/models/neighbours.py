"""Similar items, and the users to tell about an item."""

from typing import Any

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events
from tidewalk.data.timeline import fade
from tidewalk.ranking.answer import Answer, Query, ranked
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import SparseScoring
from tidewalk.ranking.selection import Lists, Order, Scored, Selection
from tidewalk.runtime.jit import Array

_BESTSELLER_DISCOUNT = 0.8
_ACTIVITY_WEIGHT = 0.75
_ACTIVITY_HALF_LIVES = 3  # in the log's span


def bestseller_discount(popularity: Array, one: float = 1) -> Array:
    """What to multiply scores by, so that being near everything is no merit. At most 1.

    ``one`` is the popularity that a single user or basket gives.
    """
    few = max(
        2 * one, 0.3 * popularity.mean()
    )  # keeps rare items from topping every list by chance
    return (few / (popularity + few)) ** _BESTSELLER_DISCOUNT


def similar(scorer: Scorer, items: Array, n: int, offset: int, rules: dict[str, Any]) -> Answer:
    """A list for each item. None lists itself."""
    scoring = scorer.from_items(items).scaled(bestseller_discount(scorer.events.users_per_item))
    query = Query(People(np.full(len(items), -1, np.int32)), n, offset, False, rules)
    return ranked(scorer, scoring, query, Ragged(np.arange(len(items) + 1), items))


def activity(events: Events) -> Array:
    """How many distinct items each user has chosen lately."""
    age = events.now - events.time[events.pairs.last_row]
    weight = fade(age, events.span / _ACTIVITY_HALF_LIVES)
    return np.bincount(events.pairs.left, weight, events.people)[: len(events.users)]


def audience(
    scorer: Scorer, item: int, active: Array, allowed: Array, repeats: bool, n: int
) -> Lists:
    """Users by their score for the item, times a power of how active they are.

    A user's scores share out a fixed total, so alone they would favour people who chose one thing
    and left. The power is under 1, so that heavy buyers do not top every audience.
    """
    events = scorer.events
    score = scorer.affinity(item)[: len(active)] * active**_ACTIVITY_WEIGHT
    barred = np.zeros(events.people, bool)
    if not repeats:
        barred[events.seen.keys[events.seen.values == item]] = True
    if (against := events.against) is not None:
        barred[against.of_user.keys[against.item[against.of_user.values] == item]] = True
    allowed = allowed & ~barred[: len(active)]
    selection = Selection(Order.by(active.round(11)), allowed, Ragged.empty(1))
    return SparseScoring.of(Scored.of_dense(score[None]), len(score)).lists(selection, n)
