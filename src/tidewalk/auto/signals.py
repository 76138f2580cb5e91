"""What a log says about its items: their trends, and the walks between them."""

from typing import Any

import numpy as np

from tidewalk.auto.clock import Clock, halved
from tidewalk.auto.parts import Along, Part, Through, Timelines, reach
from tidewalk.auto.regression import Regression
from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events
from tidewalk.ranking.alike import likeness_words
from tidewalk.runtime.blas import single_threaded_blas
from tidewalk.runtime.jit import Array
from tidewalk.runtime.threads import in_parallel

TRENDS = {"1/64": 1 / 64, "1/16": 1 / 16, "1/4": 1 / 4, "1": 1, "4": 4, "all": np.inf}
"""Half-lives in horizons, like every time here."""
FACTS = (*TRENDS, "age", "centre", "idle", "repeat_rate", "saturation")
MOST_PAIRS = 1_500_000
"""Past this, walks go through the most recently active users only, so their cost stops growing."""
_MOST_REGRESSED, _MOST_IF_FEW_USERS = 4096, 30_000
_FADING = 3  # the half-life of a choice, as evidence of how items go together
_NEARNESS = 1 / 30  # and of the time between two choices


class Signals:
    """``facts`` has a column over the items for each of `FACTS`, and ``parts`` the walks by name."""

    def __init__(self, events: Events, horizon: int, repeats: bool) -> None:
        self.events, self.clock, self.size = (
            events,
            Clock(events.time, events.now, horizon),
            len(events.items),
        )
        pairs = events.pairs
        first_row = pairs.last_row.copy()
        np.minimum.at(first_row, pairs.of_row, np.arange(len(events), dtype=np.int32))
        last_age, first_age = (
            self.clock.age(events.time[rows]) for rows in (pairs.last_row, first_row)
        )
        # New items are chosen by people who have not had them; repeats by anyone.
        self._describe_items(last_age if repeats else first_age, first_age)

        kept = self._recent_pairs()
        self._user, self._item = pairs.left[kept], pairs.right[kept]
        self._last_age, self._first_age = last_age[kept], first_age[kept]
        self._members = Ragged.from_lengths(
            np.unique(self._user, return_counts=True)[1], self._item
        )
        makers = {
            "regression": self._regression,
            "moments": self._near_in_time,
            "tags": self._through_tags,
        }
        with single_threaded_blas():
            made = in_parallel(
                lambda make: make(), list(makers.values()), None if len(events) > 50_000 else 1
            )
            self.parts = dict(zip(makers, made, strict=True))

    def _describe_items(self, trend_age: Array, first_age: Array) -> None:
        events, item, users = self.events, self.events.pairs.right, self.events.users_per_item

        def count(weight: Array) -> Array:
            return np.bincount(item, weight, self.size)

        def log_share(counts: Array) -> Array:
            # A tenth of a choice is added, so that a share of 0 is not infinitely unlikely.
            return np.log(100 * (counts + 0.1) / (counts.sum() + 0.1))

        counts = {name: count(halved(trend_age, half_life)) for name, half_life in TRENDS.items()}
        self.lately: Any = (
            sum(counts[name] / counts[name].max() for name in ("1/16", "1/4", "1", "4")) / 4
        )
        self.steady = counts["4"]
        self.born, self.centre = np.zeros(self.size), count(first_age) / users
        np.maximum.at(self.born, item, first_age)
        is_active = halved(self.clock.age(events.user_last_time), 1)
        facts = {name: log_share(values) for name, values in counts.items()} | {
            "age": np.log(self.born + 1 / 32),
            "centre": np.log(self.centre + 1 / 32),
            "idle": np.log(self.clock.age(events.item_last_time) + 1 / 32),
            "repeat_rate": np.log((count(events.links_per_pair) + 2) / (users + 2)),
            "saturation": -np.log(1.02 - count(is_active[events.pairs.left]) / is_active.sum()),
        }
        self.facts = np.array([facts[name] for name in FACTS], np.float32)

    def _recent_pairs(self) -> Array | slice:
        events = self.events
        if len(events.pairs.left) <= MOST_PAIRS:
            return slice(None)
        newest_first = np.argsort(-events.user_last_time, kind="stable")
        is_kept = np.zeros(len(events.users), bool)
        is_kept[
            newest_first[: 1 + events.seen.lengths[newest_first].cumsum().searchsorted(MOST_PAIRS)]
        ] = True
        return is_kept[events.pairs.left]

    def _near_in_time(self) -> Part:
        order = np.lexsort((-self._first_age, self._user))
        item, age = self._item[order], self._first_age[order]
        fade = np.pad(halved(np.abs(np.diff(age)), _NEARNESS) * (np.diff(self._user) == 0), 1)
        # Recent choices count more; popular items and busy moments count less.
        weight = halved(age, _FADING)
        entering = np.sqrt(weight / (np.bincount(item, weight)[item] + 1))
        leaving = np.sqrt(weight / (reach(fade, False) + reach(fade, True) + 1))
        return Along(Timelines(item, entering, leaving, fade))

    def _through_tags(self) -> Part:
        catalogue = self.events.catalogue
        tags = catalogue.item_tags
        if not len(tags.values):
            tags = likeness_words(None, catalogue.titles) or tags
        members = Ragged.from_keys(tags.values, tags.keys, int(tags.values.max(initial=-1)) + 1)
        # A rare tag says more. How popular each of its items is, the ranker knows already.
        share = (
            np.bincount(members.keys, self.steady[members.values], members.size) / self.steady.sum()
        )
        per_item = 1 / np.sqrt(tags.lengths[members.values])
        return Through(members, per_item, per_item / (share + 0.003)[members.keys])

    def _regression(self) -> Part:
        weight = halved(self._last_age, _FADING)
        totals = np.bincount(self._item, weight**2, self.size)
        # The rarest items would cost the most, and there is little to learn of them.
        count = int(np.clip(len(self._item) // 40, 1000, _MOST_REGRESSED))
        # With few users, though, the cost hardly depends on the items.
        count = _MOST_IF_FEW_USERS if self._members.size <= count else count
        items = np.sort(
            np.argsort(-self.steady / self.steady.max() - self.lately, kind="stable")[:count]
        )
        penalty = 1.5 * max(10.0, np.sqrt(totals.sum()), totals.max() / 1000)
        return Regression(self._members, weight, items, self.size, penalty)
