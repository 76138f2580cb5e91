"""Every signal at one cut-off, laid out so that a list costs only what its history touches."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tidewalk.auto.choices import fading
from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.signal import SIGNALS, Groups, Links
from tidewalk.data.grouping import Ragged
from tidewalk.runtime.jit import Array
from tidewalk.runtime.threads import in_parallel
from tidewalk.runtime.vectors import zeros

_MEMBERS = 32
VIEWS = {"lasting": 4, "recent": 1 / 8}
"""The half-lives at which a history is weighed. Each walk starts once from each."""
TRAITS = ("items", "recent_items", "idle", "mainstream", "early", "repeat_rate", "missed")
"""Of the user. Only the last depends on the item: how much newer it is than their last visit."""
OWN_HALF_LIVES = {"1/16": 1 / 16, "1/2": 1 / 2, "4": 4}
OWN = ("seen", "idle", *OWN_HALF_LIVES)
"""Of the user's own choices of the item."""


class Tables(NamedTuple):
    """What kernels read. A *lane* is one walk from one view; rows of links are walk by walk.

    Attributes:
        lanes_of_walk: Marks each walk's lanes.
        views: By step of age, each lane's weight of a choice; and ``own``, the same for `OWN`.
        members: Each group's likeliest items, which are the ones that it proposes.
        facts: A row an item.
        profile: The same of `Cutoff`'s lately, log share, born and centre.
        popular: The items that exist, by lately.
    """

    links: Ragged
    link_weight: Array
    groups: Ragged
    entering: Array
    leaving: Array
    walk_of_group: Array
    members: Ragged
    member_weight: Array
    lanes_of_walk: Array
    is_link_lane: Array
    views: Array
    own: Array
    facts: Array
    profile: Array
    popular: Array


class Index:
    """``names`` are the features, each ``part/detail``, and ``walks`` the links and groups by name."""

    def __init__(self, log: Cutoff, wanted: Iterable[str]) -> None:
        self.log, wanted = log, sorted(wanted)
        threads = None if len(log.events) > 50_000 else 1
        made = dict(
            zip(
                wanted,
                in_parallel(lambda name: SIGNALS[name].make(log), wanted, threads),
                strict=True,
            )
        )
        links = {name: one for name, one in made.items() if isinstance(one, Links)}
        groups = {name: one for name, one in made.items() if isinstance(one, Groups)}
        self.walks: dict[str, Links | Groups] = {**links, **groups}
        facts = {
            f"{name}/{detail}": values
            for name, one in made.items()
            if not isinstance(one, Links | Groups)
            for detail, values in one.items()
        }
        self.names = [
            *(f"{name}/{view}" for name in self.walks for view in VIEWS),
            *facts,
            *(f"user/{trait}" for trait in TRAITS),
            *(f"own/{name}" for name in OWN * log.repeats),
        ]
        width = max(8, 1 << (len(self.walks) * len(VIEWS) - 1).bit_length())
        lanes_of_walk = zeros(len(self.walks), width, np.float32)
        lanes_of_walk[:] = np.arange(width) // len(VIEWS) == np.arange(len(self.walks))[:, None]
        of_item, entering, leaving, walk_of_group = _joined(list(groups.values()), log.items)
        self.tables = Tables(
            Ragged.from_lengths(
                _stacked([one.targets.lengths for one in links.values()], np.int64),
                _stacked([one.targets.values for one in links.values()], np.uint32),
            ),
            _stacked([one.weight for one in links.values()], np.float32),
            of_item,
            entering,
            leaving,
            walk_of_group + len(links),
            *_likeliest_members(
                of_item, leaving * np.sqrt(log.lately)[of_item.keys], len(walk_of_group)
            ),
            lanes_of_walk,
            lanes_of_walk[: len(links)].sum(axis=0),
            np.ascontiguousarray(fading(*VIEWS.values())[:, np.arange(width) % len(VIEWS)]),
            fading(*OWN_HALF_LIVES.values()),
            _by_item(list(facts.values()), log.items),
            _by_item([log.lately, log.log_share("all"), log.born, log.centre], log.items),
            np.argsort(-log.lately.astype(np.float32), kind="stable")[
                : np.count_nonzero(log.users)
            ].astype(np.int32),
        )


def _joined(parts: list[Groups], items: int) -> tuple[Ragged, Array, Array, Array]:
    """All the groups under one numbering, and which part each is from."""
    sizes = [int(part.of_item.values.max(initial=-1)) + 1 for part in parts]
    item = _stacked([part.of_item.keys for part in parts], np.int32)
    group = _stacked(
        [part.of_item.values + sum(sizes[:k]) for k, part in enumerate(parts)], np.int32
    )
    starts, order = Ragged.from_keys(item, np.arange(len(item)), items)
    entering = _stacked([part.entering for part in parts], np.float32)[order]
    leaving = _stacked([part.leaving for part in parts], np.float32)[order]
    return Ragged(starts, group[order]), entering, leaving, np.arange(len(parts)).repeat(sizes)


def _likeliest_members(of_item: Ragged, weight: Array, groups: int) -> tuple[Ragged, Array]:
    order = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
    entries = Ragged.from_keys(of_item.values[order], order, groups).heads(_MEMBERS)
    item = of_item.keys[entries.values].astype(np.uint32)
    return Ragged(entries.starts, item), weight[entries.values].astype(np.float32)


def _stacked(parts: list[Array], dtype: type) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def _by_item(columns: list[Array], items: int) -> Array:
    return np.ascontiguousarray(np.array(columns, np.float32).reshape(-1, items).T)
