"""Placements in a batch, in Python and in an evaluation."""

import warnings
from pathlib import Path

import polars as pl
import pytest
from serving import Server, Service
from support import SHOP, lists_of

import tidewalk as tw
from tidewalk.errors import SettingError
from tidewalk.service.state.placements import ServedPlacements

PRODUCTS = SHOP.with_name("products.csv")
HOME = {"n": 4, "only-where": "stock > 0", "max-alike": 1, "pin": "P140=2"}
CONFIG = f"""
items = "{PRODUCTS.as_posix()}"
model = "bip"
n = 7

[placements.home]
n = 4
only-where = "stock > 0"
max-alike = 1
pin = "P140=2"

[placements.cart]
list = "together"
n = 3
"""
HOME_FLAGS = ["-n", 4, "--only-where", "stock > 0", "--max-alike", 1, "--pin", "P140=2"]


@pytest.fixture(scope="module")
def fitted():
    return tw.model("bip").fit(tw.read(SHOP, items=PRODUCTS))


@pytest.fixture
def run(cli):
    Path("shop.toml").write_text(CONFIG)
    return lambda command, *words: cli(command, SHOP, "--config", "shop.toml", *words)


@pytest.mark.parametrize("kind", ["recommend", "similar", "together", "popular", "viewed"])
def test_a_batch_has_each_users_list_of_a_page(fitted, kind):
    users, options = ["ada", "lena11", "nobody"], HOME | {"list": kind, "because": True}
    batch = fitted.recommend(users, placement=options)
    pages = [fitted.page([options], user).drop("placement") for user in users]
    assert batch.drop("user").equals(pl.concat(pages))
    assert len(batch)


def test_arguments_overrule_a_placement_but_conditions_add_up(fitted):
    placed = fitted.recommend(n=6, placement=HOME, max_alike=2, only_where="price > 20")
    rules = {"only_where": ["stock > 0", "price > 20"], "max_alike": 2, "pin": "P140=2"}
    assert placed.equals(fitted.recommend(n=6, **rules))


def test_the_command_makes_the_sites_lists_also_after_a_put(run, tmp_path):
    assert run("recommend", "--placement", "home").out == run("recommend", *HOME_FLAGS).out
    assert run("recommend", "--placement", "hom").refuses("hom", "cart, home")
    with Service(SHOP, tmp_path / "s.db", "bip", items=PRODUCTS) as site:
        ServedPlacements(site.live).configure({"home": HOME})
        site.http.put("/v1/placements/home", json={"n": 2, "only_where": "price > 20"})
        body = {"placements": ["home"], "user": "ada", "record": False}
        (made,) = site.http.post("/v1/pages", json=body).json()["lists"]
    done = run("recommend", "--placement", "home", "--store", "s.db", "--for", "ada")
    assert lists_of(done.table) == {"ada": [row["item"] for row in made["items"]]}
    assert "changed in the store" in done.err


def test_the_rules_at_the_top_of_a_config_file_hold_on_the_site_too(cli):
    top = 'n = 3\nonly-where = "price > 20"\nmax-alike = 1\n'
    own = '[placements.a]\nonly-where = "stock > 0"\nmax-alike = 2\n[placements.b]\nn = 5\nmax-alike = false'
    Path("shop.toml").write_text(top + own)
    options = "--config", "shop.toml", "--items", PRODUCTS, "--store", "s.db", "-m", "popular"
    with Server(SHOP, *options) as site:
        pages = [
            site.http.post("/v1/pages", json={"placements": [name], "user": "ada"}).json()
            for name in "ab"
        ]
    for name, page, flags in [
        ("a", pages[0], ["-n", 3, "--max-alike", 2, "--only-where", "stock > 0"]),
        ("b", pages[1], ["-n", 5]),
    ]:
        plain = cli(
            "recommend", SHOP, *options[2:], "--for", "ada", "--only-where", "price > 20", *flags
        )
        batch = cli("recommend", SHOP, *options, "--for", "ada", "--placement", name)
        shown = {"ada": [row["item"] for row in page["lists"][0]["items"]]}
        assert shown == lists_of(plain.table) == lists_of(batch.table)
    Path("mail.toml").write_text('only-where = "price < 30"\nshow = "price"')
    mail = cli("recommend", SHOP, "--config", "mail.toml", *options[2:], "--placement", "b").table
    assert mail["price"].cast(float).is_between(20, 30).all(), "another file's conditions add up"
    Path("shop.toml").write_text(top + own.replace("stock", "stok"))
    assert cli("serve", SHOP, *options, "--port", 0).refuses("'a'", "stok", "stock")


def test_an_evaluation_takes_a_placements_rules_and_length(run):
    short = ["--last", 1, "--no-baselines"]
    placed = run("evaluate", "--placement", "home", *short)
    assert placed.table.equals(run("evaluate", *HOME_FLAGS, *short).table)
    cart = run("evaluate", "--placement", "cart", *short, "--cases", 50, "--report", "cart.html")
    assert set(cart.table.select("model", "n").rows()) == {("cart (together)", "3"), ("bip", "3")}
    assert "basket" in Path("cart.html").read_text()


def test_a_list_that_is_not_the_models_is_evaluated_as_its_page_shows_it(fitted):
    options = {"name": "cart", "list": "together", "n": 3, "only_where": "stock > 0"}
    found = tw.evaluate("bip", fitted.events, placement=options, last=1, cases=30, baselines=False)
    outcome = found.latest("cart (together)")
    cut = found.backtest.split(outcome.window)
    then, compared = tw.model("bip").fit(cut.past), 0
    for case, listed in enumerate(outcome.item):
        had, basket = (cut.items.text.gather(codes).to_list() for codes in cut.shown(case))
        with_it = then.together(basket, 3, as_basket=True, only_where="stock > 0", without=had)
        assert with_it["together"].equals(
            cut.past.items.text.gather(listed[: len(with_it)]), check_names=False
        )
        compared += len(with_it)
    assert compared > 60


def test_each_kind_of_list_is_evaluated_on_its_task(fitted):
    def evaluated(kind, **options):
        placement = {"name": "p", "list": kind, "repeats": True}
        with warnings.catch_warnings(action="ignore"):
            found = tw.evaluate(
                "bip", fitted.events, placement=placement, last=1, baselines=False, **options
            )
        return found.backtest.options["task"], list(found.outcomes)

    assert evaluated("similar") == ("similar", ["bip"])
    assert evaluated("similar", task="next", cases=20) == ("next", ["p (similar)", "bip"])
    assert evaluated("popular") == ("window", ["p (popular)", "bip"])
    assert evaluated("viewed", cases=20) == ("next", ["p (viewed)", "bip"])
    for kind, options in ("none", {}), ("popular", {"task": "similar"}):
        with pytest.raises(SettingError, match="placement p"):
            evaluated(kind, **options)
