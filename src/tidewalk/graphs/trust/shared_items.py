"""Find the items that several trusted users chose, so that a list gives no one user away."""

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.data.timeline import fade
from tidewalk.graphs.trust.trusted import TrustedUsers
from tidewalk.ranking.explain.item_stats import CROWD
from tidewalk.ranking.score_matrix import Scored
from tidewalk.ranking.scoring import in_blocks
from tidewalk.runtime.jit import Array
from tidewalk.runtime.threads import in_parallel

MOST_SHARED = 100
_BLOCK = 256


class SharedItems:
    """The items on which at least `CROWD` of someone's trusted users have had a goal event."""

    def __init__(self, events: Events, half_life: int | None) -> None:
        time = events.time[events.pairs.last_row]
        if events.is_goal is not None:
            time = time[events.pairs.largest(events.is_goal)]
        self._items, self._chosen = len(events.items), Scored.ones(events.seen)
        self._recency = Scored(*events.seen, fade(events.now - time, half_life))

    def of(self, trusted: TrustedUsers) -> Scored:
        """Each query's `MOST_SHARED` heaviest items, with weights that sum to 1."""
        weights = Scored(*trusted.users, trusted.weight)
        blocks = in_blocks(np.arange(trusted.users.size), _BLOCK) or [np.arange(0)]
        found = in_parallel(lambda block: self._heaviest(weights.take(block)), blocks)
        lengths, item, weight = map(np.concatenate, zip(*found, strict=True))
        rows = Ragged.from_lengths(lengths, item)
        return Scored(*rows, weight / np.bincount(rows.keys, weight)[rows.keys])

    def _heaviest(self, trusted: Scored) -> tuple[Array, Array, Array]:
        """How many items each query keeps, and those items and their weights."""
        # Both products meet the items in the same order.
        choosers = Scored.ones(trusted.rows).through(self._chosen, self._items).score
        starts, item, weight = trusted.through(self._recency, self._items)
        places = Ragged(starts, np.arange(len(item))).where(choosers >= CROWD)
        order = np.lexsort((item[places.values], -weight[places.values], places.keys))
        kept = Ragged(places.starts, places.values[order]).heads(MOST_SHARED)
        return kept.lengths, item[kept.values], weight[kept.values]
