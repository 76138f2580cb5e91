"""Other people's models, ranked under the same rules as Tidewalk's."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from tidewalk.data.log import Events
from tidewalk.errors import DataError, SettingError
from tidewalk.models.base import Model
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.ranking.selection import Scored
from tidewalk.runtime.jit import Array
from tidewalk.specs import model

_USERS_AT_ONCE = 32


@runtime_checkable
class Recommender(Protocol):
    """Any model can be evaluated through this. Its ``name`` labels its rows."""

    name: str

    def fit(self, events: Events) -> Callable[[Array], Any]:
        """Learn from ``events``, and return a function from user codes to scores.

        The scores have a row a user and a column an item code; higher is better. Seen items and
        rules are dealt with for you, and the function is never called from two threads at once.
        """
        ...


Contender = str | Model | Recommender


def contender(given: Contender) -> Model | Recommender:
    if isinstance(given, str | Model):
        return model(given)
    if not isinstance(given, Recommender) or isinstance(given, type):
        raise SettingError(f"{given!r} is not a spec, a model, or an object with name and fit().")
    return given


def label(given: Model | Recommender) -> str:
    return str(given) if isinstance(given, Model) else given.name


def fit_scorer(given: Model | Recommender, events: Events) -> Scorer:
    return given.scorer(events) if isinstance(given, Model) else _OutsideScorer(given, events)


class _OutsideScorer(Scorer):
    def __init__(self, recommender: Recommender, events: Events) -> None:
        super().__init__(events, None)
        self._name, self._scores = recommender.name, recommender.fit(events)

    def scoring(self, who: People) -> Scoring:
        users, items = who.code, len(self.events.items)

        def rows(queries: Array) -> Scored:
            scores = np.zeros((len(queries), items))
            if len(known := np.flatnonzero(users[queries] >= 0)):
                scores[known] = self._above_zero(users[queries[known]])
            return Scored.of_dense(scores)

        return SparseScoring(len(users), items, rows, block_size=_USERS_AT_ONCE, most_threads=1)

    def _above_zero(self, users: Array) -> Array:
        """A user's lowest score becomes 0, so items tied there go by popularity."""
        given = self._scores(users)
        scores = np.asarray(given.toarray() if hasattr(given, "toarray") else given, np.float64)
        if scores.shape != (len(users), len(self.events.items)) or np.isnan(scores).any():
            raise DataError(
                f"{self._name} gave scores of shape {scores.shape} for {len(users)} users and "
                f"{len(self.events.items)} items. It must give a number, not NaN, for each pair."
            )
        lowest = scores.min(axis=1, keepdims=True, where=scores > -1e30, initial=1e30)
        return np.clip(scores - lowest, 0, 1e200)
