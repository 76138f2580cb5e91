"""What is chosen in one visit, or bought in one basket."""

import numpy as np

from tidewalk.auto.choices import STEP_AGES
from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.nearby import Nearness, nearby
from tidewalk.auto.signal import Links, signal
from tidewalk.auto.signals.regression import regression

_SAME_VISIT = (STEP_AGES < 0.5).astype(np.float32)
_VIEWS = ("visit", "latest", "last")


@signal("what people chose in the same visit", prior={"visit": 0.2}, views=_VIEWS)
def same_visit(log: Cutoff) -> Links:
    visit = log.choices.opens_visit.cumsum(dtype=np.float64)
    return nearby(log, log.choices.places, Nearness(visit, _SAME_VISIT, _SAME_VISIT))


@signal("the regression within visits", prior={"visit": 0.2, "last": 0.1}, views=_VIEWS)
def visit_regression(log: Cutoff) -> Links:
    opens = log.choices.opens_visit
    return regression(log, np.append(np.flatnonzero(opens), len(opens)))
