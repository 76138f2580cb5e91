"""Check that someone usually chooses an item at a list's hour or weekday, before a reason says so."""

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.sessions.histories import Histories
from tidewalk.data.time_zones import local_times
from tidewalk.durations import DAY, UNITS
from tidewalk.runtime.jit import Array

_FEWEST_DAYS, _USUALLY, _MOST_OF_OTHERS = 3, 2 / 3, 1 / 2
_SAME_HOUR = 90 * UNITS["min"]


def habits(own: Histories, wanted: Ragged, moment: Array, zone: str) -> Array:
    """For each query's row of ``wanted`` items: ``usual_day``, ``usual_hour``, or "" for neither.

    A habit must set the item apart from the person's others: someone who always shops on Fridays
    has no Friday item. ``moment`` is each query's.
    """
    rows = np.flatnonzero(own.has_had)
    theirs = Ragged.from_keys(own.query[rows], rows, own.size).take(wanted.keys)
    slot, slots = theirs.keys, len(wanted.values)
    time = local_times(own.time[theirs.values], zone)
    then = local_times(moment, zone)[wanted.keys][slot]
    is_it = own.item[theirs.values] == wanted.values[slot]

    def count(where: Array) -> Array:
        return np.bincount(slot[where], minlength=slots)

    found = np.full(slots, "", object)
    for name, is_near in {
        "usual_hour": (time - then + _SAME_HOUR) % DAY <= 2 * _SAME_HOUR,
        "usual_day": (time // DAY - then // DAY) % 7 == 0,
    }.items():
        days = np.unique(np.c_[slot, time // DAY][is_it & is_near], axis=0)[:, 0]
        found[
            (np.bincount(days, minlength=slots) >= _FEWEST_DAYS)
            & (count(is_it & is_near) >= _USUALLY * count(is_it))
            & (count(~is_it & is_near) < _MOST_OF_OTHERS * count(~is_it))
        ] = name
    return found
