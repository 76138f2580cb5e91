"""Answer reads from the served model, allowing for the changes since it was built."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.changes.erasure import GUEST, Erasure
from tidewalk.data.kinds import Role, role_of
from tidewalk.data.result_frames import frame_of
from tidewalk.data.sessions.histories import Row
from tidewalk.durations import DAY
from tidewalk.errors import SettingError, counted
from tidewalk.io.events.strengths import strengths_of
from tidewalk.models.holdout import held_out, held_out_of_top
from tidewalk.models.related import similar as neighbours
from tidewalk.models.related.audience import audience
from tidewalk.ranking.answer import Answer, slot_columns
from tidewalk.ranking.eligibility import Eligibility, chosen_users
from tidewalk.ranking.explain.explanation import shares_and_parts
from tidewalk.ranking.explain.wording import NO_REASON, PINNED, Reason, clock
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer, inventory_for
from tidewalk.ranking.profiles import personal_names
from tidewalk.ranking.query import Query
from tidewalk.ranking.reorder import Reordered, reordered
from tidewalk.ranking.rule import RULES, rules_of
from tidewalk.ranking.rules.reserved import note_on_pins
from tidewalk.ranking.scorer import Scorer
from tidewalk.service.state.list_options import Options
from tidewalk.service.state.overlay import Overlay

Rows = list[dict[str, Any]]

_LIVE = 7 * DAY  # a log that ended longer ago is not of this hour or season


class ServingView:
    """Lists, similar items, audiences and explanations from one snapshot and its overlay."""

    def __init__(self, overlay: Overlay, hidden: frozenset[str]) -> None:
        self.snapshot, self.pending = overlay.served, overlay.pending
        self._titles, self._described = overlay.titles, overlay.described
        self._users = overlay.users
        self._edits = overlay.edits(hidden)
        self.why_empty: str | None = None
        """Set by a list that a rule left with nothing."""
        self._fitted, self._built = self.snapshot.fitted, overlay.snapshot.fitted
        self._log = self._built.events

    def for_person(self, person: str, options: Options) -> Rows:
        people = self._with_ids(self.pending.people(person), [person], options)
        return self._lists(self._fitted.scorer, people, options)[0]

    def for_people(self, names: list[str], options: Options) -> dict[str, Rows]:
        """Each person's list. Those whose queries have the same shape are scored together."""
        if len(names) == 1:
            return {names[0]: self.for_person(names[0], options)}
        alike: dict[object, dict[str, People]] = {}
        for name in names:
            person = self.pending.people(name)
            alike.setdefault(person.shape or name, {})[name] = person
        lists: dict[str, Rows] = {}
        for group in alike.values():
            people = self._with_ids(People.joined([*group.values()]), [*group], options)
            lists |= zip(group, self._lists(self._fitted.scorer, people, options), strict=True)
        return lists

    def for_users(self, users: list[str], options: Options) -> Rows:
        lists = self.for_people(users, options)
        return [{"user": self._log.users.like([user])[0], "items": lists[user]} for user in users]

    def for_visitor(
        self,
        user: str | None,
        items: list[str],
        tags: list[str],
        given_kinds: str | list[str | None] | None,
        options: Options,
    ) -> Rows:
        """A list from the items and tags in the request, after the history of any user it names."""
        log, person = self._log, user or ""
        kinds = given_kinds if isinstance(given_kinds, list) else [given_kinds] * len(items)
        if len(kinds) != len(items):
            raise SettingError(
                f"The request has {counted(len(items), 'item')} but {counted(len(kinds), 'kind')}."
            )
        strengths = None if given_kinds is None else strengths_of(log, kinds)
        code, earlier = self.pending.code_of(person), self.pending.newer(person)
        people = People.of_visit(
            log,
            person if code[0] >= 0 else None,
            items,
            tags,
            None,
            strengths,
            kinds,
            earlier,
        )
        people = (
            self._with_ids(people, [person], options)
            if log.follows and person
            else self._users.described(people, [person])
        )
        return self._lists(self._fitted.scorer, people, options)[0]

    def popular(self, options: Options) -> Rows:
        return self._lists(self._fitted.trending, People.nobody(), options)[0]

    def person_of(
        self, user: str | None, session: str | None, erasures: Mapping[str, Erasure]
    ) -> str:
        """The user, or else whoever's list the session shows, or else "" for nobody."""
        return user or (self.pending.viewer_of(session, erasures) if session else "")

    def query_for(self, person: str, rules: Mapping[str, Any], later: Mapping[str, Any]) -> Query:
        """A query for one person now, under ``rules``. ``later`` are those that it may be given."""
        people = self._with_ids(self.pending.people(person), [person], Options(rules={**later}))
        return Query(self._now(people), rules=rules, edits=self._edits)

    def rank(
        self, person: str, items: list[Any], scores: list[float] | None, context: Any = None
    ) -> Reordered:
        people = self.query_for(person, {"context": context}, {}).people
        return reordered(self._built.scorer, people, items, scores)

    def similar(self, item: str, options: Options, person: str = "") -> Rows:
        n, offset, because, rules = self._without_own(person, options)
        query = Query(People.nobody(), n, offset, rules=rules, edits=self._edits)
        found = neighbours.similar(self._fitted.scorer, [item], query, self._inventory_with(item))
        rows = self.records(found)
        return self._explained(rows, [item], person, "similar") if because else rows

    def together(
        self, items: list[str], as_basket: bool, options: Options, person: str = ""
    ) -> Rows:
        n, offset, because, rules = self._without_own(person, options)
        if self._log.is_new_shop and (self._log.items.codes(items) < 0).all():
            for item in () if as_basket else items:  # only an unknown one is a mistake
                neighbours.described_in(self._fitted.scorer, [item], self._inventory_with(item))
            return []
        table = self._fitted.baskets.together(items, n, as_basket, rules, self._edits, offset)
        table = table.drop("item", strict=False).rename({"together": "item"})
        rows = self._titled(table.to_dicts())
        return self._explained(rows, items, person, "together") if because else rows

    def shares(self, user: str, item: str | None, n: int, top: int | None) -> dict[str, Rows]:
        """Explain the score of one item for a user, or of each item in their list."""
        items = [item]
        if not item:  # a new item that has risen since the rebuild has no shares yet
            listed = self.for_person(user, Options(n, rules={"new_items": False}))
            items = [slot["item"] for slot in listed]
            items = [*compress(items, self._log.items.codes(items) >= 0)]
        scorer = self._fitted.scorer
        person = self._with_ids(self.pending.people(user), [user], Options(n))
        found = [shares_and_parts(scorer, person, one, n, top) for one in items]
        return {
            "shares": self._titled([row for table, _ in found for row in table.to_dicts()]),
            "parts": [row for _, parts in found for row in parts],
        }

    def audience(self, item: str, options: Options, control: bool = False) -> Rows:
        """The users to tell about an item, less those whom a newer event or erasure rules out."""
        log, pending, n = self._log, self.pending, options.n
        repeats = bool(options.rules.get("repeats"))

        def bars(row: Row) -> bool:
            role = role_of(row.kind, log.roles) if row.kind else log.usual_role
            is_had = role is Role.GOAL or (role is Role.INTEREST and not log.has_goals)
            return row.item == item and (not repeats if is_had else role is not Role.INTEREST)

        barred = {user for user in pending.changed() if any(map(bars, pending.newer(user)))}
        fitted, length = self._built, n + len(barred) + len(pending.erasures)
        attributes = self._users.all() if "for_where" in options.rules else None
        chosen = chosen_users(log, everyone := People.of_users(log), options.rules, attributes)
        if control:
            left_out = held_out(log, everyone, options.rules, attributes)
            chosen, length = chosen | left_out, length + int(left_out.sum())
        lists = audience(
            fitted.scorer,
            item,
            fitted.activity,
            chosen,
            repeats,
            length,
            self._inventory_with(item),
        )
        table = frame_of(slot_columns(lists, None, log.users.values.alias("user")))
        is_kept = [
            user not in barred and not pending.is_erased(user)
            for user in table["user"].cast(pl.String)
        ]
        table = table.filter(pl.Series(is_kept, dtype=pl.Boolean))
        if control:
            table = table.filter(held_out_of_top(left_out[log.users.codes(table["user"])], n))
        table = table if control else table.head(n)
        return table.with_columns(rank=pl.int_range(1, pl.len() + 1)).to_dicts()

    def some_users(self, prefix: str, n: int) -> list[Any]:
        users, pending = self._log.users, self.pending
        known = users.text.filter(users.text.str.starts_with(prefix)).head(
            n + len(pending.erasures)
        )
        found = {user for user in known if not pending.is_erased(user)}
        for user in pending.changed():
            if user.startswith(prefix) and (history := pending.history(user)).code[0] < 0:
                (found.add if history.newer else found.discard)(user)
        return users.like(sorted(found)[:n]).to_list()

    def _with_ids(self, people: People, names: list[str], options: Options) -> People:
        """Add the people's attributes, and their ids if follows or a rule make that worth its time."""
        people = self._users.described(people, names)
        has_follows = self._log.follows is not None
        if not has_follows and not any(RULES[name].names_users for name in options.rules):
            return people
        ids = [
            None
            if name.startswith(GUEST) or (has_follows and self.pending.is_erased(name))
            else name
            for name in names
        ]
        return replace(people, ids=pl.Series(ids, dtype=pl.String))

    def _now(self, people: People) -> People:
        is_live = 0 <= (now := clock()) - self._log.now <= _LIVE and self._log.has_times
        return people.at(now) if is_live else people

    def _without_own(self, person: str, options: Options) -> Options:
        """The options, with what the person's own list could not hold left out, and their attributes."""
        if not person:
            return options
        inventory = self._fitted.scorer.inventory.widest
        denied = Eligibility(inventory, Query(self.pending.people(person))).denied.values
        without = [*options.rules.get("without", ()), *inventory.ids.text.gather(denied)]
        rules = options.rules | {"without": without}
        if personal_names(rules):
            rules["context"] = [self._users.row(person), rules.get("context", {})]
        return options._replace(rules=rules)

    def _explained(self, rows: Rows, items: list[str], person: str, kind: str) -> Rows:
        """Add to each row why it goes with one of these items."""
        scorer, people = self._fitted.scorer, self.pending.people(person)
        ids = scorer.inventory.widest.ids
        listed = ids.codes([row["item"] for row in rows])
        is_related = (listed >= 0) & np.array([row.get("source") != "pinned" for row in rows], bool)
        is_filled = np.array([row.get("source") == "popular" for row in rows], bool)
        reasons = {at: PINNED for at, row in enumerate(rows) if row.get("source") == "pinned"}
        for sources, slots in (items, is_related & ~is_filled), ([], is_related & is_filled):
            told = self._fitted.neighbours.reasons(kind, people, sources, listed[slots])
            reasons |= zip(np.flatnonzero(slots).tolist(), told, strict=True)
        for at, row in enumerate(rows):
            row |= Reason(*reasons.get(at, NO_REASON)).as_record()
        return rows

    def _lists(self, scorer: Scorer, people: People, options: Options) -> list[Rows]:
        found = answer(scorer, Query(self._now(people), *options, self._edits).on(self._log))
        return [self.records(found, query) for query in range(people.size)]

    def note_on_pins(self, rules: Mapping[str, Any]) -> str | None:
        """Say why an item that these rules pin is in nobody's list, if one is."""
        if not rules.get("pin"):
            return None
        # A rule on users' attributes may let it in for somebody.
        shared = {
            name: value
            for name, value in rules.items()
            if name in rules_of("items") and not personal_names({name: value})
        }
        query = Query(People.nobody(), rules=shared, edits=self._edits).on(self._log)
        return note_on_pins(Eligibility(inventory_for(self._fitted.scorer, query.rules), query))

    def records(self, found: Answer, query: int = 0) -> Rows:
        """One list's rows, with the latest titles."""
        self.why_empty = self.why_empty or found.why_empty
        return self._titled(found.to_records(query))

    def _inventory_with(self, item: str) -> Inventory | None:
        """For an item with no events that was described since the snapshot, an inventory with it."""
        if item not in self._described or self._log.items.codes([item])[0] >= 0:
            return None
        log = self._log.with_item_edits({item: self._described[item]})
        if log.item_table is None:
            return None
        return Inventory(log, self._fitted.scorer.popularity).with_new_items

    def _titled(self, rows: Rows) -> Rows:
        for row in rows if self._titles else ():
            if title := self._titles.get(str(row["item"])):
                row["title"] = title
        return rows
