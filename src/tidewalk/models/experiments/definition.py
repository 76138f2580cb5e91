"""Define and check an experiment, and draw a person's arm."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from math import isclose
from typing import Any

from tidewalk.data.changes.erasure import id_hash
from tidewalk.durations import to_datetime
from tidewalk.errors import SettingError, TidewalkError, quoted, refuse_unknown
from tidewalk.models.placements.placement import NAME, Placement, placement_rules, respelt

KIND = "experiments"
"""What a config file and a store call them."""
MOST_ARMS = 20


@dataclass(frozen=True, eq=False)
class Experiment:
    """One run of an experiment. Make one with `of`, which checks it.

    Attributes:
        arms: The options that each arm overrules. The first arm is the control.
        phases: The arms' shares: at the start, and after each change. An arm that was added
            later is missing from the end of the earlier ones.
        started: When it started, which also tells runs apart.
        kept: The arm whose options its placement took at the end, if any.
        result: What it showed, kept for good once its people are forgotten: see `ExperimentResult`.
    """

    name: str
    placement: str
    arms: dict[str, dict[str, Any]]
    phases: list[list[float]]
    started: int = 0
    ended: int | None = None
    kept: str | None = None
    result: dict[str, Any] | None = None

    @classmethod
    def of(cls, name: str, given: Mapping[str, Any]) -> "Experiment":
        """Check an experiment's ``placement`` and ``arms``, as a config file or a request gives them.

        >>> arms = {"plain": {}, "short": {"n": 4, "share": 0.25}}
        >>> Experiment.of("length", {"placement": "home", "arms": arms}).definition["arms"]
        {'plain': {'share': 0.75}, 'short': {'n': 4, 'share': 0.25}}
        """
        _check_name(name, "An experiment's")
        with blaming(f"the experiment {quoted(name)}"):
            refuse_unknown(given := respelt(given), ["placement", "arms"])
            placement, arms = given.get("placement"), given.get("arms")
            if not isinstance(placement, str):
                raise SettingError("It needs a placement: the name of the one to split.")
            if not isinstance(arms, Mapping) or not 2 <= len(arms) <= MOST_ARMS:
                raise SettingError(
                    f"It needs arms: a table of 2 to {MOST_ARMS} names, each with the options "
                    "that it overrules. The first is the control."
                )
            options, shares = {}, []
            for arm, own in arms.items():
                _check_name(arm, "An arm's")
                with blaming(f"its arm {quoted(arm)}"):
                    shares.append(_share((own := respelt(own)).pop("share", None)))
                    refuse_unknown(own, ["list", "n", "because", "share", *placement_rules()])
                    plain = Placement.of(placement, own).own
                options[arm] = {key: plain.get(key) for key in own}
            return cls(name, placement, options, [_all_shares(shares)])

    @classmethod
    def from_json(cls, text: str) -> "Experiment":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def definition(self) -> dict[str, Any]:
        """The placement and the arms as plain JSON data, from which `of` makes the same experiment."""
        arms = zip(self.arms.items(), self.phases[-1], strict=True)
        return {
            "placement": self.placement,
            "arms": {name: options | {"share": share} for (name, options), share in arms},
        }

    @property
    def summary(self) -> dict[str, Any]:
        """The `definition`, with the name, the status, the dates and the arm that was kept."""
        started, ended = (
            at and to_datetime(at).isoformat().replace("+00:00", "Z")
            for at in (self.started, self.ended)
        )
        status = "ended" if ended else "running"
        dates = {"name": self.name, "status": status, "started": started, "ended": ended}
        return dates | {"kept": self.kept} | self.definition

    def draw(self, person: str) -> int:
        """The position of the arm that a newcomer gets."""
        return bisect_right(self._borders, int(id_hash(f"{self.name}\0{person}")[:13], 16) / 16**13)

    @property
    def phase(self) -> int:
        """The position in `phases` of the shares that `draw` uses."""
        return len(self.phases) - 1

    @cached_property
    def _borders(self) -> list[float]:
        return list(accumulate(self.phases[-1][:-1]))

    def is_continued_by(self, other: "Experiment") -> bool:
        """Whether ``other`` only changes the shares, or adds arms, so that everyone can keep theirs."""
        own = list(self.arms.items())
        return self.placement == other.placement and list(other.arms.items())[: len(own)] == own


@lru_cache(256)
def arms_of(experiment: Experiment, placement: Placement) -> list[Placement]:
    """The placement as each arm has it."""
    with blaming(f"the experiment {quoted(experiment.name)}"):
        return [placement.overruled(own, arm) for arm, own in experiment.arms.items()]


def working_arms(experiment: Experiment, placement: Placement) -> list[Placement]:
    """`arms_of`, or none if the placement has a rule that this program lacks."""
    try:
        return arms_of(experiment, placement)
    except TidewalkError:
        return []


def check_arms(
    experiment: Experiment, placement: Placement, check: Callable[[Placement], str | None]
) -> list[str]:
    """Raise unless every arm passes ``check``. Returns its notes on them."""
    notes = []
    for arm in arms_of(experiment, placement):
        with blaming(f"the arm {quoted(arm.arm)} of {experiment.name}"):
            if why := check(arm):
                notes.append(f"In the arm {arm.arm}: {why}")
    return notes


def _check_name(name: object, whose: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(NAME, name):
        raise SettingError(
            f"{whose} name has up to 64 letters, digits, dashes, dots and underscores, "
            f"unlike {quoted(name)}."
        )


def _share(given: Any) -> float | None:
    if isinstance(given, str) and re.fullmatch(r"\d+(\.\d+)? ?%", given):
        given = float(given[:-1]) / 100
    if given is not None and (type(given) not in (int, float) or not 0 < given < 1e9):
        raise SettingError(f"Its share must be above 0, as 0.2 or '20%' is, not {quoted(given)}.")
    return given


def _all_shares(given: list[float | None]) -> list[float]:
    """Shares that add up to 1. Arms with none split the rest, and numbers from 1 up are odds.

    >>> _all_shares([None, 0.5, None]), _all_shares([9, 1])
    ([0.25, 0.5, 0.25], [0.9, 0.1])
    """
    shares = [share for share in given if share]
    total, others = sum(shares), len(given) - len(shares)
    if others and total < 1 - 1e-9:
        return [share or round((1 - total) / others, 12) for share in given]
    if not others and (isclose(total, 1, abs_tol=0.011) or min(shares) >= 1):
        return [round(share / round(total, 9), 12) for share in shares]
    fault = "which leaves nothing for the other arms" if others else "and not to 1"
    raise SettingError(f"Its shares add up to {total:g}, {fault}.")


@contextmanager
def blaming(what: str) -> Iterator[None]:
    try:
        yield
    except TidewalkError as error:
        raise type(error)(f"In {what}: {error}") from error
