"""Read, change and judge the experiments of an open store."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

import polars as pl

from tidewalk.data.events import Events
from tidewalk.durations import DAY
from tidewalk.io.store import enrolments
from tidewalk.io.store.changes import Enrolment
from tidewalk.io.store.database import in_parts
from tidewalk.io.store.settings import by_kind
from tidewalk.io.store.store import Store
from tidewalk.io.store.stream import Writer
from tidewalk.models.experiments.definition import KIND, Experiment
from tidewalk.models.experiments.enrolment import SCHEMA, Roster
from tidewalk.models.experiments.outcomes import outcomes_of
from tidewalk.models.experiments.runs import Runs
from tidewalk.models.experiments.verdict import ExperimentResult, judge

SETTLING = 30 * DAY
"""How long after an experiment's end its result still takes in returns and late exports."""
_PER_COMMIT = 10_000  # so that others can write in between


def runs_in(store: Store) -> Runs:
    return Runs(by_kind(store.settings()).get(KIND))


def change(writer: Writer, edit: Callable[[Runs], object]) -> Runs:
    """Edit the experiments as they are under the store's lock, and return them."""
    edit(runs := Runs(writer.settings().get(KIND)))
    writer.put_settings(runs.changes)
    return runs


def change_at(address: str, edit: Callable[[Runs], object]) -> Runs:
    with Store(address) as store, store.writing() as writer:
        return change(writer, edit)


def roster_of(store: Store, log: Events, experiment: Experiment) -> Roster:
    return Roster.of(log, experiment, _enrolments(store, experiment.started))


def add(store: Store, new: Sequence[Enrolment]) -> None:
    for start in range(0, len(new), _PER_COMMIT):
        with store.writing() as writer:
            enrolments.add(writer.connection, new[start : start + _PER_COMMIT])


def result_of(store: Store, log: Callable[[], Events], experiment: Experiment) -> ExperimentResult:
    """What an experiment shows, by a log that has the store's events."""
    if experiment.result is not None:
        result = ExperimentResult(**experiment.result)
    else:
        roster = roster_of(store, events := log(), experiment)
        result = judge(experiment, outcomes_of(events, experiment, roster, time.time_ns() // 1000))
    return replace(result, kept=experiment.kept)


def conclude(store: Store, log: Callable[[], Events]) -> None:
    """Keep for good the results of the runs that have settled, and forget who was in them."""
    for run in runs_in(store).all.values():
        if run.result is None and run.ended and run.ended + SETTLING < time.time_ns() // 1000:
            result = asdict(result_of(store, log, run))
            with store.writing() as writer:
                change(writer, partial(Runs.conclude, started=run.started, result=result))
    with store.database.reading() as connection:
        enrolled = enrolments.runs(connection)
    unsettled = {run.started for run in runs_in(store).all.values() if run.result is None}
    for started in enrolled - unsettled:
        keys = _enrolments(store, started)["person"].to_list()
        for some in in_parts(keys):
            with store.writing() as writer:
                enrolments.forget(writer.connection, started, some)


def _enrolments(store: Store, run: int) -> pl.DataFrame:
    with store.database.reading() as connection:
        batches = enrolments.batches(connection, run)
        tables = [pl.DataFrame(rows, SCHEMA, orient="row") for rows in batches]
    return pl.concat(tables) if tables else pl.DataFrame(schema=SCHEMA)
