"""The sequence papers' test: leave each user's last item out, and rank the whole catalogue."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.ids import recode
from tidewalk.data.raw_rows import Record
from tidewalk.data.sessions.newer import of_rows
from tidewalk.data.split import ndcg
from tidewalk.errors import DataError
from tidewalk.evaluation.backtest.outside import Contender, contender, fit_scorer, label
from tidewalk.evaluation.statistics import intervals
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer
from tidewalk.ranking.query import Query
from tidewalk.runtime.jit import Array

logger = logging.getLogger("tidewalk")

_SETS = {(22_363, 12_101, 198_502): "Beauty", (35_598, 18_357, 296_337): "Sports"}
_BSAREC = "its authors' log, github.com/yehjin-shin/BSARec: 25 minutes on a GPU"
_RPG = "the RPG paper, as others quote it"
_TIGER = "its paper (Rajput et al. 2023), as others quote it"
_PUBLISHED = [
    ("Beauty", "validation", "BSARec", "ids", 0.0753, 0.1238, _BSAREC),
    ("Beauty", "test", "BSARec", "ids", 0.0611, 0.1008, _BSAREC),
    ("Beauty", "test", "RPG", "text", 0.0464, 0.0809, _RPG),
    ("Beauty", "test", "HSTU", "text", 0.0389, 0.0704, _RPG),
    ("Beauty", "test", "TIGER", "text", 0.0384, 0.0648, _TIGER),
    ("Sports", "test", "RPG", "text", 0.0263, 0.0463, _RPG),
    ("Sports", "test", "TIGER", "text", 0.0225, 0.0400, _TIGER),
    ("Sports", "test", "HSTU", "text", 0.0215, 0.0414, _RPG),
]


def leave_one_out(
    log: Events, models: Sequence[Contender], lengths: list[int], hidden: str
) -> dict[str, pl.DataFrame]:
    """Score each model on every user's ``hidden`` item, from ids alone and with any tags."""
    logger.info(
        "Each user's own last items are hidden, so a model sees what others chose later. "
        "These figures compare with the papers', and `evaluate` is the test of a real forecast."
    )
    versions = {"ids": _without_tags(log)} | (
        {"tags": log} if len(log.catalogue.tagging.tags) else {}
    )
    results = []
    for given in map(contender, models):
        for uses, events in versions.items():
            past, people, wanted = cases(events, hidden)
            started = perf_counter()
            scorer = fit_scorer(given, past, in_visit=True)
            # A model may put its learning off until the first list.
            answer(scorer, Query(people.take(np.arange(1)), 1))
            seconds = perf_counter() - started
            found = answer(scorer, Query(people, max(lengths)))
            item = recode(found.lists.item, log.items.codes(found.inventory.ids.values))
            results += [
                {"model": label(given), "uses": uses, "n": n}
                | _figures(item[:, :n] == wanted[:, None])
                | {"training_seconds": round(seconds, 1)}
                for n in lengths
            ]
    tables = {f"Each user's {hidden} item": pl.DataFrame(results)}
    name = _SETS.get((len(log.users), len(log.items), len(log)))
    if published := [row[2:] for row in _PUBLISHED if row[:2] == (name, hidden)]:
        columns = ["model", "uses", "ndcg", "hit_ratio", "source"]
        tables[f"Published for Amazon {name}, at n = 10"] = pl.DataFrame(
            published, columns, orient="row"
        )
    return tables


def cases(log: Events, hidden: str) -> tuple[Events, People, Array]:
    """The events to fit on, who to ask for a list, and each one's hidden item as a code of ``log``.

    A user's last event is their test, and the one before it their validation event. Neither is
    fitted on, and the test is predicted with the validation event in view.
    """
    history = log.history
    ends = history.starts[1:][history.lengths > 2]
    if not len(ends):
        raise DataError("This test needs users with at least three events, and the log has none.")
    validation, test = history.values[ends - 2], history.values[ends - 1]
    is_fitted = np.ones(len(log), bool)
    is_fitted[validation] = is_fitted[test] = False
    past = log.take(np.flatnonzero(is_fitted))
    code = past.user[np.cumsum(is_fitted)[history.values[ends - 3]] - 1]
    if hidden == "validation":
        return past, People(code, in_visit=True), log.item[validation]
    order = validation.argsort()
    shown = Record(log.time, log.columns, log.strength, log.quantity, log.role)
    added = of_rows(past, code, order, shown.take(validation[order]), past)
    return past, People(code, in_visit=True, **added._asdict()), log.item[test]


def _without_tags(log: Events) -> Events:
    columns = {name: one for name, one in log.rows.columns.items() if name != "tags"}
    return replace(log, item_table=None, title_tags=False).with_rows(
        replace(log.rows, columns=columns)
    )


def _figures(hit: Array) -> dict[str, float]:
    terms = np.stack([ndcg(hit, np.ones(len(hit), int)), hit.any(axis=1)])
    names = [name + end for name in ("ndcg", "hit_ratio") for end in ("", "_low", "_high")]
    return dict(zip(names, intervals(terms, np.ones(terms.shape)).T.ravel().tolist(), strict=True))
