"""Similar items, and the users to tell about an item."""

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events
from tidewalk.data.timeline import fade
from tidewalk.ranking.ranking import Eligibility, Scoring, rank
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.shortlist import Lists, Order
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


def similarity(scorer: Scorer, items: Array) -> Scoring:
    discount = bestseller_discount(scorer.events.users_per_item)[:, None]
    return scorer.from_items(items).transformed(
        lambda scores: scores * discount.astype(scores.dtype)
    )


def activity(events: Events) -> Array:
    """How many distinct items each user has chosen lately."""
    age = events.now - events.time[events.pairs.last_row]
    return np.bincount(events.pairs.left, fade(age, events.span / _ACTIVITY_HALF_LIVES))


def audience(
    scorer: Scorer, item: int, active: Array, allowed: Array, repeats: bool, n: int
) -> Lists:
    """Users by their score for the item, times a power of how active they are.

    A user's scores share out a fixed total, so alone they would favour people who chose one thing
    and left. The power is under 1, so that heavy buyers do not top every audience.
    """
    events = scorer.events
    score = scorer.affinity(item) * active**_ACTIVITY_WEIGHT
    everyone = Ragged.from_lengths(np.array([len(score)]), np.arange(len(score), dtype=np.int32))
    if not repeats:
        allowed = allowed.copy()
        allowed[events.pairs.left[events.pairs.right == item]] = False
    order = Order.by(active.round(11))
    return rank(
        Scoring.of_sparse(everyone, score, len(score)),
        Eligibility(order, allowed, Ragged.empty(1)),
        n,
    )
