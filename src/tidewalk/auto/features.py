"""For a block of histories: the candidates worth ranking, and what is known about each."""

from typing import NamedTuple

import numpy as np

from tidewalk.auto.past import OWN, TRAITS, Past
from tidewalk.auto.signals import FACTS, Signals
from tidewalk.data.histories import Histories
from tidewalk.graphs.solvers.lanes import WIDEST, zeros
from tidewalk.graphs.solvers.queries import width_for
from tidewalk.runtime.jit import Array, kernel

CANDIDATES = 200
WALKS = (
    ("moments", "lasting"), ("moments", "recent"), ("tags", "lasting"), ("tags", "recent"),
    ("regression", "lasting"), ("regression", "recent"),
)  # fmt: skip
"""Each part, and the view of the user's history that it starts from."""
NAMES = (
    *(f"{part}/{view}" for part, view in WALKS),
    *(f"trend/{name}" for name in (*FACTS, "newer_than_user")),
    *(f"user/{name}" for name in TRAITS),
    *(f"own/{name}" for name in OWN),
)
_GROUP_OF = np.array([name.partition("/")[0] for name in NAMES])
GROUPS = {str(group): group == _GROUP_OF for group in dict.fromkeys(_GROUP_OF)}
"""For each part, which features are its own."""


class Candidates(NamedTuple):
    """``item`` and ``is_real`` are queries by candidates; ``features`` has a last axis of `NAMES`.

    ``rough`` is the first stage's score, for items by lanes.
    """

    item: Array
    is_real: Array
    features: Array
    rough: Array


def candidates(
    signals: Signals, repeats: bool, who: Histories, first: Array | None = None
) -> Candidates:
    """``who`` has at most one block of queries, and only items that the log knows.

    ``first`` has a row of further items for each query, which go before its candidates.
    """
    past, width, lane = (
        Past(signals, who),
        width_for(who.size, WIDEST),
        np.arange(who.size)[:, None],
    )
    views = {name: zeros(signals.size, width, np.float32) for name in past.views}
    for name, weight in past.views.items():
        views[name][past.item, past.query] = np.where(weight < 1e-6, 0, weight)

    # The first stage adds up every part, each over its largest score for the user.
    lately = signals.lately.astype(np.float32)
    rough, walks = np.repeat(2 * lately[:, None], width, 1), []
    for part, view in WALKS:
        scores = signals.parts[part](views[view])
        if not repeats:
            scores[past.seen] = 0
        scale = _add_scaled(scores, np.sqrt(lately) if part == "tags" else lately[:0], rough)
        walks.append((scores, scale[: who.size, None] / 2))
    own = past.own() if repeats else np.zeros((len(OWN), 0))
    if repeats:
        rough[past.item, past.query] += 1 + own[-2:].mean(axis=0).clip(max=4)
    by_query = rough.T[: who.size].copy()
    if not repeats:
        by_query[past.seen[::-1]] = -1
    depth = min(signals.size, CANDIDATES)
    item = np.sort(np.argpartition(by_query, -depth, axis=1)[:, -depth:], axis=1)
    item = item if first is None else np.hstack([first, item])

    features = np.zeros((len(NAMES), *item.shape), np.float32)
    cell = item * width + lane
    features[: len(WALKS)] = np.arcsinh([scores.take(cell) / scale for scores, scale in walks])
    features[len(WALKS) :][: len(FACTS)] = signals.facts[:, item]
    features[len(WALKS) + len(FACTS)] = np.arcsinh(4 * (past.idle[:, None] - signals.centre[item]))
    features[GROUPS["user"]] = past.traits()[:, :, None]
    if repeats:
        features[GROUPS["own"]] = np.pad(own, [(0, 0), (0, 1)])[:, past.find(lane, item)]
    return Candidates(item, by_query[lane, item] >= 0, features.transpose(1, 2, 0).copy(), rough)


@kernel
def _add_scaled(scores: Array, weight: Array, rough: Array) -> Array:
    """Add each lane's scores over their largest, and give each lane's root mean square."""
    lanes = scores.shape[1]
    largest, squares = np.full(lanes, 1e-15, np.float32), np.zeros(lanes, np.float32)
    for item in range(len(scores)):
        factor = weight[item] if len(weight) else np.float32(1)
        for lane in range(lanes):
            largest[lane] = max(largest[lane], scores[item, lane] * factor)
    inverse = np.float32(1) / largest
    for item in range(len(scores)):
        factor = weight[item] if len(weight) else np.float32(1)
        for lane in range(lanes):
            share = scores[item, lane] * inverse[lane]
            rough[item, lane] += max(share * factor, np.float32(0))
            squares[lane] += share * share + np.float32(1e-12)
    return largest * np.sqrt(squares / min(len(scores), 1000))
