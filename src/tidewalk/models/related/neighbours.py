"""Keep what is similar to, or bought with, the items that pages ask about.

Those scores are the same for everyone, so a page has only to apply its rules to them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id
from tidewalk.models.related.companions import SEVERAL_BASKETS
from tidewalk.models.related.reasons import related_reasons
from tidewalk.models.related.similar import similar
from tidewalk.models.related.together import Baskets
from tidewalk.ranking.edits import NOTHING_HIDDEN
from tidewalk.ranking.people import People
from tidewalk.ranking.query import Query
from tidewalk.ranking.score_matrix import Scored
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import SparseScoring, in_blocks
from tidewalk.ranking.selection import Selection
from tidewalk.runtime.jit import Array

_HEAD = 64  # enough for nearly every list
_MOST_KEPT = 3_000_000  # scores, of 12 bytes each
_MOST_PREPARED, _BLOCK = 10_000, 256  # items
_MOST_CITED = 20  # of a cart, the last


class _Key(NamedTuple):
    """Which scores: of a ``kind`` of list for some items; all of them, or only the head."""

    kind: str
    items: tuple[int, ...]
    new_items: bool
    is_whole: bool


class Neighbours:
    """One fitted model's related items, kept as they are asked for. Threads can share it."""

    def __init__(self, scorer: Scorer, baskets: Callable[[], Baskets]) -> None:
        self._scorer, self._baskets = scorer, baskets
        self._prepared: dict[_Key, Scored] = {}
        self._kept: dict[_Key, Scored] = {}
        self._size = 0

    def through(self, scorer: Scorer) -> "Neighbours":
        """For a scorer with the same codes and some more. What was prepared is shared."""
        other = Neighbours(scorer, self._baskets)
        other._prepared = self._prepared
        return other

    def scoring(self, kind: str, items: Sequence[Id], new_items: bool) -> SparseScoring | None:
        """Score what is ``similar`` to these items, or goes ``together`` with them. None if nothing."""
        inventory = self._scorer.inventory.widest
        if not (codes := tuple(sorted(set(inventory.ids.codes(items).tolist()) - {-1}))):
            return None
        if kind == "together" and codes[0] >= len(self._scorer.events.items):
            return None  # none has events
        key = _Key(kind, codes, new_items and kind == "similar", is_whole=True)
        size = len((inventory if new_items else self._scorer.inventory).ids)
        head, is_whole = self._head(key)
        if is_whole and not len(head.item):
            return None

        def rows(_: Array) -> Scored:
            return head if is_whole else self._scored(key)

        def best(queries: Array, selection: Selection, depth: int) -> Scored:
            return head if is_whole or _is_enough(head, selection, depth) else rows(queries)

        return SparseScoring(1, size, rows, best)

    def reasons(self, kind: str, person: People, items: Sequence[Id], listed: Array) -> Array:
        """Why each of ``listed``, which are codes in `Inventory.widest`, goes with the items."""
        scorer, ids = self._scorer, self._scorer.inventory.widest.ids
        sources = (codes := ids.codes(items))[codes >= 0][-_MOST_CITED:]
        pull, wanted = np.zeros((len(listed), len(sources))), Ragged.of_padded(listed[None])
        new_items = kind == "similar" and bool((listed >= len(scorer.events.items)).any())
        for at, source in enumerate(sources.tolist() if len(sources) > 1 and len(listed) else ()):
            row = self._scored(_Key(kind, (source,), new_items, kind == "together"))
            pull[:, at] = row.at(wanted, len(ids))
        return related_reasons(scorer, person, sources, listed, pull, kind == "similar")

    def prepare(self, kind: str, new_items: bool) -> None:
        """Score the most popular items ahead, which costs far less in batches."""
        scorer, prepared, room = self._scorer, {}, _MOST_KEPT
        key = _Key(kind, (), new_items and kind == "similar", is_whole=False)
        popular = scorer.popularity.order.items[:_MOST_PREPARED]
        is_done = key._replace(items=tuple(popular[:1].tolist())) in self._prepared
        if is_done or (kind == "similar" and scorer.reads_whole_log):
            return
        for block in in_blocks(popular, _BLOCK):
            for item, row in zip(block.tolist(), self._of_each(key, block), strict=True):
                prepared[key._replace(items=(item,))] = _head_of(row)
                if kind == "together" and (room := room - len(row.item)) > 0:  # for carts
                    prepared[key._replace(items=(item,), is_whole=True)] = row
        self._prepared |= prepared

    def _head(self, key: _Key) -> tuple[Scored, bool]:
        """The best scores, and whether a list has no others to draw on."""
        if len(key.items) == 1:
            head = self._scored(key._replace(is_whole=False))
            return head, len(head.item) < _HEAD
        # Similar items are the mean of each one's head, so that the cost is bounded.
        of_baskets = key.kind == "together"
        rows = [
            self._scored(_Key(key.kind, (one,), key.new_items, of_baskets)) for one in key.items
        ]
        rows = [row for row in rows if len(row.item)] or rows
        item, score = (np.concatenate(parts) for parts in list(zip(*rows, strict=True))[1:])
        total = np.bincount(item, score / len(rows))
        # What may rest on one basket has to be counted again, since that can hold several items.
        listed = np.flatnonzero(total > SEVERAL_BASKETS * of_baskets).astype(np.int32)
        mean = _row(listed, total[listed])
        return (_head_of(mean), not len(item)) if of_baskets else (mean, True)

    def _scored(self, key: _Key) -> Scored:
        if (found := self._prepared.get(key) or self._kept.get(key)) is None:
            items = np.array(key.items, np.int32)
            if len(items) > 1:
                found = _row(*self._baskets().scores(items, as_basket=True)[1:])
            else:
                (found,) = self._of_each(key, items)
            found = found if key.is_whole else _head_of(found)
            self._size += len(found.item) + _HEAD * len(items)
            if self._size > _MOST_KEPT:
                self._kept, self._size = {}, 0
            self._kept[key] = found
        return found

    def _of_each(self, key: _Key, items: Array) -> list[Scored]:
        """At least the scores that ``key`` asks for, for each of some items."""
        if key.kind == "together":
            starts, item, score = self._baskets().scores(items, as_basket=False)
            parts = (np.split(column, starts[1:-1]) for column in (item, score))
            return list(map(_row, *parts))
        ids = self._scorer.inventory.widest.ids
        depth, rules = len(ids) if key.is_whole else _HEAD, {"new_items": key.new_items}
        query = Query(People.nobody(), depth, rules=rules, edits=NOTHING_HIDDEN)
        return list(
            map(_row, *similar(self._scorer, ids.text.gather(items).to_list(), query).lists)
        )


def _is_enough(head: Scored, selection: Selection, depth: int) -> bool:
    """Whether the head holds the ``depth`` best eligible items, however the others are boosted."""
    if selection.boost is None:
        return selection.is_met_by(head.item, depth)
    factor, least = selection.boost.factor, head.score.min(initial=np.inf)
    is_ahead = head.score * factor[head.item] > least * factor.max()
    return replace(selection, boost=None).is_met_by(head.item[is_ahead], depth)


def _head_of(row: Scored) -> Scored:
    if len(row.item) <= _HEAD:
        return row
    best = np.flatnonzero(row.score >= np.partition(row.score, -_HEAD)[-_HEAD])
    return _row(row.item[best], row.score[best])


def _row(item: Array, score: Array) -> Scored:
    is_scored = score > 0
    return Scored(np.array([0, np.count_nonzero(is_scored)]), item[is_scored], score[is_scored])
