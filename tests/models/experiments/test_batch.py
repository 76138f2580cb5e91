"""Experiments on batches, from the command line and from Python."""

import time
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from serving import Service
from support import SHOP

import tidewalk as tw
from tidewalk.durations import DAY
from tidewalk.io.store.store import Store
from tidewalk.service.state.placements import ServedPlacements

PLACEMENT = "[placements.email]\nn = 4\n"
EXPERIMENT = """
[experiments.length]
placement = "email"
arms = { long = {}, short = { n = 2, because = true } }
"""


@pytest.fixture
def nightly(cli):
    def run(*more, config=PLACEMENT + EXPERIMENT, store="s.db"):
        Path("shop.toml").write_text(config)
        flags = "--config", "shop.toml", "--placement", "email", "--store", store
        return cli("recommend", SHOP, "-m", "popular", *flags, *more)

    Store("s.db").close()
    return run


def arms_in(table):
    return dict(table.select("user", "arm").unique().rows())


def people(name="length"):
    rows = tw.experiment(SHOP, name, store="s.db").rows
    return {row["arm"]: row["people"] for row in rows}


def test_a_batch_has_each_users_arm_and_the_site_agrees(nightly, cli):
    table = nightly().table
    lengths = table.group_by("user", "arm").len().select("arm", "len").unique()
    assert dict(lengths.rows()) == {"long": 4, "short": 2} and len(lengths) == 2
    assert (table["because"].is_null() == (table["arm"] == "long")).all()
    arms = arms_in(table)
    assert arms == arms_in(nightly().table) == arms_in(nightly(store="none").table)
    assert people() == dict(pl.Series(arms.values()).value_counts().rows())
    with Service(SHOP, "s.db") as service:
        for user in list(arms)[:10]:
            page = service.http.post("/v1/pages", json={"placements": ["email"], "user": user})
            assert page.json()["lists"][0]["arm"] == arms[user]
    told = cli("experiment", SHOP, "length", "--store", "s.db")
    assert told.table.columns == ["arm", "people", "measure", "mean", "lift", "low", "high"]
    assert "Nothing to compare yet" in told.err


def test_a_batch_keeps_the_arm_that_a_user_had_as_a_visitor(nightly):
    nightly("--for", "ada")
    with Service(SHOP, "s.db") as service:
        arms = {}
        for at in range(10):
            page = service.http.post(
                "/v1/pages", json={"placements": ["email"], "session": f"s{at}"}
            )
            arms[f"u{at}"] = page.json()["lists"][0]["arm"]
            service.http.post(
                "/v1/events", json={"events": [{"session": f"s{at}", "user": f"u{at}"}]}
            )
        service.live.enrolling.save()
    assert arms_in(nightly(*(word for user in arms for word in ("--for", user))).table) == arms
    assert sum(people().values()) == 11


def test_an_arms_option_beats_a_flag(nightly):
    lengths = nightly("-n", 6).table.group_by("user", "arm").len()
    assert set(lengths.select("arm", "len").rows()) == {("long", 6), ("short", 2)}


def test_the_latest_word_wins_between_the_file_and_the_store(nightly, cli):
    nightly()
    assert "arm" in nightly(config="").table  # a file that says nothing of it
    assert cli("experiment", SHOP, "length", "--store", "s.db", "--stop").status == 0
    assert "arm" not in nightly().table
    assert "arm" in nightly(config=PLACEMENT + EXPERIMENT.replace("n = 2", "n = 3")).table
    assert people("length@1") == people()
    assert "arm" not in nightly(config=PLACEMENT).table


@pytest.mark.parametrize("own", ['"price < 10"', "false"])
def test_an_arm_keeps_the_filters_at_the_top_of_the_file_on_the_site_too(nightly, own):
    products = SHOP.with_name("products.csv")
    top = f"items = '{products}'\nonly-where = 'stock > 0'\n"
    table = nightly(
        config=top + PLACEMENT + EXPERIMENT.replace("n = 2", f"only-where = {own}")
    ).table
    mailed = table.filter(arm="short")
    with Service(SHOP, "s.db", items=products) as service:
        ServedPlacements(service.live).configure({}, {"only_where": ["stock > 0"]})
        page = {"placements": ["email"], "user": mailed["user"][0]}
        shown = service.http.post("/v1/pages", json=page).json()["lists"][0]["items"]
    sold_out = set(pl.read_csv(products).filter(stock=0)["product_id"])
    assert shown and not sold_out & {*mailed["item"], *(row["item"] for row in shown)}


