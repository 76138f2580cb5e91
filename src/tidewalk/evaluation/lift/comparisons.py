"""Tests of whether one group's mean is a given multiple of another's.

A test scales the groups so that they would be alike, takes away what users' pasts predict, and
sees whether a gap is left. A ratio is given as its angle, ``atan(ratio)``, so that an infinite
one has a place too.
"""

from abc import ABC, abstractmethod
from math import comb, copysign, cos, exp, log, sin, sqrt, tan

import numpy as np
from scipy import linalg, stats

from tidewalk.runtime.jit import Array

_FEWEST_TO_ADJUST = 50  # users who differ from the median, to learn from
_CAPPED = 0.2  # of users, over the root of the smaller group's size: 1% for 400
_TINY = 1e-300


class Comparison(ABC):
    def __init__(self, outcome: Array, is_treated: Array, past: Array) -> None:
        self.groups = outcome[is_treated].astype(float), outcome[~is_treated].astype(float)
        self.sizes = len(self.groups[0]), len(self.groups[1])
        self.users, self.mean = len(outcome), float(outcome.mean())
        self.is_signed, self.is_flat = bool(outcome.min() < 0), bool(outcome.min() == outcome.max())
        self.is_ample = np.count_nonzero(outcome != np.median(outcome * 1.0)) >= _FEWEST_TO_ADJUST
        past = past[:, past.any(axis=0) & self.is_ample]
        past = np.concatenate([past[is_treated], past[~is_treated]]) / np.abs(past).mean(axis=0)
        inputs, weight = np.column_stack([np.ones(self.users), past]), self._weight(past)[:, None]
        # The fit is linear, so that of any scaling is a mix of each group's part.
        parts = linalg.block_diag(*(group[:, None] for group in self.groups))
        fit = linalg.lstsq(inputs * weight, parts * weight, cond=1e-9)[0]
        self._parts = (parts - inputs @ fit).T.copy()

    def surprises(self, angle: float) -> Array:
        """What the past leaves unexplained, for the treated and then for the control group."""
        return cos(angle) * self._parts[0] + sin(angle) * self._parts[1]

    def gap(self, angle: float) -> float:
        return self._gap(self.surprises(angle))

    def error(self, angle: float) -> float:
        return self._spread(angle, self.surprises(angle))[0]

    def tail(self, angle: float) -> float:
        """The chance of a gap this far out on its side, if that is the true ratio."""
        surprises = self.surprises(angle)
        error, skew = self._spread(angle, surprises)
        if error <= 1e-12 * max(np.abs(group).max() for group in self.groups):
            return 0.5
        gap = self._gap(surprises) / error
        chance = float(stats.pearson3.sf(abs(gap), skew * copysign(1, gap)))
        return max(chance, 1 / comb(self.users, min(*self.sizes, 10)))  # tiny groups have few draws

    def reach(self, angle: float) -> float:
        """The share of the total that the estimated ratio can be trusted to hold for."""
        return 1.0

    def _gap(self, surprises: Array) -> float:
        return float(surprises[: self.sizes[0]].mean() - surprises[self.sizes[0] :].mean())

    def _weight(self, past: Array) -> Array:
        return np.ones(self.users)

    @abstractmethod
    def _spread(self, angle: float, surprises: Array) -> tuple[float, float]:
        """The standard error and the skewness of the gap, if that is the true ratio."""


class Shares(Comparison):
    """A yes or no for each user: the score test for a ratio of proportions, corrected for skew."""

    def _spread(self, angle: float, surprises: Array) -> tuple[float, float]:
        ratio, (treated, control) = tan(angle), self.sizes
        hits = [group.sum() for group in self.groups]
        # The control group's likeliest share, given the ratio, is a quadratic's smaller root.
        middle = ratio * (treated + hits[1]) + hits[0] + control
        root = sqrt(max(0, middle**2 - 4 * self.users * ratio * sum(hits)))
        shares = (np.array([ratio, 1]) * 2 * sum(hits) / (middle + root)).clip(0, 1)
        scales = np.array([cos(angle), -sin(angle)])
        variances = scales**2 * shares * (1 - shares) / self.sizes
        if (variance := variances.sum()) <= 0:
            return 0.0, 0.0
        skew = (variances * scales * (1 - 2 * shares) / self.sizes).sum() / variance**1.5
        if not self.is_flat:
            variance *= self._parts.sum(axis=0).var() / (self.mean * (1 - self.mean))
        return sqrt(variance * self.users / (self.users - 1)), float(skew)


