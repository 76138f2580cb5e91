"""A window's test cases: who is asked for a list, and which items are relevant."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.split import Split, split
from tidewalk.ranking.answer import Answer
from tidewalk.ranking.eligibility import chosen_users
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer
from tidewalk.ranking.query import Query
from tidewalk.ranking.scorer import Scorer
from tidewalk.runtime.jit import Array


class Gains(NamedTuple):
    """Graded relevance of each slot, a row a case: in a model's lists, and in the ideal ones."""

    listed: Array
    best: Array

    def ndcg(self, hit: Array, n: int) -> Array:
        """Each case's NDCG over the first ``n`` slots, counting those that ``hit`` marks."""
        listed, best = (
            (gain / np.log2(np.arange(gain.shape[1]) + 2)).sum(axis=1)
            for gain in (self.listed[:, :n] * hit[:, :n], self.best[:, :n])
        )
        return listed / best


@dataclass(frozen=True, eq=False)
class Cases(Split):
    """A window's test cases: one a user for the task ``window``. Other tasks subclass this.

    Attributes:
        names: Each case's user id; null for a guest.
        unsampled: How many more cases there were, before any rules about users.
    """

    names: pl.Series
    unsampled: int

    def take(self, cases: Array) -> Self:
        return replace(cast(Self, super().take(cases)), names=self.names.gather(cases))

    def batches(self) -> Iterator[tuple[Array, People]]:
        """Yield the cases in batches, as their positions and their queries."""
        yield np.arange(len(self.user)), People(self.past_user, self.names)

    def answers(
        self, scorer: Callable[[Array], Scorer], query: Query
    ) -> Iterator[tuple[Array, Answer]]:
        """Yield batches of cases with their lists, by the ``scorer`` for each batch's cases.

        ``query`` has all but the people.
        """
        for cases, people in self.batches():
            yield cases, answer(scorer(cases), replace(query, people=people))

    def labels(self) -> dict[str, pl.Series]:
        """The columns that tell a reader which case is which."""
        return {"user": self.names}

    def gains(self, items: Array, n: int) -> Gains | None:
        """What each case's row of ``items`` is worth, unless all relevant items count alike."""
        return None

    def followed(self, case: int) -> Array:
        """A case's relevant items, with any that count more first."""
        return self.relevant.row(case)

    def shown(self, case: int) -> tuple[Array, Array]:
        """Codes in ``items``: what the model knew of that person, oldest first, and their basket."""
        own = self.past.history.take(self.past_user[case : case + 1]).values
        return self.past_items[self.past.item[own]], np.empty(0, np.int32)

    def sample(self, most: int | None, rules: Mapping[str, Any], seed: int) -> Self:
        """Keep the cases that the rules give a list, or a random ``most`` of them."""
        size = len(self.user)
        if most is None or size <= most:
            return self.take(self._chosen(np.arange(size), rules))
        order, kept, tried = np.random.default_rng(seed).permutation(size), np.empty(0, int), 0
        while len(kept) < most and tried < size:
            drawn = order[tried : tried + most]
            kept = np.append(kept, drawn[np.isin(drawn, self._chosen(np.sort(drawn), rules))])
            tried += len(drawn)
        return replace(self.take(np.sort(kept[:most])), unsampled=(size - tried) + len(kept[most:]))

    def _chosen(self, cases: Array, rules: Mapping[str, Any]) -> Array:
        is_chosen = np.zeros(len(cases), bool)
        for some, people in self.take(cases).batches():
            is_chosen[some] = chosen_users(self.past, people, rules)
        return cases[is_chosen]


def window_cases(events: Events, start: int, end: int, repeats: bool, cold: bool) -> Cases:
    cut = split(events, start, end, repeats, cold)
    return Cases(**vars(cut), names=events.users.values.gather(cut.user), unsampled=0)
