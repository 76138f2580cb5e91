"""Recommend for a visitor: someone whose history is not in the model, or not all of it."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Unpack

from tidewalk.data.frames import Frame
from tidewalk.data.ids import Id, as_list, id_text
from tidewalk.data.result_frames import to_library
from tidewalk.durations import EPOCH, micros
from tidewalk.errors import SettingError
from tidewalk.io.events.strengths import STRENGTH_RANGE, strengths_of
from tidewalk.io.parsing.times import parse_instant
from tidewalk.models.placements.recording import with_records
from tidewalk.ranking.explain.explanation import explanation
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer
from tidewalk.ranking.profiles import warn_of_misspelt_context
from tidewalk.ranking.query import Query
from tidewalk.ranking.reorder import reordered
from tidewalk.ranking.rule import checked_rules
from tidewalk.ranking.rules.declarations import Rules
from tidewalk.ranking.scorer import Scorer


class Visitor:
    """A visit or basket to recommend for, made by `Fitted.visitor`.

    Keep it to page through lists without working out the history again.
    """

    def __init__(
        self,
        scorer: Scorer,
        items: list[Id],
        tags: list[Id],
        user: Id | None,
        times: Iterable[Any] | None,
        strengths: Iterable[float] | None,
        kinds: Iterable[str | None] | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        instants = None if times is None else list(map(_instant, _one_each(times, items, "times")))
        given = None if strengths is None else _one_each(strengths, items, "strengths")
        if not all(STRENGTH_RANGE[0] <= one <= STRENGTH_RANGE[1] for one in given or ()):
            raise SettingError("strengths must be positive numbers.")
        words = None
        if kinds is not None:
            kinds = [kinds] * len(items) if isinstance(kinds, str) else kinds
            words = [None if k is None else id_text(k) for k in _one_each(kinds, items, "kinds")]
            given = given or strengths_of(scorer.events, words)
        self._scorer = scorer
        person = People.of_visit(scorer.events, user, items, tags, instants, given, words)
        self._person = person.with_context(context)

    def recommend(
        self, n: int = 10, *, offset: int = 0, because: bool = False, **rules: Unpack[Rules]
    ) -> Frame:
        """As `Fitted.recommend`, with no ``user`` column."""
        events = self._scorer.events
        query = Query(self._person, n, offset, because, checked_rules(rules, "items", "pairs"))
        warn_of_misspelt_context(events, query)
        query = with_records(events, query).on(events)
        return answer(self._scorer, query).to_frame(None, library=events.library)

    def rank(self, items: Iterable[Id], scores: Iterable[float] | None = None) -> Frame:
        """As `Fitted.rank`, with no ``user`` column."""
        table = reordered(self._scorer, self._person, items, scores).to_frame()
        return to_library(table, self._scorer.events.library)

    def explain(self, item: Id | None = None, *, n: int = 10, top: int | None = None) -> Frame:
        """As `Fitted.explain`, with no ``user`` column."""
        table = explanation(self._scorer, self._person, item, n, top)
        return to_library(table, self._scorer.events.library)


def _instant(value: object) -> int:
    if isinstance(value, datetime):
        return micros(value.replace(tzinfo=value.tzinfo or UTC) - EPOCH)
    return parse_instant(value, "times")


def _one_each(given: Iterable[Any], items: list[Id], name: str) -> list[Any]:
    if len(values := as_list(given)) != len(items):
        raise SettingError(f"There are {len(items)} items but {len(values)} {name}.")
    return values
