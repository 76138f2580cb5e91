"""What is bought together."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, to_library
from tidewalk.data.ids import Id, as_list
from tidewalk.data.log import Events
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.read import read_events
from tidewalk.data.read.sources import Source
from tidewalk.data.timeline import fade
from tidewalk.durations import Duration, micros, parse_duration
from tidewalk.errors import SettingError
from tidewalk.models.neighbours import bestseller_discount, for_items
from tidewalk.ranking.answer import listed_slots
from tidewalk.ranking.rule import checked_rules, rules_of
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring, SparseScoring
from tidewalk.ranking.selection import Lists, Scored
from tidewalk.runtime.jit import Array

_HALF_LIVES = 4  # in the log's span, by default


def together(
    source: Source,
    of: Iterable[Id] | None = None,
    n: int = 10,
    *,
    basket_col: str | None = None,
    half_life: Duration | None = None,
    **options: Any,
) -> Frame:
    """What shares baskets with each item: ``item, together, rank, score, baskets, item_baskets``.

    ``baskets`` counts those that hold both items. The score is the share of the item's baskets that
    hold the other, where recent and small baskets count more, discounted for bestsellers.

    Args:
        source: A file or table, as for `read`. Rows with no user are kept.
        of: The items to answer for; all by default.
        basket_col: The column of baskets, orders or invoices, if it is not found unaided.
        half_life: The age at which a basket counts half; a quarter of the log's span by default.
        **options: Reading options and `ItemRules`.
    """
    if isinstance(source, Events):
        raise SettingError("together needs the baskets: give it the file or table, not Events.")
    given = {name: options.pop(name) for name in rules_of("items") if name in options}
    rules = checked_rules(given | {"new_items": None}, "items")
    log = read_events(source, cast(ReadOptions, options | {"user_col": basket_col}), baskets=True)
    items = (
        np.arange(len(log.items), dtype=np.int32)
        if of is None
        else log.items.required_codes(as_list(of))
    )

    length = (
        log.span / _HALF_LIVES
        if half_life is None
        else micros(parse_duration(half_life, "half_life"))
    )
    # Two items in a basket of hundreds say little about each other.
    weight = fade(log.now - log.user_last_time, length) / np.sqrt(log.seen.lengths)
    total = np.bincount(log.pairs.right, weight[log.pairs.left])
    discount = bestseller_discount(total, weight[log.pairs.left].mean())
    scoring = _shared_baskets(log, items, weight, 1 / total[items]).scaled(discount)
    found = for_items(Scorer(log, None), scoring, items, n, 0, rules)
    lists = Lists(np.where(found.lists.score > 0, found.lists.item, -1), found.lists.score)
    wanted, _ = listed_slots(lists)
    counts = _shared_baskets(log, items, np.ones(len(weight)), np.ones(len(items))).scores(wanted)
    key = log.items.values.gather(items).alias("item")
    table = replace(found, lists=lists).to_frame(key, "together").drop("source")
    table.insert_column(4, pl.Series("baskets", counts.round().astype(np.int64)))
    table.insert_column(5, pl.Series("item_baskets", log.users_per_item[items][wanted.keys]))
    return to_library(table, log.library)


def _shared_baskets(log: Events, items: Array, weight: Array, scale: Array) -> Scoring:
    """For each of ``items``, the total weight of the baskets that it shares with each other."""
    from scipy.sparse import csr_array

    starts, item = log.seen
    weighted = csr_array((weight[log.pairs.left], item, starts), (len(weight), len(log.items)))
    baskets_of = weighted.T.tocsr().sign()

    def rows(queries: Array) -> Scored:
        shared = baskets_of[items[queries]] @ weighted
        score = shared.data * scale[queries].repeat(np.diff(shared.indptr))
        return Scored(shared.indptr.astype(np.int64), shared.indices.astype(np.int32), score)

    return SparseScoring(len(items), len(log.items), rows, block_size=64)