class Amounts(Comparison):
    """At a ratio of 1, a permutation test, by the first three moments of its distribution.

    The largest surprises are capped after scaling, so that the cap cannot shrink an effect.
    """

    def __init__(self, outcome: Array, is_treated: Array, past: Array) -> None:
        super().__init__(outcome, is_treated, past)
        # A smaller share as groups grow, so that what the cap hides shrinks with the interval.
        self.capped = int(_CAPPED * self.users / sqrt(min(self.sizes))) if self.is_ample else 0
        self.capped = min(self.capped, int(np.count_nonzero(outcome)) // 10)
        limit = self._cap(outcome)
        usual = [group.clip(-limit, limit) for group in self.groups]
        self._is_faint = any(one.mean() <= 3 * one.std() / sqrt(len(one)) for one in usual)
        # As profit can; a few returns do not make spend so.
        self._cancels_out = (
            sum(one.sum() for one in usual) < sum(abs(one).sum() for one in usual) / 2
        )

    def surprises(self, angle: float) -> Array:
        surprises = super().surprises(angle)
        limit = self._cap(surprises)
        surprises = surprises.clip(-limit, limit)
        return surprises - surprises.mean()

    def reach(self, angle: float) -> float:
        """Capped users are taken to change in proportion, as the rest do.

        If small customers changed more than in proportion, which ranks show, big ones may not have at all.
        """
        sizes, surprises = np.abs(np.concatenate(self.groups)), super().surprises(angle)
        uncapped = sizes[np.abs(surprises) <= self._cap(surprises)].sum() / sizes.sum()
        misfit = stats.ranksums(*np.split(surprises, self.sizes[:1])).statistic
        return float(uncapped ** np.clip((misfit * np.sign(tan(angle) - 1) - 1) / 2, 0, 1))

    def _cap(self, values: Array) -> float:
        return float(np.partition(np.abs(values), -self.capped - 1)[-self.capped - 1])

    def _weight(self, past: Array) -> Array:
        """Big customers vary most, so they weigh least in the fit."""
        return 1 / np.sqrt(1 + np.abs(past).sum(axis=1) / max(1, past.shape[1]))

    def _spread(self, angle: float, surprises: Array) -> tuple[float, float]:
        (treated, control), users, squares = self.sizes, self.users, surprises**2
        if not squares.any():
            return 0.0, 0.0
        excess = self._excess(abs(tan(angle)), squares)
        pooled = (squares[:treated].sum() + squares[treated:].sum() / excess) / (users - 1)
        skew = (squares * surprises).mean() / squares.mean() ** 1.5
        skew *= (control - treated) / max(1, users - 2) * sqrt((users - 1) / (treated * control))
        return sqrt(pooled * (1 / treated + excess / control)), float(skew)

    def _excess(self, ratio: float, squares: Array) -> float:
        """The control group's variance over the treated's, once both are scaled to one mean.

        It is 1 if lists make orders larger, the ratio if they make more of them, and its square if
        they add the same for everyone. The groups' own variances say which, as far as they can be
        trusted: that of a small group is low just when its mean is. Where a mean is too faint for
        that, sales are taken to come more often, and gains and losses to shift.
        """
        ratio = max(ratio, 1e-9)
        if self._is_faint:
            return ratio**2 if self._cancels_out else ratio
        (treated, control), step = self.sizes, log(ratio)
        seen = log(squares[treated:].mean() + _TINY) - log(squares[:treated].mean() + _TINY)
        doubt = squares.var() / squares.mean() ** 2 * (1 / treated + 1 / control)
        trust = step**2 / (step**2 + doubt + _TINY)
        least, most = sorted([0, 2 * step])
        return exp(min(max(step / 2 + trust * (seen - step / 2), least), most))
