"""Experiments over HTTP, in both stores."""

import time
from collections import Counter
from contextlib import contextmanager

import pytest
from serving import Server, Service, eventually
from support import SHOP

from tidewalk.durations import DAY
from tidewalk.io.store.database import StoreUnavailableError
from tidewalk.models.experiments import stored
from tidewalk.models.experiments.definition import Experiment
from tidewalk.service.state.placements import ServedPlacements

PRODUCTS = SHOP.with_name("products.csv")
LENGTH = {"placement": "home", "arms": {"long": {}, "short": {"n": 3}}}


def drawn_to(arm, prefix, is_visitor=False):
    """An id whose own hash gives this arm of `LENGTH`."""
    experiment, names = Experiment.of("length", LENGTH), (f"{prefix}{at}" for at in range(99))
    wanted = list(experiment.arms).index(arm)
    return next(name for name in names if experiment.draw("\0" * is_visitor + name) == wanted)


VISIT, USER = drawn_to("short", "visit", True), drawn_to("long", "user")


@pytest.fixture
def shop(tmp_path):
    with Service(SHOP, tmp_path / "s.db", items=PRODUCTS) as service:
        start(service)
        yield service


def start(service, name="length", status=200, **changes):
    response = service.http.put(f"/v1/experiments/{name}", json=LENGTH | changes)
    assert response.status_code == status, response.text
    return response.json()


def home(service, **body):
    response = service.http.post("/v1/pages", json={"placements": ["home"], **body})
    assert response.status_code == 200, response.text
    return response.json()["lists"][0]


def arm(service, **body):
    return home(service, **body).get("arm")


def post(service, *events):
    response = service.http.post("/v1/events", json={"events": events})
    assert response.status_code == 200, response.text


def buy(service, value, item="P101", **more):
    post(service, {"item": item, "kind": "purchase", "value": value} | more)


def figures(service, name="length"):
    """Each arm's people, buyers and total value."""
    found = {}
    for row in service.get(f"/v1/experiments/{name}")["rows"]:
        total = round((row["mean"] or 0) * row["people"], 6)
        found[row["arm"]] = (*found.get(row["arm"], [row["people"]]), total)
    return found


def enrolled(service):
    return service.live.store.database.row("SELECT count(*) FROM tidewalk_enrolments")[0]


@contextmanager
def days_later(days):
    now = time.time_ns
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: now() + days * DAY * 1000)
        yield


def test_people_get_their_arms_options_in_its_share_and_on_that_placement_alone(shop):
    start(shop, arms={"long": {}, "short": {"n": 3, "share": "20%"}})
    lists = [home(shop, user=f"u{at}") for at in range(100)]
    assert {(one["arm"], len(one["items"])) for one in lists} == {("long", 8), ("short", 3)}
    sizes = Counter(one["arm"] for one in lists)
    assert 10 <= sizes["short"] <= 30
    assert figures(shop) == {name: (size, 0, 0) for name, size in sizes.items()}
    assert arm(shop) is None and arm(shop, user="ada", placements=["email"]) is None


def test_a_preview_shows_the_arm_and_enrols_nobody(shop):
    assert arm(shop, session=VISIT, record=False) == "short"
    assert arm(shop, session=VISIT, user=USER, record=False) == "long"
    assert "nobody has had a list" in shop.get("/v1/experiments/length")["verdict"]


@pytest.mark.parametrize(
    ("url", "how"),
    [("sqlite", "event"), ("sqlite", "rebuild"), ("postgres", "page"), ("postgres", "restart")],
    indirect=["url"],
)
def test_a_visitor_who_logs_in_keeps_their_arm_and_is_one_person(url, how):
    with Service(SHOP, url) as first, Service(SHOP, url) as other:
        start(first)
        assert arm(first, session=VISIT) == "short"
        buy(first, 5, session=VISIT)
        first.live.enrolling.save()
        if how == "page":
            assert arm(other, session=VISIT, user=USER) == "short"
        else:
            post(first, {"session": VISIT, "user": USER})
        buy(first, 7, "P102", user=USER)
        if how == "rebuild":
            other.live.catch_up()
            other.live.rebuild()
        expected = {"long": (0, 0, 0), "short": (1, 1, 12)}
        assert figures(other) == expected
        with Service(SHOP, url) if how == "restart" else other as last:
            assert arm(last, user=USER) == arm(last, user=USER, session="phone") == "short"
            assert arm(last, session="phone") == "short"
            assert figures(last) == expected


