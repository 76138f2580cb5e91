"""The estimator behind `lift`, on seeded draws. benchmarks/lift.py does the same on real logs."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from tidewalk.effects import comparisons
from tidewalk.effects.adjustment import Adjusted
from tidewalk.effects.comparisons import PermutationTest, ScoreTest
from tidewalk.effects.estimate import Estimate, estimate
from tidewalk.evaluation.lift.balance import _rank_sum_test
from tidewalk.evaluation.lift.planning import Plan
from tidewalk.evaluation.lift.verdict import finding

DRAWS = 200


@pytest.fixture(autouse=True)
def fewer_shuffles(monkeypatch):
    monkeypatch.setattr(comparisons, "SHUFFLES", 400)


def draws(outcome, users=1500, control=150, tail=1.3, count=DRAWS):
    """``outcome(random, size, is_treated)``, where the past is a noisy view of each user's size."""
    random, is_treated = np.random.default_rng(0), np.arange(users) >= control
    for _ in range(count):
        size = random.lognormal(0, tail, users)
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


def test_the_verdict_gives_one_figure_only_for_a_clear_lift():
    for p_value, low in (0.01, 0.1), (0.3, -0.4):
        words = finding(Estimate(1.37, 1, p_value, None, 0.37, low, 1.2), "value", False)
        assert ("37%" in words, "+120%" in words) == (p_value < 0.05, True)


def with_rare_orders(lift, share, tail):
    worth = lift * np.exp(tail**2 / 2) / share
    return lambda r, size, t: spend(r, size) + worth * t * (r.random(len(t)) < share)


def test_a_lift_made_of_rare_large_orders_is_seen():
    found = list(draws(with_rare_orders(0.2, 0.0025, 1), 20_000, 2000, tail=1, count=60))
    assert np.mean([one.low <= 0.2 <= one.high for one in found]) >= 0.9
    assert np.mean([one.is_clear for one in found]) > 0.8
    assert np.median([one.lift for one in found]) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("lift", "share", "tail", "control"),
    [(0.2, 0.002, 0.5, 300), (-0.2, 0.01, 1.5, 300), (0.2, 0.02, 0.5, 2700), (0.4, 0.001, 0.5, 50)],
    ids=["a handful", "losses", "few treated", "few held out"],
)
def test_rare_orders_of_other_kinds_are_covered(lift, share, tail, control):
    found = draws(with_rare_orders(lift, share, tail), 3000, control, tail, count=100)
    assert np.mean([one.low <= lift <= one.high for one in found]) >= 0.9


@pytest.mark.parametrize(("control", "rates"), [(150, (0.04, 0.01)), (1350, (0.01, 0.04))])
def test_a_group_with_hardly_any_buyers_gives_no_false_precision(control, rates):
    found = draws(lambda r, size, t: spend(r, size, np.where(t, *rates)), control=control, count=60)
    assert np.mean([one.low <= rates[0] / rates[1] - 1 <= one.high for one in found]) >= 0.9


def p_value(outcome, is_treated):
    adjusted = Adjusted(outcome, is_treated, np.empty((len(outcome), 0)))
    return 2 * (ScoreTest if outcome.dtype == bool else PermutationTest)(adjusted).tail(np.ones(2))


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


def residuals(outcome, past):
    """Step by step, with none of the estimator's short cuts."""
    weight = 1 / (1 + (past / past.mean(axis=0)).mean(axis=1))
    inputs = np.column_stack([np.ones(len(past)), past])
    return outcome - inputs @ np.linalg.solve(
        inputs.T * weight @ inputs, inputs.T * weight @ outcome
    )


def halls_t(first, second, axis):
    variance, third = (
        [stats.moment(one, k, axis) / one.shape[axis] ** (k - 1) for one in (first, second)]
        for k in (2, 3)
    )
    t = (first.mean(axis) - second.mean(axis)) / sum(variance) ** 0.5
    skew = (third[0] - third[1]) / sum(variance) ** 1.5
    return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6


@pytest.mark.parametrize("control", [40, 250, 560])
def test_scipys_permutation_test_just_rejects_each_bound(control, monkeypatch):
    monkeypatch.setattr(comparisons, "SHUFFLES", 4000)
    random, is_treated = np.random.default_rng(1), np.arange(600) >= control
    past = random.lognormal(size=(600, 2))
    outcome = past.sum(axis=1) * random.lognormal(0, 0.7, 600)
    one = estimate(outcome, is_treated, past)

    def groups(lift):
        left = residuals(np.where(is_treated, outcome, outcome * (1 + lift)), past)
        return left[is_treated], left[~is_treated]

    for bound, side in (one.low, "greater"), (one.high, "less"):
        test = stats.permutation_test(
            groups(bound), halls_t, n_resamples=2000, alternative=side, random_state=0
        )
        assert max(test.pvalue, stats.norm.sf(abs(test.statistic))) == pytest.approx(
            0.025, abs=0.01
        )
    assert halls_t(*groups(one.low), 0) > 0 > halls_t(*groups(one.high), 0)
    treated, held = groups(one.lift)
    assert treated.mean() == pytest.approx(held.mean())
    variance = Adjusted(outcome, is_treated, past).variance(np.array([1, 1 + one.lift]))
    assert variance == pytest.approx(treated.var() / len(treated) + held.var() / len(held))


def test_the_balance_check_allows_for_ties():
    random, is_treated = np.random.default_rng(0), np.arange(1000) >= 20
    trait = random.normal(size=1000)
    usual = stats.ranksums(trait[is_treated], trait[~is_treated]).pvalue
    assert _rank_sum_test(trait, is_treated) == pytest.approx(usual)
    # One odd user falls in this control group once in 50 draws; the normal curve says once in 1e11.
    assert _rank_sum_test(np.arange(1000) == 0, is_treated) > 0.001


def test_shares_agree_with_scipys_relative_risk():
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
