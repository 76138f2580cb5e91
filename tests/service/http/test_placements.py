"""Placements, pages and ranking over HTTP."""

import polars as pl
import pytest
from serving import Server, Service
from starlette.testclient import TestClient
from support import SHOP

from tidewalk.errors import SettingError
from tidewalk.service.app import create_app
from tidewalk.service.state.placements import ServedPlacements

PRODUCTS = SHOP.with_name("products.csv")
TABLE = pl.read_csv(PRODUCTS)
CATEGORY = dict(TABLE.select("product_id", "category").rows())
IN_STOCK = set(TABLE.filter(pl.col("stock") > 0)["product_id"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Service(SHOP, tmp_path_factory.mktemp("shop") / "s.db", "auto", items=PRODUCTS) as service:
        yield service


@pytest.fixture
def plain(tmp_path):
    with Service(SHOP, tmp_path / "s.db", items=PRODUCTS) as service:
        yield service


def lists(service, *placements, **body):
    response = service.http.post("/v1/pages", json={"placements": placements, **body})
    assert response.status_code == 200, response.text
    return response.json()["lists"]


def page(service, *placements, **body):
    return [ids(one["items"]) for one in lists(service, *placements, **body)]


def ids(rows):
    return [row["item"] for row in rows]


def put(service, name, **options):
    response = service.http.put(f"/v1/placements/{name}", json=options)
    assert response.status_code == 200, response.text
    return response.json()


def defined(service):
    return service.get("/v1/placements")["placements"]


def look(service, session, *items):
    events = [
        {"session": session, "item": item, "kind": "view", "time": f"2026-06-25T12:00:{at:02}"}
        for at, item in enumerate(items)
    ]
    assert service.http.post("/v1/events", json={"events": events}).status_code == 200


def test_the_defaults_make_a_page_with_no_item_twice_and_no_flood_of_one_sort(shop):
    assert {name: (one["list"], one["max_alike"]) for name, one in defined(shop).items()} == {
        "home": ("recommend", 2),
        "product": ("similar", 2),
        "cart": ("together", 2),
        "email": ("recommend", 2),
    }
    made = lists(shop, "product", "cart", "home", user="ada", items=["P101"])
    assert [(one["placement"], len(one["items"])) for one in made] == [
        ("product", 6),
        ("cart", 4),
        ("home", 8),
    ]
    assert len({one["id"] for one in made}) == 3
    shown = [item for one in made for item in ids(one["items"])]
    assert len(set(shown)) == 18
    assert not {"P101", *shop.history("ada")} & set(shown)


@pytest.mark.parametrize(
    "rules",
    [{}, {"max_alike": 1}, {"only_where": "price > 30"}, {"boost": "1 + 9 * margin"},
     {"pin": "P140=2", "quota": "2: category = 'garden'"}],
)  # fmt: skip
def test_each_kind_of_list_is_what_its_own_route_gives_without_the_earlier_lists(shop, rules):
    routes = {
        "similar": ("/v1/items/P101/similar", {"user": "ada"}),
        "recommend": ("/v1/users/ada/recommendations", {}),
        "popular": ("/v1/popular", {"without": shop.history("ada")}),
    }
    kinds, taken = ["similar", "recommend", "popular", "recommend"], ["P101"]
    made = page(shop, *({"list": one, "n": 3, **rules} for one in kinds), user="ada", items=taken)
    for kind, listed in zip(kinds, made, strict=True):
        path, asked = routes[kind]
        asked = asked | {"without": [*asked.get("without", ()), *taken]}
        assert listed == ids(shop.get(path, n=3, **asked, **rules)["items"]), kind
        taken = taken + listed


def test_a_cart_gets_what_is_bought_with_it_whatever_else_it_holds(shop):
    cart = ["P101", "P119"]
    expected = shop.http.post("/v1/baskets/together", json={"items": cart, "n": 5}).json()["items"]
    assert page(shop, {"list": "together", "n": 5}, items=[*cart, "??"]) == [ids(expected)]


def test_a_short_list_goes_on_with_the_persons_own_and_then_with_what_is_popular(shop):
    rules = {"only_where": "stock > 0", "n": 60}
    with_it = ids(shop.get("/v1/items/P101/together", user="ada", **rules)["items"])
    own = shop.items("ada", without=["P101", *with_it], **rules)
    assert with_it and own
    together = {"list": "together", **rules}
    assert page(shop, together, user="ada", items=["P101"]) == [with_it + own]
    (of_nobody,) = lists(shop, together, items=["P101"])
    assert of_nobody["items"][-1]["source"] == "popular"
    assert set(ids(of_nobody["items"])) <= IN_STOCK
    assert page(shop, {"list": "similar"}, user="ada", items=["??"]) == [shop.items("ada")]


def test_rules_count_over_a_list_and_what_fills_it(shop):
    with_it = ids(shop.get("/v1/items/P101/together", n=60)["items"])
    other = next(item for item in shop.items("ada", n=60) if item not in [*with_it, "P101"])
    rules = {"list": "together", "n": 3, "quota": f"1: item = '{other}'", "boost": "1 + margin"}
    (made,) = lists(shop, rules, user="ada", items=["P101"])
    assert ids(made["items"])[-1] == other
    own = shop.get("/v1/users/ada/recommendations", only=other, boost="1 + margin")["items"]
    assert made["items"][-1]["score"] == pytest.approx(own[0]["score"])


def test_viewed_is_the_latest_first_and_neither_it_nor_none_is_filled(shop):
    look(shop, "v1", "P110", "P120", "P130", "P110", "P140")
    viewed = {"list": "viewed", "because": True}
    made = lists(shop, {"list": "none"}, viewed, session="v1", items=["P140"])
    assert [ids(one["items"]) for one in made] == [[], ["P110", "P130", "P120"]]
    assert {row["reason_kind"] for row in made[1]["items"]} == {"looked_at"}
    assert page(shop, viewed, session="unseen") == page(shop, viewed) == [[]]


def test_related_lists_leave_out_what_the_person_has_had_and_give_true_reasons(shop):
    had, log = set(shop.history("ada")), pl.read_csv(SHOP)
    item = min(had)
    for route in "similar", "together":
        everyone = ids(shop.get(f"/v1/items/{item}/{route}", n=200)["items"])
        rows = shop.get(f"/v1/items/{item}/{route}", n=200, user="ada", because=True)["items"]
        assert had & set(everyone)
        assert ids(rows) == [one for one in everyone if one not in had]
        cited = [row for row in rows if row["reason_kind"] == "with_item"]
        assert cited and {row["reason_facts"]["item"] for row in cited} == {item}
        orders = log.filter(product_id=item)["order_id"].implode()
        for row in cited:
            both = log.filter(pl.col("order_id").is_in(orders), product_id=row["item"])
            assert both["customer"].n_unique() >= 3
        on_page = lists(shop, {"list": route, "n": 3, "because": True}, user="ada", items=[item])
        assert [row["because"] for row in on_page[0]["items"]] == [r["because"] for r in rows[:3]]


def test_a_carts_reasons_cite_the_item_that_led_to_each(shop):
    cart = ["P101", "P119"]
    scores = {
        item: {
            row["item"]: row["score"]
            for row in shop.get(f"/v1/items/{item}/together", n=99)["items"]
        }
        for item in cart
    }
    (made,) = lists(shop, {"list": "together", "n": 8, "because": True}, items=cart)
    cited = {row["item"]: row["reason_facts"]["item"] for row in made["items"]}
    assert cited == {one: max(cart, key=lambda item: scores[item].get(one, 0)) for one in cited}
    assert set(cited.values()) == set(cart)


def test_rank_gives_every_item_once_as_python_does(shop):
    items = ["P150", "??", "P101", "P150", *shop.history("ada")[:2], "P133"]
    for scores in None, list(range(len(items))):
        body = {"user": "ada", "items": items, "scores": scores}
        rows = shop.http.post("/v1/rank", json=body).json()["items"]
        assert ids(rows) == shop.fitted.rank("ada", items, scores)["item"].to_list()
        assert sorted(ids(rows)) == sorted(set(items)) and rows[1]["item"] == "??"
    assert shop.http.post("/v1/rank", json={"items": []}).json() == {"items": []}
    for bad in {"items": ["a"] * 5001}, {"items": ["a"], "scores": [1, 2]}, {"scores": [1]}:
        assert shop.http.post("/v1/rank", json=bad).status_code == 422


def test_a_placement_is_put_read_back_and_deleted(plain):
    options = {"list": "popular", "n": 3, "only-where": "stock > 0", "pin": {"P120": 1}}
    assert put(plain, "deals", **options | {"tagged": "baking"}) == {"stored": True, "new": True}
    stored = plain.get("/v1/placements/deals")
    assert stored == {
        "list": "popular", "n": 3, "only_where": ["stock > 0"], "pin": ["P120=1"], "tagged": ["baking"],
    }  # fmt: skip
    assert put(plain, "deals", **stored) == {"stored": True, "new": False}
    assert page(plain, "deals")[0][0] == "P120"
    assert not plain.get("/health/ready")["pending"]
    for name in "deals", "home":
        assert plain.http.delete(f"/v1/placements/{name}").json() == {"deleted": True}
        assert plain.http.delete(f"/v1/placements/{name}").json() == {"deleted": False}
        response = plain.http.post("/v1/pages", json={"placements": ["cart", name]})
        assert response.status_code == 404 and name in response.text and "product" in response.text
    assert "only_where" in put(plain, "empty", only_where="price < 0")["note"]


@pytest.mark.filterwarnings("ignore:The pinned")
def test_a_pin_of_an_unknown_item_gets_a_note(plain):
    assert "'P1O1' is in no list" in put(plain, "home", pin="P1O1=1")["note"]
    assert plain.get("/health/ready")["status"] == "ok"
    assert "new_items" in put(plain, "home", pin="P201=1")["note"]
    assert "note" not in put(plain, "home", pin="P201=1", new_items=True)
    experiment = {"placement": "cart", "arms": {"a": {}, "b": {"pin": "P1O1=1"}}}
    assert "arm b" in plain.http.put("/v1/experiments/pin", json=experiment).json()["note"]
    for path in "users/ada/recommendations", "popular", "items/P101/similar", "items/P101/together":
        assert "'P1O1'" in plain.get(f"/v1/{path}", pin="P1O1=1")["note"]
        assert "note" not in plain.get(f"/v1/{path}", pin="P102=1")


def test_a_pin_that_another_rule_leaves_out_gets_a_note(plain):
    assert "another rule" in put(plain, "home", pin="P102=1", without="P102")["note"]
    assert "another rule" in put(plain, "home", pin="P102=1", only_where="item <> 'P102'")["note"]
    assert "note" not in put(plain, "home", pin="P102=1", without="P103")
    plain.http.put("/v1/items/P103", json={"hidden": True}).raise_for_status()
    note = put(plain, "home", pin=["P102=1", "P103=2", "P104=3"], without="P102")["note"]
    assert "'P102'" in note and "'P103' is in no list: it is hidden" in note and "P104" not in note
    assert "note" not in put(plain, "home", pin="P102=1", only_where="price <= user.budget")


def test_a_broken_placement_is_refused_and_changes_nothing(plain):
    before = defined(plain)
    for options, word in [
        ({"only_where": "stok > 0"}, "stock"),
        ({"only_where": "stock >"}, "only_where"),
        ({"boost": "-price"}, "negative"),
        ({"list": "simlar"}, "similar"),
        ({"max_alik": 2}, "max_alik"),
        ({"max_alike": 2, "max-alike": 3}, "twice"),
        ({"n": 0}, '"n"'),
        ({"n": 2, "quota": "3: stock > 0"}, "quota"),
        ({"pin": "P101"}, "pin"),
        ({"sold_within": "soon"}, "sold_within"),
        ({"show": "colour"}, "colour"),
        ({"without_pairs": "lists.csv"}, "without_pairs"),
        ({"list": "none", "only_where": "stok > 0"}, "stock"),
    ]:
        for response in (
            plain.http.put("/v1/placements/home", json=options),
            plain.http.post("/v1/pages", json={"placements": [options]}),
        ):
            assert response.status_code == 422 and word in response.text, response.text
    assert plain.http.put("/v1/placements/a%20b", json={}).status_code == 422
    for body in {"placements": []}, {"placements": ["home"] * 21}, {"placements": ["home"], "n": 3}:
        assert plain.http.post("/v1/pages", json=body).status_code == 422
    assert defined(plain) == before


def test_the_latest_word_wins_through_restarts_and_on_every_replica(url):
    def started(**configured):
        service = Service(SHOP, url)
        ServedPlacements(service.live).configure(configured)
        return service

    def lengths(service):
        return {name: one["n"] for name, one in defined(service).items()}

    with started(a={"n": 1}, b={"n": 2}, c={"n": 3}) as first:
        assert lengths(first) == {"a": 1, "b": 2, "c": 3}
        put(first, "a", n=5), put(first, "b", n=6), put(first, "d", n=7)
        first.http.delete("/v1/placements/c")
        with started(a={"n": 1}, b={"n": 2}, c={"n": 3}) as second:
            assert lengths(second) == {"a": 5, "b": 6, "d": 7}
            put(second, "e", n=2)
        assert len(page(first, "e")[0]) == 2
        with started(a={"n": 1}, b={"n": 4}), started():
            assert lengths(first) == {"a": 5, "b": 4, "d": 7, "e": 2}
        with pytest.raises(SettingError, match=r"'b'.*stock"), Service(SHOP, url) as last:
            ServedPlacements(last.live).configure({"a": {"n": 9}, "b": {"only-where": "stock > 0"}})
        with started(b={"n": 4}):
            assert lengths(first) == {"b": 4, "d": 7, "e": 2}


def test_the_default_placements_and_those_put_obey_the_top_of_the_config_file(cli, tmp_path):
    (gone := tmp_path / "gone.txt").write_text("P150\n")
    top = f"only-where = \"item IN ('P101', 'P143', 'P150')\"\nwithout-file = '{gone}'"
    (config := tmp_path / "shop.toml").write_text(top)
    options = "--config", config, "--store", tmp_path / "shop.db"
    with Server(SHOP, *options) as server:
        put(server, "deals", list="popular")
        for name in "home", "deals":
            assert sorted(page(server, name)[0]) == ["P101", "P143"]
    (other := tmp_path / "other.toml").write_text("n = 5")
    for flags in options, options[2:], ("--config", other, *options[2:]):
        batch = cli("recommend", SHOP, *flags, "--placement", "deals", "--for", "nobody").table
        assert sorted(batch["item"]) == ["P101", "P143"]


def test_placements_previews_and_arms_inherit_and_follow_the_config_file(plain):
    def configure(**top):
        ServedPlacements(plain.live).configure({"home": {}}, top)

    sold = set(pl.read_csv(SHOP)["product_id"])
    configure(only_where=["stock > 0"], max_alike=1)
    cheap = {"list": "popular", "n": 99, "only_where": ["price < 30"], "max_alike": False}
    put(plain, "deals", **cheap)
    assert plain.get("/v1/placements/deals") == cheap
    assert plain.get("/v1/placements")["inherited"] == {"only_where": ["stock > 0"], "max_alike": 1}
    all_cheap = set(TABLE.filter(pl.col("price") < 30)["product_id"]) & sold
    assert all_cheap - IN_STOCK
    for placement in "deals", cheap:
        assert set(page(plain, placement)[0]) == all_cheap & IN_STOCK
    assert len(page(plain, cheap | {"max_alike": None})[0]) < len(all_cheap & IN_STOCK)

    arms = {"a": {"only_where": None}, "b": {"only_where": "price > 0"}}
    plain.http.put("/v1/experiments/all", json={"placement": "deals", "arms": arms})
    made = [lists(plain, "deals", user=f"u{at}")[0] for at in range(8)]
    assert {one["arm"] for one in made} == {"a", "b"}
    assert all(set(ids(one["items"])) == sold & IN_STOCK for one in made)

    configure(only_where=["stock = 0"])
    assert set(page(plain, "deals", user="u0")[0]) == sold - IN_STOCK
    assert list(plain.get("/v1/experiments")["experiments"]) == ["all"]
    plain.http.delete("/v1/experiments/all?keep=b")
    configure()
    assert set(page(plain, "deals")[0]) == sold
    with pytest.raises(SettingError, match="stok"):
        configure(only_where=["stok > 0"])
    assert plain.get("/v1/placements")["inherited"] == {}


def test_a_backup_holds_the_placements(plain, cli, url):
    ServedPlacements(plain.live).configure(configured := {"a": {"n": 1}, "b": {"n": 1}})
    put(plain, "a", n=2), put(plain, "b", n=2), put(plain, "c", n=2)
    assert cli("backup", "--store", plain.live.store.address, "-o", "backup.db").status == 0
    with Service(SHOP, url) as other:
        ServedPlacements(other.live).configure(configured)
        put(other, "b", n=3)
        assert cli("restore", "backup.db", "--store", url).status == 0
        other.live.catch_up()
        assert {name: one["n"] for name, one in defined(other).items()} == {"a": 2, "b": 3, "c": 2}


def test_a_rule_that_stops_working_shows_in_health_and_lists_nothing_forbidden(plain, tmp_path):
    configured = {"safe": {"only-where": "stock > 0"}, "nudged": {"boost": "1 + margin"}, "any": {}}
    ServedPlacements(plain.live).configure(configured)
    assert plain.get("/health/ready")["status"] == "ok"
    TABLE.drop("stock", "margin").write_csv(fewer := tmp_path / "fewer.csv")
    with Service(SHOP, plain.live.store.address, items=fewer) as later:
        ServedPlacements(later.live).configure(configured)
        health = later.get("/health/ready")
        assert (health["status"], health["placements"]) == ("degraded", "failing")
        assert health["failing_placements"].keys() == {"safe", "nudged"}
        assert "'stock'" in later.get("/v1/placements")["failing"]["safe"]
        made = lists(later, "safe", "nudged", "any", user="ada")
        assert [len(one["items"]) for one in made] == [0, 10, 10] and made[0]["note"]
        public = TestClient(create_app(later.live, 1, "key")).get("/health/ready")
        assert "safe" in public.text and "stock" not in public.text
        later.http.put("/v1/items/P101", json={"attributes": {"stock": 0, "margin": 1}})
        assert list(later.get("/health/ready")["failing_placements"]) == ["safe"]
        later.http.put("/v1/items/P101", json={"attributes": {"stock": 1}})
        assert later.get("/health/ready")["status"] == "ok"
        assert page(later, "safe") == [["P101"]]


def test_the_site_key_posts_events_and_asks_for_lists_and_does_nothing_else(plain):
    app = create_app(plain.live, 1, "admin", site_key="site")
    site = TestClient(app, headers={"authorization": "Bearer site"})
    person = {"user": "ada", "items": ["P101"]}
    allowed = {
        "POST /v1/events": {"events": [{"user": "ada", "item": "P101"}]},
        "POST /v1/pages": {"placements": ["home"], **person},
        "POST /v1/rank": person,
        "POST /v1/visitors/recommendations": person,
        "POST /v1/baskets/together": person,
        "POST /v1/recommendations": {"users": ["ada"]},
    } | dict.fromkeys(
        f"GET /v1/{path}"
        for path in ("popular", "users/{user}/recommendations", "sessions/{session}/recommendations",
                     "items/{item}/similar", "items/{item}/together")
    )  # fmt: skip
    for path, operations in app.openapi()["paths"].items():
        for method in operations if not path.startswith("/health") else ():
            route = f"{method.upper()} {path}"
            url = path.format(user="ada", item="P101", session="s", name="home")
            status = site.request(method, url, json=allowed.get(route)).status_code
            assert status == (200 if route in allowed else 403), route
    telling = {"because": True, "features": True, "repeats": True, "again": 3, "due": True}
    telling |= {"only_where": "user.age > 30", "boost": "user.age", "quota": "1: user.age > 30"}
    of_items = {"show": "price", "only_where": "stock > 0", "boost": "1 + margin", "max_alike": 2}
    assert site.get("/v1/users/ada/recommendations", params=of_items).is_success
    for name, value in telling.items():
        for response in (
            site.get("/v1/users/ada/recommendations", params={name: value}),
            site.post("/v1/visitors/recommendations", json={"user": "ada", name: value}),
        ):
            assert response.status_code == 403
            assert ("user.age" if isinstance(value, str) else name) in response.text
    assert site.post("/v1/pages", json={"placements": [{"list": "viewed"}]}).status_code == 403
    assert "ada" not in site.get("/openapi.json").text.split('"')
    assert site.get("/v1/users/ada/events", headers={"authorization": "Bearer admin"}).is_success
