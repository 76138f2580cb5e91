"""Make one placement's lists for many users."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import polars as pl

from tidewalk.data.events import Events
from tidewalk.models import batches
from tidewalk.models.experiments.batch import Arm, split
from tidewalk.models.placements.page import Sources, check
from tidewalk.models.placements.placement import FILTERS, Placement
from tidewalk.models.placements.recording import Recording, with_records
from tidewalk.ranking.query import Query
from tidewalk.ranking.rule import RULES, checked_rules
from tidewalk.runtime.jit import Array


class Fitted(Sources, Protocol):
    events: Events


def tables(
    fitted: Fitted,
    placement: Placement,
    asked: Query,
    n: int | None,
    rules: Mapping[str, Any],
    record: bool | Recording,
    send: str | None,
) -> Iterator[pl.DataFrame]:
    """Yield the placement's lists, a batch at a time. The other arguments are those of `query_for`.

    They are recorded after the last, unless ``record`` is False, or a `Recording` for the caller to save.
    """
    recording = Recording(fitted.events, send) if record is True else record or None
    if recording:
        recording.begin(placement, asked, {"n": n, **rules})
    for own, table in _tables_by_arm(fitted, placement, asked, n, rules, recording):
        yield recording.add(own, table, asked) if recording else table
    if record is True and recording:
        recording.save()


def _tables_by_arm(
    fitted: Fitted,
    placement: Placement,
    asked: Query,
    n: int | None,
    rules: Mapping[str, Any],
    recording: Recording | None,
) -> Iterator[tuple[Placement, pl.DataFrame]]:
    """Yield each batch with the options that made it. In an experiment, one arm follows another."""
    assert asked.people.ids is not None
    record, send = recording is not None, recording.send if recording else None
    arms = split(fitted.events, placement, asked.people.ids, partial(check, fitted.scorer), record)

    def lists(arm: Arm, users: Array) -> Iterator[pl.DataFrame]:
        # Or a flag could make the arms alike. Conditions and exclusions add up instead.
        beaten = set(arm.sets) - FILTERS
        own = {name: rule for name, rule in rules.items() if name not in beaten}
        query = query_for(arm.placement, asked, None if "n" in beaten else n, own)
        if len(users) < asked.people.size:
            query = replace(query, people=asked.people.take(users))
        return batches.tables(fitted, with_records(fitted.events, query, send), len(fitted.events))

    if len(arms) == 1:
        yield from ((placement, table) for table in lists(arms[0], arms[0].users))
        return
    # Arms may differ in their columns, and the parts of one output must not.
    blank = pl.concat([next(lists(arm, arm.users[:0])) for arm in arms], how="diagonal_relaxed")
    for arm in arms:
        for table in lists(arm, arm.users):
            whole = pl.concat([blank, table], how="diagonal_relaxed")
            yield arm.placement, whole.with_columns(arm=pl.lit(arm.placement.arm))


def query_for(placement: Placement, asked: Query, n: int | None, rules: Mapping[str, Any]) -> Query:
    """The placement's query, as far as a caller's own leaves it.

    ``asked`` was made from ``n`` and ``rules``, which still show what was left out or switched off.
    """
    loaded = {name: rule for name, rule in asked.rules.items() if RULES[name].load}
    given = placement.rules_with({name: rules[name] for name in rules if name not in loaded})
    return replace(
        placement.query(asked),
        n=placement.n if n is None else n,
        because=asked.because or placement.because,
        rules=checked_rules(given, "items", "pairs", "users") | loaded,
    )
