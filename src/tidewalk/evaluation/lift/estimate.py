"""The ratio of two random groups' means, with its interval.

The estimate is the ratio at which a `Comparison` finds no gap, and the interval has the ratios
that it cannot reject.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import copysign, expm1, inf, pi, tan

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
        lift: None unless ``control`` is above 0.
        visible: The smallest lift that is clear four times in five; None if the data cannot tell.
    """

    treated: float
    control: float
    p_value: float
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
    if test.is_signed and (test.gap(_ENDLESS) >= 0 or not test.groups[1].any()):
        return Estimate(*_levels(test, None), chance)
    if test.groups[1].any():
        best = _first_root(test.gap, _EQUAL, _ENDLESS if test.gap(_EQUAL) > 0 else least)
        treated, control = _levels(test, tan(best) * (best != _NOTHING))
        if control <= 0:
            return Estimate(treated, control, chance)
        lift = treated / control - 1
    else:
        best, treated, control, lift = _ENDLESS, float(test.groups[0].mean()), 0.0, None
        if not treated:
            return Estimate(0.0, 0.0, 1.0)
    low, high = _interval(test, best, least, chance < SIGNIFICANCE)
    if lift is not None:
        low, high = min(low, lift), max(high, lift)
    return Estimate(treated, control, chance, lift, low, high, _visible(test))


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
    gap = test.gap(_EQUAL) / np.cos(_EQUAL)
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
