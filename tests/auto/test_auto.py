"""What is particular to auto. The contract suite covers the rest."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import DAY, ROOT, SHOP, START, frame, log

import tidewalk as tw
from benchmarks import generated
from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.features.choices import Choices
from tidewalk.auto.retrieval.candidates import Finder
from tidewalk.auto.retrieval.top_k import place_largest
from tidewalk.auto.signal import SIGNALS, Links
from tidewalk.auto.signals.regression import Fit, regression
from tidewalk.auto.training.optimiser import Examples, loss_and_gradient
from tidewalk.auto.training.ranker import UNITS, Ranker
from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged


@pytest.fixture(scope="module")
def fitted(shop):
    return tw.Auto().fit(shop)


def test_it_is_the_default_and_says_what_it_learnt(cli, fitted):
    finished = cli("recommend", SHOP, "--for", "ada")
    assert finished.out == fitted.recommend("ada").write_csv()
    assert str(fitted.learnt) in finished.err
    assert "new items over the next 67d" in finished.err
    assert sum(fitted.learnt.importance.values()) == pytest.approx(1, abs=0.01)


def test_it_beats_the_baselines_on_tastes_and_drift():
    result = tw.evaluate(
        ["auto", "bip"], generated.load(30_000, users=1500, items=600, tastes=10), last=1
    )
    assert result.verdict.startswith("auto wins")


def test_it_learns_to_repeat_when_asked():
    rng = np.random.default_rng(0)
    staples, user = rng.integers(300, size=(200, 4)), rng.integers(200, size=9000)
    item = np.where(
        rng.random(9000) < 0.6, staples[user, rng.integers(4, size=9000)], rng.zipf(1.5, 9000) % 300
    )
    events = tw.read(
        pl.DataFrame({"user": user, "item": item, "time": 10**9 + 1000 * np.arange(9000)})
    )
    result = tw.evaluate("auto", events, repeats=True, last=3)
    assert result.value("auto") > result.value("buy_again")
    asked_later = tw.Auto().fit(events).recommend(7, repeats=True)
    assert asked_later.equals(tw.Auto(repeats=True).fit(events).recommend(7, repeats=True))
    assert set(staples[7]) <= set(asked_later["item"])


@pytest.mark.parametrize("stretch", [1 / 256, 1 / 16])
def test_time_scales_come_from_the_log(shop, stretch):
    """All these logs are shorter than a year, so the calendar has no say."""

    def lists(factor):
        time = shop.time[0] + ((shop.time - shop.time[0]) * factor).astype(np.int64)
        return tw.Auto().fit(Events(time, shop.columns)).recommend()

    assert len(lists(stretch).join(lists(1 / 2), ["user", "item"])) > 0.85 * 3000


def test_small_logs_get_fixed_weights():
    fitted = tw.Auto().fit(frame(log("0 ann tea", "1 bob tea", "2 bob pot", "3 cy jam")))
    assert "fixed weights" in str(fitted.learnt)
    assert fitted.recommend("ann", 1)["item"].to_list() == ["pot"]


def test_updates_keep_the_blend_until_asked_to_relearn(shop):
    table = shop.to_frame()
    first = tw.Auto().fit(table.head(3000))
    updated = first.update(table.slice(3000))
    assert updated.learnt.to_json() == first.learnt.to_json()
    assert (
        updated.relearn().learnt.to_json()
        == tw.Auto().fit(table).learnt.to_json()
        != first.learnt.to_json()
    )
    assert tw.Auto(seed=1).fit(table.head(3000)).learnt.to_json() != first.learnt.to_json()


def test_explanations_name_the_part_and_say_that_they_are_approximate(fitted):
    reasons = pl.concat(fitted.explain(user, top=1) for user in fitted.events.users.values[:12])[
        "reason"
    ]
    assert reasons.str.contains("approximate: what counted most").all()
    assert reasons.str.contains("through (the tag|another user)").any()
    assert reasons.str.contains("in season.*time of year").any()


def test_one_event_years_later_does_not_wipe_out_what_is_known(fitted):
    later = fitted.update(
        pl.DataFrame({"user": ["late"], "item": ["P101"], "time": ["2040-01-01"]})
    )
    before, after = (model.recommend(fitted.events.users.values) for model in (fitted, later))
    assert len(before.join(after, ["user", "item"])) > 0.7 * len(before)


def test_a_silence_counts_as_half_a_horizon():
    events = tw.read(frame(log("0 ann a", "1 ann b", "100 ann c", "102 ann d")))
    assert Choices(events, 4 * DAY * 10**6).trails.age == pytest.approx([1.25, 1, 0.5, 0])


@pytest.mark.parametrize("fit", [Fit(), Fit(penalty=0.02, length_power=0.4)])
def test_the_regression_is_ease(fit):
    chosen = np.random.default_rng(0).random((40, 10)) < 0.3
    user, item = np.nonzero(chosen)
    events = tw.read(pl.DataFrame({"user": user, "item": item, "time": START}))
    targets, weight = regression(Cutoff(Choices(events, 1), 0, False), fit=fit)
    found = np.zeros((10, 10))
    found[targets.keys, targets.values] = weight
    weighted = chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1) ** fit.length_power
    penalty = fit.penalty * max(10, np.sqrt(weighted.sum()))
    inverse = np.linalg.inv(chosen.T @ weighted + penalty * np.eye(10))
    assert found == pytest.approx(np.eye(10) - inverse / inverse.diagonal(), abs=1e-4)


@given(st.lists(st.integers(-2, 6).map(float), max_size=40), st.integers(1, 12))
def test_the_largest_are_those_of_a_plain_sort(values, most):
    values, places = np.float32(values), np.empty(len(values) + 1, np.int32)
    expected = np.argsort(-values, kind="stable")[: min(most, (values > 0).sum())]
    assert places[: place_largest(values, most, 0.0, places)].tolist() == sorted(expected)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    target = rng.random(30) * (rng.random(30) < 0.3)
    examples = Examples(
        np.array([0, 7, 18, 30]),
        rng.normal(size=(30, 5)),
        target,
        rng.uniform(1, 4, 30),
        np.arange(3),
    )
    cases, weights = np.array([2, 0]), rng.normal(0, 0.3, (7, UNITS))
    numeric = np.zeros_like(weights)
    for at in np.ndindex(weights.shape):
        nudge = np.zeros_like(weights)
        nudge[at] = 1e-6
        above, below = (loss_and_gradient(examples, cases, weights + s * nudge)[0] for s in (1, -1))
        numeric[at] = (above - below) / 2e-6
    assert np.abs(numeric).max() > 0.1
    assert loss_and_gradient(examples, cases, weights)[1] == pytest.approx(numeric, abs=1e-6)


def test_weights_are_saved_by_name(fitted):
    ranker, saved = fitted.learnt.ranker, fitted.learnt.ranker.to_json()
    saved["inputs"] = dict(reversed(saved["inputs"].items()))
    features = np.random.default_rng(0).random((9, len(ranker.names) + 1), np.float32)
    widened = Ranker.from_json(saved).on(["new/fact", *ranker.names])
    assert widened(features) == pytest.approx(ranker(features[:, 1:].copy()))


def test_a_blend_of_format_1_is_learnt_again_with_its_own_settings(tmp_path):
    fitted = tw.load(ROOT / "tests" / "fixtures" / "format-1-auto.tidewalk")
    fitted.save(tmp_path / "model")
    horizon = fitted.learnt.horizon
    fresh = fitted.model.replace(horizon=f"{horizon}us").fit(fitted.events)
    assert tw.load(tmp_path / "model").recommend().equals(fresh.recommend())
    assert len(fitted.events) == 1210
    assert horizon == 30 * DAY * 10**6


@pytest.mark.parametrize("last_active", [0.4, 1])
def test_a_niche_is_served_among_busier_people(last_active):
    user = np.arange(600).repeat(4)
    rng = np.random.default_rng(0)
    item = user % 10 * 8 + np.concatenate([rng.permutation(8)[:4] for _ in range(600)])
    time = 1_700_000_000 + rng.integers(int(last_active * generated.YEAR), size=len(user))
    niche = pl.DataFrame({"user": 10**6 + user, "item": 10**6 + item, "time": time})
    busy = generated.tables(150_000)[0].cast(pl.Int64)
    top = tw.Auto().fit(pl.concat([busy, niche])).recommend(niche["user"], 3)
    assert ((top["item"] - 10**6) // 8 == (top["user"] - 10**6) % 10).mean() > 0.9


def test_pages_and_pairs_agree_past_the_candidates():
    fitted = tw.Auto().fit(generated.load(20_000, users=500, items=800))
    whole = fitted.recommend(3, n=10**6)
    assert (
        len(whole)
        == len(fitted.events.items) - fitted.events.seen.lengths[fitted.events.users.codes([3])[0]]
    )
    assert fitted.recommend(3, n=20, offset=190).equals(whole[190:210])
    assert fitted.recommend(3, only=whole["item"][150::40])["item"].equals(
        whole["item"][150::40][:10]
    )
    assert fitted.score(whole[::50])["score"].to_list() == pytest.approx(
        whole["score"][::50].to_list()
    )


def test_approximate_leaves_a_saved_blend_as_it_is(cli, shop):
    table = shop.to_frame()
    tw.Auto().fit(table.head(2000)).update(table.slice(2000)).save("model")
    assert cli("recommend", "model", "--approximate").out == cli("recommend", "model").out


@pytest.mark.parametrize(
    "made", [{"fact": np.ones(3)}, Links(Ragged(np.arange(65), np.arange(1, 65)), np.ones(64))]
)
def test_a_signal_of_the_wrong_shape_is_named(shop, made, monkeypatch):
    monkeypatch.setitem(SIGNALS, "odd", replace(SIGNALS["trend"], make=lambda log: made))
    with pytest.raises(tw.SettingError, match="signal odd"):
        tw.Auto().fit(shop)


@pytest.mark.parametrize("rules", [{}, {"offset": 5}, {"max_alike": 1}, {"discovery": 1}])
def test_reasons_are_the_same_from_kept_features_as_from_a_second_search(
    fitted, rules, monkeypatch
):
    kept = fitted.recommend(because=True, **rules)
    monkeypatch.setattr(type(fitted.scorer), "to_explain", lambda _, who, slots: who)
    assert fitted.recommend(because=True, **rules).equals(kept)


def test_an_items_largest_share_comes_first(fitted):
    rows = pl.concat(map(fitted.explain, fitted.events.users.values[:20]))
    shares = rows.group_by("user", "item").agg("share")["share"].to_list()
    assert any(len(set(own)) > 2 for own in shares)
    assert all(own == sorted(own, reverse=True) for own in shares)


def test_reasons_for_plain_lists_need_no_second_search(fitted, monkeypatch):
    searched, find = [], Finder.find
    monkeypatch.setattr(
        Finder, "find", lambda *given: searched.append(len(given[1].end)) or find(*given)
    )
    fitted.recommend(because=True)
    assert sum(searched) == len(fitted.events.users)
