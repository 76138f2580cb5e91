"""Tags, logistic decay and trust on every graph, beyond the property tests of test_walks.py."""

import math
import random
import tracemalloc

import naive
import numpy as np
import polars as pl
import pytest
from naive import Event
from polars.testing import assert_frame_equal
from serving import Service
from support import DAY, SHOP, frame, lists_of, log, read, two_tastes

import tidewalk as tw
from benchmarks import generated
from tidewalk.evaluation.tuning.ranges import ranges_for

ISLANDS = log("0 ann tea", "0 bob pot", "1 bob lid", "0 cyd cup", "0 dee cup")
FOLLOWS = [("ann", "bob"), ("ann", "cyd"), ("ann", "nobody"), ("lurker", "bob"), ("dee", "nobody")]


def scores(table):
    return dict(table.filter(source="model").select("item", "score").rows())


def test_trust_by_hand():
    # With no exponent, three steps give each of a lone user's k items 1 + k.
    fitted = tw.BIP(walk="ipf", exponent=0, trust=0.4).fit(read(ISLANDS, FOLLOWS))

    def of(user):
        return scores(fitted.recommend(user, repeats=True))

    assert of("ann") == pytest.approx(
        {"tea": 0.6 * 2, "pot": 0.2 * 3, "lid": 0.2 * 3, "cup": 0.2 * 3}
    )
    assert of("lurker") == of("bob") == pytest.approx({"pot": 3, "lid": 3})
    assert of("dee") == pytest.approx({"cup": 3})
    assert of("nobody") == {}
    pairs = [("lurker", "pot"), ("nobody", "pot"), ("ann", "pot")]
    assert fitted.score(pairs)["score"].to_list() == pytest.approx([3, 0, 0.6])


FRIENDS = log(
    *(f"0 {user} {item}" for user in ("bob", "cyd", "dee") for item in ("pot", f"{user}_own")),
    *(f"1 {user} cup" for user in ("bob", "cyd", "dee", "eve")),
    "1 bob lid",
    "1 cyd lid",
    "0 ann tea",
    "0 fay tea",
    "1 fay jam",
)
GRAPHS = ["bip", "stg:half_life=1d", "lsg", "stg:walk=ipf", "stg:solver=approximate"]


def following(*followed):
    return [(user, other) for user in ("ann", "lurker") for other in followed]


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("followed", [["bob"], ["bob", "cyd"], ["bob", "cyd", "fay"]])
def test_following_people_who_share_too_little_changes_no_list(graph, followed):
    events, plain = read(FRIENDS, following(*followed)), tw.model(graph)
    trusting, plain = plain.replace(trust=0.9, trust_items="shared").fit(events), plain.fit(events)
    for user in "ann", "lurker":
        assert_frame_equal(trusting.recommend(user), plain.recommend(user), rel_tol=0.01)


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_list_does_not_tell_which_of_two_users_is_followed(graph):
    # Both chose the cup, which is all that may show of them, whatever else they chose.
    twin = [*FRIENDS, *log("1 gus cup", "1 gus secret")]
    lists = [
        tw.model(graph)
        .replace(trust=0.5, trust_items="shared")
        .fit(read(twin, following("bob", "cyd", third)))
        .recommend("lurker", n=99)
        for third in ("eve", "gus")
    ]
    assert_frame_equal(*lists)
    assert lists[0].select("item", "source").row(0) == ("cup", "model")


def test_accounts_that_look_at_everything_do_not_make_a_crowd():
    looks = log(*(f"2 {user} {e.item}" for user in ("sock", "puppet") for e in FRIENDS))
    rows = frame([*FRIENDS, *looks]).with_columns(
        event_type=pl.Series(["purchase"] * len(FRIENDS) + ["view"] * len(looks))
    )
    follows = pl.DataFrame({"user": "lurker", "follows": ["bob", "sock", "puppet"]})
    lists = (
        tw.BIP(trust=0.5, trust_items="shared")
        .fit(tw.read(rows, follows=follows))
        .recommend("lurker")
    )
    assert set(lists["source"]) == {"popular"}


