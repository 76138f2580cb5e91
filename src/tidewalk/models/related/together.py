"""List the items that are bought together, from a log's baskets."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.frames import Frame
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Coded, Id, Ids, as_list, pick
from tidewalk.data.items.unknown import required_codes
from tidewalk.data.raw_rows import Record
from tidewalk.data.result_frames import to_library
from tidewalk.data.sessions.visits import number_baskets, owners, with_guests
from tidewalk.data.timeline import fade
from tidewalk.durations import Duration, micros, parse_duration
from tidewalk.errors import DataError, SettingError, quoted
from tidewalk.io.formats.sources import Source
from tidewalk.io.options import ReadOptions
from tidewalk.io.read import read_events
from tidewalk.models.related.companions import Companions
from tidewalk.ranking.edits import NO_EDITS, Edits
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import ranked
from tidewalk.ranking.query import Query
from tidewalk.ranking.rule import checked_rules, rules_of
from tidewalk.ranking.score_matrix import Scored
from tidewalk.ranking.scorer import Scorer
from tidewalk.runtime.jit import Array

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
    hold the other, where recent and small baskets count more, discounted for bestsellers. What two
    or more people bought together always comes before what one did.

    Args:
        source: `Events`, or a file or table as for `read`. Rows with no user are kept.
        of: The items to answer for; all by default.
        as_basket: Give one list for all of ``of``, by their mean score, with no ``item`` column.
            The counts are then of baskets with any of them. Unknown items are ignored.
        half_life: The age at which a basket counts half; a quarter of the log's span by default.
        **options: Reading options and `ItemRules`.
    """
    rules = {name: options.pop(name) for name in rules_of("items") if name in options}
    events = read_baskets(source, cast(ReadOptions, options))
    baskets = Baskets(events, half_life)
    if "basket" not in events.columns and baskets.log.seen.lengths.max() < 2:
        raise DataError(
            "Nobody chose two items at one instant, and there is no column of orders under a usual "
            "name. Name it with `basket_col=`."
        )
    named = None if of is None else as_list(of)
    table = baskets.together(named, n, as_basket, rules)
    if named and not len(table):
        what = quoted(named[0]) if len(named) == 1 else "these items"
        logger.info(
            f"Nothing{' that the rules allow' * any(rules.values())} is bought with {what}."
        )
    return to_library(table, events.library)


def read_baskets(source: Source, options: ReadOptions) -> Events:
    """Read a log with its users, so that baskets count by person. Failing that, all are guests."""
    try:
        return read_events(source, options, baskets=True)
    except DataError:
        if not options.get("user_col"):
            with suppress(DataError):
                return read_events(source, options | {"user_col": "none"}, baskets=True)
        raise


class Baskets:
    """A log's baskets, indexed for `together`. What was later sent back was still bought together."""

    def __init__(self, events: Events, half_life: Duration | None = None) -> None:
        log, buyer = _baskets_as_users(events)
        self.log = log
        if "basket" not in events.columns and len(log.pairs.left) < _LEAST_MEAN_SIZE * log.people:
            logger.info(
                "With no column of orders, a basket is one instant, and few hold two items. To count "
                "visits, name their column with `basket_col=`, or use `similar`."
            )
        self._events, self._scorer = events, Scorer(log, None)
        length = (
            log.time_scale / _HALF_LIVES
            if half_life is None
            else micros(parse_duration(half_life, "`half_life=`"))
        )
        self._companions = Companions(log, buyer, fade(log.now - log.user_last_time, length))

    def together(
        self,
        of: Iterable[Id] | None,
        n: int,
        as_basket: bool,
        rules: Mapping[str, Any],
        edits: Edits = NO_EDITS,
        offset: int = 0,
    ) -> pl.DataFrame:
        ids, own = self.log.items, self._queries(of, as_basket)
        rules = checked_rules({**rules, "new_items": None}, "items")
        query = Query(People.nobody(own.size), n, offset, rules=rules, edits=edits)
        found = ranked(self._scorer, self._companions.scoring(own), query, own, fills=False)
        counts, holders = self._companions.basket_counts(own, Ragged.of_padded(found.lists.item))
        key = None if as_basket else pick(ids.values, own.values).alias("item")
        table = found.to_frame(key, "together")
        table = table if rules.get("pin") else table.drop("source")  # all others are the model's
        at = table.get_column_index("score") + 1
        table.insert_column(at, pl.Series("baskets", counts))
        return table.insert_column(at + 1, pl.Series("item_baskets", holders))

    def scores(self, items: Array, as_basket: bool) -> Scored:
        """All the scores for each item, or for all as one. Codes are the whole log's, or past it."""
        own = Ragged.of_padded(self._codes[np.minimum(items, len(self._codes) - 1), None])
        own = Ragged(own.starts[[0, -1]], own.values) if as_basket else own
        if not len(own.values):
            return Scored(*own, np.empty(0))
        # A row for each list that has items, and then one for every list.
        lists = np.flatnonzero(own.lengths)
        starts, item, score = self._companions.scoring(own.take(lists)).rows(np.arange(len(lists)))
        starts = starts[np.append(0, (own.lengths > 0).cumsum())]
        item = self._codes_in_log[item]  # -1 for one that only guests bought, or all sent back
        return Scored(starts, item, score * (item >= 0))

    @cached_property
    def _codes(self) -> Array:
        """The code here of each of the whole log's items, and then -1."""
        return np.append(self.log.items.codes(self._events.items.values), np.int32(-1))

    @cached_property
    def _codes_in_log(self) -> Array:
        return self._events.items.codes(self.log.items.values)

    def _queries(self, of: Iterable[Id] | None, as_basket: bool) -> Ragged:
        """The items of each list."""
        ids = self.log.items
        if of is None and as_basket:
            raise SettingError("`as_basket=` needs the basket's items.")
        items = np.arange(len(ids), dtype=np.int32)
        if of is not None:
            items = ids.codes(named := as_list(of))
            if not as_basket:  # an item that was only looked at is no mistake, and has no list
                required_codes(self._events, [named[k] for k in np.flatnonzero(items < 0)])
            items = items[items >= 0]
        if as_basket:
            items = np.unique(items)
        return Ragged(np.array([0, len(items)]) if as_basket else np.arange(len(items) + 1), items)


def _baskets_as_users(events: Events) -> tuple[Events, Array]:
    """A log whose users are the baskets, and each basket's buyer.

    A basket with no user or session has a buyer of its own.
    """
    rows = events.rows
    user = Coded(owners(rows, events.session_gap), rows.columns["user"].ids)
    person = with_guests(user, rows.columns.get("session"))[0] + 1
    basket = number_baskets(rows.time, person, rows.columns.get("basket"), rows.goals())
    columns = {name: c for name, c in rows.columns.items() if name not in ("session", "basket")}
    columns["user"] = Coded(basket, Ids(pl.int_range(basket.max() + 1, eager=True)))
    counts = (basket >= 0) & events.is_choice(rows)
    log = events.with_rows(Record(rows.time, columns).take(counts))
    buyer = np.empty(log.people, np.int64)
    buyer[log.user] = np.where(person > 0, person, person.max() + 1 + basket)[counts]
    return log, np.unique(buyer, return_inverse=True)[1].astype(np.int32)
