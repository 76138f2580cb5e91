"""Run every sort of job once, so that each kernel is compiled for all the types that it can meet.

``python -m tidewalk.compiling.workload PART PID`` runs one function, for as long as that process lives.
"""

import gc
import os
import sys
import threading
import warnings
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import polars as pl
import psutil

from tidewalk.auto.retrieval.blank import search_blank_index
from tidewalk.compiling import logs
from tidewalk.data.changes.aliases import alias_keys
from tidewalk.evaluation.evaluate import evaluate
from tidewalk.graphs.solvers import workspace
from tidewalk.io.profile import describe
from tidewalk.models.fitted import Fitted
from tidewalk.runtime.kernel_cache import NotKeptWarning
from tidewalk.specs import model

ALL = ["auto", "basics", "graphs", "precise_graphs", "other_graphs"]
"""The parts that together compile every kernel."""
_USERS, _ITEMS = ["0", "1", "2"], ["4", "5", "6"]
_RULES: list[dict[str, Any]] = [
    {"because": True},
    {"repeats": True, "because": True},
    {"again": 2, "due": True},
    {"max_alike": 1, "boost": "price", "new_items": True},
    {"pin": ["7=1"], "quota": ["2: price > 30"]},
    {"only_where": "price > user.budget", "quota": ["2: price > user.budget"]},
    {"explore": 1},
    {"discovery": 0.5, "not_within": "7d", "new_groups": True},
]


def _lists(fitted: Fitted) -> None:
    """Ask for lists one at a time and in blocks, whose kernels differ."""
    users, items = (ids.text[:3].to_list() for ids in (fitted.events.users, fitted.events.items))
    for count in 1, 3:
        fitted.recommend(users[:count])
        fitted.similar(items[:count])
    fitted.recommend()
    fitted.visitor(items).recommend(because=True)
    fitted.audience(items[0])
    fitted.explain(users[0])


def _every_job(fitted: Fitted) -> None:
    _lists(fitted)
    for rules in _RULES:
        fitted.recommend(_USERS, **rules)
        fitted.recommend(_USERS[:1], **rules)
    fitted.recommend(_USERS, newer=logs.rows(30).with_columns(pl.col("time").dt.offset_by("1y")))
    fitted.together(_ITEMS)
    fitted.together(_ITEMS, as_basket=True)
    fitted.rank(_USERS[0], _ITEMS)
    fitted.score(pl.DataFrame({"user": _USERS, "item": _ITEMS}))


def first_commands() -> None:
    """What a first command needs, the slowest first, and then what the next are likeliest to."""
    search_blank_index(8)
    search_blank_index(32)
    fitted = model("auto").fit(logs.orders())
    fitted.visitor(_ITEMS).recommend(because=True)
    search_blank_index(16)


def auto() -> None:
    """The default model, whose search depends on how many signals a log has."""
    for lanes in 8, 16, 32, 64:
        search_blank_index(lanes)
    _every_job(model("auto").fit(logs.full()))
    too_few_to_learn_from = logs.plain(count=30, users=3, items=8)
    for log in logs.plain(), logs.plain(order_by="step"), too_few_to_learn_from:
        _lists(model("auto").fit(log))


def basics() -> None:
    """Reading, changes to a log, the baselines and evaluation."""
    log = logs.full()
    describe(log)
    alias_keys(pl.Series(["a name"]))
    for name in "popular", "buy_again", "looked_at", "chosen_next", "chosen_with":
        _every_job(fitted := model(name).fit(log))
    fitted.remove(_USERS).update(logs.rows().tail(500))
    for task in "window", "next", "basket", "similar":
        evaluate("popular", logs.orders(), task=task, last=1)
    if find_spec("pymysql"):
        from tidewalk.io.databases.mysql_rows import compile_kernels

        compile_kernels()


def graphs() -> None:
    _solvers("tolerance=none", 0.5)


def precise_graphs() -> None:
    _solvers("tolerance=1e-6", 20)


def _solvers(precision: str, exponent: float) -> None:
    """Each solver in one precision, which PageRank chooses by tolerance and IPF by exponent."""
    log = logs.full()
    layered = [f"tcstg:{precision}", f"tcstg:walk=ipf,exponent={exponent}"]
    for spec in *layered, f"lsg:{precision},damping=0.9", f"lsg:walk=ipf,exponent={exponent}":
        _every_job(model(spec).fit(log))
    _lists(model(layered[0]).fit(log).prepare())
    with patch.object(workspace, "MOST_BYTES", 2**14):  # as a million items would
        for spec in layered:
            _lists(model(spec).fit(log))


def other_graphs() -> None:
    """Trust, the approximate solver, and the tiles that a dense log gets."""
    trusting = "bip:trust=0.5,trust_items=shared", "bip:trust=0.5,trust_by=similarity"
    for spec in *trusting, "bip:solver=approximate":
        _every_job(model(spec).fit(logs.full()))
    for spec in "lsg:solver=approximate", "bip:solver=approximate,trust=0.5":
        _lists(model(spec).fit(logs.full()))
    model("bip").fit(logs.plain(count=300_000, users=4_000, items=1_000)).recommend()


def _end_with(process: psutil.Process) -> None:
    process.wait()
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[psutil.Process(int(sys.argv[2]))], daemon=True).start()
    gc.set_threshold(1_000_000)  # compiling makes many objects
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", NotKeptWarning)
    try:
        globals()[sys.argv[1]]()
    except NotKeptWarning as refusal:
        sys.exit(str(refusal))