@pytest.mark.parametrize("settings", [{"tolerance": 1e-8}, {"walk": "ipf"}])
def test_shared_items_are_walked_from_as_a_visitors_would_be(settings):
    events = read(FRIENDS, following("bob", "cyd", "dee"))
    plain = tw.BIP(half_life="1d", **settings).fit(events)
    trusting = plain.model.replace(trust=0.4, trust_items="shared").fit(events)
    visit = read(log("0 new pot", "1 new cup"))
    borrowed = scores(plain.recommend("new", n=99, repeats=True, newer=visit))
    own = scores(plain.recommend("ann", n=99, repeats=True))
    mixed = {item: 0.6 * own.get(item, 0) + 0.4 * borrowed.get(item, 0) for item in own | borrowed}
    for fitted in trusting, trusting.prepare():
        assert scores(fitted.recommend("lurker", n=99)) == pytest.approx(borrowed, rel=1e-4)
        assert scores(fitted.recommend("ann", n=99, repeats=True)) == pytest.approx(mixed, rel=1e-4)


@pytest.mark.filterwarnings("ignore::tidewalk.TidewalkWarning")
@pytest.mark.parametrize("by", ["follows", "similarity"])
@pytest.mark.parametrize(
    "graph", ["stg:tolerance=1e-8", "stg:walk=ipf", "lsg:tolerance=1e-8", "lsg:walk=ipf"]
)
def test_audiences_agree_with_lists_from_shared_items(graph, by):
    events = read(FRIENDS, following("bob", "cyd", "dee"))
    fitted = tw.model(graph).replace(trust=0.4, trust_items="shared", trust_by=by).fit(events)
    for code, item in enumerate(events.items.values):
        forward = fitted.score([(user, item) for user in events.users.values])["score"]
        assert fitted.scorer.affinity(code) == pytest.approx(forward.to_list(), rel=1e-3, abs=1e-9)


def test_only_the_heaviest_shared_items_count(monkeypatch):
    monkeypatch.setattr("tidewalk.graphs.trust.shared_items.MOST_SHARED", 1)
    fitted = tw.BIP(half_life="1d", trust=1, trust_items="shared").fit(
        read(FRIENDS, following("bob", "cyd", "dee"))
    )
    expected = scores(fitted.model.replace(trust=0).fit(fitted.events).visitor(["cup"]).recommend())
    assert scores(fitted.recommend("lurker", without=["cup"])) == pytest.approx(expected, rel=0.02)


def test_logistic_decay_by_hand():
    events = log("0 ann old", "10 ann middle", "20 ann new")
    arcs = tw.BIP(half_life="10d", decay="logistic", steepness=2).fit(read(events)).graph.arcs
    weights = {"new": 1 / (1 + math.exp(-2)), "middle": 0.5, "old": 1 / (1 + math.exp(2))}
    assert dict(
        arcs.filter(source="user:ann").select("target", "probability").rows()
    ) == pytest.approx({f"item:{item}": weight / 1.5 for item, weight in weights.items()})


def test_a_tag_in_lsg_has_a_chain_whose_arcs_have_the_later_time():
    events = log("0 ann tea hot", "2 bob pot hot")
    arcs = tw.LSG(tags="items", tag_weight=3, half_life="1d").fit(read(events)).graph.arcs
    leaving = arcs.filter(source="tag:hot@2024-01-01T00:00:00")
    assert leaving.select("target", "weight", "probability").rows() == [
        ("item:tea@2024-01-01T00:00:00", 3, pytest.approx(3 / 7)),
        ("tag:hot@2024-01-03T00:00:00", 1, pytest.approx(4 / 7)),
    ]


def test_cstg_is_stg_with_tags(shop):
    assert tw.STG(tags="both").fit(shop).recommend().equals(tw.CSTG().fit(shop).recommend())


@pytest.mark.parametrize("spec", ["lsg:tags=both", "lsg:tags=items", "bip:tags=items"])
def test_a_visitor_may_bring_only_a_tag(spec):
    table = tw.model(spec).fit(read(two_tastes())).visitor(["unheard of"], ["b"]).recommend(1)
    assert (table["item"][0][0], table["source"][0]) == ("b", "model")


