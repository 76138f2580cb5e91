"""Find whom each person trusts: by a table of follows, or by their items in common."""

from typing import NamedTuple

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.ids import Coded, as_text
from tidewalk.errors import DataError
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array, Number, helper, kernel
from tidewalk.runtime.threads import in_parallel

MOST_TRUSTED = 50
_BLOCK = 256


class TrustedUsers(NamedTuple):
    """Each query's trusted users and their weights.

    Row q has the users whom query q trusts, who all have events. A row's weights sum to 1.
    """

    users: Ragged
    weight: Array


class ByFollows:
    """Each person trusts the users whom they follow, equally.

    ``newcomers`` are not in the log, and follow someone who is.
    """

    reason = "because of people you follow"  # it names none of them

    def __init__(self, events: Events) -> None:
        if events.follows is None:
            raise DataError(
                "This model's trust needs a table of who follows whom, and these events have none. "
                "Give it with `follows=` (to a saved model, by update), or use trust_by=similarity."
            )
        table = events.follows.table
        followed = events.users.codes(table["follows"])
        has_events = np.append(np.bincount(events.pairs.left, minlength=events.people), 0) > 0
        kept = has_events[followed]
        names, followed = table["user"].filter(kept), followed[kept]
        follower = events.users.codes(names)
        outside = Coded.of(names.filter(follower < 0))
        self._first_newcomer, self.newcomers = len(events.users), outside.ids
        follower[follower < 0] = self._first_newcomer + outside.codes
        follower, followed, *_ = distinct_pairs(follower, followed)  # however an id is spelt
        self._followed = Ragged.from_keys(follower, followed, len(events.users) + len(outside.ids))

    def trusted_users(self, who: People) -> TrustedUsers:
        row = who.code.copy()
        if who.ids is not None and len(unknown := np.flatnonzero(row < 0)):
            found = self.newcomers.codes(as_text(who.ids.gather(unknown)).fill_null("").to_list())
            row[unknown] = np.where(found < 0, -1, self._first_newcomer + found)
        users = self._followed.take(row)
        return TrustedUsers(users, 1 / users.lengths[users.keys])


class BySimilarity:
    """Each person trusts their nearest users by Jaccard similarity, in proportion to it."""

    reason = "because of people with similar taste"

    def __init__(self, events: Events) -> None:
        self._events, users = events, len(events.users)
        user, item = events.pairs.left, events.pairs.right
        end = user.searchsorted(users)  # guests come last, and are no users
        self._items = Ragged(user.searchsorted(np.arange(users + 1)), item[:end])
        self._users = Ragged.from_keys(item[:end], user[:end].view(np.uint32), len(events.items))
        self._sizes = self._items.lengths.astype(np.int32)

    def trusted_users(self, who: People) -> TrustedUsers:
        items = self._items.take(who.logged)
        if who.newer is not None:
            known = who.newer.item >= 0
            query = np.append(items.keys, who.newer.query[known]).astype(np.int32)
            pairs = distinct_pairs(query, np.append(items.values, who.newer.item[known]))
            items = Ragged.from_keys(pairs.left, pairs.right, who.size)
        user = np.zeros((who.size, MOST_TRUSTED), np.int32)
        overlap = np.zeros(user.shape)

        def work(first: int) -> None:
            block = slice(first, first + _BLOCK)
            own = Ragged(items.starts[first : block.stop + 1], items.values)
            _closest(own, who.code[block], self._users, self._sizes, user[block], overlap[block])

        list(in_parallel(work, range(0, who.size, _BLOCK)))
        is_trusted: Array = overlap > 0
        lengths = is_trusted.sum(axis=1)
        weight = overlap[is_trusted] / overlap.sum(axis=1).repeat(lengths)
        return TrustedUsers(Ragged.from_lengths(lengths, user[is_trusted]), weight)


@kernel
def _closest(
    items: Ragged, own: Array, users_of_item: Ragged, sizes: Array, user: Array, overlap: Array
) -> None:
    """Fill a row of ``user`` and ``overlap`` for each row of ``items``, best first.

    Of equal overlaps the lower code wins, and ``own`` user is left out. It takes one count a user.
    """
    starts, users = users_of_item
    common, met = np.zeros(len(sizes), np.int32), np.empty(len(sizes) + 1, np.uint32)
    for row in range(len(own)):
        chosen = items.values[items.starts[row] : items.starts[row + 1]]
        visits = 0
        for item in chosen:
            visits += starts[item + 1] - starts[item]
        # Noting who is met costs more than looking at everyone afterwards, unless few are.
        is_dense, count = visits > len(sizes) // 2, np.uint64(0)
        for item in chosen:
            others = users[starts[item] : starts[item + 1]]
            if is_dense:
                for other in others:
                    common[other] += 1
                continue
            for other in others:
                met[count] = other
                count += np.uint64(common[other] == 0)
                common[other] += 1
        least = 0.0
        for place in range(len(sizes) if is_dense else np.int64(count)):
            found = np.int64(place) if is_dense else np.int64(met[place])
            shared, common[found] = common[found], 0
            either = len(chosen) + sizes[found] - shared
            if shared > least * either and found != own[row]:
                _insert(user[row], overlap[row], found, shared / either)
                least = overlap[row, -1] * (1 - 1e-12)


@helper
def _insert(user: Array, overlap: Array, new: Number, value: float) -> None:
    slot = len(user)
    while slot and (value, -new) > (overlap[slot - 1], -np.int64(user[slot - 1])):
        if slot < len(user):
            user[slot], overlap[slot] = user[slot - 1], overlap[slot - 1]
        slot -= 1
    if slot < len(user):
        user[slot], overlap[slot] = new, value
