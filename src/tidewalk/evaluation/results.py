"""What an evaluation found."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, to_library
from tidewalk.data.log import as_datetimes
from tidewalk.durations import format_duration
from tidewalk.errors import SettingError
from tidewalk.evaluation.backtest import Backtest, RecentPopular
from tidewalk.evaluation.metrics import ALL_METRICS, Outcome
from tidewalk.evaluation.statistics import by_user, intervals, p_values
from tidewalk.runtime.files import PathLike

SIGNIFICANCE = 0.05
MOSTLY = 0.5

_TEXT, _NUMBER = pl.String, pl.Float64
_COLUMNS = {
    "model": _TEXT,
    "n": pl.Int64,
    "window": _TEXT,
    "metric": _TEXT,
    "value": _NUMBER,
    "low": _NUMBER,
    "high": _NUMBER,
}


class Evaluation:
    """Figures for some models on some windows. ``print`` gives the verdict and the main figures.

    Attributes:
        metric: What models are compared by.
        n: The list length that they are compared at: the longest asked for.
        task: What the lists had to predict.
    """

    def __init__(
        self,
        backtest: Backtest,
        outcomes: dict[str, list[Outcome]],
        lengths: list[int],
        metric: str,
        static: Sequence[str] = (),
    ) -> None:
        """``static`` names the models that take no notice of events after their fit."""
        self.task, self.named, self._static = backtest.task, backtest.named, static
        self.events, self.metric, self.n = backtest.events, metric, max(lengths)
        self._backtest, self._outcomes, self._lengths = backtest, outcomes, lengths
        self._first = next(iter(outcomes.values()))

    def to_frame(self, per_window: bool = False) -> Frame:
        """``model, n, window, metric, value, low, high``, in the events' own library."""
        table = pl.concat([self.overall, self.per_window]) if per_window else self.overall
        return to_library(table, self.events.library)

    def value(self, model: object, metric: str | None = None, n: int | None = None) -> float:
        """One overall figure."""
        rows = self.overall.filter(model=str(model), metric=metric or self.metric, n=n or self.n)
        if rows.is_empty():
            raise SettingError(
                f"There is no such figure. The models are {list(self._outcomes)}, n is "
                f"one of {self._lengths}, and the metrics are {', '.join(ALL_METRICS)} and coverage."
            )
        return float(rows["value"].item())

    def renamed(self, model: str, label: str) -> "Evaluation":
        """The same figures, with one model under another label."""
        outcomes = {label if name == model else name: own for name, own in self._outcomes.items()}
        return Evaluation(self._backtest, outcomes, self._lengths, self.metric, self._static)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from tidewalk.evaluation.report.page import write_report

        write_report(path, self)

    def figures(self) -> dict[str, Any]:
        """The report's Matplotlib figures, by name."""
        from tidewalk.evaluation.report.figures import evaluation_figures

        return evaluation_figures(self)

    @cached_property
    def overall(self) -> pl.DataFrame:
        return self._table("all", slice(None), self._overall_terms)

    @cached_property
    def per_window(self) -> pl.DataFrame:
        """Windows with no case have no rows."""
        cuts = [
            (str(one.window), slice(k, k + 1)) for k, one in enumerate(self._first) if len(one.user)
        ]
        return pl.concat(self._table(name, cut, self._terms(cut)) for name, cut in cuts)

    @cached_property
    def windows(self) -> pl.DataFrame:
        """``window, start, end, cases, cold_users, cold_pairs`` for each window tested."""
        numbers, starts = np.array([one.window for one in self._first]), self._backtest.starts
        return pl.DataFrame(
            {
                "window": numbers,
                "start": as_datetimes(starts[numbers - 1]),
                "end": as_datetimes(np.minimum(starts[numbers], self.events.now)),
                "cases": [len(one.user) for one in self._first],
                "cold_users": [one.cold_users for one in self._first],
                "cold_pairs": [one.cold_pairs for one in self._first],
            }
        )

    @property
    def cases(self) -> int:
        return sum(len(one.user) for one in self._first)

    @cached_property
    def ranking(self) -> pl.DataFrame:
        """Models by `metric`, best first, with the p-value of a paired test against the best."""
        rows = self.overall.filter(n=self.n)
        table = rows.filter(metric=self.metric).select("model", "value", "low", "high")
        # Every model has the same denominators, so numerators alone are compared.
        scores = self._overall_terms[
            :, self._lengths.index(self.n), 0, ALL_METRICS.index(self.metric)
        ]
        best = int(table["value"].to_numpy().argmax())
        table = table.with_columns(
            pl.Series("p_value", p_values(scores - scores[best])).scatter(best, None),
            *[rows.filter(metric=name)["value"].alias(name) for name in ("coverage", "filled")],
        )
        return table.sort("value", descending=True, maintain_order=True)

    @property
    def best(self) -> str:
        return str(self.ranking["model"][0])

    @cached_property
    def verdict(self) -> str:
        (best, value, *_), *others = self.ranking.rows()
        figure = f"{self.metric}@{self.n} {value:.4f}"
        if not others:
            return f"{best} reaches {figure}."
        if level := [row[0] for row in others if row[4] >= SIGNIFICANCE]:
            return f"No clear winner: {best} leads with {figure}, but {_listed(level)} could be as good."
        lead = f"{value / others[0][1] - 1:.0%} above" if others[0][1] else "ahead of"
        return f"{best} wins with {figure}, {lead} the next best, {others[0][0]}."

    @cached_property
    def notes(self) -> list[str]:
        """What a reader needs to know before trusting the figures."""
        windows, first = self.windows, self._first
        backtest, numbers = self._backtest, windows["window"].to_list()
        total = "" if "test_from" in backtest.options else f" of {len(backtest.starts) - 1}"
        notes = [f"{self.cases:,} cases in {self.named(numbers)}{total}{self.task.case}."]
        if unsampled := sum(one.unsampled for one in first):
            notes[0] += f" They are a sample: --cases left out {unsampled:,} more."
        if cold := windows["cold_pairs"].sum():
            which = (
                "whose item"
                if self.task.in_visit
                else f"and {cold:,} choices in all, whose user or item"
            )
            notes[0] += (
                f" Left out as cold: {windows['cold_users'].sum():,} more cases, "
                f"{which} was new (--cold counts them)."
            )
        if self.task.in_visit and self._static:
            notes.append(
                f"With no fit_next(), {_listed(list(self._static))} could not use any event of the window."
            )
        if empty := windows.filter(cases=0)["window"].to_list():
            notes.append(
                f"{len(empty)} of these windows had no case, starting with window {empty[0]}."
            )
        if self.events.hindsight:
            flags = _listed(["--" + name.replace("_", "-") for name in self.events.hindsight])
            notes.append(
                f"{flags} looked at the whole log, future included, which can flatter the figures."
            )
        if undated := self.events.follows and self.events.follows.undated:
            notes.append(
                f"{undated:,} of the follows have no date, so they look at the future: every window "
                "knows them, which can flatter trust. A time column prevents that."
            )
        notes += [
            f"{model} is mostly the popularity baseline: {filled:.0%} of its slots were filled by popularity."
            for model, filled in self.ranking.select("model", "filled").rows()
            if filled > MOSTLY
            and model.removeprefix("tuned ").partition(":")[0]
            not in ("popular", RecentPopular.name, "looked_at")
        ]
        if RecentPopular.name in self._outcomes:
            half_life = format_duration(self._backtest.recent_half_life(first[-1].window))
            notes.append(
                f"{RecentPopular.name} takes its half-life from earlier windows; "
                f"in the last it was popular:half_life={half_life}."
            )
        return notes

    def __str__(self) -> str:
        rows = [
            f"  {value:.4f} ({low:.4f} to {high:.4f})  {model}"
            for model, value, low, high, *_ in self.ranking.rows()
        ]
        return "\n".join([self.verdict, *rows, *self.notes])

    __repr__ = __str__

    @cached_property
    def _overall_terms(self) -> Any:
        return self._terms(slice(None))

    def _terms(self, cut: slice) -> Any:
        """Shape (models, lengths, 2, metrics, users)."""
        terms = [
            [np.concatenate([one.terms(n) for one in outcomes[cut]], axis=2) for n in self._lengths]
            for outcomes in self._outcomes.values()
        ]
        return by_user(np.concatenate([one.user for one in self._first[cut]]), np.array(terms))

    def _table(self, window: str, cut: slice, terms: Any) -> pl.DataFrame:
        figures = np.moveaxis(intervals(terms[:, :, 0], terms[:, :, 1]), 0, -1).tolist()
        rows = []
        for (model, outcomes), of_model in zip(self._outcomes.items(), figures, strict=True):
            tested = [one for one in outcomes[cut] if len(one.user)]
            for n, of_length in zip(self._lengths, of_model, strict=True):
                rows += [
                    (model, n, window, metric, *figure)
                    for metric, figure in zip(ALL_METRICS, of_length, strict=True)
                ]
                # Resampling users can only lose items, so coverage gets no interval.
                coverage = sum(one.covered(n) for one in tested) / sum(
                    one.catalogue for one in tested
                )
                rows.append((model, n, window, "coverage", coverage, None, None))
        return pl.DataFrame(rows, _COLUMNS, orient="row")


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
