"""Every solver against the plain reference."""

from unittest.mock import patch

import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, note, settings, strategies as st
from naive import Event
from support import DAY, graph_models, lists_of, log, logs, read

import tidewalk as tw
from benchmarks import generated
from tidewalk.graphs.solvers.sweeps import Sweeps

# Among the users that `logs` may have. Some are mutual, repeated, of oneself or of nobody known.
FOLLOWS = [("u1", f"u{k}") for k in (1, 2, 2, 3, 6)] + [
    ("u2", "u1"),
    ("u3", "u4"),
    ("u4", "nobody"),
]
FOLLOWS += [(user, f"u{k}") for user in ("lurker", "stranger") for k in (1, 5)]


def several(strategy):
    """Cases for one log, which takes longer to draw and to read than to solve."""
    return st.lists(strategy, min_size=4, max_size=4, unique=True)


def each_with_reference(models, events):
    known = read(events, FOLLOWS)
    for model in models:
        note(model)
        yield model, naive.Walk(model, events, follows=FOLLOWS), model.fit(known)


def floor(model):
    return 1e-15 if model.walk == "pagerank" else 1e-290


def assert_scores(table, exact, model, rel=1e-4):
    assert dict(table.select("item", "score").rows()) == pytest.approx(
        exact, rel=rel, abs=1.01 * floor(model)
    )


@settings(max_examples=75)
@given(logs(), several(graph_models()), st.booleans())
def test_scores_are_exact(events, models, prepared):
    for model, walk, fitted in each_with_reference(models, events):
        fitted = fitted.prepare() if prepared else fitted
        table = fitted.recommend(n=99, repeats=True)
        followers = {one for one, other in FOLLOWS if other in walk.restarts}
        goes_by_follows = model.trust and model.trust_by == "follows"
        users = {*walk.restarts, *(followers if goes_by_follows else ())}
        assert set(table["user"]) == users
        for user in users:
            assert_scores(table.filter(user=user), walk.scores(user), model)
        user = events[0].user
        assert_scores(fitted.recommend(user, n=99, repeats=True), walk.scores(user), model)


@settings(max_examples=60)
@given(logs(40), several(graph_models(tolerance=None)), st.integers(1, 4))
def test_default_tolerance_lists_the_best_unseen_items(events, models, n):
    for model, walk, fitted in each_with_reference(models, events):
        lists = lists_of(fitted.recommend(n=n))
        for user in walk.restarts:
            seen = {event.item for event in events if event.user == user}
            exact = {item: score for item, score in walk.scores(user).items() if item not in seen}
            best = sorted(exact.values(), reverse=True)[:n]
            for item, score in zip(lists.get(user, []), best, strict=True):
                assert exact[item] >= 0.99 * score or score < 1.01 * floor(model)


@settings(max_examples=50)
@given(logs(), several(graph_models()), st.data())
def test_visitors_are_exact(events, models, data):
    late = st.integers(0, 30).map(lambda days: max(e.time for e in events) + days * DAY)
    chosen = data.draw(st.lists(st.tuples(st.sampled_from(events), late), min_size=1, max_size=4))
    user = data.draw(st.sampled_from([events[0].user, "stranger"]))
    newer = [event._replace(user=user, time=time) for event, time in chosen]
    history = [event for event in events if event.user == user] + newer
    known, newer = read(events, FOLLOWS), read(newer)
    for model in models:
        note(model)
        if model.name == "lsg":  # two nodes of one item would share an arc in the reference
            model = model.replace(resolution=None)
        table = model.fit(known).recommend(user, n=99, repeats=True, newer=newer)
        assert_scores(table, naive.Walk(model, events, history, FOLLOWS).scores("visitor"), model)


@settings(max_examples=50)
@given(logs(14), several(graph_models()), st.booleans())
def test_shares_are_exact(events, models, prepared):
    user, item = events[0].user, events[-1].item
    for _, walk, fitted in each_with_reference(models, events):
        table = (fitted.prepare() if prepared else fitted).explain(user, item)
        if (score := walk.scores(user)[item]) < 1e-12:
            assert score > 0 or table.select("kind", "share").rows() == [("popular", None)]
            continue
        exact = walk.shares(user, item)
        found = {row[:2]: row[2] for row in table.select("kind", "via", "share").rows()}
        assert dict.fromkeys(exact, 0) | found == pytest.approx(exact, abs=1e-4)


