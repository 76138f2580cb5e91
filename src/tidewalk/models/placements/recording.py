"""Record a batch of lists, and give its rules what the records hold of earlier ones.

The database libraries are imported only where there is a store.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.exposure import NO_TRIALS, Exploring, are_impressions
from tidewalk.data.ids import as_text
from tidewalk.durations import micros, parse_duration, to_datetime
from tidewalk.errors import SettingError, counted
from tidewalk.io.parsing.times import parse_moment
from tidewalk.io.store.attaching import settle_results
from tidewalk.models.placements.placement import UNNAMED, Placement
from tidewalk.ranking.query import Query

if TYPE_CHECKING:
    from tidewalk.io.results.records import ShownList
    from tidewalk.io.results.sends import Send

logger = logging.getLogger("tidewalk")

_LISTS_AT_ONCE = 10_000  # a running service can write between these


class Recording:
    """Gathers a batch's lists, so that they are recorded only once all of them have been handed on.

    Args:
        name: What the caller calls this send. Without one, a retry is known by its arguments.
        destination: Where the lists go, which is one of those.
    """

    def __init__(self, log: Events, name: str | None = None, destination: object = None) -> None:
        self._log, self._name, self._destination = log, name, destination
        self._lists = list["ShownList"]()
        self.send: Send | None = None

    def begin(self, placement: Placement, query: Query, arguments: Mapping[str, Any]) -> None:
        """Find out whether the batch is a retry. ``arguments`` are those that it was called with."""
        if self._log.reading.store is None:
            return
        from tidewalk.io.results import records, sends
        from tidewalk.io.store.default_store import opened

        moment = moment_of(self._log, query.rules)
        # Options that have no name in a store are arguments too.
        own = placement.own if placement.name == UNNAMED else None
        call = self._name or [self._destination, moment, own, arguments]
        identity, is_unique = [placement.name, query.offset, call], self._name or moment is not None
        with opened(self._log.reading.store) as store, store.database.reading() as connection:
            found = connection if store.has_results else None
            self.send = sends.send_of(found, identity, records.clock(), bool(is_unique))

    def add(self, placement: Placement, table: pl.DataFrame, query: Query) -> pl.DataFrame:
        """Note the lists of a table, and return it with each one's id as ``list``."""
        if (send := self.send) is None:
            return table
        from tidewalk.io.results import records

        rows = table.select(
            user=as_text(table["user"]),
            item=as_text(table["item"]),
            filled=pl.col("source") == "popular",
        )
        lists = rows.group_by("user", maintain_order=True).agg(
            pl.col("item").str.join(records.SEPARATOR).cast(pl.Binary), pl.sum("filled"), pl.len()
        )
        now, moment = records.clock(), moment_of(self._log, query.rules)
        common = placement.name, placement.arm or ""
        made = [
            records.ShownList(
                *records.new_id(at),
                now if moment is None else moment,
                records.person_key(user),
                None,
                *common,
                items,
                query.offset + 1,
                filled,
                send.key,
                send.started,
            )
            for at, (user, items, filled, _) in enumerate(lists.iter_rows(), now - len(lists) + 1)
        ]
        for at, one in enumerate(made):
            earlier = send.lists.get(one.user_key)
            if earlier and (earlier.arm, earlier.joined_items) == (one.arm, one.joined_items):
                made[at] = earlier
            else:
                self._lists.append(one)
        ids = pl.Series("list", [records.id_text(*one.id) for one in made], pl.String)
        return table.with_columns(ids.gather(rows["user"].rle_id()))

    def save(self) -> None:
        if (send := self.send) is None:
            return
        if send.lists:
            logger.info(
                f"This repeats the batch of {to_datetime(send.started):%Y-%m-%d %H:%M} UTC, so each "
                "user's list counts once. For a new mailing, give a new name with `send=`."
            )
        if not self._lists:
            return
        from tidewalk.io.results.recording import record
        from tidewalk.io.store.default_store import claim
        from tidewalk.io.store.store import Store

        log, lists, self._lists = self._log, self._lists, []
        assert log.reading.store is not None
        with Store(log.reading.store) as store:
            claim(store, log, benefit_of_doubt=True)
            for start in range(0, len(lists), _LISTS_AT_ONCE):
                some = lists[start : start + _LISTS_AT_ONCE]
                replaced = [send.lists[one.user_key] for one in some if one.user_key in send.lists]
                record(store, some, log.reading.store_seq, replaced)
            settle_results(store, log)
        logger.info(
            f"Recorded {counted(len(lists), 'list')} as shown. `record=False` is for previews."
        )


def moment_of(log: Events, rules: Mapping[str, Any]) -> int | None:
    """The moment that lists are for, if that was given: by ``when``, or else by ``at``."""
    if "when" in rules:
        return parse_moment(rules["when"], log)
    return log.reading.at


def with_records(log: Events, query: Query, send: "Send | None" = None) -> Query:
    """The query, with what the log's store knows as the values of the rules that need it.

    Earlier runs of its own ``send`` are left out, so that a retry gives the same lists.
    """
    rules = dict(query.rules)
    duration, slots = rules.get("not_shown_within"), rules.get("explore")
    if duration is None and not slots:
        return query
    if log.reading.store is None:
        if duration is not None and not are_impressions(log.rows, slice(None)).any():
            raise SettingError(
                "`not_shown_within=` needs impressions in the log, or a store, which keeps what was "
                "shown. Name one with `store=`."
            )
        return replace(query, rules=rules | {"explore": Exploring(slots)}) if slots else query
    from tidewalk.io.results import recall
    from tidewalk.io.store.default_store import opened

    with opened(log.reading.store) as store:

        def ask(question: Callable[..., Any], *arguments: Any) -> Any:
            with store.database.reading() as connection:
                return question(connection, *arguments)

        if slots:
            settle_results(store, log)
            own = send.lists.values() if send else ()
            trials = ask(recall.trials, query.placement, own) if store.has_results else NO_TRIALS
            rules["explore"] = Exploring(slots, trials)
        if duration is not None and store.has_results and query.people.ids is not None:
            length = micros(parse_duration(duration, "`not_shown_within=`"))
            asked = query.people.ids, query.placement, length, moment_of(log, rules), send
            rules["not_shown_within"] = ask(recall.shown_to_users, log, *asked)
    return replace(query, rules=rules)
