"""The features of listed items, which reasons need: kept from scoring, or else searched for again."""

from typing import NamedTuple

import numpy as np

from tidewalk.auto.features.queries import Queries
from tidewalk.auto.retrieval.candidates import CANDIDATES, Candidates, Finder, Wanted
from tidewalk.data.grouping import Ragged
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array


class Descriptions(NamedTuple):
    """Each person's best candidates, padded with -1, with their features and the mean candidate's."""

    item: Array
    features: Array
    mean: Array

    @classmethod
    def blank(cls, people: int, slots: int, features: int) -> "Descriptions":
        shape = people, min(slots, CANDIDATES)
        return cls(
            np.full(shape, -1, np.int32),
            np.empty((*shape, features), np.float32),
            np.empty((people, features), np.float32),
        )

    def take(self, queries: Array) -> "Descriptions":
        return Descriptions(*(column[queries] for column in self))

    def keep(self, queries: Array, found: Candidates, merit: Array) -> None:
        """Record these people's candidates of most ``merit``."""
        slots = self.item.shape[1]
        best = np.arange(len(queries))[:, None], merit.argpartition(-slots)[:, -slots:]
        self.item[queries], self.features[queries] = found.item[best], found.features[best]
        self.mean[queries] = _mean_candidate(found)


def described(finder: Finder, who: People, wanted: Ragged) -> tuple[Array, Array]:
    """The features of each wanted item, and those of its person's mean candidate."""
    kept = who.kept or Descriptions.blank(who.size, 1, len(finder.index.names))
    query = wanted.keys
    is_it = kept.item[query] == wanted.values[:, None]
    features, mean = kept.features[query, is_it.argmax(axis=1)], kept.mean[query]
    if (is_missed := ~is_it.any(axis=1)).any():
        missed = wanted.where(is_missed)
        again = np.flatnonzero(missed.lengths)
        if len(again) < who.size:
            who, missed = who.take(again), missed.take(again)
        found = finder.find(Queries.of_people(finder.index.log.choices, who), Wanted.only(missed))
        features[is_missed] = found.features[:, CANDIDATES:][found.item[:, CANDIDATES:] >= 0]
        mean[is_missed] = _mean_candidate(found)[missed.keys]
    return features, mean


def _mean_candidate(found: Candidates) -> Array:
    is_candidate = (found.item[:, None, :CANDIDATES] >= 0).astype(np.float32)
    total = (is_candidate @ found.features[:, :CANDIDATES])[:, 0]
    return total / np.maximum(is_candidate.sum(2), 1)
