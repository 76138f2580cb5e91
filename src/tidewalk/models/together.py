"""What is bought together."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.frames import Frame, to_library
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Coded, Id, Ids, as_list, pick
from tidewalk.data.log import Events
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.read import read_events
from tidewalk.data.read.sources import Source
from tidewalk.data.record import Record
from tidewalk.data.timeline import fade
from tidewalk.data.visits import number_baskets, owners, with_guests
from tidewalk.durations import Duration, micros, parse_duration
from tidewalk.errors import DataError, SettingError
from tidewalk.models.neighbours import bestseller_discount
from tidewalk.ranking.answer import listed_slots, ranked
from tidewalk.ranking.edits import NO_EDITS, Edits
from tidewalk.ranking.people import People
from tidewalk.ranking.query import Query
from tidewalk.ranking.rule import checked_rules, rules_of
from tidewalk.ranking.scored import Scored
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import SparseScoring
from tidewalk.ranking.selection import Lists

logger = logging.getLogger("tidewalk")

_LEAST_MEAN_SIZE = 1.02
_HALF_LIVES = 4  # in the log's span, by default


def together(
    source: Source,
    of: Iterable[Id] | None = None,
    n: int = 10,
    *,
    as_basket: bool = False,
    half_life: Duration | None = None,
    **options: Any,
) -> Frame:
    """What shares baskets with each item: ``item, together, rank, score, baskets, item_baskets``.

    ``baskets`` counts those that hold both items. The score is the share of the item's baskets that
    hold the other, where recent and small baskets count more, discounted for bestsellers.

    Args:
        source: `Events`, or a file or table as for `read`. Rows with no user are kept.
        of: The items to answer for; all by default.
        as_basket: Give one list for all of ``of``, by their mean score, with no ``item`` column.
            The counts are then of baskets with any of them. Unknown items are ignored.
        half_life: The age at which a basket counts half; a quarter of the log's span by default.
        **options: Reading options and `ItemRules`.
    """
    rules = {name: options.pop(name) for name in rules_of("items") if name in options}
    events = read_events(source, cast(ReadOptions, options), baskets=True)
    baskets = Baskets(events, half_life)
    if "basket" not in events.columns and baskets.log.seen.lengths.max() < 2:
        raise DataError(
            "Nobody chose two items at one instant, and there is no column of orders under a usual "
            "name. Name it with --basket-col."
        )
    return to_library(baskets.together(of, n, as_basket, rules), events.library)


class Baskets:
    """A log's baskets, ready to answer. What was later sent back was still bought together."""

    def __init__(self, events: Events, half_life: Duration | None = None) -> None:
        self.log = log = _baskets_as_users(events)
        if "basket" not in events.columns and len(log.pairs.left) < _LEAST_MEAN_SIZE * log.people:
            logger.info(
                "With no column of orders, a basket is one instant, and few hold two items. To count "
                "visits, name their column with --basket-col, or use `similar`."
            )
        self._known, self._scorer = events.items, Scorer(log, None)
        length = (
            log.span / _HALF_LIVES
            if half_life is None
            else micros(parse_duration(half_life, "half_life"))
        )
        # Two items in a basket of hundreds say little about each other.
        weight = fade(log.now - log.user_last_time, length) / np.sqrt(log.seen.lengths)
        self._total = np.bincount(log.pairs.right, weight[log.pairs.left])
        self._discount = bestseller_discount(self._total, weight[log.pairs.left].mean())
        self._weighted = Scored(*log.seen, weight[log.pairs.left])
        self._held = Scored(*log.seen, np.ones(len(log.pairs.left)))
        baskets_of = Ragged.from_keys(log.pairs.right, log.pairs.left, len(log.items))
        self._baskets_of = Scored(*baskets_of, self._held.score)

    def together(
        self,
        of: Iterable[Id] | None,
        n: int,
        as_basket: bool,
        rules: Mapping[str, Any],
        edits: Edits = NO_EDITS,
    ) -> pl.DataFrame:
        ids, own = self.log.items, self._queries(of, as_basket)
        share = 1 / (self._total[own.values] * own.lengths[own.keys])
        holding = Scored(*own, share).through(self._baskets_of, self.log.people)
        query = Query(People.nobody(own.size), n, edits=edits)
        query = replace(query, rules=checked_rules({**rules, "new_items": None}, "items"))
        scoring = self._product(holding, self._weighted).scaled(self._discount)
        found = ranked(self._scorer, scoring, query, own)
        lists = Lists(np.where(found.lists.score > 0, found.lists.item, -1), found.lists.score)
        wanted, _ = listed_slots(lists)
        once = holding._replace(score=np.ones(len(holding.item)))
        counts = self._product(once, self._held).scores(wanted).astype(np.int64)
        key = None if as_basket else pick(ids.values, own.values).alias("item")
        table = replace(found, lists=lists).to_frame(key, "together").drop("source")
        at = table.get_column_index("score") + 1
        holders = np.diff(holding.starts)[wanted.keys]
        table.insert_column(at, pl.Series("baskets", counts))
        return table.insert_column(at + 1, pl.Series("item_baskets", holders))

    def _product(self, holding: Scored, items_of: Scored) -> SparseScoring:
        """From sparse matrices of queries by baskets, and of baskets by items."""
        size, items = len(holding.starts) - 1, len(self.log.items)
        return SparseScoring(
            size, items, lambda some: holding.take(some).through(items_of, items), block_size=64
        )

    def _queries(self, of: Iterable[Id] | None, as_basket: bool) -> Ragged:
        """The items of each list."""
        ids = self.log.items
        if of is None and as_basket:
            raise SettingError("--as-basket needs the basket's items.")
        items = np.arange(len(ids), dtype=np.int32)
        if of is not None:
            items = ids.codes(named := as_list(of))
            if not as_basket:  # an item that was only looked at is no mistake, and has no list
                self._known.required_codes([named[k] for k in np.flatnonzero(items < 0)])
            items = items[items >= 0]
        if as_basket:
            items = np.unique(items)
        return Ragged(np.array([0, len(items)]) if as_basket else np.arange(len(items) + 1), items)


def _baskets_as_users(events: Events) -> Events:
    rows = events.rows
    user = Coded(owners(rows, events.session_gap), rows.columns["user"].ids)
    person = with_guests(user, rows.columns.get("session"))[0] + 1
    basket = number_baskets(rows.time, person, rows.columns.get("basket"), rows.goals())
    columns = {name: c for name, c in rows.columns.items() if name not in ("session", "basket")}
    columns["user"] = Coded(basket, Ids(pl.int_range(basket.max() + 1, eager=True)))
    return events.with_rows(Record(rows.time, columns).take(basket >= 0))