@settings(max_examples=35)
@given(logs(), several(graph_models()))
def test_the_reverse_walk_gives_every_user_their_own_score(events, models):
    item = events[-1].item
    for _, walk, fitted in each_with_reference(models, events):
        exact = [walk.scores(user)[item] for user in fitted.events.users.values]
        affinity = fitted.scorer.affinity(fitted.events.items.codes([item])[0])
        assert affinity == pytest.approx(exact, rel=1e-4, abs=1e-7 * max(exact) + 2e-15)


@pytest.mark.parametrize("spec", ["bip", "stg", "lsg", "bip:damping=0.1", "lsg:damping=0.1"])
def test_a_far_item_is_found_when_all_near_ones_are_denied(spec):
    events = [Event(0, f"u{k}", f"i{k + step}") for k in range(9) for step in (0, 1)]
    events += [Event(0, f"fan{k}", "island") for k in range(5)]
    model = tw.model(spec)
    row = model.fit(read(events)).recommend("u0", n=1, only=["i4", "island"]).row(0, named=True)
    assert (row["item"], row["source"]) == ("i4", "model")
    assert row["score"] == pytest.approx(naive.Walk(model, events).scores("u0")["i4"], rel=0.02)


def test_ipf_keeps_arcs_that_decay_would_underflow():
    events = log("0 ann old", "0 bob old", "0 bob prize", "3650 ann new")
    model = tw.BIP(walk="ipf", exponent=0.0001, half_life="1h")
    exact = naive.Walk(model, events).scores("ann")["prize"]
    assert model.fit(read(events)).recommend("ann")["score"].to_list() == [
        pytest.approx(exact, rel=1e-4)
    ]
    assert exact > 1e-3


def test_ipf_sums_over_many_users_do_not_drift():
    users = 60_000
    events = [Event(0, "ann", "tea")] + [
        Event(0, f"u{k}", item) for k in range(users) for item in ("tea", "hit")
    ]
    score = tw.BIP(walk="ipf", exponent=1).fit(read(events)).recommend("ann")["score"][0]
    assert score == pytest.approx(users / (users + 1) / 2, rel=1e-4)


@pytest.mark.parametrize(
    "spec", ["stg:damping=0.999", "tcstg:damping=0.99,tag_weight=100", "lsg:damping=0.99"]
)
def test_damping_close_to_one(shop, spec):
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    model = tw.model(spec).replace(tolerance=1e-6)
    fitted = model.fit(shop.take(slice(500)))
    nodes, seeds = fitted.graph.nodes, fitted.scorer.restarts.take(np.array([0]))
    restart = np.bincount(seeds.node, seeds.weight, len(nodes)) * (1 - model.damping)
    exact = spsolve(
        (eye_array(len(nodes)) - model.damping * fitted.graph.to_scipy().T).tocsc(), restart
    )
    by_item = (
        nodes.with_columns(score=exact).filter(kind="item").group_by("id").agg(pl.sum("score"))
    )
    table = fitted.recommend(fitted.events.users.values[0], n=99, repeats=True)
    assert_scores(table, dict(by_item.select("id", "score").rows()), model)


@pytest.mark.parametrize("spec", ["stg", "tcstg:half_life=3d", "bip:damping=0.9"])
def test_half_precision_keeps_scores_within_the_tolerance(spec, monkeypatch):
    events = generated.load(30_000, users=600, items=300)
    pairs = tw.Popular().fit(events).recommend(events.users.values[:64], 20, repeats=True)
    exact = tw.model(spec).replace(tolerance=1e-8).fit(events).score(pairs)["score"]
    plain = tw.model(spec).fit(events).score(pairs)["score"]
    monkeypatch.setattr("tidewalk.graphs.solvers.tiles._FEWEST_LINKS", 0)
    monkeypatch.setattr("tidewalk.graphs.solvers.tiles._FEWEST_LINKS_A_ROW", 0)
    halved = tw.model(spec).fit(events).score(pairs)["score"]
    assert not halved.equals(plain)
    np.testing.assert_allclose(halved, exact, rtol=5e-3, atol=1e-15)


