"""Items with the same tags or, in a log with none, the same title words."""

import numpy as np

from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.signal import Facts, Groups, signal


@signal("its tags or title words", prior={"lasting": 0.2, "recent": 0.1, "latest": 0.1})
def tags(log: Cutoff) -> Groups | Facts:
    catalogue = log.events.catalogue
    of_item = catalogue.item_tags
    if not len(of_item.values):
        of_item = catalogue.words or of_item
    if not len(of_item.values):
        return {}
    # A rare tag says more. How popular each of its items is, the ranker knows already.
    steady = log.counts["4"] + 1e-9
    share = np.bincount(of_item.values, steady[of_item.keys]) / steady.sum()
    per_item = 1 / np.sqrt(of_item.lengths[of_item.keys])
    return Groups(of_item, per_item, per_item / (share[of_item.values] + 0.003))
