"""Many users' lists, a batch at a time, so that output can be written as it comes."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tidewalk.errors import whole_number
from tidewalk.events.histories import Histories
from tidewalk.events.ids import Id, Ids, as_list, id_text, stack_ids
from tidewalk.events.log import Events
from tidewalk.fitted.lister import Lister, listed_slots
from tidewalk.fitted.reasons import Reasons
from tidewalk.lists.options import ListRules
from tidewalk.lists.rules import chosen_users
from tidewalk.reading.pairs import read_pairs
from tidewalk.runtime.progress import progress
from tidewalk.scorers.base import Who

_USERS_PER_BATCH = 32_768
_ROWS_PER_BATCH = 2**22


class Batches:
    def __init__(
        self, lister: Lister, users: Iterable[Id] | None, n: int, offset: int,
        reasons: Reasons | None, newer: Events | None, rules: ListRules,
    ) -> None:  # fmt: skip
        self._lister, self._reasons, self._newer = lister, reasons, newer
        self._n, self._offset, self._rules = whole_number(n, "n"), offset, rules
        if rules.get("without_pairs") is not None:
            rules["without_pairs"] = read_pairs(rules["without_pairs"])
        known = lister.events.users
        if users is not None:
            wanted = list({id_text(user): user for user in as_list(users)}.values())
            ids, codes = known.like(wanted), known.codes(wanted)
        elif newer is not None:
            ids = stack_ids(known.values, newer.users.values).unique(maintain_order=True)
            codes = known.codes(ids)
        else:
            ids, codes = known.values, np.arange(len(known), dtype=np.int32)
        if rules.keys() & {"active_within", "holdout"}:
            chosen = chosen_users(lister.events, codes, ids, rules)
            ids, codes = ids.filter(chosen), codes[chosen]
        self._ids, self._codes = ids.alias("user"), codes
        longest = min(n, len(lister.events.items))
        self._size = min(_USERS_PER_BATCH, max(64, _ROWS_PER_BATCH // longest))

    def __len__(self) -> int:
        return max(1, -(-len(self._codes) // self._size))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        if len(self) == 1:
            yield self[0]
            return
        with progress("Scoring", len(self)) as advance:
            for index in range(len(self)):
                yield self[index]
                advance(1)

    def __getitem__(self, index: int) -> pl.DataFrame:
        start = index * self._size
        ids, codes = self._ids.slice(start, self._size), self._codes[start : start + self._size]
        if self._newer is None:
            return self._table(codes, ids)
        events, newer = self._lister.events, self._newer
        is_visitor = newer.users.codes(ids) >= 0
        visitors = ids.filter(is_visitor)
        added = Histories.of_events(events, newer, Ids(visitors).codes(newer.users.values), len(visitors))
        who = Histories.of_users(events, codes[is_visitor]).plus(added, events.median_strength)
        table = pl.concat([self._table(who, visitors), self._table(codes[~is_visitor], ids.filter(~is_visitor))])
        return table[Ids(ids).codes(table["user"]).argsort(kind="stable")]

    def _table(self, who: Who, ids: pl.Series) -> pl.DataFrame:
        lists = self._lister.lists(who, ids, self._n, self._offset, self._rules)
        table = self._lister.table(lists, ids, self._offset, self._rules)
        if self._reasons is None:
            return table
        return table.with_columns(self._reasons.because(who, *listed_slots(lists)))
