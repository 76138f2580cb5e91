"""The report's figures."""

import textwrap
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import polars as pl

from tidewalk.data.profile import Profile, describe
from tidewalk.models.settings import spell
from tidewalk.report.canvas import COLOURS, MUTED, Figure, literal, new_figure, tidy

if TYPE_CHECKING:
    from tidewalk.evaluation.results import Evaluation
    from tidewalk.evaluation.tuning import Tuning

_WIDTH = 8.6


def evaluation_figures(
    evaluation: "Evaluation", profile: Profile | None = None
) -> dict[str, Figure]:
    return {
        "models": _models(evaluation),
        "over_time": _over_time(evaluation),
        "events": _events(profile or describe(evaluation.events)),
    }


def sensitivity_figure(tuning: "Tuning") -> Figure:
    """Score against each setting, with the range of best values shaded."""
    columns = max(1, min(3, len(tuning.settings)))
    rows = max(1, -(-len(tuning.settings) // columns))
    figure = new_figure(_WIDTH, 2.5 * rows)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (name, best, low, high) in zip(panels, tuning.best_ranges.rows(), strict=False):
        values, scores = zip(*tuning.sensitivity(name), strict=True)
        # Values sit at even steps in their order, which suits any scale and has room for none.
        labels = list(dict.fromkeys(map(spell, values)))
        places = [labels.index(spell(value)) for value in values]
        is_sweep = any(trial.swept for trial in tuning.history)
        axes.axvspan(
            labels.index(low) - 0.4, labels.index(high) + 0.4, color=COLOURS[1], alpha=0.18, lw=0
        )
        axes.plot(places, scores, "o-" if is_sweep else "o", color=COLOURS[0], markersize=3.5)
        step = -(-len(labels) // (4 if isinstance(values[0], timedelta) else 5))
        axes.set_xticks(range(0, len(labels), step), labels[::step])
        axes.set_title(f"{name} (best: {best})", fontsize=10, loc="left")
        tidy(axes)
    for axes in panels[len(tuning.settings) :]:
        axes.remove()
    figure.supylabel(_measure(tuning.evaluation), fontsize=9)
    return figure


def _models(evaluation: "Evaluation") -> Figure:
    ranking = evaluation.ranking
    labels = [_label(name) for name in ranking["model"]]
    figure = new_figure(
        _WIDTH, 0.8 + len(labels) * (0.3 + 0.14 * max(s.count("\n") for s in labels))
    )
    axes = figure.subplots()
    value, low, high = (ranking[name].to_numpy() for name in ("value", "low", "high"))
    colours = [COLOURS[0] if p is None or p >= 0.05 else MUTED for p in ranking["p_value"]]
    axes.barh(
        range(len(labels)), value, 0.6, xerr=[value - low, high - value], color=colours, capsize=3
    )
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_xlabel(f"{_measure(evaluation)}, with 95% interval", fontsize=9)
    tidy(axes, "x")
    return figure


def _over_time(evaluation: "Evaluation") -> Figure:
    rows = evaluation.per_window.filter(metric=evaluation.metric, n=evaluation.n)
    rows = (
        rows.with_columns(pl.col("window").cast(pl.Int64))
        .join(evaluation.windows, "window")
        .sort("window")
    )
    figure = new_figure(_WIDTH, 3.4)
    axes = figure.subplots()
    lines = []
    for index, name in enumerate(evaluation.ranking["model"]):
        own, colour = rows.filter(model=name), COLOURS[index % len(COLOURS)]
        lines += axes.plot(own["start"], own["value"], "o-", color=colour, markersize=4)
        axes.fill_between(own["start"], own["low"], own["high"], color=colour, alpha=0.1, lw=0)
    axes.set_ylim(bottom=0)
    axes.set_ylabel(_measure(evaluation), fontsize=9)
    labels = [_label(name) for name in evaluation.ranking["model"]]
    figure.legend(lines, labels, loc="outside right upper", frameon=False, fontsize=8)
    _date_axis(axes, rows["start"].unique().sort())
    return figure


def _events(profile: Profile) -> Figure:
    figure = new_figure(_WIDTH, 2.1)
    axes = figure.subplots()
    starts = profile.over_time["start"]
    width = (profile.end - profile.start) / len(starts) * 0.92
    axes.bar(starts.to_list(), profile.over_time["events"], width, align="edge", color=MUTED)
    axes.set_ylabel("events", fontsize=9)
    _date_axis(axes, starts)
    return figure


def _date_axis(axes: Any, starts: pl.Series) -> None:
    ticks = starts.gather_every(-(-len(starts) // 6))
    is_short = ticks.dt.date().n_unique() < len(ticks)
    axes.set_xticks(
        ticks.to_list(), ticks.dt.strftime("%Y-%m-%d\n%H:%M" if is_short else "%Y-%m-%d").to_list()
    )
    tidy(axes)


def _measure(evaluation: "Evaluation") -> str:
    return f"{evaluation.metric}@{evaluation.n}"


def _label(spec: str) -> str:
    return literal(textwrap.fill(spec.replace(",", ", "), 38))
