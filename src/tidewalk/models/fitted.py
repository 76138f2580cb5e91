"""A model fitted on a log."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from functools import cached_property, partial
from typing import Any, Unpack, cast

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.frames import Frame
from tidewalk.data.ids import Id, as_list, pick
from tidewalk.data.result_frames import frame_of, to_library
from tidewalk.durations import rounded_duration
from tidewalk.errors import SettingError, TidewalkWarning, whole_number
from tidewalk.io import saved_model
from tidewalk.io.formats.sources import Source
from tidewalk.io.options import ReadOptions
from tidewalk.io.store.attaching import share_erasures
from tidewalk.io.tables.pairs import read_pairs
from tidewalk.models import batches, changes
from tidewalk.models.holdout import held_out, held_out_of_top
from tidewalk.models.pairs import scores_of_pairs
from tidewalk.models.placements import batch as placed
from tidewalk.models.placements.defined import PlacementLike, placement_for
from tidewalk.models.placements.page import Page
from tidewalk.models.placements.placement import Placement
from tidewalk.models.placements.recording import Recording, with_records
from tidewalk.models.related import similar as neighbours
from tidewalk.models.related.audience import Activity, audience
from tidewalk.models.related.neighbours import Neighbours
from tidewalk.models.related.together import Baskets
from tidewalk.models.visitor import Visitor
from tidewalk.ranking.answer import slot_columns
from tidewalk.ranking.eligibility import chosen_users
from tidewalk.ranking.explain.explanation import explanation
from tidewalk.ranking.people import People
from tidewalk.ranking.profiles import warn_of_misspelt_context
from tidewalk.ranking.query import Query
from tidewalk.ranking.reorder import reordered
from tidewalk.ranking.rule import checked_rules, rules_of
from tidewalk.ranking.rules.declarations import ItemRules, ListRules, UserRules
from tidewalk.ranking.scorer import PopularityScorer, Scorer
from tidewalk.runtime.files import PathLike
from tidewalk.runtime.jit import Array
from tidewalk.runtime.on_demand import OnDemand

_TREND_HALF_LIVES = 50  # in the log's span, for a model with no half-life of its own


class Fitted:
    """A model fitted on a log, which recommends, scores and explains.

    It never changes, so threads can share it. Its state is ``model``, ``events`` and what was
    learnt; graphs are rebuilt from those. Results are data frames of the library that the events
    came in.
    """

    def __init__(
        self, model: Any, events: Events, scorer: Scorer | None = None, learnt: Any = None
    ) -> None:
        self.model, self.events = model, events
        self.stored_learning = learnt if scorer is None else scorer.learnt
        if scorer is not None:
            self.scorer = scorer

    def __repr__(self) -> str:
        return f"<{self.model} on {repr(self.events)[1:]}"

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "events": self.events, "stored_learning": self.stored_learning}

    def recommend(
        self,
        users: Iterable[Id] | None = None,
        n: int | None = None,
        *,
        offset: int = 0,
        because: bool = False,
        newer: Source | None = None,
        placement: PlacementLike | None = None,
        record: bool = True,
        send: str | None = None,
        **rules: Unpack[ListRules],
    ) -> Frame:
        """Each user's best items: ``user, item, rank, score, source``, and ``title`` if known.

        Args:
            users: One id or many; by default, all of the log and the user table. Unknown users get
                popular items.
            n: The length of each list: 10, unless a placement says otherwise.
            offset: Skip this many ranks, to page through the catalogue.
            because: Add a column with each row's main reason.
            newer: Events that the model has not seen. Their users are scored as visitors.
            placement: The name of one in the log's store, or its options. The other arguments
                overrule those, but ``only_where`` and ``without`` add to them.
            record: With a placement and a store, the lists are recorded as shown, and rows get
                their list's id as ``list``. False is for previews.
            send: A name for this mailing. Calls with one name are retries, whose lists count once.
                With no name, so are calls with the same arguments within seven hours.
            **rules: See `ListRules`.
        """
        asked = self._asked(users, n, offset, because, newer, rules)
        if placement is None:
            return batches.frame(self, with_records(self.events, asked), self.events)
        chosen = placement_for(self.events, placement)
        return self._frame(pl.concat(placed.tables(self, chosen, asked, n, rules, record, send)))

    def recommend_in_batches(
        self,
        users: Iterable[Id] | None = None,
        n: int | None = None,
        *,
        offset: int = 0,
        because: bool = False,
        newer: Source | None = None,
        placement: PlacementLike | None = None,
        record: bool | Recording = True,
        send: str | None = None,
        **rules: Unpack[ListRules],
    ) -> Iterator[pl.DataFrame]:
        """The rows of `recommend` as Polars frames, some thousands of users at a time."""
        asked = self._asked(users, n, offset, because, newer, rules)
        if placement is None:
            return batches.tables(self, with_records(self.events, asked), len(self.events))
        chosen = placement_for(self.events, placement)
        return placed.tables(self, chosen, asked, n, rules, record, send)

    def page(
        self,
        placements: Iterable[PlacementLike],
        user: Id | None = None,
        items: Iterable[Id] = (),
    ) -> Frame:
        """One page's lists, with no item twice: the rows of `recommend`, headed by ``placement``.

        Args:
            placements: Names or options, as for `recommend`. Earlier ones choose first.
            items: The page's product, or the cart, which ``similar`` and ``together`` go by.
        """
        given = [placements] if isinstance(placements, str | Mapping | Placement) else placements
        person = People.nobody() if user is None else People.of_users(self.events, [user])
        page = Page(self, Query(person), as_list(items), partial(with_records, self.events))
        tables = [
            page.add(one).to_frame(pl.Series("placement", [one.name]))
            for one in (placement_for(self.events, each) for each in given)
        ]
        if not tables:
            raise SettingError("A page needs at least one placement.")
        return self._frame(pl.concat(tables, how="diagonal_relaxed"))

    def write_parts(
        self,
        folder: PathLike,
        users: Iterable[Id] | None = None,
        n: int = 10,
        *,
        offset: int = 0,
        because: bool = False,
        newer: Source | None = None,
        **rules: Unpack[ListRules],
    ) -> None:
        """Write the rows of `recommend` as a folder of Parquet files. On a cluster, workers do it."""
        query = with_records(self.events, self._asked(users, n, offset, because, newer, rules))
        batches.write_parts(self, query, len(self.events), folder)

    def visitor(
        self,
        items: Iterable[Id] = (),
        tags: Iterable[Id] = (),
        *,
        user: Id | None = None,
        times: Iterable[Any] | None = None,
        strengths: Iterable[float] | None = None,
        kinds: Iterable[str | None] | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Visitor:
        """A basket or an anonymous visit to recommend for, at once and without changing the model.

        Args:
            items: What the visitor chose. Unknown items and tags are ignored.
            tags: What they showed interest in.
            user: A known user, whose history these items continue.
            times: When each item was chosen; by default, at the log's end.
            strengths: How much each counts, on the log's own scale.
            kinds: The kind of each event, or one for all, such as "view"; goals by default.
            context: Their attributes, such as ``{"country": "DE"}``, which overrule the user's.
        """
        return Visitor(
            self.scorer, as_list(items), as_list(tags), user, times, strengths, kinds, context
        )

    def similar(
        self,
        items: Iterable[Id] | None = None,
        n: int = 10,
        *,
        offset: int = 0,
        **rules: Unpack[ItemRules],
    ) -> Frame:
        """The items nearest to each item (all, by default): ``item, similar, rank, score, source``."""
        known = self.events.items
        query = Query(People.nobody(), n, offset, rules=checked_rules(rules, "items"))
        if items is None:
            codes, key = np.arange(len(known), dtype=np.int32), known.values
            found = neighbours.similar_to_known(self.scorer, codes, query)
        else:
            found = neighbours.similar(self.scorer, named := as_list(items), query)
            key = known.like(named)
        return found.to_frame(key.alias("item"), "similar", self.events.library)

    def together(
        self,
        items: Iterable[Id] | None = None,
        n: int = 10,
        *,
        as_basket: bool = False,
        **rules: Unpack[ItemRules],
    ) -> Frame:
        """What shares baskets with each item, or with all of them as one: see `tidewalk.together`."""
        return self._frame(self.baskets.together(items, n, as_basket, rules))

    def audience(
        self, item: Id, n: int = 500, *, repeats: bool = False, **rules: Unpack[UserRules]
    ) -> Frame:
        """The users most likely to want an item that they lack: ``item, user, rank, score, source``."""
        allowed = self._chosen(People.of_users(self.events), rules)
        return self._frame(self._audience(item, whole_number(n, "n"), repeats, allowed))

    def rank(
        self,
        user: Id,
        items: Iterable[Id],
        scores: Iterable[float] | None = None,
        *,
        context: Mapping[str, Any] | None = None,
    ) -> Frame:
        """Put up to 5,000 items in a user's order: ``user, item, rank, score, source``, and any ``title``.

        Each is there once, also those that the user has had. Unknown items keep their places.

        Args:
            scores: A number for each item, such as a search engine's, to multiply the model's odds by.
            context: Attributes that overrule the user's own.
        """
        person = People.of_users(self.events, [user]).with_context(context)
        return self._of_user(user, reordered(self.scorer, person, items, scores).to_frame())

    def score(self, pairs: Source) -> Frame:
        """``user, item, score`` for each pair, seen or not, in the given order. Unknown ids score 0.

        Args:
            pairs: A file or frame with user and item columns, or a list of (user, item) tuples.
        """
        newcomers = self.model.newcomers(self.events)
        return self._frame(scores_of_pairs(self.scorer, read_pairs(pairs), newcomers))

    def explain(
        self, user: Id, item: Id | None = None, *, n: int = 10, top: int | None = None
    ) -> Frame:
        """Which of the user's own items and tags a score came through.

        Gives ``user, item, score, kind, via, share, time, reason``, largest share first. An item's
        shares sum to 1. A score that came from popularity has one row, of kind ``popular``.

        Args:
            item: The item to explain; by default, each of the user's ``n`` best.
            top: Keep only this many shares of each item.
        """
        table = explanation(self.scorer, People.of_users(self.events, [user]), item, n, top)
        return self._of_user(user, table)

    def control_group(
        self,
        users: Iterable[Id] | None = None,
        *,
        newer: Source | None = None,
        **rules: Unpack[UserRules],
    ) -> Frame:
        """The users whom ``holdout`` takes out of those that `recommend` would list for."""
        people = self._people(users, newer)
        left_out = held_out(self.events, people, checked_rules(rules, "users"))
        return self._frame(pl.DataFrame({"user": people.ids}).filter(left_out))

    def control_lists(
        self,
        users: Iterable[Id] | None = None,
        n: int | None = None,
        *,
        offset: int = 0,
        because: bool = False,
        newer: Source | None = None,
        placement: PlacementLike | None = None,
        **rules: Unpack[ListRules],
    ) -> Frame:
        """The rows that ``holdout`` takes out of `recommend`'s, for `tidewalk.lift`."""
        people = self._people(users, newer)
        given = checked_rules(rules, "items", "pairs", "users")
        people = people.take(np.flatnonzero(held_out(self.events, people, given)))
        query = Query(people, 10 if n is None else n, offset, because, rules=given)
        if placement is not None:
            query = placed.query_for(placement_for(self.events, placement), query, n, rules)
        query = with_records(self.events, query)
        return batches.frame(self, query, self.events)

    def control_audience(
        self, item: Id, n: int = 500, *, repeats: bool = False, **rules: Unpack[UserRules]
    ) -> Frame:
        """The held-out users who would have been in that `audience`, for `tidewalk.lift`."""
        people, n = People.of_users(self.events), whole_number(n, "n")
        left_out = held_out(self.events, people, checked_rules(rules, "users"))
        allowed = left_out | self._chosen(people, rules)
        table = self._audience(item, n + int(left_out.sum()), repeats, allowed)
        is_control = left_out[self.events.users.codes(table["user"])]
        return self._frame(table.filter(held_out_of_top(is_control, n)))

    def update(
        self,
        events: Source | None = None,
        *,
        force: bool = False,
        add_only: bool = False,
        **options: Unpack[ReadOptions],
    ) -> "Fitted":
        """A model on the old and new events, and any ``items``, ``users`` and ``follows``.

        They are read as the old ones were. Rows that the model has are skipped. A re-export is
        the truth for the time that it covers, so rows that it lacks go, unless ``add_only`` is set.
        A batch that does not look like its log, or that lacks many rows, raises `DataError`, unless
        ``force`` is set.
        """
        return self.refit(changes.with_events(self.events, events, options, force, add_only))

    def remove(
        self,
        users: Iterable[Id] | None = None,
        events: Source | None = None,
        unfollow: Source | None = None,
    ) -> "Fitted":
        """A model without these users, events or follows. Updates leave their old rows out."""
        return self._fit(changes.without(self.events, users, events, unfollow))

    def relearn(self) -> "Fitted":
        """A fresh fit on the same events. Only ``auto`` learns anything that an update keeps."""
        return self._fit(self.events)

    def refit(self, events: Events, lazily: bool = False) -> "Fitted":
        """The same settings, and whatever was learnt, on other events.

        With ``lazily``, graphs are built when first needed.
        """
        learnt = self._usable_learnt
        return Fitted(
            self.model, events, None if lazily else self.model.scorer_for(events, learnt), learnt
        )

    def prepare(self) -> "Fitted":
        """The same model, with seconds of work done now to make each later request quick."""
        return Fitted(self.model, self.events, self.scorer.prepared())

    def save(self, path: PathLike) -> None:
        """Write one file, whole or not at all, that `tidewalk.load` opens.

        Users who were removed from the model that it replaces stay out, and this model's removals
        go to the store that its log was read with.
        """
        saved_model.check_target(path)
        events, learnt = changes.with_erasures_of(path, self.events), self._usable_learnt
        if len(events.rows) < len(self.events.rows):
            learnt = self._fit(events)._usable_learnt
        share_erasures(events)
        saved_model.write(path, str(self.model), events, learnt)

    @property
    def learnt(self) -> Any:
        """For ``auto``, its `Blend`, which prints as a sentence; None for other models."""
        return getattr(self.scorer, "blend", None)

    @property
    def graph(self) -> Any:
        """The model's graph as a `GraphView`, with named nodes, to export or draw."""
        return self.scorer.graph_view()

    @cached_property
    def scorer(self) -> Scorer:
        return cast(Scorer, self.model.scorer_for(self.events, self.stored_learning))

    @property
    def _usable_learnt(self) -> Any:
        """What was learnt, or the scorer's fresh learning if an earlier version's cannot be used."""
        return (
            self.stored_learning if self.model.can_use(self.stored_learning) else self.scorer.learnt
        )

    @property
    def baskets(self) -> Baskets:
        return self._baskets()

    @cached_property
    def _baskets(self) -> Callable[[], Baskets]:
        """`baskets`, for objects that must not keep this one alive."""
        return OnDemand(Baskets, self.events)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.scorer, self._baskets)

    @cached_property
    def trending(self) -> Scorer:
        """Scores what is popular now."""
        return PopularityScorer(self.events, self.trend_half_life)

    @property
    def trend_half_life(self) -> timedelta:
        usual = rounded_duration(self.events.time_scale / _TREND_HALF_LIVES)
        return self.model.settings.get("half_life") or usual

    @cached_property
    def activity(self) -> Activity:
        return Activity.of(self.events)

    def _fit(self, events: Events) -> "Fitted":
        return cast(Fitted, self.model.fit(events))

    def _audience(self, item: Id, n: int, repeats: bool, allowed: Array) -> pl.DataFrame:
        lists = audience(self.scorer, item, self.activity, allowed, repeats, n)
        key = self.events.items.like([item]).alias("item")
        return frame_of(slot_columns(lists, key, self.events.users.values.alias("user")))

    def _people(self, users: Iterable[Id] | None = None, source: Source | None = None) -> People:
        newer = None if source is None else changes.read_newer(self.events, source)
        if users is not None:
            return People.of_users(self.events, users, newer)
        newcomers = self.model.newcomers(self.events), self.events.user_attributes.ids
        return People.of_users(self.events, None, newer, *newcomers)

    def _asked(
        self,
        users: Iterable[Id] | None,
        n: int | None,
        offset: int,
        because: bool,
        newer: Source | None,
        given: Mapping[str, Any],
    ) -> Query:
        """The query for `recommend`'s arguments, less the users whom its rules leave out."""
        people, rules = self._people(users, newer), checked_rules(given, "items", "pairs", "users")
        if rules and not (chosen := self._left_in(people, rules)).all():
            people = people.take(np.flatnonzero(chosen))
        query = Query(people, 10 if n is None else n, offset, because, rules)
        warn_of_misspelt_context(self.events, query)
        return query

    def _chosen(self, people: People, rules: Mapping[str, Any]) -> Array:
        return self._left_in(people, checked_rules(rules, "users"))

    def _left_in(self, people: People, rules: Mapping[str, Any]) -> Array:
        """A mask of the people whom checked rules leave in, with a warning if a condition has none."""
        chosen = chosen_users(self.events, people, rules)
        if people.size and rules.get("for_where") and not chosen.any():
            others = (
                " and the other rules leave"
                if len(rules.keys() & rules_of("users")) > 1
                else " leaves"
            )
            warnings.warn(f"`for_where=`{others} nobody.", TidewalkWarning, stacklevel=2)
        return chosen

    def _of_user(self, user: Id, table: pl.DataFrame) -> Frame:
        ids = pick(self.events.users.like([user]), np.zeros(len(table), np.uint32))
        return self._frame(table.insert_column(0, ids.alias("user")))

    def _frame(self, table: pl.DataFrame) -> Frame:
        return to_library(table, self.events.library)
