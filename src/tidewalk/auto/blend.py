"""What ``auto`` has learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tidewalk.auto import signals as built_in  # noqa: F401 (they add themselves)
from tidewalk.auto.ranker import Ranker
from tidewalk.auto.signal import SIGNALS
from tidewalk.durations import MICROSECOND, format_duration
from tidewalk.runtime.jit import Array

_OWN_PRIOR = {"own/seen": 0.5, "own/1/2": 0.4, "own/4": 0.5}


@dataclass(frozen=True, eq=False)
class Blend:
    """``importance`` is each part's share in telling candidates apart."""

    horizon: int
    repeats: bool
    seed: int
    cases: int
    importance: dict[str, float]
    ranker: Ranker

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Blend | None":
        """None if it was learnt on signals that this Tidewalk lacks."""
        if "inputs" not in saved["ranker"]:
            return None
        blend = replace(cls(**saved), ranker=Ranker.from_json(saved["ranker"]))
        return blend if blend.signals <= SIGNALS.keys() else None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"ranker": self.ranker.to_json()}

    @property
    def signals(self) -> set[str]:
        return part_masks(self.ranker.names).keys() - {"own"}

    def __str__(self) -> str:
        job = f"{'any' if self.repeats else 'new'} items over the next {format_duration(self.horizon * MICROSECOND)}"
        if not self.importance:
            return f"auto ranks {job} with fixed weights: {self.cases} cases are too few to learn from."
        shares = ", ".join(
            f"{name} {share:.0%}" for name, share in self.importance.items() if share >= 0.005
        )
        return f"auto learnt to rank {job} from {self.cases:,} cases. What counts: {shares}."


def part_masks(names: Sequence[str]) -> dict[str, Array]:
    """For each part that can tell items apart, which of these features are its own."""
    part_of = np.array([name.partition("/")[0] for name in names])
    return {part: part == part_of for part in dict.fromkeys(part_of.tolist()) if part != "user"}


def prior_ranker(names: Sequence[str]) -> Ranker:
    """What a log too small to learn from gets, and what larger ones start from."""
    prior = {
        f"{name}/{k}": weight for name, one in SIGNALS.items() for k, weight in one.prior.items()
    }
    return Ranker.linear(names, prior | _OWN_PRIOR)
