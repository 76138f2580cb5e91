"""Choose each listed item's reason from what the scorer says counted, and check it against the log."""

from functools import cached_property

import numpy as np

from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.sessions.histories import Histories
from tidewalk.durations import DAY, UNITS
from tidewalk.ranking.explain.cooccurrence import COOCCURRENCE_KINDS
from tidewalk.ranking.explain.habits import habits
from tidewalk.ranking.explain.shares import Attribution, Shares
from tidewalk.ranking.explain.wording import Wording, clock, no_reasons
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.rules.repurchase import FIRST, LAST, SQUARES, TIMES
from tidewalk.ranking.scorer import Scorer
from tidewalk.runtime.jit import Array

# A rhythm needs this many gaps, with at most this deviation over their mean, and ends after this many more.
_FEWEST_GAPS, _MOST_UNEVEN, _MOST_OVERDUE = 2, 0.6, 3
_JUST_NOW = 30 * UNITS["min"]
_BY_TIMES = np.array(["looked_at", "had", "had/often"], object)
_CITING = np.array([*COOCCURRENCE_KINDS, "item"], object)


class Reasons:
    """Finds reasons for the items in each query's row of ``wanted``, which are ``inventory`` codes.

    Reasons come as an array of `Reason`, whose fields are None where there is none.
    """

    def __init__(self, scorer: Scorer, inventory: Inventory, who: People, wanted: Ragged) -> None:
        self._scorer, self._inventory, self._who, self._wanted = scorer, inventory, who, wanted
        self._events, self._query, self._item = scorer.events, wanted.keys, wanted.values
        self._say = Wording(self._events)

    def attribution(self, scores: Array, only_largest: bool) -> Attribution:
        """The scorer's account of the wanted items' scores. Items with no events get no shares."""
        is_old = self._item < len(self._events.items)
        if not (scores * is_old).any():
            return Attribution()
        wanted = Ragged(self._wanted.starts, self._item * is_old)
        return self._scorer.explain(self._who, wanted, scores * is_old, only_largest)

    def main(self, shares: Shares) -> Array:
        """The main reason for each slot, going by its largest share."""
        found, is_open = no_reasons(len(self._item)), np.ones(len(self._item), bool)
        if not self._scorer.shows_popularity:
            row = self._latest(self._query, self._item)
            if len(slots := np.flatnonzero(row >= 0)):
                found[slots], is_open[slots] = self._own(slots, row[slots]), False
        shares = shares.take((shares.rank == 0) & is_open[shares.slot])
        if len(shares.slot):
            found[shares.slot] = self.of_shares(shares, True)
        if len(slots := np.flatnonzero(~found[:, 0].astype(bool))):
            found[slots] = self.impersonal(slots)
        return found

    def of_shares(self, shares: Shares, with_cooccurrence: bool) -> Array:
        """A reason for each share, or none where only an `impersonal` one can be given."""
        items, thing, found = len(self._events.items), shares.thing, no_reasons(len(shares.slot))
        query, item = self._query[shares.slot], self._item[shares.slot]
        for share in np.flatnonzero(thing < 0).tolist():
            found[share] = shares.part[share].reason
        if len(at := np.flatnonzero(thing >= items)):
            at = at[self.may_tell(query[at], thing[at] - items)]
            found[at] = self._through_tags(query[at], thing[at] - items, shares.time[at])
        row = self._latest(query, np.where(thing < items, thing, -1))
        if len(at := np.flatnonzero(row >= 0)):
            found[at] = self._through_items(row[at], item[at], with_cooccurrence)
        return found

    def _through_items(self, row: Array, item: Array, with_cooccurrence: bool) -> Array:
        """Reasons that cite rows of the history, and say what ties each to its listed item."""
        inventory, via = self._inventory, self._history.item[row]
        form, tag = np.full(len(row), "item", object), np.full(len(row), None)
        if with_cooccurrence and len(at := np.flatnonzero(via != item)):
            asker = self._who.code[self._history.query[row[at]]]
            form[at] = _CITING[kind := inventory.cooccurrence.between(via[at], item[at], asker)]
            if len(at := at[kind < 0]):
                tag[at] = self._shared_tags(item[at], inventory.item_tags.take(via[at]))
                form[tag.astype(bool)] = "like"
        ids, titles = inventory.cited
        return self._say(form, item=ids[via], title=titles[via], tag=tag, **self._facts(row))

    def _through_tags(self, query: Array, tag: Array, time: Array) -> Array:
        newer, is_untimed = self._who.newer, np.zeros(len(query), bool)
        if newer is not None and newer.is_untimed is not None:
            newer = newer.take(np.flatnonzero(newer.is_untimed))
            given = distinct_pairs(newer.query[newer.tags.keys], newer.tags.values)
            is_untimed = _find(given.left, given.right, query, tag) >= 0
        form, names = np.full(len(tag), "tag", object), self._inventory.tag_names[tag]
        return self._say(form, tag=names, **self._times(query, time, is_untimed))

    def may_tell(self, query: Array, tag: Array) -> Array:
        """Whether each tag is public, or one that the person gave themselves. Negative ones pass."""
        events, who = self._events, self._who
        if "tags" not in events.columns or tag.max(initial=-1) < 0:
            return np.ones(len(tag), bool)
        may = (tag < 0) | self._inventory.item_stats.is_public_tag[np.maximum(tag, 0)]
        # Newer events on an item bring all the tags that anyone gave it, so only bare tags count.
        newer = who.newer and who.newer.take(np.flatnonzero(who.newer.item < 0))
        for own in (
            () if may.all() else filter(None, (Histories.of_users(events, who.logged), newer))
        ):
            given = distinct_pairs(own.query[own.tags.keys], own.tags.values)
            may |= _find(given.left, given.right, query, tag) >= 0
        return may

    def impersonal(self, slots: Array) -> Array:
        """Reasons from the item's own statistics, or from a new item's tag that the person has met."""
        item, tag = self._item[slots], np.full(len(slots), None)
        claims = self._inventory.item_stats.claims
        is_new, form, days, rank, people = (one.take(item, mode="clip") for one in claims)
        if len(at := np.flatnonzero(is_new)):
            tag[at] = self._shared_tags(item[at], self._own_tags, self._query[slots[at]])
            form[tag.astype(bool)] = "new_in"
        return self._say(form, tag=tag, days=days, rank=rank, people=people)

    def _own(self, slots: Array, row: Array) -> Array:
        """Reasons for items that the person has events on, of which ``row`` is the one to cite."""
        query, item = self._query[slots], self._item[slots]
        purchases = self._inventory.repurchases.of_people(self._who)
        at = _find(purchases.items.keys, purchases.items.values, query, item)
        facts = np.zeros((len(slots), purchases.facts.shape[1]))
        facts[at >= 0] = purchases.facts[at[at >= 0]]
        times = facts[:, TIMES].astype(np.int64)
        gap = (facts[:, FIRST] - facts[:, LAST]) / np.maximum(times - 1, 1)
        form = _BY_TIMES[np.minimum(times, 2)]
        if self._events.has_times:
            is_even = facts[:, SQUARES] <= (times - 1) * gap**2 * (1 + _MOST_UNEVEN**2)
            is_kept_up = gap >= np.maximum(0.75 * DAY, facts[:, LAST] / _MOST_OVERDUE)
            form[(times > _FEWEST_GAPS) & is_even & is_kept_up] = "rhythm"
            # A list for the whole horizon has no hour or weekday.
            if self._who.when is not None or self._who.in_visit:
                wanted = Ragged.from_keys(query, item, self._who.size)
                habit = habits(self._history, wanted, self._moments, self._events.time_zone)
                form = np.where((habit != "") & (times > 0), habit, form)
        return self._say(form, times=times, gap_days=(gap / DAY).round(1), **self._facts(row))

    def _latest(self, query: Array, item: Array) -> Array:
        """The row of the history in which each query last had the item, or else met it; or -1."""
        left, right, row = self._met
        return row[_find(left, right, query, item)]

    def _facts(self, row: Array) -> dict[str, Array]:
        """What `Wording` needs to know of some rows of the history."""
        own, events = self._history, self._events
        is_goal = np.ones(len(row), bool) if own.is_goal is None else own.is_goal[row]
        kinds = events.kinds or [""]
        deeds = [events.verb_phrase(word, goal) for word in kinds for goal in (False, True)]
        deed = np.array(deeds, object)[is_goal + (0 if own.kind is None else 2 * own.kind[row])]
        for at, word in enumerate(() if own.word is None else own.word[row].tolist()):
            deed[at] = events.verb_phrase(word, bool(is_goal[at])) if word else deed[at]
        is_untimed = False if own.is_untimed is None else own.is_untimed[row]
        return {"deed": deed, **self._times(own.query[row], own.time[row], is_untimed)}

    def _times(self, query: Array, time: Array, is_untimed: Array | bool) -> dict[str, Array]:
        # Only the clock can tell "just now": the log's end, or a file's, may be months ago.
        is_just_now = self._who.in_visit & (is_untimed | (np.abs(clock() - time) <= _JUST_NOW))
        return {"time": time, "moment": self._moments[query], "is_just_now": is_just_now}

    @cached_property
    def _moments(self) -> Array:
        """The moment that each list is for: as given, or the log's now, or the person's later event."""
        if self._who.when is not None:
            return self._who.when
        moments = np.full(self._who.size, self._events.now)
        for own in filter(None, (self._history, self._who.newer)):
            np.maximum.at(moments, own.query, own.time)
        return moments

    @cached_property
    def _history(self) -> Histories:
        return self._who.choices(self._events).usable(tags=False)

    @cached_property
    def _met(self) -> tuple[Array, Array, Array]:
        """The history's distinct queries and items; and the row that stands for each, and then -1."""
        own = self._history
        pairs, size = distinct_pairs(own.query, own.item), len(own.time)
        row = pairs.last_row
        if own.is_goal is not None:
            row = pairs.largest(own.is_goal * size + np.arange(size)) % max(size, 1)
        return pairs.left, pairs.right, np.append(row, -1)

    @cached_property
    def _own_tags(self) -> Ragged:
        query, item, _ = self._met
        tags = self._inventory.item_tags.take(item)
        pairs = distinct_pairs(query[tags.keys], tags.values)
        return Ragged.from_keys(pairs.left, pairs.right, self._who.size)

    def _shared_tags(self, item: Array, tags: Ragged, row: Array | None = None) -> Array:
        """The name of each item's rarest public tag that is in its ``row`` of ``tags`` too, or None."""
        inventory = self._inventory
        own, shared = inventory.item_tags.take(item), np.full(len(item), None)
        slot, tag = own.keys, own.values
        is_shared = _find(tags.keys, tags.values, slot if row is None else row[slot], tag) >= 0
        at = np.flatnonzero(is_shared & inventory.is_public_tag[tag])
        starts = inventory.items_by_tag.starts
        at = at[np.argsort(starts[tag[at]] - starts[tag[at] + 1], kind="stable")]  # the rarest last
        shared[slot[at]] = inventory.tag_names[tag[at]]
        return shared


def _find(left: Array, right: Array, wanted_left: Array, wanted_right: Array) -> Array:
    """Where each wanted pair is among some sorted pairs, or -1."""
    keys, wanted = (
        (a.astype(np.int64) << 33) + b for a, b in ((left, right), (wanted_left, wanted_right))
    )
    at = keys.searchsorted(wanted)
    return np.where(keys.searchsorted(wanted, "right") > at, at, -1)
