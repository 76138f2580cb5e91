"""Split scores among the items and tags through which walks first enter the graph.

A walk is linear, so a share is the score that one item's or tag's entries give alone.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tidewalk.data.grouping import Ragged, distinct_pairs, largest_by
from tidewalk.graphs.solvers.queries import Seeds
from tidewalk.graphs.solvers.walk_scoring import Walks
from tidewalk.graphs.visitors import Entries
from tidewalk.ranking.explain.shares import NO_SHARES, Shares
from tidewalk.runtime.jit import Array


def grouped(entries: Entries) -> tuple[Entries, Array]:
    """Each (query, thing)'s strongest entry, with the weight of all; and each entry's group."""
    group = distinct_pairs(entries.query.astype(np.int32), entries.thing.astype(np.int32)).of_row
    weight = np.bincount(group, entries.weight)
    is_strongest = entries.weight == largest_by(group, entries.weight, len(weight))[group]
    strongest = np.zeros(len(weight), np.int64)
    strongest[group[is_strongest]] = np.flatnonzero(is_strongest)
    return Entries(*[column[strongest] for column in entries])._replace(weight=weight), group


def shares_backward(
    groups: Entries,
    wanted: Ragged,
    scores: Array,
    toward: Callable[[Array], Walks],
    only_largest: bool,
) -> Shares:
    """Split scores by one reverse walk an item. Needs a single node for each item and tag."""
    of_query = Ragged.from_keys(groups.query, np.arange(len(groups.query)), wanted.size)
    scored, query = np.flatnonzero(scores), wanted.keys
    items, item_of_slot = np.unique(wanted.values[scored], return_inverse=True)
    slots_of_item = Ragged.from_keys(item_of_slot, scored, len(items))
    walks, parts = toward(items), []

    def work(block: Array) -> None:
        reach = walks.proportional(block)
        for lane, index in enumerate(block):
            slots = slots_of_item.row(index)
            own = of_query.take(query[slots])
            amount = groups.weight[own.values] * reach[groups.node[own.values], lane]
            parts.append(_shares(slots[own.keys], own.values, amount, groups, only_largest))

    walks.each_block(work, "Explaining")
    return Shares.joined(parts)


def shares_forward(
    entries: Entries,
    groups: Entries,
    group_of_entry: Array,
    wanted: Ragged,
    scores: Array,
    of_seeds: Callable[[Seeds], Walks],
    only_largest: bool,
) -> Shares:
    """Split scores by one walk from each of a user's items that has enough weight to matter."""
    scored = Ragged.from_keys(wanted.keys[scores > 0], np.flatnonzero(scores), wanted.size)
    lowest = np.full(wanted.size, np.inf)
    np.minimum.at(lowest, scored.keys, scores[scored.values])
    # Naming the largest share takes far less precision than giving them all.
    faintest, least = (0.3, 5 * lowest) if only_largest else (1e-5, lowest)
    walked = np.flatnonzero(groups.weight > faintest * lowest[groups.query])
    members = Ragged.from_keys(group_of_entry, np.arange(len(entries.node)), len(groups.node))
    members = members.take(walked)
    node, seed_weight, steps = (column[members.values] for column in entries[1:4])
    seeds = Seeds.of(Ragged(members.starts, node), seed_weight, steps)
    walks = replace(of_seeds(seeds), keeps_order=True)
    found: list[tuple[Array, Array, Array]] = []

    def work(block: Array) -> None:
        query = groups.query[walked[block]]
        slots = scored.take(query)
        amount = walks.proportional(block, least[query])[wanted.values[slots.values], slots.keys]
        found.append((slots.values, walked[block][slots.keys], amount))

    walks.each_block(work, "Explaining")
    if not found:
        return NO_SHARES
    slot, group, amount = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((group, slot))
    return Shares.joined([_shares(slot[order], group[order], amount[order], groups, only_largest)])


def _shares(
    slot: Array, group: Array, amount: Array, groups: Entries, only_largest: bool
) -> Shares:
    """Normalise the groups' amounts into each slot's shares. Equal slots must be adjacent."""
    amount = np.maximum(amount, 0, dtype=np.float64)
    run = np.cumsum(np.diff(slot, prepend=slot[:1]) != 0)
    total, is_kept = np.bincount(run, amount), amount > 0
    if only_largest:
        is_kept &= amount == largest_by(run, amount, len(total))[run]
    share, group = amount[is_kept] / total[run[is_kept]], group[is_kept]
    return Shares.of(slot[is_kept], groups.thing[group], share, groups.time[group], start=group)
