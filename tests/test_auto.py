"""What is particular to auto. The contract suite covers the rest."""

import numpy as np
import polars as pl
import pytest
from support import DAY, ROOT, SHOP, frame, log

import tidewalk as tw
from benchmarks import generated
from tidewalk.auto.clock import Clock
from tidewalk.auto.regression import Regression
from tidewalk.auto.signals import Signals
from tidewalk.data.grouping import Ragged
from tidewalk.data.log import Events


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
    result = tw.evaluate("auto", events, repeats=True, last=1)
    assert result.value("auto") > result.value("buy_again")
    asked_later = tw.Auto().fit(events).recommend(7, repeats=True)
    assert asked_later.equals(tw.Auto(repeats=True).fit(events).recommend(7, repeats=True))
    assert set(staples[7]) <= set(asked_later["item"])


@pytest.mark.parametrize("stretch", [1 / 256, 16])
def test_time_scales_come_from_the_log(shop, stretch):
    def lists(factor):
        time = shop.time[0] + ((shop.time - shop.time[0]) * factor).astype(np.int64)
        return tw.Auto().fit(Events(time, shop.columns)).recommend()

    assert len(lists(stretch).join(lists(1), ["user", "item"])) > 0.85 * 3000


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
    assert reasons.str.contains("approximate: what counted most was").all()
    assert reasons.str.contains("through (the tag|another user)").any()
    assert reasons.str.contains("popular now.*trend").any()


def test_one_event_years_later_does_not_wipe_out_what_is_known(fitted):
    later = fitted.update(
        pl.DataFrame({"user": ["late"], "item": ["P101"], "time": ["2040-01-01"]})
    )
    before, after = (model.recommend(fitted.events.users.values) for model in (fitted, later))
    assert len(before.join(after, ["user", "item"])) > 0.7 * len(before)
    clock = Clock(np.array([0, 1, 100, 101, 102]) * DAY, 102 * DAY, 4 * DAY)
    assert clock.age(np.array([102, 100, 1, 0, 900]) * DAY) == pytest.approx(
        [0, 0.5, 1, 1.25, 0], abs=1e-4
    )


@pytest.mark.parametrize("users", [8, 40])
def test_the_regression_is_ease(users):
    chosen = (np.random.default_rng(0).random((users, 20)) < 0.3) * 1.0
    members = Ragged.from_lengths(
        chosen.sum(axis=1).astype(int), np.nonzero(chosen)[1].astype(np.int32)
    )
    inverse = np.linalg.inv(chosen.T @ chosen + 5 * np.eye(20))
    part = Regression(members, np.ones(len(members.values)), np.arange(20), 20, 5)
    assert (
        pytest.approx(np.eye(20) - inverse / inverse.diagonal(), abs=1e-5)
        == part(np.eye(20, dtype=np.float32)).T
    )


def test_each_part_in_reverse_is_its_transpose(shop):
    for part in Signals(shop, 60 * 86_400 * 10**6, False).parts.values():
        unit = np.eye(64, dtype=np.float32)
        assert part(unit, reverse=True) == pytest.approx(part(unit).T, rel=1e-3, abs=1e-6)


def test_a_blend_saved_in_format_1_gives_the_same_list():
    fitted = tw.load(ROOT / "tests" / "data" / "format-1-auto.tidewalk")
    expected = pl.read_csv(ROOT / "tests" / "data" / "format-1-auto.csv")
    assert fitted.learnt.cases > 50
    table = fitted.recommend(expected["user"].unique(maintain_order=True), 3)
    assert table["item"].equals(expected["item"])
    assert table["score"].to_list() == pytest.approx(expected["score"].to_list(), rel=1e-3)


def test_approximate_leaves_a_saved_blend_as_it_is(cli, shop):
    table = shop.to_frame()
    tw.Auto().fit(table.head(2000)).update(table.slice(2000)).save("model")
    assert cli("recommend", "model", "--approximate").out == cli("recommend", "model").out