@pytest.mark.parametrize("graph", ["stg", "lsg"])
def test_only_the_fifty_closest_count_and_ties_go_by_id(graph):
    rng = random.Random(0)
    events = [
        Event(rng.randrange(3) * DAY, f"u{user}", item)
        for user in range(90)
        for item in [f"own{user}", *rng.sample("abcde", rng.randint(1, 3))]
    ]
    events += [Event(0, "loner", "own1")]
    model = tw.model(graph).replace(trust=0.5, trust_by="similarity", tolerance=1e-6)
    walk, table = naive.Walk(model, events), model.fit(read(events)).recommend(n=99, repeats=True)
    for user in "u0", "u7", "u89", "loner":
        assert scores(table.filter(user=user)) == pytest.approx(walk.scores(user), rel=1e-4)


def test_guests_are_not_trusted():
    rows = frame(log("0 ann tea", "0 x tea", "0 x pot")).with_columns(
        pl.col("user").replace("x", None), session="user"
    )
    plain, trusting = (
        tw.model(spec).fit(rows).recommend()
        for spec in ("bip", "bip:trust=0.5,trust_by=similarity")
    )
    assert_frame_equal(trusting, plain)


def test_someone_whose_events_are_undone_trusts_but_is_not_trusted():
    rows = frame([*ISLANDS, *log("2 cyd cup")]).with_columns(quantity=pl.Series([1] * 5 + [-1]))
    follows = pl.DataFrame({"user": ["ann", "cyd"], "follows": ["cyd", "bob"]})
    events = tw.read(rows, follows=follows)
    plain, trusting = tw.BIP().fit(events), tw.BIP(trust=0.5).fit(events)
    for user, like in ("ann", "ann"), ("cyd", "bob"):
        found = scores(trusting.recommend(user, repeats=True))
        assert found == pytest.approx(scores(plain.recommend(like, repeats=True)), rel=0.01)


@pytest.mark.parametrize(
    ("by", "reason"),
    [("follows", "people you follow"), ("similarity", "people with similar taste")],
)
@pytest.mark.parametrize("graph", ["stg", "stg:trust_items=shared", "lsg", "bip:walk=ipf"])
def test_reasons_name_nobody_and_give_the_largest_share(graph, by, reason):
    events = [event._replace(user=f"secret{event.user}") for event in two_tastes(20)]
    follows = [(f"secretu{k}", f"secretu{k + step}") for k in range(15) for step in (1, 3, 5)]
    follows += [("lurker", "secretu3")]
    fitted = tw.model(graph).replace(trust=0.3, trust_by=by).fit(read(events, follows))
    table = fitted.recommend(n=3, because=True)
    assert f"because of {reason}" in table["because"]
    assert not table["because"].str.contains("secret").any()
    assert "trust" not in table.filter(user="lurker")["reason_kind"], "it would tell on one person"
    for user in "secretu4", "lurker":
        shares = fitted.explain(user, n=3)
        assert "secret" not in shares.drop("user").write_csv()
        largest = shares.group_by("item", maintain_order=True).first()["reason"]
        short = fitted.recommend(user, n=3, because=True)["because"]
        assert all(long.startswith(one) for long, one in zip(largest, short, strict=True))


def test_followers_with_no_events_are_among_all_users_only_under_trust():
    events = read(ISLANDS, [*FOLLOWS, ("hermit", "nobody")])
    assert list(lists_of(tw.BIP().fit(events).recommend())) == ["ann", "bob", "cyd", "dee"]
    fitted = tw.BIP(trust=0.5).fit(events)
    everyone = ["ann", "bob", "cyd", "dee", "lurker"]
    assert list(lists_of(fitted.recommend())) == everyone
    for share in 0.3, 0.6, 0.9:
        control = fitted.control_group(holdout=share)["user"]
        assert sorted([*control, *lists_of(fitted.recommend(holdout=share))]) == everyone


def test_an_update_and_a_saved_model_equal_a_fit(tmp_path):
    model = tw.STG(trust=0.5, half_life="1d", decay="logistic")
    whole = model.fit(read(ISLANDS, FOLLOWS)).recommend()
    more = pl.DataFrame(FOLLOWS[1:], ["user", "follows"], orient="row")
    fitted = model.fit(read(ISLANDS[:3], FOLLOWS[:1])).update(frame(ISLANDS[3:]), follows=more)
    fitted.save(tmp_path / "m.tidewalk")
    assert_frame_equal(tw.load(tmp_path / "m.tidewalk").recommend(), whole)
    without = model.fit(read([e for e in ISLANDS if e.user != "bob"], FOLLOWS[1:3]))
    assert_frame_equal(fitted.remove("bob").recommend(), without.recommend())


