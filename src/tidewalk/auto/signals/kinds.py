"""How often an item meets with each kind of event: some are much looked at and seldom bought."""

import numpy as np

from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.signal import Facts, signal
from tidewalk.auto.trails import FIRST, FIRST_GOAL, KIND, KINDS
from tidewalk.data.timeline import fade


@signal("how often interest in the item ends in a choice")
def kinds(log: Cutoff) -> Facts:
    if not log.choices.kinds:
        return {}
    _, item, age, mark, _ = log.choices.trails
    weight = np.where(age >= log.age, fade(age - log.age, 2), 0)
    marked = {
        f"kind {word}": mark >> KIND & KINDS == code for code, word in enumerate(log.choices.kinds)
    }
    marked["first goals"] = (mark & FIRST_GOAL) > 0
    met = np.bincount(item, weight * ((mark & FIRST) > 0), log.items)
    rates = {}
    for name, is_marked in marked.items():
        count = np.bincount(item, weight * is_marked, log.items)
        usual = count.sum() / met.sum() + 1e-9
        rates[name] = np.log((count / usual + 5) / (met + 5))
    return rates