@pytest.mark.parametrize(("kind", "name"), [("placement", "email"), ("experiment", "length")])
def test_a_table_in_the_singular_is_refused(nightly, kind, name):
    config = (PLACEMENT + EXPERIMENT).replace(f"[{kind}s.", f"[{kind}.")
    assert nightly(config=config).refuses(f"must be [{kind}s.{name}]")


def test_the_verdict_takes_its_log_from_the_config_file_or_a_new_shops_store(nightly, cli):
    nightly(config=f"source = '{SHOP}'\nstore = 's.db'\n{PLACEMENT}{EXPERIMENT}")
    found = cli("experiment", "length", "--config", "shop.toml").table
    assert {arm: int(count) for arm, count in found.select("arm", "people").rows()} == people()
    assert cli("experiment", SHOP, "--store", "s.db").refuses("and then the experiment's name")

    new_shop = "--items", SHOP.with_name("products.csv"), "--store", "new.db"
    with Service(None, "new.db", items=new_shop[1]) as service:
        arms = {"long": {}, "short": {"n": 2}}
        service.http.put("/v1/experiments/length", json={"placement": "home", "arms": arms})
        service.http.post("/v1/pages", json={"placements": ["home"], "user": "ann"})
        sale = {"user": "ann", "item": "P101", "kind": "purchase"}
        service.http.post("/v1/events", json={"events": [sale]})
        service.http.get("/v1/experiments/length")
    assert "after 1 person" in cli("experiment", "length", *new_shop).err


def test_a_broken_arm_starts_nothing(nightly, cli):
    config = PLACEMENT + EXPERIMENT.replace("n = 2", 'boost = "nothing_such"')
    assert nightly(config=config).refuses("arm 'short'")
    assert cli("experiment", SHOP, "length", "--store", "s.db").refuses("None has been started")
    assert cli("experiment", SHOP, "length", "--store", "none").refuses("--store")


def test_python_starts_one_and_reads_it_from_an_export_with_dates_and_prices(tmp_path, monkeypatch):
    noon = int(datetime(2026, 3, 10, 12, tzinfo=UTC).timestamp() * 1e6)
    monkeypatch.setattr(time, "time_ns", lambda: noon * 1000)
    store, users = tmp_path / "s.db", [f"u{at}" for at in range(200)]
    Store(store).close()
    rows = [(user, f"i{at % 9}", f"2026-03-0{1 + at % 9}", 99.0) for at, user in enumerate(users)]

    def export(**options):
        table = pl.DataFrame(rows, ["user", "item", "date", "price"], orient="row")
        table.write_csv(tmp_path / "orders.csv")
        return tw.read(tmp_path / "orders.csv", store=store, **options)

    arms = {"mail": {}, "quiet": {"list": "none"}}
    tw.experiment(export(), "worth", placement="email", arms=arms)
    mailed = tw.Popular().fit(export()).recommend(placement="email")["user"].unique().sort()
    rows += [(user, "new", "2026-03-10", 30.0 + at % 3) for at, user in enumerate(mailed[:60])]
    monkeypatch.setattr(time, "time_ns", lambda: (noon + DAY) * 1000)
    found = tw.experiment(export(value="price"), "worth")
    assert found.winner == "mail" and not found.notes
    assert found.to_frame("pandas").set_index(["arm", "measure"])["mean"].to_dict() == {
        ("mail", "buyers"): 60 / len(mailed),
        ("quiet", "buyers"): 0,
        ("mail", "value"): 60 * 31 / len(mailed),
        ("quiet", "value"): 0,
    }
    assert tw.experiment(export(), "worth").notes == [
        "No event has a value, so value counts purchases."
    ]
