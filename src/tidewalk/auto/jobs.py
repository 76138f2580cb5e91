"""Train and index ``auto`` for each `Job` (kind of list) when it is first asked for."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.features.choices import Choices
from tidewalk.auto.features.queries import Queries
from tidewalk.auto.retrieval.candidates import CANDIDATES, Candidates, Finder, Wanted
from tidewalk.auto.retrieval.index import Index
from tidewalk.auto.segments import Segments, learn_segments
from tidewalk.auto.training.blend import Blend, Job
from tidewalk.auto.training.learning import learn
from tidewalk.auto.training.ranker import Ranker
from tidewalk.data.events import Events
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.score_matrix import Scored
from tidewalk.runtime.jit import Array, kernel

if TYPE_CHECKING:
    from tidewalk.auto.cold_start import ColdStart


@dataclass(frozen=True)
class Pipeline:
    """The two stages of one job: candidate retrieval, and then ranking."""

    finder: Finder
    ranker: Ranker

    def scores(self, queries: Queries, wanted: Wanted) -> tuple[Scored, Candidates, Array]:
        """Retrieve and rank each query's candidates. Also gives those, and their logits.

        A candidate's score is its share of the odds. Other items follow in the first stage's order.
        """
        found = self.finder.find(queries, wanted)
        logits = self.ranker(found.features)
        return Scored(*_shares_of_odds(found.item, logits, found.rest)), found, logits


class Jobs:
    """Builds and caches one log's pipelines and cold-start models. Threads can share it."""

    def __init__(self, events: Events, horizon: int, seed: int, blends: Iterable[Blend]) -> None:
        self.events, self.horizon, self._seed = events, horizon, seed
        self.blends = {blend.job: blend for blend in blends}
        self._pipelines: dict[Job, Pipeline] = {}
        self._now: dict[bool, Cutoff] = {}
        self._cold_starts: dict[bool, ColdStart] = {}
        self._lock = threading.Lock()

    @cached_property
    def choices(self) -> Choices:
        return Choices(self.events, self.horizon)

    @cached_property
    def segments(self) -> list[Segments]:
        return learn_segments(self.events, self.horizon)

    def blend(self, job: Job) -> Blend:
        if job not in self.blends:
            self.pipeline(job)
        return self.blends[job]

    def pipeline(self, job: Job) -> Pipeline:
        if job not in self._pipelines:
            with self._lock:
                self._pipelines[job] = self._pipelines.get(job) or self._made(job)
        return self._pipelines[job]

    def cold_start(self, inventory: Inventory, repeats: bool) -> "ColdStart":
        from tidewalk.auto.cold_start import ColdStart

        if repeats not in self._cold_starts:
            with self._lock:
                self._cold_starts[repeats] = self._cold_starts.get(repeats) or ColdStart(
                    inventory, self.horizon, repeats, self._seed
                )
        return self._cold_starts[repeats]

    def _made(self, job: Job) -> Pipeline:
        if job.repeats not in self._now:  # it keeps the signals that jobs share
            self._now[job.repeats] = Cutoff(self.choices, 0, job.repeats)
        now = self._now[job.repeats]
        if job in self.blends:
            index = Index(now, job.is_next, self.blends[job].signals)
        else:
            self.blends[job], index = learn(now, job, self._seed)
        return Pipeline(Finder(index), self.blends[job].ranker.on(index.names))


@kernel
def _shares_of_odds(candidates: Array, logits: Array, rest: Scored) -> tuple[Array, Array, Array]:
    room = candidates.size + len(rest.item)
    starts, item, score = (
        np.zeros(len(candidates) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    count = 0
    for query in range(len(candidates)):
        size, highest, whole, lowest = 0, np.float32(-np.inf), 0.0, 1.0
        while size < CANDIDATES and candidates[query, size] >= 0:
            size, highest = size + 1, max(highest, logits[query, size])
        for place in range(size):
            odds = np.exp(max(logits[query, place] - highest, np.float32(-20)))
            item[count + place], score[count + place] = candidates[query, place], odds
            whole, lowest = whole + odds, min(lowest, odds)
        for entry in range(rest.starts[query], rest.starts[query + 1]):
            item[count + size], score[count + size] = (
                rest.item[entry],
                rest.score[entry] * lowest,
            )
            size += 1
        for place in range(size):
            score[count + place] /= whole or 1.0
        starts[query + 1] = count = count + size
    return starts, item[:count], score[:count]
