"""Compare each arm with the control, and say in plain words which is best."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isfinite, log
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, Library
from tidewalk.data.result_frames import to_library
from tidewalk.effects import SIGNIFICANCE
from tidewalk.effects.adjustment import Adjusted
from tidewalk.effects.measures import Measure
from tidewalk.effects.sequential import RunningLift, evidence_of_wrong_sizes, running_lift
from tidewalk.effects.wording import listed, percent, true_lift
from tidewalk.errors import counted
from tidewalk.models.experiments.definition import Experiment
from tidewalk.models.experiments.outcomes import Outcomes

_WRONG_SIZES = log(1000)  # right ones are ever called wrong once in that many experiments
_COLUMNS = {"arm": pl.String, "people": pl.Int64, "measure": pl.String} | dict.fromkeys(
    ("mean", "lift", "low", "high"), pl.Float64
)


@dataclass(frozen=True, eq=False, repr=False)
class ExperimentResult:
    """What an experiment shows so far, or showed when it ended. Get one from `tidewalk.experiment`.

    Attributes:
        verdict: The finding in plain words.
        winner: The arm that is clearly best in ``value``, if any is.
        rows: ``arm, people, measure, mean, lift, low, high``, with None for a bound that is not set yet.
        notes: What else a reader should know.
        kept: The arm whose options the placement took at the end, if any.
    """

    verdict: str
    winner: str | None
    rows: list[dict[str, Any]]
    notes: list[str]
    kept: str | None = None

    def __repr__(self) -> str:
        return self.verdict

    def to_frame(self, library: Library = "polars") -> Frame:
        """The `rows` as a data frame."""
        return to_library(pl.DataFrame(self.rows, _COLUMNS), library)


def judge(experiment: Experiment, outcomes: Outcomes) -> ExperimentResult:
    """Compare the arms. All the intervals together hold at every look, but in 5% of experiments."""
    names = list(experiment.arms)
    alpha = SIGNIFICANCE / ((len(names) - 1) * len(outcomes.measures))
    people, rows = np.bincount(outcomes.arm, minlength=len(names)), []
    lifts: dict[str, dict[str, RunningLift]] = {}
    for label, measure in outcomes.measures.items():
        lifts[label] = {
            name: _lift(outcomes, measure, arm, alpha) for arm, name in enumerate(names) if arm
        }
        totals = np.bincount(outcomes.arm, measure.outcome, len(names))
        for name, count, total in zip(names, people.tolist(), totals.tolist(), strict=True):
            figures = total / count if count else None, *lifts[label].get(name, RunningLift())[1:]
            finite = [one if one is not None and isfinite(one) else None for one in figures]
            rows.append(dict(zip(_COLUMNS, [name, count, label, *finite], strict=True)))
    if fault := _wrong_sizes(experiment, outcomes):
        return ExperimentResult(fault, None, rows, list(outcomes.notes))
    winner = _winner(names[0], lifts["value"])
    verdict = " ".join(_sentences(experiment, outcomes, winner, lifts))
    return ExperimentResult(verdict, winner, rows, list(outcomes.notes))


def _lift(outcomes: Outcomes, measure: Measure, arm: int, alpha: float) -> RunningLift:
    """Compare people only with those who were drawn with the same shares, and so joined as early."""
    is_compared, strata, orders = (outcomes.arm == 0) | (outcomes.arm == arm), [], 0
    for phase in np.unique(outcomes.phase):
        rows = np.flatnonzero(is_compared & (outcomes.phase == phase))
        is_treated = outcomes.arm[rows] == arm
        if is_treated.any() and not is_treated.all():
            strata.append(Adjusted(measure.outcome[rows], is_treated, measure.past[rows]))
            orders += int(outcomes.orders[rows].sum())
    return running_lift(strata, orders, alpha)


def _wrong_sizes(experiment: Experiment, outcomes: Outcomes) -> str | None:
    """Say so if the arms' sizes are further from their shares than chance explains."""
    arms = len(experiment.arms)
    evidence, expected = 0.0, np.zeros(arms)
    for phase, shares in enumerate(experiment.phases):
        people = np.bincount(outcomes.arm[outcomes.phase == phase], minlength=len(shares))
        evidence += evidence_of_wrong_sizes(people, np.array(shares))
        expected[: len(shares)] += people.sum() * np.array(shares)
    if evidence < _WRONG_SIZES:
        return None
    sizes = zip(experiment.arms, np.bincount(outcomes.arm, minlength=arms), expected, strict=True)
    told = [f"{name} has {count:,} where about {due:,.0f} were due" for name, count, due in sizes]
    return (
        f"No verdict: the arms are of the wrong size. Of the people, {listed(told)}, which is more "
        "than chance explains. Something that depends on the arm adds or loses people, such as "
        "visitors who get a new session, so the figures cannot be trusted."
    )


def _winner(control: str, values: Mapping[str, RunningLift]) -> str | None:
    if better := [name for name, one in values.items() if one.sign > 0]:
        return max(better, key=lambda name: values[name].low or 0)
    return control if all(one.sign < 0 for one in values.values()) else None


def _sentences(
    experiment: Experiment,
    outcomes: Outcomes,
    winner: str | None,
    lifts: Mapping[str, Mapping[str, RunningLift]],
) -> Iterator[str]:
    control, yet = next(iter(experiment.arms)), " yet" * (experiment.ended is None)
    people = counted(len(outcomes.arm), "person", "people")
    if not outcomes.orders.any():
        why = f"none of its {people} has bought" if len(outcomes.arm) else "nobody has had a list"
        yield f"Nothing to compare{yet}: {why}."
        return
    yield (
        f"{winner} wins, after {people}."
        if winner
        else f"No clear difference in value{yet}, after {people}."
    )
    values = lifts["value"]
    for name in sorted(values, key=lambda name: name != winner):
        yield _comparison(name, "value per person", control, values[name])
        if (buyers := lifts["buyers"][name]).sign and buyers.sign != values[name].sign:
            yield _comparison(name, "share of buyers", control, buyers)
    if len(better := [name for name, one in values.items() if one.sign > 0]) > 1:
        yield f"Of {listed(better)}, {winner} has the surest gain, but they were not tested against each other."
    if not winner and yet:
        yield "Let it run: looking again does no harm."


def _comparison(name: str, subject: str, control: str, one: RunningLift) -> str:
    likely = "" if one.low is None else f" {true_lift(one.low, one.high)}"
    if one.sign:
        way = "higher" if one.sign > 0 else "lower"
        size = "clearly" if one.lift is None else f"about {percent(abs(one.lift))}"
        return f"With {name}, the {subject} is {size} {way} than with {control}.{likely}"
    if one.lift is None:
        return f"There is too little to compare {name} with {control}."
    lift = percent(one.lift, signed=True)
    return f"With {name}, the {subject} is {lift} against {control}, which could be chance.{likely}"
