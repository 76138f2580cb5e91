"""What an item's users chose at about the same time. It reaches every item, however rare."""

import numpy as np

from tidewalk.auto.choices import fading
from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.nearby import Nearness, nearby
from tidewalk.auto.signal import Links, signal
from tidewalk.runtime.jit import Array

_BY_TIME = fading(1)[:, 0] + np.float32(0.1)


@signal(
    "what people chose at about the same time",
    prior={"lasting": 0.1, "recent": 0.05, "latest": 0.1},
)
def neighbours(log: Cutoff, is_source: Array | None = None) -> Links:
    firsts = log.choices.firsts
    return nearby(log, firsts, Nearness(firsts.age, _BY_TIME, _BY_TIME), is_source)
