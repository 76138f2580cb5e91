"""A log with a store's changes applied."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, same_type
from tidewalk.data.log import Events
from tidewalk.data.read.item_table import ITEM_TABLE_TYPES
from tidewalk.data.read.tags import joined_tags, split_tags
from tidewalk.runtime.jit import Array
from tidewalk.service.store.blocks import as_frame
from tidewalk.service.store.changes import (
    Change,
    Erasure,
    Event,
    ItemChange,
    detail_of,
    fingerprint,
)


def rows_of_erased(log: Events, erasures: Iterable[Erasure]) -> Iterable[tuple[Erasure, Array]]:
    """For each erasure whose user is in the log, that user's rows."""
    by_print = {erasure.fingerprint: erasure for erasure in erasures}
    for code, user in enumerate(log.users.text if by_print else ()):
        if erasure := by_print.get(fingerprint(user)):
            yield erasure, log.rows_by_user.row(code)


def erased_rows(log: Events, erasures: Iterable[Erasure]) -> Array:
    gone = np.zeros(len(log.rows), bool)
    for erasure, rows in rows_of_erased(log, erasures):
        gone[rows] = [erasure.covers(time) for time in log.rows.time[rows].tolist()]
    return gone


def gathered(changes: Sequence[Change]) -> tuple[pl.DataFrame, list[ItemChange], list[Erasure]]:
    """By kind, as a store gives them: without the events that a later erasure covers."""
    events, erasures = [], dict[str, Erasure]()
    for change in reversed(changes):
        if isinstance(change, Erasure):
            erasures.setdefault(change.fingerprint, change)
        elif isinstance(change, Event):
            erasure = erasures.get(fingerprint(change.user)) if erasures else None
            if not (erasure and erasure.covers(change.time)):
                events.append(change)
    items = [change for change in changes if isinstance(change, ItemChange)]
    return as_frame(reversed(events)), items, list(erasures.values())


def changed_log(
    log: Events,
    gone: Array,
    added: pl.DataFrame,
    items: list[ItemChange],
    file_end: int,
    grain: int,
) -> Events:
    """The starting file ends at ``file_end``, and may have rounded its times down to ``grain``."""
    changed = log.with_rows(log.rows.take(~gone)) if gone.any() else log
    if len(added := _not_in(changed, added, file_end, grain)):
        changed = changed.merged(_as_events(added, log))
    if not len(changed):
        raise ValueError("Every event has been erased, and a model needs at least one.")
    described = [
        {"item": change.item} | detail
        for change in items
        if (detail := detail_of(change)).keys() - {"hidden"}
    ]
    if described:
        table = pl.DataFrame(described, {"item": pl.String} | ITEM_TABLE_TYPES)
        changed = changed.with_item_table(
            table.with_columns(item=same_type(table["item"], log.items.values))
        )
    return changed


def _not_in(log: Events, added: pl.DataFrame, file_end: int, grain: int) -> pl.DataFrame:
    """Each of the log's rows stands for at most one stored event."""
    early = added.with_row_index().filter(pl.col("time") < file_end + grain)
    if not len(early) or not len(log):
        return added
    sent = early.with_columns(
        pl.col("time") // grain * grain,
        user=log.users.codes(early["user"]),
        item=log.items.codes(early["item"]),
    )
    rows = slice(*log.time.searchsorted([sent["time"].to_numpy().min(), file_end + 1]))
    keys = ["user", "item", "time"]
    exported = pl.DataFrame([log.user[rows], log.item[rows], log.time[rows]], keys)
    counts = exported.join(sent, keys, how="semi").group_by(keys).len()
    doubles = (
        sent.with_columns(turn=pl.int_range(pl.len()).over(keys))
        .join(counts, keys)
        .filter(pl.col("turn") < pl.col("len"))
    )
    is_kept = np.ones(len(added), bool)
    is_kept[doubles["index"].to_numpy()] = False
    return added.filter(is_kept)


def _as_events(added: pl.DataFrame, like: Events) -> Events:
    columns = {"user": Coded.of(added["user"]), "item": Coded.of(added["item"])}
    coded = Coded.of(added["detail"].fill_null("{}"))
    details, strength = [json.loads(text) for text in coded.ids.values], None
    if any("tags" in detail for detail in details):
        lists = pl.Series([detail.get("tags") for detail in details], dtype=pl.List(pl.String))
        columns["tags"] = split_tags(Coded.of(joined_tags(lists)), {}).take(coded.codes)
    if like.strength is not None or any("strength" in detail for detail in details):
        usual = like.median_strength
        strength = np.array([detail.get("strength", usual) for detail in details], float)
        strength = strength[coded.codes]
    return Events(added["time"].to_numpy(), columns, strength).in_time_order()