def test_a_user_with_an_arm_keeps_it_and_a_visit_gives_its_arm_once(shop):
    assert (arm(shop, user=USER), arm(shop, session=VISIT)) == ("long", "short")
    post(shop, {"session": VISIT, "user": USER})
    buy(shop, 9, session=VISIT)
    assert figures(shop) == {"long": (1, 1, 9), "short": (0, 0, 0)}
    assert arm(shop, session=VISIT) == arm(shop, user=USER, session=VISIT) == "long"
    assert arm(shop, user=drawn_to("short", "lodger"), session=VISIT) == "short"
    assert figures(shop) == {"long": (1, 1, 9), "short": (1, 0, 0)}


def test_value_is_all_that_was_bought_from_the_first_list_to_the_end_less_its_returns(shop):
    buy(shop, 1000, "P101", user=USER)
    arm(shop, user=USER), arm(shop, session=VISIT)
    buy(shop, 40, "P102", user=USER, quantity=4)
    buy(shop, 3, "P103", user=USER)
    buy(shop, 8, "P103", session=VISIT)
    buy(shop, 500, "P103", user="stranger")
    post(shop, {"user": USER, "item": "P104", "kind": "view", "value": 99})
    assert figures(shop) == {"long": (1, 1, 43), "short": (1, 1, 8)}
    post(
        shop,
        {"user": USER, "item": "P101", "kind": "refund", "value": 1000},
        {"user": USER, "item": "P103", "kind": "dislike"},
        {"session": VISIT, "item": "P103", "kind": "refund"},
    )
    assert shop.http.delete("/v1/experiments/length").json() == {"deleted": True}
    buy(shop, 70, "P105", user=USER)
    post(shop, {"user": USER, "item": "P102", "kind": "refund", "quantity": 1, "value": -10})
    assert figures(shop) == {"long": (1, 1, 33), "short": (1, 0, 0)}
    assert arm(shop, user=USER) is None
    assert shop.http.delete("/v1/experiments/length").json() == {"deleted": False}


def test_a_clear_winner_is_named_and_can_be_kept(shop, cli):
    arms = {user: arm(shop, user=user) for user in map("u{}".format, range(120))}
    buyers = [
        {"user": user, "item": "P101", "kind": "purchase", "value": 20 + at % 7}
        for at, user in enumerate(arms)
        if arms[user] == "short" or at % 6 == 0
    ]
    post(shop, *buyers)
    found = shop.get("/v1/experiments/length")
    assert found["winner"] == "short" and found["verdict"].startswith(
        "short wins, after 120 people."
    )
    assert all(0 < row["low"] < row["lift"] for row in found["rows"] if row["arm"] == "short")
    assert shop.http.delete("/v1/experiments/length?keep=nope").status_code == 422
    assert shop.http.delete("/v1/experiments/length?keep=short").json() == {"deleted": True}
    assert (len((last := home(shop, user=USER))["items"]), "arm" in last) == (3, False)
    assert shop.http.delete("/v1/experiments/length?keep=long").status_code == 422
    ended = shop.get("/v1/experiments/length")
    assert (found["kept"], ended["winner"], ended["kept"]) == (None, "short", "short")
    assert shop.get("/v1/experiments")["experiments"]["length"]["kept"] == "short"
    told = cli("experiment", SHOP, "length", "--store", shop.live.store.address)
    assert "the arm short was kept" in told.err


def test_an_experiment_ends_with_its_placement(shop):
    def running():
        runs = shop.get("/v1/experiments")["experiments"]
        return {name for name, one in runs.items() if one["status"] == "running"}

    start(shop, "other", placement="cart"), start(shop, "third", placement="email")
    shop.http.delete("/v1/placements/home")
    assert running() == {"other", "third"}
    ServedPlacements(shop.live).configure({"cart": {}, "new": {}})
    assert running() == {"other"}
    ServedPlacements(shop.live).configure({"new": {}})
    assert not running()


def test_new_shares_and_arms_move_nobody_and_other_changes_start_afresh(shop):
    before = {user: arm(shop, user=user) for user in map("u{}".format, range(30))}
    assert not start(shop)["new"]
    assert not start(shop, arms=LENGTH["arms"] | {"none": {"list": "none", "share": 0.9}})["new"]
    assert {user: arm(shop, user=user) for user in before} == before
    later = [home(shop, user=f"v{at}") for at in range(30)]
    assert sum(one["arm"] == "none" and not one["items"] for one in later) > 20
    assert "wrong size" not in shop.get("/v1/experiments/length")["verdict"]
    assert start(shop, arms={"long": {}, "short": {"n": 4}})["new"]
    listed = shop.get("/v1/experiments")["experiments"]
    assert {name: one["status"] for name, one in listed.items()} == {
        "length": "running",
        "length@1": "ended",
    }
    people = [sum(one[0] for one in figures(shop, name).values()) for name in listed]
    assert people == [0, 60]


