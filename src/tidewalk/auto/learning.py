"""Learn a blend from cut-offs inside the log: the past's candidates, labelled by what followed."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from tidewalk.auto.features import CANDIDATES, GROUPS, candidates
from tidewalk.auto.ranker import Examples, Ranker, train
from tidewalk.auto.signals import Signals
from tidewalk.data.histories import Histories
from tidewalk.data.log import Events
from tidewalk.data.split import split
from tidewalk.durations import MICROSECOND, format_duration, micros, rounded_duration
from tidewalk.graphs.solvers.lanes import WIDEST
from tidewalk.runtime.blas import single_threaded_blas
from tidewalk.runtime.progress import progress
from tidewalk.runtime.threads import in_parallel

_FEWEST_CASES, _MOST_CASES = 50, 8_000
_LIST_LENGTH = 10


@dataclass(frozen=True, eq=False)
class Blend:
    """What ``auto`` learnt. ``importance`` is each group of features' share in telling candidates apart."""

    horizon: int
    repeats: bool
    seed: int
    cases: int
    importance: dict[str, float]
    ranker: Ranker

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Blend":
        return replace(cls(**saved), ranker=Ranker.from_json(saved["ranker"]))

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"ranker": self.ranker.to_json()}

    def __str__(self) -> str:
        job = f"{'any' if self.repeats else 'new'} items over the next {format_duration(self.horizon * MICROSECOND)}"
        if not self.importance:
            return f"auto ranks {job} with fixed weights: {self.cases} cases are too few to learn from."
        shares = ", ".join(
            f"{name} {share:.0%}" for name, share in self.importance.items() if share >= 0.005
        )
        return f"auto learnt to rank {job} from {self.cases:,} cases. What counts: {shares}."


def learn(events: Events, horizon: timedelta | None, repeats: bool, seed: int) -> Blend:
    length = micros(horizon or rounded_duration(events.span / 8))
    with single_threaded_blas():
        examples = examples_from(events, length, repeats, seed)
        cases = 0 if examples is None else len(examples.target)
        if examples is None or cases < _FEWEST_CASES:
            return Blend(length, repeats, seed, cases, {}, Ranker.prior())
        ranker = train(examples, seed)
        return Blend(length, repeats, seed, cases, _importance(ranker, examples), ranker)


def _importance(ranker: Ranker, examples: Examples) -> dict[str, float]:
    features = examples.features[:: max(1, len(examples.target) // 300)]
    usual, logits = features.mean(axis=1, keepdims=True), ranker(features)
    spread = {
        name: float((logits - ranker(np.where(mask, usual, features))).std(axis=1).mean())
        for name, mask in GROUPS.items()
        if name != "user"
    }
    total = sum(spread.values()) or 1
    return {
        name: round(spread[name] / total, 3)
        for name in sorted(spread, key=lambda name: -spread[name])
    }


def cut_offs(events: Events, horizon: int) -> list[int]:
    """Newest first. Small logs get more, since each gives few cases and costs little."""
    count = int(np.clip(1e6 / len(events), 3 if len(events) > 3e6 else 5, 16))
    first, last = events.now - events.span, events.now
    newest = min(horizon / 2, (last - first) / 4)
    oldest = min(3.5 * horizon, 0.7 * (last - first))
    return sorted(
        {last - int(age) for age in np.linspace(newest, oldest, count)} - {first}, reverse=True
    )


def examples_from(events: Events, horizon: int, repeats: bool, seed: int) -> Examples | None:
    cuts = cut_offs(events, horizon)

    def at(index: int) -> list[Examples]:
        cut = split(events, cuts[index], min(cuts[index] + horizon, events.now) + 1, repeats)
        if not len(cut.user):
            return []
        signals = Signals(cut.past, horizon, repeats)
        drawn = np.random.default_rng([seed, index]).permutation(len(cut.user))[
            : _MOST_CASES // len(cuts)
        ]
        found = []
        for start in range(0, len(drawn), WIDEST):
            cases = cut.take(drawn[start : start + WIDEST])
            shown = candidates(
                signals, repeats, Histories.of_users(cut.past, cases.past_user, False)
            )
            hit = cases.hits(cut.past_items[shown.item]) & shown.is_real
            # A hit is worth what it would add to the case's NDCG.
            worth = 1 / np.sqrt(
                np.minimum(cases.relevant.lengths, _LIST_LENGTH) * np.maximum(hit.sum(axis=1), 1)
            )
            useful = hit.any(axis=1)
            columns = (
                shown.features,
                shown.is_real,
                (hit * worth[:, None]).astype(np.float32),
            )
            found.append(
                Examples(*(_padded(column[useful], len(events.items)) for column in columns))
            )
        return found

    parts: list[Examples] = []
    with progress("Learning", len(cuts)) as advance:
        for found in in_parallel(at, range(len(cuts)), 4 if len(events) < 3e6 else 2):
            parts += found
            advance(1)
    return Examples(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _padded(column: np.ndarray, items: int) -> np.ndarray:
    """Early cut-offs of a small log can have fewer items than there are places for candidates."""
    missing = min(CANDIDATES, items) - column.shape[1]
    return np.pad(column, [(0, 0), (0, missing), (0, 0)][: column.ndim]) if missing else column
