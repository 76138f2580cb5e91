"""A log cut at a moment: what came before, and what each user went on to choose."""

from dataclasses import dataclass, replace

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events
from tidewalk.runtime.jit import Array


@dataclass(frozen=True, eq=False)
class Split:
    """A *case* is a user with at least one relevant item. Codes are the whole log's unless said.

    Attributes:
        past: The earlier events, under codes of their own.
        past_items: The whole log's code for each item of ``past``.
        user: Each case's user.
        past_user: The same in the codes of ``past``; -1 for a user that it lacks.
        relevant: Each case's relevant items, sorted.
        cold_users: Users with new items who are no case, as they or those items have no past.
        cold_pairs: (user, item) pairs left out for that reason.
    """

    past: Events
    past_items: Array
    user: Array
    past_user: Array
    relevant: Ragged
    cold_users: int
    cold_pairs: int

    def take(self, cases: Array) -> "Split":
        return replace(
            self,
            user=self.user[cases],
            past_user=self.past_user[cases],
            relevant=self.relevant.take(cases),
        )

    def hits(self, items: Array) -> Array:
        """Mark the relevant ones among each case's row of ``items``."""
        if not items.size:
            return np.zeros(items.shape, bool)
        # Keys of one case sort before the next's, and item -1 matches none.
        keys = (self.relevant.keys.astype(np.int64) << 32) + self.relevant.values + 1
        wanted = (np.arange(len(items))[:, None] << 32) + items + 1
        return keys.take(keys.searchsorted(wanted), mode="clip") == wanted


def split(events: Events, start: int, end: int, repeats: bool = False, cold: bool = False) -> Split:
    """The past is all before ``start``; what counts as chosen next is from there to before ``end``."""
    first, last = events.time.searchsorted([start, end])
    has_user, has_item = np.zeros(len(events.users), bool), np.zeros(len(events.items), bool)
    has_user[events.user[:first]] = has_item[events.item[:first]] = True
    pairs = events.pairs
    is_relevant = np.zeros(len(pairs.left), bool)
    is_relevant[pairs.of_row[first:last]] = True
    if not repeats:
        is_relevant[pairs.of_row[:first]] = False
    user, item = pairs.left[is_relevant], pairs.right[is_relevant]
    counted = np.full(len(user), cold) | (has_user[user] & has_item[item])
    cases, lengths = np.unique(user[counted], return_counts=True)
    return Split(
        events.take(slice(first)),
        np.flatnonzero(has_item).astype(np.int32),
        cases,
        np.where(has_user, has_user.cumsum() - 1, -1).astype(np.int32)[cases],
        Ragged.from_lengths(lengths, item[counted]),
        int(np.count_nonzero(np.diff(user, prepend=-1))) - len(cases),
        int(np.count_nonzero(~counted)),
    )
