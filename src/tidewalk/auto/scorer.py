"""The scorer of ``auto``."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from threading import get_ident
from typing import Any, Self, cast

import numpy as np

from tidewalk.auto import reasons
from tidewalk.auto.audiences import Audiences
from tidewalk.auto.descriptions import Descriptions, described
from tidewalk.auto.features.queries import Queries
from tidewalk.auto.jobs import Jobs, Pipeline
from tidewalk.auto.newcomers import Newcomers, without_history
from tidewalk.auto.retrieval.candidates import CANDIDATES, Wanted
from tidewalk.auto.signal import Cycle
from tidewalk.auto.signals.cycles import season
from tidewalk.auto.similar.scorer import Similar
from tidewalk.auto.training.blend import Blend, Job, saved_form
from tidewalk.data.grouping import Ragged
from tidewalk.durations import YEAR, rounded_duration
from tidewalk.ranking.explain.shares import Attribution
from tidewalk.ranking.people import People
from tidewalk.ranking.popularity import Popularity
from tidewalk.ranking.score_matrix import Scored
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import Scoring, SparseScoring, in_blocks
from tidewalk.ranking.selection import Selection
from tidewalk.runtime.jit import Array

_LEAST_OF_MOMENT = 0.1  # the hour's and weekday's share in ranking
_PLACES = np.arange(CANDIDATES)
_BLOCK = 64  # whose features stay in the cache


class BlendScorer(Scorer):
    """Scores by a learnt blend of walks and trends. A score depends neither on rules nor on n.

    Of what is learnt on demand, only what has been prepared is kept through saving and updates, so
    that those never depend on which lists were asked for earlier.
    """

    is_same_in_batches = True

    def __init__(self, jobs: Jobs, repeats: bool) -> None:
        super().__init__(jobs.events, rounded_duration(jobs.horizon / 4))
        self._jobs, self._repeats, self._kept = jobs, repeats, list(jobs.blends)
        self._main_job = Job(repeats, False)

    @property
    def horizon(self) -> int:
        return self._jobs.horizon

    @property
    def blend(self) -> Blend:
        return self._jobs.blend(Job(self._repeats, False))

    @cached_property
    def learnt(self) -> Any:
        return saved_form(
            self.blend, [self._jobs.blend(job) for job in self._kept if job != self.blend.job]
        )

    def for_job(self, repeats: bool) -> Scorer:
        return self._with_repeats if repeats and not self._repeats else self

    def prepared(self) -> Self:
        wanted = {Job(self._repeats, False), Job(self._repeats, True), *self._jobs.blends}
        for is_next in True, False:  # the hungrier sort first, while most memory is free
            for job in wanted:
                if job.is_next == is_next:
                    self._jobs.pipeline(job)
            self._jobs.choices.forget_views()
        _ = self._jobs.segments
        return type(self)(self._jobs, self._repeats)

    def to_explain(self, who: People, slots: int) -> People:
        features = len(self._pipeline(who).finder.index.names)
        return replace(who, kept=Descriptions.blank(who.size, slots, features))

    def scoring(self, who: People) -> Scoring:
        everyone, pipeline = Queries.of_people(self._jobs.choices, who), self._pipeline(who)
        items = pipeline.finder.index.log.items

        # Each thread's last block. Its candidates are the same under any rules.
        last: dict[int, tuple[bytes, Scored]] = {}

        def best(queries: Array, selection: Selection, depth: int) -> Scored:
            block, known = last.get(get_ident(), (b"", None))
            if known and block == queries.tobytes() and known.rows.lengths.min() >= CANDIDATES:
                places = known.starts[:-1, None] + _PLACES
                if selection.is_met_by(item := known.item[places], depth):
                    starts = np.arange(len(queries) + 1) * CANDIDATES
                    return Scored(starts, item.ravel(), known.score[places.ravel()])
            found, candidates, logits = pipeline.scores(
                everyone.take(queries), pipeline.finder.wanted(selection, depth)
            )
            if who.kept:
                is_allowed = selection.allowed[candidates.item] & (candidates.item >= 0)
                who.kept.keep(queries, candidates, np.where(is_allowed, logits, -np.inf))
            last[get_ident()] = queries.tobytes(), found
            return found

        def rows(queries: Array) -> Scored:
            return best(queries, Selection.of_all(len(queries), np.ones(items, bool)), items)

        return SparseScoring(who.size, items, rows, best, _BLOCK)

    def popularities(self, who: People) -> Iterator[tuple[Array, Popularity]]:
        if len(new := without_history(who)):
            yield from self._newcomers.popularities(who, new)

    def odds(self, person: People, items: Array) -> Array:
        """The ranker's odds for each item, candidate or not, over the sum of the candidates'."""
        pipeline, queries = self._pipeline(person), Queries.of_people(self._jobs.choices, person)
        found = pipeline.finder.find(queries, Wanted.only(Ragged(np.array([0, len(items)]), items)))
        if not (candidates := np.count_nonzero(found.item[0, :CANDIDATES] >= 0)):
            return np.zeros(len(items))
        logits = pipeline.ranker(found.features[0])
        odds = np.exp(np.clip(logits - logits[:candidates].max(), -100, 100), dtype=np.float64)
        # The ranker learns only from candidates, and so overrates other items that hardly sell.
        log2, candidate = self.popularity.log2, found.item[0, :candidates]
        is_other = np.ones(len(log2), bool)
        is_other[candidate] = False
        lack = np.clip(log2[items] - np.sort(log2[candidate])[candidates // 2], -100, 0)
        return odds[CANDIDATES:] * np.exp2(lack * is_other[items] / 2) / odds[:candidates].sum()

    def with_new_items(self, scoring: Scoring, who: People) -> Scoring:
        assert isinstance(scoring, SparseScoring)
        inventory = self.inventory.with_new_items
        cold_start = self._jobs.cold_start(inventory, self._repeats)
        reach = self._jobs.blend(self._job(who)).reach

        def of_new(queries: Array) -> Scored:
            own = (who if who.size == 1 else who.take(queries)).histories(self.events)
            return cold_start.scores(own.with_tags_as_items(self.events), reach)

        return scoring.joined(of_new, len(inventory.ids))

    def from_items(self, items: Array) -> Scoring:
        return self._similar.scoring(items)

    def affinity(self, item: int) -> Array:
        return self._audiences.affinity(item)

    def explain(
        self, who: People, wanted: Ragged, scores: Array, only_largest: bool
    ) -> Attribution:
        is_bestseller = self.inventory.item_stats.is_bestseller
        return reasons.explain(
            self._pipeline(who), who, wanted, scores, is_bestseller, only_largest
        )

    def features(self, who: People, wanted: Ragged) -> dict[str, Array]:
        finder = self._pipeline(who).finder
        rows = [np.empty((0, len(finder.index.names)), np.float32)]
        for block in in_blocks(np.arange(who.size), _BLOCK):
            rows.append(described(finder, who.take(block), wanted.take(block))[0])
        return dict(zip(finder.index.names, np.concatenate(rows).T, strict=True))

    def _pipeline(self, who: People) -> Pipeline:
        return self._jobs.pipeline(self._job(who))

    def _job(self, who: People) -> Job:
        """What comes next, in a visit, or for a given moment on a log where that decides much."""
        if who.in_visit or who.when is None:
            return Job(self._repeats, who.in_visit)
        share = self._jobs.blend(Job(self._repeats, True)).importance
        return Job(
            self._repeats, share.get("hour", 0) + share.get("weekday", 0) >= _LEAST_OF_MOMENT
        )

    @cached_property
    def _with_repeats(self) -> Scorer:
        scorer = BlendScorer(self._jobs, True)
        scorer.inventory, scorer._main_job = self.inventory, self._main_job
        return scorer

    @cached_property
    def _newcomers(self) -> Newcomers:
        jobs, lifts, importance = self._jobs, None, 0.0
        if self.events.span > YEAR:  # or no job need be learnt for this
            log, shares = (
                jobs.pipeline(self._main_job).finder.index.log,
                jobs.blend(self._main_job).importance,
            )
            # A log that is too small to learn from trusts the season, for newcomers as for others.
            lifts, importance = (
                log.signal(season).get("item"),
                shares.get("season", 0) if shares else 1,
            )
        usual = self.events, self.popularity, self.horizon
        return Newcomers(*usual, jobs.segments, cast(Cycle | None, lifts), importance)

    @cached_property
    def _similar(self) -> Similar:
        return Similar(self.events)

    @cached_property
    def _audiences(self) -> Audiences:
        return Audiences(self.events, self.horizon)