def test_a_bad_experiment_is_refused_and_changes_nothing(shop):
    assert "no placement 'hmoe'" in start(shop, "other", 404, placement="hmoe")["detail"]
    assert "length is running" in start(shop, "other", 409)["detail"]
    for arms, words in [
        ({"a": {}}, "2 to 20"),
        ({"a": {}, "b": {"bost": "2"}}, "bost"),
        ({"a": {}, "b": {"bost": None}}, "Did you mean boost"),
        ({"a": {}, "b": {"n": 10**6}}, "1000"),
        ({"a": {}, "b": {"boost": "nothing_such"}}, "arm 'b'"),
        ({"a": {}, "b": {"share": 0}}, "above 0"),
        ({"a": {"share": 0.7}, "b": {"share": 0.7}}, "add up to 1.4"),
    ]:
        assert words in str(start(shop, "other", 422, placement="email", arms=arms))
    assert list(shop.get("/v1/experiments")["experiments"]) == ["length"]
    assert shop.http.get("/v1/experiments/other").status_code == 404


def test_an_erasure_takes_a_person_and_their_visits_out_saved_or_not(url):
    with Service(SHOP, url) as shop:
        start(shop)
        arm(shop, user="stays"), arm(shop, user=USER, session="linked"), arm(shop, session=VISIT)
        post(shop, {"session": VISIT, "user": "ada"})
        shop.live.enrolling.save()
        arm(shop, user="unsaved", session="too")
        for user in USER, "ada", "unsaved":
            shop.erase(user)
        assert sum(one[0] for one in figures(shop).values()) == enrolled(shop) == 1
        arm(shop, user=USER)
        assert sum(one[0] for one in figures(shop).values()) == 2


def test_while_the_store_is_down_people_keep_their_arms_and_are_enrolled_afterwards(shop):
    def down(*_):
        raise StoreUnavailableError("Down.")

    arm(shop, session=VISIT), arm(shop, session=VISIT, user=USER)
    shop.live.enrolling.save()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shop.live.store.database, "guarded", down)
        assert arm(shop, user=USER) == "short"
        assert arm(shop, user=drawn_to("long", "new")) == "long"
        with pytest.raises(StoreUnavailableError):
            shop.live.enrolling.save()
    shop.live.catch_up()
    assert figures(shop) == {"long": (1, 0, 0), "short": (1, 0, 0)}


def test_a_settled_result_is_kept_and_its_people_are_forgotten(shop):
    arm(shop, user=USER)
    buy(shop, 5, user=USER)
    shop.http.delete("/v1/experiments/length")
    before = shop.get("/v1/experiments/length")
    for days, rows in (29, 1), (31, 0):
        with days_later(days):
            stored.conclude(shop.live.store, shop.live.whole_log)
        assert enrolled(shop) == rows
        assert figures(shop)["long"] == (1, 1, 5)
    assert shop.get("/v1/experiments/length") == before


def test_an_arm_whose_rule_breaks_shows_in_the_health_check(shop):
    start(shop, arms={"all": {}, "few": {"only-where": "stock > 100000"}})
    assert "arm few" in shop.get("/health/ready")["failing_placements"]["home"]


def test_a_backup_carries_the_arms(shop, cli, url):
    arm(shop, session=VISIT), arm(shop, session=VISIT, user=USER), arm(shop, user="ada")
    shop.live.enrolling.save()
    assert cli("backup", "--store", shop.live.store.address, "-o", "copy.db").status == 0
    with Service(SHOP, url) as new:
        new.erase("ada")
        assert cli("restore", "copy.db", "--store", url).status == 0
        new.live.catch_up()
        assert arm(new, user=USER) == "short"
        assert figures(new) == {"long": (0, 0, 0), "short": (1, 0, 0)}


def test_workers_agree_on_a_config_files_experiment(tmp_path):
    config = tmp_path / "shop.toml"
    config.write_text(
        '[experiments.length]\nplacement = "home"\narms = {long = {}, short = {n = 3}}'
    )
    flags = "-m", "popular", "--config", config, "--store", tmp_path / "s.db", "--workers", 2
    with Server(SHOP, *flags) as server:
        server.http.headers["Connection"] = "close"  # so that both workers get requests
        arms = [arm(server, session=f"s{at}") for at in range(12)]
        eventually(lambda: all(sum(f[0] for f in figures(server).values()) == 12 for _ in range(6)))
        post(server, *({"session": f"s{at}", "user": f"u{at}"} for at in range(12)))
        assert [arm(server, user=f"u{at}") for at in range(12)] == arms
        assert len(set(arms)) == 2
