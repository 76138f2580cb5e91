"""What an item's users chose at about the same time. It reaches every item, however rare."""

import numpy as np

from tidewalk.auto.choices import Trails, fading, step
from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.ordering import place_largest
from tidewalk.auto.signal import Links, signal
from tidewalk.data.grouping import Ragged
from tidewalk.runtime.jit import Array, Number, kernel

_USERS, _REACH, _LINKS = 256, 16, 64
_DISCOUNT = 0.3
_FADING = fading(3, 1)


@signal(
    "the walk to what was chosen at about the same time", prior={"lasting": 0.1, "recent": 0.05}
)
def neighbours(log: Cutoff) -> Links:
    return neighbours_of(log, log.users > 0)


def neighbours_of(log: Cutoff, is_source: Array) -> Links:
    choices = log.choices
    discount = ((log.users + 1) ** -_DISCOUNT).astype(np.float32)
    starts, targets, weight = _strongest(
        choices.firsts,
        choices.first_users,
        choices.firsts_by_item,
        log.age,
        _FADING,
        discount,
        is_source,
        _USERS,
        _REACH,
        _LINKS,
    )
    return Links(Ragged(starts, targets), weight)


@kernel
def _strongest(
    firsts: Trails,
    user_at: Array,
    by_item: Ragged,
    cut: Number,
    table: Array,
    discount: Array,
    is_source: Array,
    most_users: int,
    reach: int,
    most: int,
) -> tuple[Array, Array, Array]:
    """Through each item's latest users, to their choices just before and after it."""
    trail_starts, items, ages, _ = firsts
    size, room = len(discount), 2 * reach * most_users + 1
    total, met, sizes = (
        np.zeros(size, np.float32),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    starts, kept = np.zeros(size + 1, np.int64), np.empty(room, np.int32)
    targets, weight, count = np.empty(size * most, np.int32), np.empty(size * most, np.float32), 0
    for item in range(size):
        reached, users, evidence = 0, 0, np.float32(1)
        for at in by_item.values[by_item.starts[item] : by_item.starts[item + 1] * is_source[item]]:
            if ages[at] < cut:
                continue
            user = user_at[at]
            first, end = (
                max(trail_starts[user], at - reach),
                min(trail_starts[user + 1], at + reach + 1),
            )
            while ages[end - 1] < cut:
                end -= 1
            recency = table[step(ages[at] - cut), 0] + np.float32(1e-3)
            share = recency / np.sqrt(np.float32(end - first))
            for other in range(first, end):
                if other != at:
                    met[reached] = target = items[other]
                    reached += total[target] == 0
                    total[target] += share * (
                        table[step(abs(ages[other] - ages[at])), 1] + np.float32(0.1)
                    )
            evidence, users = evidence + recency, users + 1
            if users == most_users:
                break
        for index in range(reached):
            sizes[index], total[met[index]] = total[met[index]] * discount[met[index]], 0
        for index in kept[: place_largest(sizes[:reached], most, 0.0, kept)]:
            targets[count], weight[count], count = (
                met[index],
                sizes[index] / np.sqrt(evidence),
                count + 1,
            )
        starts[item + 1] = count
    return starts, targets[:count], weight[:count]
