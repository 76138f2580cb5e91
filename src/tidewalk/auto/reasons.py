"""Which part counted most for a listed item, and through which of the user's own items."""

import numpy as np

from tidewalk.auto.blend import part_masks
from tidewalk.auto.candidates import CANDIDATES, Finder, Wanted
from tidewalk.auto.history import Histories
from tidewalk.auto.index import VIEWS
from tidewalk.auto.ranker import Ranker
from tidewalk.auto.signal import SIGNALS, Groups, Links
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.timeline import fade
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Shares, Stop
from tidewalk.ranking.scoring import in_blocks
from tidewalk.runtime.jit import Array, kernel
from tidewalk.runtime.progress import progress
from tidewalk.runtime.threads import in_parallel

_OWN = "the user's own earlier choices of it"


class Explainer:
    """In its `Shares`, ``steps`` is the index of the part, and ``node`` the user's item."""

    def __init__(self, finder: Finder, ranker: Ranker) -> None:
        self._finder, self._ranker, self._log = finder, ranker, finder.index.log
        self._masks = part_masks(ranker.names)
        self._parts = list(self._masks)

    def shares(self, who: People, wanted: Ragged, scores: Array, only_largest: bool) -> Shares:
        slots = Ragged.from_keys(wanted.keys[scores > 0], np.flatnonzero(scores), wanted.size)

        def work(queries: Array) -> Shares:
            own = slots.take(queries)
            found = self._block(
                who.take(queries), Ragged(own.starts, wanted.values[own.values]), only_largest
            )
            return found._replace(slot=own.values[found.slot])

        blocks, parts = in_blocks(np.flatnonzero(slots.lengths), 64), []
        with progress("Explaining", len(blocks)) as advance:
            for part in in_parallel(work, blocks):
                parts.append(part)
                advance(1)
        return Shares.joined(parts)

    def impersonal_reasons(self, shares: Shares) -> list[str]:
        return [SIGNALS[self._parts[part]].reason for part in shares.steps]

    def caveats(self, shares: Shares) -> list[str]:
        abouts = [SIGNALS[part].about if part in SIGNALS else _OWN for part in self._parts]
        return [f"(approximate: what counted most was {abouts[part]})" for part in shares.steps]

    def paths(self, shares: Shares, item: int) -> list[list[Stop]]:
        walks = self._finder.index.walks
        return [
            self._path(walks.get(self._parts[part]), int(source), item)
            for part, source in zip(shares.steps, shares.node, strict=True)
        ]

    def _block(self, who: People, wanted: Ragged, only_largest: bool) -> Shares:
        """Each slot goes to the part that counted most among those that bear on it."""
        events, walks = self._log.events, self._finder.index.walks
        rows = who.histories(events, tags=False).with_tags_as_items(events).usable(tags=False)
        pairs = distinct_pairs(rows.query, rows.item)
        source, time = pairs.right, rows.time[pairs.last_row]
        tag = np.full(len(source), -1) if rows.for_tag is None else rows.for_tag[pairs.last_row]
        thing = np.where(tag < 0, source, len(events.items) + tag)
        latest = np.full(who.size, time.min())
        np.maximum.at(latest, pairs.left, time)
        age = (latest[pairs.left] - time) / self._log.choices.horizon
        weight: Array = sum(fade(age, half_life) for half_life in VIEWS.values())  # type: ignore[assignment]
        if rows.strength is not None:
            weight *= self._log.choices.weigh(pairs.largest(rows.strength))
        sources = Ragged.from_keys(pairs.left, np.arange(len(source)), who.size)

        ranked, found = self._parts_by_loss(who, wanted), []
        is_open = np.ones(len(wanted.values), bool)
        for choice in ranked:
            for number in np.unique(choice[is_open]):
                slot, part = np.flatnonzero(is_open & (choice == number)), self._parts[number]
                if part in SIGNALS and part not in walks:
                    nothing, now = np.full(len(slot), -1), np.full(len(slot), events.now)
                    found.append(
                        Shares(
                            slot,
                            nothing,
                            np.ones(len(slot)),
                            now,
                            nothing,
                            np.full(len(slot), number),
                        )
                    )
                else:
                    own = sources.take(wanted.keys[slot])
                    at, slot = own.values, slot[own.keys]
                    amount = weight[at] * _strength(
                        walks.get(part), source[at], wanted.values[slot]
                    )
                    entries = Shares(
                        slot, thing[at], amount, time[at], source[at], np.full(len(at), number)
                    )
                    found.append(entries.summed_by_thing().normalised(only_largest))
                is_open[found[-1].slot] = False
        return Shares.joined(found)

    def _parts_by_loss(self, who: People, wanted: Ragged) -> Array:
        """For each slot, the parts by what it would lose with an average candidate's values in their place."""
        asked = Wanted(np.empty(0, bool), Ragged.empty(who.size), 0, wanted)
        item, _, features, _ = self._finder.find(Histories.of_people(self._log.choices, who), asked)
        count = np.maximum((item[:, :CANDIDATES] >= 0).sum(axis=1, dtype=np.float32), 1)
        usual = (features[:, :CANDIDATES].sum(axis=1) / count[:, None])[wanted.keys]
        rows = features[:, CANDIDATES:][item[:, CANDIDATES:] >= 0]
        without = [self._ranker(np.where(mask, usual, rows)) for mask in self._masks.values()]
        return np.argsort(without, axis=0, kind="stable")

    def _path(self, walk: Links | Groups | None, source: int, item: int) -> list[Stop]:
        """Through the rarest shared tag, or the user who chose both closest together in time."""
        events, choices = self._log.events, self._log.choices
        if isinstance(walk, Groups) and walk.of_item is events.catalogue.item_tags:
            tags = np.intersect1d(walk.of_item.row(source), walk.of_item.row(item))
            return [Stop("tag", int(tags[events.items_by_tag.lengths[tags].argmin()]), None)]
        if not isinstance(walk, Links):
            return []
        first, second = (choices.firsts_by_item.row(one) for one in (source, item))
        users, in_first, in_second = np.intersect1d(
            choices.first_users[first], choices.first_users[second], True, True
        )
        if not len(users):
            return []
        before, after = choices.firsts.age[first[in_first]], choices.firsts.age[second[in_second]]
        user = int(users[np.lexsort((after, np.abs(after - before)))[0]])
        rows = events.history.row(user)
        return [Stop("user", user, int(events.time[rows[events.item[rows] == item][0]]))]


