"""The interface through which every model scores items and explains its scores."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id
from tidewalk.durations import micros, rounded_duration
from tidewalk.errors import SettingError
from tidewalk.ranking.explain.shares import Attribution
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.popularity import Popularity
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.runtime.jit import Array


def usual_horizon(events: Events) -> int:
    """The default horizon, in microseconds: about an eighth of the log's span."""
    return micros(rounded_duration(events.time_scale / 8))


class Scorer:
    """The base class of scorers. By itself it scores nothing, so popularity fills every list."""

    shows_popularity = False
    """Whether rows carry their popularity as their score."""
    could_be_approximate = False
    """Whether the approximate solver would be quicker on a large log."""
    is_same_in_batches = False
    """Whether a list is the same to the bit, whoever else is scored with it."""
    is_same_in_visits = False
    """Whether a user's scores for what comes next are their scores for the horizon."""
    reads_whole_log = False
    """Whether the work for one list grows with the log."""

    def __init__(self, events: Events, half_life: timedelta | None) -> None:
        self.events, self._half_life = events, micros(half_life) if half_life else None
        self.memo: dict[str, Any] = {}
        """What rules have worked out for this scorer."""

    @cached_property
    def learnt(self) -> Any:
        """What fitting learnt beyond the events and settings, as plain JSON data."""
        return None

    @cached_property
    def popularity(self) -> Popularity:
        return Popularity.of(self.events, self._half_life)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.events, self.popularity)

    @property
    def horizon(self) -> int:
        """How far ahead lists are for, in microseconds."""
        return usual_horizon(self.events)

    def to_explain(self, who: People, slots: int) -> People:
        """These people, with room for `scoring` to keep what `explain` needs of their best items."""
        return who

    def scoring(self, who: People) -> Scoring:
        """Prepare to score the log's items for these people."""
        return SparseScoring.nothing(who.size, len(self.events.items))

    def popularities(self, who: People) -> Iterator[tuple[Array, Popularity]]:
        """Yield the positions of people whose lists one popularity fills, unless `popularity` fills all."""
        yield from ()

    def odds(self, person: People, items: Array) -> Array:
        """One person's scores for these items, each as exact as those at the top of their list."""
        return self.scoring(person).scores(Ragged(np.array([0, len(items)]), items))

    def with_new_items(self, scoring: Scoring, who: People) -> Scoring:
        """Extend ``scoring``, which is of these people, to `Inventory.with_new_items`."""
        return scoring.extended(self.inventory.with_new_items.extend)

    def similar_codes(self, items: list[Id]) -> Array:
        """The items' codes for `from_items`, or -1 for one that it has no events on."""
        return self.events.items.codes(items)

    def from_items(self, items: Array) -> Scoring:
        """Prepare to score the items that are similar to each of ``items``."""
        return SparseScoring.nothing(len(items), len(self.events.items))

    def affinity(self, item: int) -> Array:
        """Every user's score for one item. Those of guests may follow."""
        return np.zeros(self.events.people)

    def explain(
        self, who: People, wanted: Ragged, scores: Array, only_largest: bool
    ) -> Attribution:
        """Account for the ``scores`` that each query gave the items in its row of ``wanted``.

        Scores of 0 are passed over. With ``only_largest``, each one's smaller shares may be too.
        """
        return Attribution()

    def features(self, who: People, wanted: Ragged) -> dict[str, Array]:
        """By name, a ranker's inputs for each item in each query's row of ``wanted``."""
        raise SettingError("`features=True` needs the model auto, which alone ranks by features.")

    def for_job(self, repeats: bool) -> "Scorer":
        """The scorer for lists with, or without, items that the user has."""
        return self

    def prepared(self) -> Self:
        """A scorer that has done ahead of time whatever makes single queries quicker."""
        return self

    def graph_view(self) -> Any:
        raise SettingError("This model is not one graph. Choose bip, stg, cstg, tcstg or lsg.")


class PopularityScorer(Scorer):
    """Ranks by popularity alone, counting goal events."""

    shows_popularity = True

    @cached_property
    def popularity(self) -> Popularity:
        return Popularity.of(self.events, self._half_life, only_goals=True)
