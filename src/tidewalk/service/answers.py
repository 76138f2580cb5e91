"""Reads: the served model's answers, with the changes that it lacks taken into account."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.histories import Row
from tidewalk.data.kinds import Role, role_of
from tidewalk.data.read.strengths import strengths_of
from tidewalk.errors import SettingError, counted
from tidewalk.models import neighbours
from tidewalk.ranking.answer import Query, answer
from tidewalk.ranking.explanation import explanation
from tidewalk.ranking.people import People
from tidewalk.ranking.rule import RULES
from tidewalk.ranking.scorer import Scorer
from tidewalk.service.overlay import Overlay
from tidewalk.service.parameters import Options, Visit
from tidewalk.service.store.changes import GUEST

Rows = list[dict[str, Any]]


class Answers:
    """Of one moment."""

    def __init__(self, overlay: Overlay, hidden: frozenset[str]) -> None:
        self.snapshot, self.pending = overlay.snapshot, overlay.pending
        self._titles, self._hidden = overlay.titles, hidden
        self._fitted, self._log = overlay.snapshot.fitted, overlay.snapshot.fitted.events

    def for_person(self, person: str, options: Options) -> Rows:
        people = self._named(self.pending.people(person), [person], options)
        return self._lists(self._fitted.scorer, people, options)[0]

    def for_session(self, session: str, options: Options) -> Rows:
        return self.for_person(self.pending.owner_of(session), options)

    def for_users(self, users: list[str], options: Options) -> Rows:
        pending, lists = self.pending, dict[str, Rows]()
        for in_visit in False, True:
            plain = [
                user
                for user in dict.fromkeys(users)
                if user not in pending.rows_of and pending.is_in_visit(user) == in_visit
            ]
            if plain:
                people = People(np.concatenate([*map(pending.code_of, plain)]), in_visit=in_visit)
                found = self._lists(
                    self._fitted.scorer, self._named(people, plain, options), options
                )
                lists |= zip(plain, found, strict=True)
        lists |= {user: self.for_person(user, options) for user in set(users) - lists.keys()}
        return [{"user": self._log.users.like([user])[0], "items": lists[user]} for user in users]

    def for_visitor(self, visit: Visit, options: Options) -> Rows:
        log, person, items = self._log, visit.user or "", visit.items
        kinds = visit.kinds if isinstance(visit.kinds, list) else [visit.kinds] * len(items)
        if len(kinds) != len(items):
            raise SettingError(
                f"The request has {counted(len(items), 'item')} but {counted(len(kinds), 'kind')}."
            )
        strengths = None if visit.kinds is None else strengths_of(log, kinds)
        code, earlier = self.pending.code_of(person), self.pending.newer(person)[:]
        people = People.of_visit(
            log,
            person if code[0] >= 0 else None,
            items,
            visit.tags,
            None,
            strengths,
            kinds,
            earlier,
        )
        if log.follows and person:
            people = self._named(people, [person], options)
        return self._lists(self._fitted.scorer, people, options)[0]

    def popular(self, options: Options) -> Rows:
        nobody = People(np.full(1, -1, np.int32))
        return self._lists(self.snapshot.popular.scorer, nobody, options)[0]

    def similar(self, item: str, options: Options) -> Rows:
        code, rules = self._log.items.required_codes([item]), self._without_hidden(options)
        found = neighbours.similar(self._fitted.scorer, code, options.n, options.offset, rules)
        return self._titled(found.to_records())

    def together(self, items: list[str], as_basket: bool, options: Options) -> Rows:
        rules = self._without_hidden(options)
        table = self._fitted.baskets.together(items, options.offset + options.n, as_basket, rules)
        table = table.drop("item", strict=False).rename({"together": "item"})
        return self._titled(table[options.offset :].to_dicts())

    def shares(self, user: str, item: str | None, n: int, top: int | None) -> Rows:
        items = [slot["item"] for slot in self.for_person(user, Options(n))] if not item else [item]
        scorer = self._fitted.scorer
        person = self._named(self.pending.people(user), [user], Options(n))
        tables = [explanation(scorer, person, one, n, top) for one in items]
        return self._titled([row for table in tables for row in table.to_dicts()])

    def audience(self, item: str, n: int) -> Rows:
        log, pending = self._log, self.pending

        def bars(row: Row) -> bool:
            is_look = row.kind and log.has_goals and role_of(row.kind, log.roles) is Role.INTEREST
            return row.item == item and not is_look

        barred = {user for user, rows in pending.rows_of.copy().items() if any(map(bars, rows))}
        table = pl.DataFrame(self._fitted.audience(item, n + len(barred) + len(pending.erased)))
        is_kept = [
            user not in barred and not pending.is_erased(user)
            for user in table["user"].cast(pl.String)
        ]
        table = table.filter(pl.Series(is_kept, dtype=pl.Boolean)).head(n)
        return table.drop("item").with_columns(rank=pl.int_range(1, pl.len() + 1)).to_dicts()

    def some_users(self, prefix: str, n: int) -> list[Any]:
        users, pending = self._log.users, self.pending
        known = users.text.filter(users.text.str.starts_with(prefix)).head(n + len(pending.erased))
        found = {user for user in known if not pending.is_erased(user)}
        found |= {p for p in list(pending.rows_of) if p.startswith(prefix) and p[0] != GUEST}
        return users.like(sorted(found)[:n]).to_list()

    def _named(self, people: People, names: list[str], options: Options) -> People:
        """Making ids into a column is worth its time only for follows, or a rule that may look at them."""
        has_follows = self._log.follows is not None
        if not has_follows and not any(
            RULES[name].scope == "pairs" and RULES[name].apply for name in options.rules
        ):
            return people
        ids = [
            None
            if name.startswith(GUEST) or (has_follows and self.pending.is_erased(name))
            else name
            for name in names
        ]
        return replace(people, ids=pl.Series(ids, dtype=pl.String))

    def _lists(self, scorer: Scorer, people: People, options: Options) -> list[Rows]:
        found = answer(scorer, Query(people, *options, self._hidden))
        return [self._titled(found.to_records(query)) for query in range(people.size)]

    def _without_hidden(self, options: Options) -> dict[str, Any]:
        return options.rules | {"without": [*self._hidden, *options.rules.get("without", ())]}

    def _titled(self, rows: Rows) -> Rows:
        for row in rows if self._titles else ():
            if title := self._titles.get(str(row["item"])):
                row["title"] = title
        return rows
