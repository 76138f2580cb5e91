"""Many users' lists, a batch at a time, so that output can be written as it comes."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tidewalk.data.histories import Histories
from tidewalk.data.ids import Id, Ids, as_list, id_text, stack_ids
from tidewalk.data.log import Events
from tidewalk.data.read.pairs import read_pairs
from tidewalk.errors import DataError, whole_number
from tidewalk.graphs.solvers.lanes import WIDEST
from tidewalk.models.lister import listed_slots
from tidewalk.ranking.options import ListRules
from tidewalk.ranking.rules import chosen_users
from tidewalk.ranking.scorer import Who
from tidewalk.runtime.cluster import spread
from tidewalk.runtime.context import current, thread_count
from tidewalk.runtime.files import PathLike, atomic_folder, atomic_path
from tidewalk.runtime.jit import Array
from tidewalk.runtime.progress import progress

if TYPE_CHECKING:
    from tidewalk.models.fitted import Fitted

logger = logging.getLogger("tidewalk")

_USERS_PER_BATCH = 32_768
_ROWS_PER_BATCH = 2**22
_BATCHES_PER_WORKER = 8
_WORTH_TIMING = 2e10  # users times events
_LONG_SECONDS = 60


@dataclass(frozen=True)
class Request:
    """Some users, and how their lists are to be made."""

    ids: pl.Series
    codes: Array
    n: int
    offset: int
    because: bool
    newer: Events | None
    rules: ListRules

    @classmethod
    def of(
        cls,
        events: Events,
        users: Iterable[Id] | None,
        n: int,
        offset: int,
        because: bool,
        newer: Events | None,
        rules: ListRules,
    ) -> "Request":
        for name in ("only", "without", "tagged"):
            if rules.get(name) is not None:
                rules[name] = as_list(rules[name])
        if rules.get("without_pairs") is not None:
            rules["without_pairs"] = read_pairs(rules["without_pairs"])
        known = events.users
        if users is not None:
            wanted = list({id_text(user): user for user in as_list(users)}.values())
            ids, codes = known.like(wanted), known.codes(wanted)
        elif newer is not None:
            ids = stack_ids(known.values, newer.users.values).unique(maintain_order=True)
            codes = known.codes(ids)
        else:
            ids, codes = known.values, np.arange(len(known), dtype=np.int32)
        if rules.keys() & {"active_within", "holdout"}:
            is_newer = None if newer is None else newer.users.codes(ids) >= 0
            chosen = chosen_users(events, codes, ids, rules, is_newer)
            ids, codes = ids.filter(chosen), codes[chosen]
        return cls(ids.alias("user"), codes, whole_number(n, "n"), offset, because, newer, rules)

    def part(self, start: int, size: int) -> "Request":
        return replace(
            self, ids=self.ids.slice(start, size), codes=self.codes[start : start + size]
        )


def tables(fitted: "Fitted", request: Request) -> Iterator[pl.DataFrame]:
    if len(request.codes) <= WIDEST:
        yield _answer(fitted, request)
        return
    parts = _parts(fitted, request)
    if len(parts) == 1:
        yield from spread(_answer, fitted, parts)
        return
    with progress("Scoring", len(parts)) as advance:
        for table in spread(_answer, fitted, parts):
            yield table
            advance(1)


def write_parts(fitted: "Fitted", request: Request, folder: PathLike) -> None:
    """A Parquet file a batch, each written by whichever worker made it."""
    parts = _parts(fitted, request)
    with (
        atomic_folder(folder, "part-*.parquet") as draft,
        progress("Scoring", len(parts)) as advance,
    ):
        tasks = [(part, draft / f"part-{index:05}.parquet") for index, part in enumerate(parts)]
        for _ in spread(_write_part, fitted, tasks):
            advance(1)
        if not all(path.exists() for _, path in tasks):
            raise DataError(
                f"The workers do not share {folder} with this machine. Write .csv instead."
            )


def _parts(fitted: "Fitted", request: Request) -> list[Request]:
    users = len(request.codes)
    size = min(_USERS_PER_BATCH, _ROWS_PER_BATCH // min(request.n, len(fitted.events.items)))
    if cluster := current().cluster:
        size = min(size, users // (_BATCHES_PER_WORKER * max(1, sum(cluster.nthreads().values()))))
    elif users * len(fitted.events) > _WORTH_TIMING:
        _forecast(fitted, request)
    size = max(1, size // WIDEST) * WIDEST  # so that blocks are the same however users are batched
    return [request.part(start, size) for start in range(0, max(1, users), size)]


def _forecast(fitted: "Fitted", request: Request) -> None:
    sample = request.part(0, WIDEST * thread_count())
    _answer(fitted, request.part(0, 4))  # loads the kernels
    start = time.perf_counter()
    _answer(fitted, sample)
    seconds = (time.perf_counter() - start) * len(request.codes) / len(sample.codes)
    if seconds > _LONG_SECONDS:
        advice = "--cluster spreads the work over more machines"
        if fitted.scorer.could_be_approximate:
            advice = "--approximate (solver=approximate in the spec) is far quicker on large logs"
        logger.info(
            f"Lists for {len(request.codes):,} users will take about {seconds / 60:,.0f} min. {advice}."
        )


def _write_part(fitted: "Fitted", task: tuple[Request, Path]) -> None:
    table = _answer(fitted, task[0])
    with atomic_path(task[1]) as draft:
        table.write_parquet(draft)


def _answer(fitted: "Fitted", request: Request) -> pl.DataFrame:
    ids, codes, newer, events = request.ids, request.codes, request.newer, fitted.events
    lister = fitted.lister.for_rules(request.rules)

    def table(who: Who, ids: pl.Series) -> pl.DataFrame:
        lists = lister.lists(who, ids, request.n, request.offset, request.rules)
        rows = lister.table(lists, ids, request.offset, request.rules)
        return (
            rows.with_columns(lister.reasons.because(who, *listed_slots(lists)))
            if request.because
            else rows
        )

    if newer is None:
        return table(codes, ids)
    is_visitor = newer.users.codes(ids) >= 0
    visitors = ids.filter(is_visitor)
    added = Histories.of_events(
        events, newer, Ids(visitors).codes(newer.users.values), len(visitors)
    )
    who = Histories.of_users(events, codes[is_visitor]).plus(added, events.median_strength)
    both = pl.concat([table(who, visitors), table(codes[~is_visitor], ids.filter(~is_visitor))])
    return both[Ids(ids).codes(both["user"]).argsort(kind="stable")]
