"""Decide when to retrain a served model, and whether the new weights replace the old."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.ids import recode
from tidewalk.data.split import Split, ndcg, split
from tidewalk.models.fitted import Fitted
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer
from tidewalk.ranking.query import Query

_GROWTH = 0.1  # of the log's events, or of its span
_STALE_SECONDS = 86_400
_FEWEST_CASES, _MOST_CASES = 20, 5_000
_LIST_LENGTH = 10


@dataclass(frozen=True)
class TrainingState:
    """When the served model was last trained, and on how much of the log.

    Attributes:
        until: It has seen no later events.
        size: The number of events when it last learnt or tried to.
        now: The log's `now` then.
        erasures: The snapshot's count of erasures when it learnt.
        when: The clock then, in seconds.
    """

    until: int
    size: int
    now: int
    erasures: int = 0
    when: float = field(default_factory=time.time)

    @classmethod
    def of(cls, log: Events, erasures: int = 0) -> "TrainingState":
        return cls(log.now, len(log), log.now, erasures)

    def is_due(self, log: Events, erasures: int) -> bool:
        """Whether to retrain: after an erasure, a tenth more events or time, or a day with any."""
        return (
            erasures > self.erasures
            or len(log) > self.size * (1 + _GROWTH)
            or log.now - self.now > log.span * _GROWTH
            or (len(log) > self.size and time.time() - self.when >= _STALE_SECONDS)
        )


def relearn(fitted: Fitted, training: TrainingState, erasures: int) -> tuple[Fitted, TrainingState]:
    """Retrain, and return the model whose weights to serve: ``fitted`` if the new does worse."""
    log = fitted.events
    if erasures > training.erasures:
        # The old blend has to go. The same period again, since that one has passed its trial.
        count = log.time.searchsorted(training.until, "right")
        if count < len(log) / 2:
            return fitted.relearn(), TrainingState.of(log, erasures)
        return fitted.model.fit(log.before(training.until + 1)), replace(
            training, erasures=erasures
        )
    if _old_blend_wins(fitted, training.until):
        return fitted, replace(TrainingState.of(log, erasures), until=training.until)
    return fitted.relearn(), TrainingState.of(log, erasures)


def _old_blend_wins(fitted: Fitted, learnt_until: int) -> bool:
    """Whether the served blend has a higher NDCG than a retrained one.

    Both blends list from the same past, and are scored on later events that neither has seen.
    """
    log, repeats = fitted.events, bool(fitted.model.settings.get("repeats"))
    unseen = log.time[log.time.searchsorted(learnt_until, "right") :]
    if not len(unseen):
        return False
    # The new blend gets the earlier half of those to learn from, or more if the rest is long.
    start = max(int(unseen[len(unseen) // 2]), log.now - log.span // 8)
    trial = split(log, start, int(log.time[-1]) + 1, repeats)
    if len(trial.user) < _FEWEST_CASES:
        return False
    trial = trial.take(np.random.default_rng(0).permutation(len(trial.user))[:_MOST_CASES])
    old = _ndcg(fitted.refit(trial.past), trial, repeats)
    return old > _ndcg(fitted.model.fit(trial.past), trial, repeats)


def _ndcg(fitted: Fitted, trial: Split, repeats: bool) -> float:
    query = Query(People(trial.past_user), _LIST_LENGTH, rules={"repeats": repeats})
    hit = trial.hits(recode(answer(fitted.scorer, query).lists.item, trial.past_items))
    return float(ndcg(hit, np.minimum(trial.relevant.lengths, _LIST_LENGTH)).mean())