# Chains' first pass gives u1 next to nothing here, and the second reaches i2.
QUIET_START = [
    Event(time, user, item, ("a",), 1.0, None)
    for time, user, item in [(0, "u2", "i1"), (0, "u2", "i2"), (1, "u1", "i1")]
]
CHAINED = st.builds(
    tw.LSG,
    damping=st.sampled_from([0.5, 0.9]),
    tolerance=st.sampled_from([None, 1e-6]),
    half_life=st.sampled_from([None, "1s", "1h", "3d", "20d", "9000d"]),
    back_weight=st.sampled_from([0, 0.5, 2]),
    resolution=st.sampled_from([None, "3d"]),
)


@settings(max_examples=40)
@example(QUIET_START, [tw.LSG(half_life="1s", tolerance=1e-6)], 1e-9)
@given(logs(40), several(CHAINED), st.sampled_from([0, 1e-9]))
def test_walks_that_chains_finish_are_as_exact(events, models, share_pushed):
    with patch("tidewalk.graphs.solvers.push._ALLOWED", [share_pushed]):
        for model, walk, fitted in each_with_reference(models, events):
            table, rel = fitted.recommend(n=99, repeats=True), 1e-4 if model.tolerance else 0.02
            for user in walk.restarts:
                assert_scores(table.filter(user=user), walk.scores(user), model, rel)


@pytest.mark.parametrize("lengths", [(None, None), ("7d", "7d"), ("7d", None), (None, "7d")])
def test_chains_agree_with_pushing_however_the_layers_are_sliced(lengths, monkeypatch):
    def draw(model, graph):
        users = graph.over_time(graph.users, "user", lengths[0])
        items = graph.over_time(graph.items, "item", lengths[1])
        graph.link(users, items)
        graph.chain(users)
        graph.chain(items, backward=0.3)
        graph.restart(users)

    monkeypatch.setattr(tw.LSG, "draw", draw)
    events = generated.load(600, users=30, items=20)

    def scores(allowed):
        monkeypatch.setattr("tidewalk.graphs.solvers.push._ALLOWED", [allowed])
        fitted = tw.LSG(tolerance=1e-6).fit(events)
        of_users = fitted.recommend(n=99, repeats=True).sort("user", "item")
        from_an_item = fitted.similar(events.items.values[0], n=99).sort("score")
        return [*of_users["score"], *from_an_item["score"]]

    assert scores(1e-9) == pytest.approx(scores(np.inf), rel=1e-4)


@pytest.mark.parametrize("spec", ["bip", "stg", "tcstg:half_life=9d"])
@pytest.mark.parametrize("rules", [{}, {"repeats": True}, {"without_pairs": [("u100", "i1")]}])
def test_users_who_are_alike_share_a_walk_and_get_their_own_lists(spec, rules):
    rng = np.random.default_rng(0)
    rows = [(user, item) for user in range(100) for item in rng.integers(20, size=user % 4 + 1)]
    rows += [(user, user % 2 * 5) for user in range(100, 200)]
    table = pl.DataFrame(
        [
            (f"u{user}", f"i{item}", 1e9 + k * 9e3, f"t{user % 3}")
            for k, (user, item) in enumerate(rows)
        ],
        ["user", "item", "time", "tags"],
        orient="row",
    )
    fitted = tw.model(spec).replace(tolerance=1e-9).fit(table)
    with patch.object(Sweeps, "solve", autospec=True, side_effect=Sweeps.solve) as solve:
        everyone = fitted.recommend(n=20, **rules)
    assert sum(call.args[1].size for call in solve.call_args_list) < 110
    for (user,), own in everyone.group_by("user"):
        alone = fitted.recommend(user, n=20, **rules)
        assert dict(own["item", "score"].rows()) == pytest.approx(
            dict(alone["item", "score"].rows())
        )