def test_evaluation_knows_a_follow_only_from_its_date():
    events = log("0 bob pot", "0 cyd cup", "0 dee cup", "0 ann tea", "10 ann pot")

    def hit_ratio(day):
        follows = pl.DataFrame({"user": ["ann"], "follows": ["bob"], "time": [day]})
        rows = tw.read(frame(events), follows=follows)
        result = tw.evaluate("bip:trust=0.5", rows, 1, test_from="2024-01-05", baselines=False)
        return result.value("bip:trust=0.5", "hit_ratio")

    assert (hit_ratio("2024-01-04"), hit_ratio("2024-01-05")) == (1, 0)


def test_the_service_knows_followers_until_they_are_erased(tmp_path):
    follows = pl.DataFrame({"user": ["lurker"], "follows": ["ada"]})
    with Service(SHOP, tmp_path / "store.db", "stg:trust=0.5", follows=follows) as service:

        def best():
            return service.get("/v1/users/lurker/recommendations", because=True, n=1)["items"][0]

        assert service.items("lurker") == service.items("ada", repeats=True)
        assert best()["source"] == "model"
        service.send(("lurker", "P164"))
        assert best()["source"] == "model"
        service.erase("lurker")
        assert best()["source"] == "popular"
        service.live.rebuild()
        assert best()["source"] == "popular"


def test_similarity_takes_no_memory_for_pairs_of_users():
    events = generated.load(60_000, users=20_000, items=200)
    fitted = tw.BIP(walk="ipf", trust=0.5, trust_by="similarity").fit(events)
    fitted.recommend(events.users.values[:70])
    tracemalloc.start()
    users = fitted.recommend(n=1)["user"].n_unique()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < users**2 / 2  # half a byte a pair


def test_settings_that_cannot_work_say_so(shop):
    with pytest.raises(tw.DataError, match="`follows=`"):
        tw.BIP(trust=0.5).fit(shop)
    for spec in (
        "bip:tag_weight=2",
        "lsg:decay=logistic",
        "tcstg:steepness=2",
        "stg:trust_by=similarity",
    ):
        with pytest.warns(tw.TidewalkWarning, match="changes nothing without"):
            tw.model(spec).fit(shop)
    for spec in "bip:trust=1.1", "bip:steepness=0", "lsg:tags=users", "stg:decay=linear":
        with pytest.raises(tw.SettingError):
            tw.model(spec)


@pytest.mark.parametrize(
    ("spec", "search", "has_follows", "searched"),
    [
        ("bip", "tpe", False, "half_life damping"),
        ("bip", "tpe", True, "half_life damping trust"),
        ("lsg", "random", True, "back_weight damping"),
        ("bip:tags=items,trust_by=similarity", "sweep", False, "tag_weight damping trust"),
        ("bip:decay=logistic", "random", False, "damping half_life steepness"),
    ],
)
def test_searches_cover_what_is_turned_on(spec, search, has_follows, searched):
    assert list(ranges_for(tw.model(spec), search, 10**14, None, has_follows)) == searched.split()


def test_the_grid_is_scored_on_later_windows():
    events = read([event._replace(tags=()) for event in two_tastes()])
    _, grid, pieces, others = tw.reproduce(events, "grafc2t2", 2, trials=1).values()
    assert len(grid) == 3 * 3 * 2
    row = grid.filter(graph="stg", decay="logistic", trust="similarity").row(0, named=True)
    plain = grid.filter(graph="stg", decay="none", trust="none")["value"].item()
    later = tw.evaluate(row["settings"], events, 2, last=3, baselines=False)
    assert row["value"] == pytest.approx(later.value(row["settings"], "hit_ratio"))
    assert row["gain"] == pytest.approx(row["value"] - plain)
    means = [np.mean(grid.filter(trust=by)["value"].to_list()) for by in ("none", "similarity")]
    assert pieces.filter(choice="similarity")["gain"].item() == pytest.approx(means[1] - means[0])
    assert {"popular", "auto"} <= set(others["model"])
