"""Popularity, which is the baseline, breaks ties and fills what a walk cannot."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from tidewalk.data.log import Events
from tidewalk.data.timeline import fade
from tidewalk.durations import micros
from tidewalk.ranking.selection import Order
from tidewalk.runtime.jit import Array


@dataclass(frozen=True, eq=False)
class Popularity:
    score: Array
    log2: Array
    """Keeps the order of old items, whose scores underflow."""

    @classmethod
    def of(cls, events: Events, half_life: timedelta | None) -> "Popularity":
        """For each item, the sum over its distinct users of 2^(-age / half_life)."""
        item, size = events.pairs.right, len(events.items)
        if half_life is None:
            users = events.users_per_item.astype(np.float64)
            return cls(users, np.log2(users))
        newest, length = np.minimum(events.item_last_time, events.now), micros(half_life)
        ages = newest[item] - events.time[events.pairs.last_row]
        total = np.bincount(item, fade(ages, length, 1000), size)
        since = (events.now - newest) / length
        # Rounded, so that the order of a sum cannot break a tie.
        return cls(total * np.exp2(-since), np.round(np.log2(total) - since, 11))

    @cached_property
    def order(self) -> Order:
        return Order.by(self.log2)
