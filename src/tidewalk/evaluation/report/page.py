"""The report as one HTML file that needs no network."""

import base64
from importlib.resources import files
from typing import TYPE_CHECKING

from tidewalk.data.profile import describe
from tidewalk.evaluation.report.figures import evaluation_figures, sensitivity_figure
from tidewalk.evaluation.results import SIGNIFICANCE, Evaluation
from tidewalk.report.canvas import picture_bytes
from tidewalk.runtime.extras import require
from tidewalk.runtime.files import PathLike, atomic_path, check_ending, check_writable
from tidewalk.version import __version__

if TYPE_CHECKING:
    from tidewalk.evaluation.tuning import Tuning

MEANINGS = {
    "hit_ratio": "The share of lists that held something the user then chose.",
    "precision": "The share of listed items that were then chosen.",
    "recall": "The share of chosen items that had been listed.",
    "f1": "Precision and recall in one figure.",
    "map": "Precision at each hit, averaged over the hits that were possible.",
    "map_hits": "Precision at each hit, averaged over the hits made.",
    "ndcg": "How many of a user's next choices were listed, and how high; 1 is a perfect list.",
    "mrr": "One over the rank of the first hit.",
    "filled": "The share of slots that popularity filled.",
    "popularity": "The share of users who already had a listed item, on average. Lower is more novel.",
    "coverage": "The share of the catalogue that someone was shown.",
}
_MEANINGS_FOR_ONE_ITEM = {
    "hit_ratio": "The share of lists that held the hidden item.",
    "precision": "The hit ratio over the list's length, since only one item can be right.",
    "recall": "The same as the hit ratio here.",
    "map": "The same as mrr here.",
    "map_hits": "The same as mrr here.",
    "ndcg": "How high the hidden item was listed; 1 is first, and 0 is not at all.",
    "mrr": "One over the hidden item's rank; 0 if it was not listed.",
}


def check_report(path: PathLike) -> None:
    check_ending(path, "a web page", ".html", ".htm")
    check_writable(path)
    require("matplotlib", "report")


def write_report(path: PathLike, evaluation: Evaluation, tuning: "Tuning | None" = None) -> None:
    check_report(path)
    jinja = require("jinja2", "report")
    profile = describe(evaluation.events)
    figures = evaluation_figures(evaluation, profile)
    if tuning is not None and tuning.settings:
        figures["sensitivity"] = sensitivity_figure(tuning)
    source = files(__package__).joinpath("page.html").read_text("utf-8")
    page = jinja.Template(source, autoescape=True, undefined=jinja.StrictUndefined).render(
        evaluation=evaluation,
        tuning=tuning,
        profile=profile,
        pictures={
            name: "data:image/svg+xml;base64,"
            + base64.b64encode(picture_bytes(figure, ".svg")).decode()
            for name, figure in figures.items()
        },
        figures=evaluation.overall.pivot("metric", index=["model", "n"], values="value").sort(
            "n", evaluation.metric, descending=True, maintain_order=True
        ),
        meanings=MEANINGS | (_MEANINGS_FOR_ONE_ITEM if evaluation.task.in_visit else {}),
        significance=SIGNIFICANCE,
        version=__version__,
    )
    with atomic_path(path) as draft:
        draft.write_text(page, "utf-8")
