"""What is bought together."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, to_library
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id, as_list
from tidewalk.data.log import Events
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.read import read_events
from tidewalk.data.read.sources import Source
from tidewalk.data.timeline import fade
from tidewalk.durations import Duration, micros, parse_duration
from tidewalk.errors import SettingError
from tidewalk.graphs.solvers.lanes import WIDEST, zeros
from tidewalk.graphs.solvers.layered import People, through_people
from tidewalk.graphs.solvers.queries import UNIT, Bar, width_for
from tidewalk.graphs.transitions import Matrix
from tidewalk.models.lister import Lister, listed_slots
from tidewalk.models.neighbours import bestseller_discount
from tidewalk.ranking.options import ItemRules, Rules
from tidewalk.ranking.ranking import Scoring, scores_of
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.shortlist import Lists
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
    rules = cast(
        Rules, {key: options.pop(key) for key in ItemRules.__annotations__ if key in options}
    )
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
    discount = bestseller_discount(total, weight[log.pairs.left].mean()).astype(np.float32)[:, None]
    scoring = _shared_baskets(log, items, weight, 1 / total[items]).transformed(
        lambda scores: scores * discount
    )

    lister = Lister(Scorer(log, None))
    lists = lister.cut(
        scoring, Ragged(np.arange(len(items) + 1), items), None, n, 0, rules | {"new_items": False}
    )
    lists = Lists(np.where(lists.score > 0, lists.item, -1), lists.score)
    wanted, _ = listed_slots(lists)
    counts = scores_of(
        _shared_baskets(log, items, np.ones(len(weight)), np.ones(len(items))), wanted
    )
    key = log.items.values.gather(items).alias("item")
    table = lister.table(lists, key, 0, {}, "together").drop("source")
    table.insert_column(4, pl.Series("baskets", counts.round().astype(np.int64)))
    table.insert_column(5, pl.Series("item_baskets", log.users_per_item[items][wanted.keys]))
    return to_library(table, log.library)


def _shared_baskets(log: Events, items: Array, weight: Array, scale: Array) -> Scoring:
    """For each of ``items``, the total weight of the baskets that it shares with each other."""
    starts, column = log.seen
    ones = np.ones(len(column), np.float32)
    leaving = Matrix(starts.view(np.uint64), column.view(np.uint32), ones)
    baskets = People(leaving, weight[log.pairs.left].astype(np.float32), len(weight))

    def solve(queries: Array, bar: Bar) -> Array:
        lanes = (0,) * width_for(len(queries), WIDEST)
        chosen, shared = (zeros(len(log.items), len(lanes), np.float32) for _ in range(2))
        chosen[items[queries], np.arange(len(queries))] = scale[queries] * UNIT
        through_people(baskets, 0, baskets.size, chosen, shared, 0.0, lanes)
        bar(shared)
        return shared

    return Scoring(len(items), solve)
