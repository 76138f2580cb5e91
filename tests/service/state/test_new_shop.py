"""A shop that starts from its item table, with no log."""

import polars as pl
import pytest
from serving import Server, Service
from support import SHOP, lists_of

import tidewalk as tw
from tidewalk.errors import DataError

PRODUCTS = SHOP.with_name("products.csv")
TABLE = pl.read_csv(PRODUCTS)
CATEGORY = dict(TABLE.select("product_id", "category").rows())

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def new(tmp_path):
    with Service(None, tmp_path / "s.db", "auto", items=PRODUCTS) as service:
        yield service


def page(service, *placements, **body):
    response = service.http.post("/v1/pages", json={"placements": placements, **body})
    assert response.status_code == 200, response.text
    return [[row["item"] for row in one["items"]] for one in response.json()["lists"]]


def post(service, *events):
    response = service.http.post("/v1/events", json={"events": events})
    assert response.status_code == 200, response.text


def rebuild(service):
    service.live.rebuild()
    service.live.relearn()
    health = service.get("/health/ready")
    assert (health["status"], health["pending"]) == ("ok", 0)


def try_every_route(service):
    """Ask each route as its example does, and the lists with reasons and rules too."""
    for path, operations in service.get("/openapi.json")["paths"].items():
        url = path.format(user="ann", item="P101", session="s", name="home")
        for method in operations.keys() & {"get", "post"}:
            body = operations[method].get("requestBody")
            body = body and body["content"]["application/json"]["example"]
            response = service.http.request(method, url, json=body)
            assert response.status_code in ((200,) if body else (200, 404)), (path, response.text)
    kinds = "recommend", "similar", "together", "popular", "viewed"
    for rules in (
        {"because": True},
        {"repeats": True, "due": True, "discovery": 0.5, "boost": "price"},
    ):
        made = page(
            service, *({"list": k, "n": 3, **rules} for k in kinds), user="ann", items=["P101"]
        )
        assert list(map(len, made[:4])) == [3] * 4


def test_it_lists_from_the_item_table_until_events_come(new):
    try_every_route(new)
    similar, cart, home = page(new, "product", "cart", "home", session="s", items=["P101"])
    assert (len(similar), len(cart), len(home)) == (6, 4, 8)
    assert [CATEGORY[item] for item in similar[:3]] == [CATEGORY["P101"]] * 3
    in_stock = TABLE.filter(pl.col("stock") > 0)["product_id"]
    assert set(new.items("ann", n=100, only_where="stock > 0")) == set(in_stock)

    post(new, {"user": "ann", "item": home[0], "kind": "purchase"})
    assert home[0] not in new.items("ann", n=100)
    rebuild(new)
    try_every_route(new)
    assert page(new, "home")[0][0] == home[0]
    assert len(new.items("ann", n=100)) == len(TABLE) - 1
    assert CATEGORY[new.items("ann")[0]] == CATEGORY[home[0]]


def test_it_learns_from_its_first_customers(new, cli):
    for user in range(6):
        post(new, *({"user": user, "item": item, "order": user} for item in ("P101", "P150")))
    post(new, {"user": "ann", "item": "P130"}, {"session": "s", "item": "P101", "kind": "view"})
    rebuild(new)
    assert [row["item"] for row in new.get("/v1/popular", n=3)["items"]] == ["P101", "P150", "P130"]
    for placement in "product", "cart":
        assert page(new, placement, items=["P101"])[0][0] == "P150"
    assert page(new, "home", session="s", items=["P101"])[0][0] == "P150"
    shop = "--items", PRODUCTS, "--store", new.live.store.address
    for command in "similar", "together":
        assert cli(command, "P101", *shop, "-n", 1).table[command].to_list() == ["P150"]
        assert {"P101", "P150"} <= set(cli(command, *shop).table["item"])
    assert "ann" in cli("audience", "P101", *shop).table["user"]
    assert cli("audience", *shop).refuses("item")
    assert cli("audience", "order.csv", "P101", *shop).refuses("order.csv")
    assert cli("similar", "order.csv", "P101", *shop).refuses("order.csv")


def test_a_recorded_batch_leaves_the_store_a_new_shops(new, cli):
    post(new, *({"user": user, "item": "P101"} for user in range(6)))
    shop = "--items", PRODUCTS, "--store", new.live.store.address
    for send in "ab":
        assert cli("recommend", *shop, "--placement", "email", "--send", send).table.height
    assert cli("results", *shop).table["lists"].to_list() == ["12"]


def test_with_enough_events_it_is_the_shop_that_their_log_gives(new, cli):
    post(new, {"user": "ada", "item": "P101", "time": "2025-01-01"})
    rebuild(new)
    columns = {"customer": "user", "product_id": "item", "order_date": "time", "order_id": "order"}
    post(new, *pl.read_csv(SHOP).select(*columns).rename(columns).to_dicts())
    rebuild(new)
    shop = "--items", PRODUCTS, "--store", new.live.store.address
    assert cli("export", *shop, "-o", "log.csv").status == 0
    users = "--for", "ada", "--for", "ben"
    lists = lists_of(cli("recommend", "log.csv", "--items", PRODUCTS, *users).table)
    assert lists == lists_of(cli("recommend", *shop, *users).table)
    assert lists == lists_of(new.fitted.recommend(["ada", "ben"]))


@pytest.mark.parametrize("model", ["auto", "lsg"])
def test_it_may_have_no_events_again(tmp_path, model):
    with Service(None, tmp_path / "s.db", model, items=PRODUCTS) as new:
        post(
            new,
            {"session": "s", "item": "P102", "kind": "impression"},
            {"user": "ann", "session": "s"},
        )
        rebuild(new)
        post(new, {"user": "ann", "item": "P101"})
        rebuild(new)
        new.erase("ann")
        rebuild(new)
        assert not len(new.fitted.events.rows) and len(new.items("ann")) == 10


def test_its_store_lasts_and_takes_a_log_later_but_never_loses_one(url, cli, tmp_path):
    with Service(None, url, items=PRODUCTS) as new:
        new.send(*(("ann", item) for item in TABLE["product_id"][:6]))
    (empty := tmp_path / "orders.csv").write_text("customer,product_id,date\n")
    for source in None, empty, SHOP:
        with Service(source, url, items=PRODUCTS) as later:
            assert len(later.history("ann")) == 6
    for source in None, empty:
        with pytest.raises(DataError, match="served with a log"):
            Service(source, url, items=PRODUCTS)
    assert cli("recommend", "--items", PRODUCTS, "--store", url).refuses("log")


def test_the_command_serves_it_and_says_what_is_missing(cli):
    assert cli("serve").refuses("log", "--items and --store")
    assert cli("serve", "--items", PRODUCTS).refuses("--store")
    assert cli("recommend").refuses("log", "--items")
    with Server(None, "--items", PRODUCTS, "--store", "s.db", "--workers", 2, "-m", "bip") as new:
        assert len(page(new, "home")[0]) == 8
    assert cli("recommend", "--items", PRODUCTS, "--store", "s.db").refuses("no events")
    with pytest.raises(DataError, match="no events"):
        tw.read(items=PRODUCTS)
