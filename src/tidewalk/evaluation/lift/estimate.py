"""The ratio of two random groups' means, with its interval.

The estimate is the ratio at which a `Comparison` finds no gap, and the interval has the ratios
that it cannot reject.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import copysign, cos, expm1, inf, pi, tan

import numpy as np
from scipy import optimize, special

from tidewalk.evaluation.lift.comparisons import Amounts, Comparison, Shares
from tidewalk.evaluation.statistics import SIGNIFICANCE
from tidewalk.runtime.jit import Array

POWER = 0.8
_ERRORS_TO_SEE = float(special.ndtri([1 - SIGNIFICANCE / 2, POWER]).sum())
_NOTHING, _EQUAL, _ENDLESS = 1e-9, pi / 4, pi / 2 - 1e-9  # the angles of the ratios 0, 1 and ∞
_STEPS = np.array([0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 7 / 8, 1])


@dataclass(frozen=True)
class Estimate:
    """``treated`` and ``control`` are means per user, less the luck of the draw.

    Attributes:
        lift: None unless ``control`` is above 0, with or without its largest users.
        visible: The smallest lift that is clear four times in five; None if the data cannot tell.
        visible_difference: The same for the difference of the means, which needs no ``control`` above 0.
    """

    treated: float
    control: float
    p_value: float
    visible_difference: float | None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    visible: float | None = None

    @property
    def is_clear(self) -> bool:
        return self.p_value < SIGNIFICANCE


def estimate(outcome: Array, is_treated: Array, past: Array) -> Estimate:
    """``past`` has a row for each user, of what was fixed before the groups were."""
    if outcome.dtype != bool and outcome.min() == outcome.max() > 0:
        # With no spread to go by, all that is known is that everyone had some.
        same = float(outcome[0])
        return replace(estimate(outcome > 0, is_treated, past), treated=same, control=same)
    test = _comparison(outcome, is_treated, past)
    chance, least = min(1.0, 2 * test.tail(_EQUAL)), -_ENDLESS if test.is_signed else _NOTHING
    difference = None if test.is_flat else _ERRORS_TO_SEE * test.error(_EQUAL) / cos(_EQUAL)
    best = None
    if not test.groups[1].any():
        treated, control = float(test.groups[0].mean()), 0.0
        best = None if test.is_signed or test.is_flat else _ENDLESS
    elif test.is_signed and test.gap(_ENDLESS) >= 0:
        treated, control = _levels(test, None)
    else:
        root = _first_root(test.gap, _EQUAL, _ENDLESS if test.gap(_EQUAL) > 0 else least)
        treated, control = _levels(test, tan(root) * (root != _NOTHING))
        best = root if control > 0 else None
    found = Estimate(treated, control, chance, difference)
    if best is None:
        return found
    low, high = _interval(test, best, least, found.is_clear)
    if not control:
        return replace(found, low=low, high=high)
    lift = treated / control - 1
    return replace(
        found, lift=lift, low=min(low, lift), high=max(high, lift), visible=_visible(test)
    )


def p_value(outcome: Array, is_treated: Array) -> float:
    """That of `estimate`, with no past."""
    return min(1.0, 2 * _comparison(outcome, is_treated, np.empty((len(outcome), 0))).tail(_EQUAL))


def visible_lift(outcome: Array, is_treated: Array, past: Array) -> float | None:
    return _visible(_comparison(outcome, is_treated, past))


def _comparison(outcome: Array, is_treated: Array, past: Array) -> Comparison:
    return (Shares if outcome.dtype == bool else Amounts)(outcome, is_treated, past)


def _interval(test: Comparison, best: float, least: float, is_clear: bool) -> tuple[float, float]:
    """Searching from either side of "no lift" makes it agree with the p-value."""
    if not is_clear:
        ways = (min(best, _EQUAL), least), (max(best, _EQUAL), _ENDLESS)
    else:
        ways = (
            (best, _EQUAL if best > _EQUAL else least),
            (best, _ENDLESS if best > _EQUAL else _EQUAL),
        )
    low, high = (
        _lift(_first_root(lambda angle: test.tail(angle) - SIGNIFICANCE / 2, *way)) for way in ways
    )
    reach = test.reach(best)
    return min(low, low * reach), max(high, high * reach)


def _levels(test: Comparison, ratio: float | None) -> tuple[float, float]:
    """Each group's mean, such that together they make the total that was seen."""
    if not test.is_ample:
        return float(test.groups[0].mean()), float(test.groups[1].mean())
    share = test.sizes[0] / test.users
    if ratio is not None and test.mean * (weight := share * ratio + 1 - share) > 0:
        control = test.mean / weight
        if isinstance(test, Shares):
            control = min(control, 1 / max(ratio, 1))
        return ratio * control, control
    gap = test.gap(_EQUAL) / cos(_EQUAL)
    return float(test.mean + (1 - share) * gap), float(test.mean - share * gap)


def _visible(test: Comparison) -> float | None:
    """From the gap's error, and how fast the gap closes as the ratio rises."""
    step = 0.05
    slope = (test.gap(_EQUAL - step) - test.gap(_EQUAL + step)) / (4 * step)  # by log ratio
    if test.is_flat or slope <= 0 or (size := _ERRORS_TO_SEE * test.error(_EQUAL) / slope) > 5:
        return None
    return expm1(size) if size > 1e-9 else None


def _first_root(function: Callable[[float], float], inner: float, outer: float) -> float:
    """Where the sign first changes on the way from ``inner`` to ``outer``; ``outer`` if never."""
    if (sign := function(inner)) == 0:
        return inner
    for near, far in pairwise(inner + _STEPS * (outer - inner)):
        if sign * function(far) <= 0:
            return float(optimize.brentq(function, near, far, xtol=1e-13))
    return outer


def _lift(angle: float) -> float:
    if abs(angle) == _ENDLESS:
        return copysign(inf, angle)
    return -1.0 if angle == _NOTHING else tan(angle) - 1
