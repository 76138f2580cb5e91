"""What is known of each user in a block, from their own history."""

import numpy as np

from tidewalk.auto.clock import halved
from tidewalk.auto.signals import FACTS, Signals
from tidewalk.data.grouping import dense_ranks, distinct_pairs
from tidewalk.data.histories import Histories
from tidewalk.runtime.jit import Array

VIEWS = {"lasting": 4, "recent": 1 / 8}
"""The half-lives at which a history is weighed."""
TRAITS = ("items", "recent_items", "idle", "mainstream", "early", "repeat_rate")
_OWN_HALF_LIVES = {"1/16": 1 / 16, "1/2": 1 / 2, "4": 4}
OWN = ("seen", "idle", *_OWN_HALF_LIVES)


class Past:
    """Each query's distinct items, and how much each counts in each of `VIEWS`."""

    def __init__(self, signals: Signals, who: Histories) -> None:
        self._signals, self._who, self._pairs = signals, who, distinct_pairs(who.query, who.item)
        self.query, self.item, self.time = (
            self._pairs.left,
            self._pairs.right,
            who.time[self._pairs.last_row],
        )
        # Rows at one instant, such as the lines of an order, are one choice.
        self._choices = distinct_pairs(self._pairs.of_row, dense_ranks(who.time))
        age, latest = signals.clock.age(who.time), np.full(who.size, 1e6)
        np.minimum.at(latest, who.query, age)
        # An item that only stands in for a tag has not been chosen, and is credited to the tag.
        tag = (
            np.full(len(self.item), -1)
            if who.for_tag is None
            else who.for_tag[self._pairs.last_row]
        )
        self.thing = np.where(tag < 0, self.item, signals.size + tag)
        self.seen = self.item[tag < 0], self.query[tag < 0]
        self.idle = np.maximum(latest, 0)
        # Ages count from the user's latest event, so a user who has been away keeps their taste.
        self._event_age = age - latest[who.query]
        self._age, strength = self._event_age[self._pairs.last_row], np.ones(len(self.item))
        if who.strength is not None:
            strength = (
                np.clip(
                    self._pairs.largest(who.strength) / signals.events.median_strength, 1e-3, 1e3
                )
                ** 0.5
            )
        self.views = {
            name: halved(self._age, half_life) * strength for name, half_life in VIEWS.items()
        }

    def traits(self) -> Array:
        """`TRAITS` by queries."""
        signals, weight = self._signals, self.views["lasting"]
        items, born = self._total(None), signals.born[self.item]
        lateness = np.clip((born - signals.clock.age(self.time)) / (born + 1 / 32), 0, 1)
        return np.array(
            [
                np.log1p(items),
                np.log1p(self._total(self.views["recent"])),
                np.log(self.idle + 1 / 32).clip(max=5),
                *(
                    self._total(weight * of) / (self._total(weight) + 1e-9)
                    for of in (signals.facts[FACTS.index("all"), self.item], lateness)
                ),
                np.log(
                    (np.bincount(self.query[self._choices.left], minlength=len(items)) + 1)
                    / (items + 1)
                ),
            ]
        )

    def own(self) -> Array:
        """`OWN` by pairs."""
        choices = self._choices
        counts = [
            np.bincount(choices.left, halved(self._event_age[choices.last_row], h))
            for h in _OWN_HALF_LIVES.values()
        ]
        return np.array(
            [np.ones(len(self.item)), np.log(self._age + 1 / 32), *np.arcsinh(4 * np.array(counts))]
        )

    def find(self, query: Array, item: Array) -> Array:
        """Where each (query, item) is among the pairs, or -1."""
        size = np.int64(self._signals.size)
        keys, wanted = self.query * size + self.item, query * size + item
        at = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        return np.where(keys[at] == wanted, at, -1)

    def _total(self, values: Array | None) -> Array:
        return np.bincount(self.query, values, self._who.size)
