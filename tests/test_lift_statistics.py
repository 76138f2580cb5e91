"""The estimator behind `lift`, on seeded draws. benchmarks/lift.py does the same on real logs."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from tidewalk.evaluation.lift.estimate import estimate, p_value
from tidewalk.evaluation.lift.planning import Plan

DRAWS = 200


def draws(outcome, users=1500, control=150):
    """``outcome(random, size, is_treated)``, where the past is a noisy view of each user's size."""
    random, is_treated = np.random.default_rng(0), np.arange(users) >= control
    for _ in range(DRAWS):
        size = random.lognormal(0, 1.3, users)
        past = (size * random.gamma(4, 0.25, users))[:, None]
        yield estimate(outcome(random, size, is_treated), is_treated, past)


def spend(random, size, rate=1):
    return size * random.poisson(rate, len(size))


EFFECTS = {
    "larger orders": (0.5, lambda r, size, t: spend(r, size) * (1 + t / 2)),
    "more orders": (0.5, lambda r, size, t: spend(r, size, 1 + t / 2)),
    "fewer orders": (-0.3, lambda r, size, t: spend(r, size, 1 - 0.3 * t)),
    "the same for all": (0.2, lambda r, size, t: spend(r, size) + t * 0.2 * np.exp(1.3**2 / 2)),
    "more buyers": (
        0.3,
        lambda r, size, t: r.random(len(t)) < (1 + 0.3 * t) * 0.7 * size / (1 + size),
    ),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_the_interval_covers_the_truth(name):
    truth, outcome = EFFECTS[name]
    assert 0.88 < np.mean([one.low <= truth <= one.high for one in draws(outcome)]) < 0.995


@pytest.mark.parametrize(
    ("control", "outcome"),
    [
        (150, lambda r, size, t: spend(r, size)),
        (10, lambda r, size, t: spend(r, size)),
        (150, lambda r, size, t: size * r.normal(0.01, 1, len(t))),
        (150, lambda r, size, t: r.random(len(t)) < 0.03),
    ],
)
def test_false_alarms_are_rare(control, outcome):
    random, is_treated = np.random.default_rng(0), np.arange(1500) >= control
    logs = (outcome(random, random.lognormal(0, 1.3, 1500), is_treated) for _ in range(1000))
    assert 0.03 < np.mean([p_value(log, is_treated) < 0.05 for log in logs]) < 0.07


def test_the_smallest_visible_lift_is_seen_four_times_in_five():
    visible = np.median([one.visible for one in draws(lambda r, size, t: spend(r, size))])
    planted = draws(lambda r, size, t: spend(r, size, 1 + visible * t))
    assert 0.72 < np.mean([one.is_clear for one in planted]) < 0.92


def test_a_control_mean_near_zero_gives_no_false_precision():
    found = list(draws(lambda r, size, t: r.normal(0.02 + 0.3 * t, 1)))
    assert np.mean([one.is_clear for one in found]) > 0.85
    assert np.mean([one.lift is None or one.low <= 15 <= one.high for one in found]) > 0.92
    assert {one.lift is None for one in found} == {True, False}


def test_it_agrees_with_scipys_tests_where_nothing_is_adjusted():
    random, is_treated = np.random.default_rng(1), np.arange(400) >= 100
    outcome = random.exponential(size=400) * (random.random(400) < 0.1)
    outcome[~is_treated] *= 2
    exact = stats.permutation_test(
        (outcome[is_treated], outcome[~is_treated]),
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        n_resamples=10_000,
        random_state=0,
    )
    assert estimate(outcome, is_treated, np.empty((400, 0))).p_value == pytest.approx(
        exact.pvalue, abs=0.01
    )
    hits = np.concatenate([np.arange(2000) < 500, np.arange(1000) < 200])
    found = estimate(hits, np.arange(3000) < 2000, np.empty((3000, 0)))
    usual = stats.contingency.relative_risk(500, 2000, 200, 1000).confidence_interval()
    assert (found.low + 1, found.high + 1) == pytest.approx(usual, abs=0.005)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([0, 0, 1, 1, 2.5, -3, 1e9, 1e-6]), min_size=2, max_size=6),
    st.lists(st.sampled_from([0, 0, 1, 1, 2.5, -3, 1e9]), min_size=1, max_size=4),
    st.sampled_from([1, 40]),
    st.booleans(),
)
def test_any_groups_give_figures_that_agree(treated, control, copies, as_shares):
    outcome = np.repeat(np.array(treated + control, float), copies)
    is_treated = np.arange(len(outcome)) < len(treated) * copies
    past = np.random.default_rng(0).random((len(outcome), 2))
    one = estimate(outcome > 0 if as_shares else outcome, is_treated, past)
    assert 0 <= one.p_value <= 1
    assert np.isfinite([one.treated, one.control]).all()
    if one.lift is not None:
        assert one.lift == one.treated / one.control - 1
        assert one.low <= one.lift <= one.high
        assert one.is_clear == (not one.low <= 0 <= one.high)


def test_a_plan_finds_the_sizes_that_it_forecasts():
    plan = Plan(visible=0.3, treated=9000, control=1000, weeks=4, lasting=0.2)
    assert plan.visible_with(0.1, 4) == pytest.approx(0.3)
    control, weeks = plan.control_for(0.2), plan.weeks_for(0.2, 0.1)
    assert plan.visible_with(control / 1e4, 4) <= 0.2 < plan.visible_with((control - 1) / 1e4, 4)
    assert plan.visible_with(0.1, weeks) <= 0.2 < plan.visible_with(0.1, weeks - 1)
    assert plan.weeks_for(0.1, 0.1) is None
    needed = plan.control_for(0.05)
    assert 2 / needed == pytest.approx(
        (1 / 9000 + 1 / 1000) * (np.log(1.05) / np.log(1.3)) ** 2, 1e-3
    )
