"""Session kNN: the latest visits that are most like this one vote for their items."""

import numpy as np

from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.signal import Facts, Groups, signal
from tidewalk.data.grouping import Ragged, distinct_pairs

_VISITS = 200  # of each item


@signal("what people chose in visits like this one", views=("latest",))
def similar_visits(log: Cutoff) -> Groups | Facts:
    if not log.choices.usual_pause:  # the regression serves baskets, which are too large for this
        return {}
    places, visit_at = log.choices.places, log.choices.visit
    at = places.of_item.values
    at = at[places.age[at] >= log.age]
    at = Ragged.from_keys(places.item[at], at, log.items).heads(_VISITS).values
    renumbered = np.unique(visit_at[at], return_inverse=True)[1].astype(np.int32)
    item, visit, *_ = distinct_pairs(places.item[at], renumbered)
    entering = np.bincount(visit)[visit] ** -0.25
    return Groups(
        Ragged.from_keys(item, visit, log.items), entering, np.ones(len(visit)), are_neighbours=True
    )