def _strength(walk: Links | Groups | None, source: Array, target: Array) -> Array:
    """What each source gives to its target. With no walk, an item gives only to itself."""
    if walk is None:
        return (source == target).astype(np.float64)
    if isinstance(walk, Links):
        identity = Ragged(
            np.arange(walk.targets.size + 1), np.arange(walk.targets.size, dtype=np.int32)
        )
        return _products(
            walk.targets, walk.weight, identity, np.ones(identity.size), source, target
        )
    return _products(walk.of_item, walk.entering, walk.of_item, walk.leaving, source, target)


@kernel
def _products(
    left: Ragged,
    left_weight: Array,
    right: Ragged,
    right_weight: Array,
    source: Array,
    target: Array,
) -> Array:
    """Of each source's row of ``left`` and its target's row of ``right``."""
    products = np.zeros(len(source))
    for pair in range(len(source)):
        first, end = np.uint64(left.starts[source[pair]]), np.uint64(left.starts[source[pair] + 1])
        for entry in range(right.starts[target[pair]], right.starts[target[pair] + 1]):
            column, where = right.values[entry], np.uint64(0)
            for other in range(first, end):
                where = max(where, (other + np.uint64(1)) * np.uint64(left.values[other] == column))
            if where:
                products[pair] += left_weight[where - np.uint64(1)] * right_weight[entry]
    return products
