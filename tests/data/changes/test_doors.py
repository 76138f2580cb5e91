"""Exports, posted events, item tables and erasures agree: one case for each way that they did not."""

import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from serving import Service
from support import ROOT

import tidewalk as tw

START = datetime(2024, 3, 1, tzinfo=UTC)
ROW = pl.int_range(pl.len())
ORDERS = pl.DataFrame(
    [
        (f"o{k}", f"u{k % 20}", f"i{k * 7 % 31}", START + timedelta(hours=k), 3, "paid")
        for k in range(300)
    ],
    ["order_id", "user", "item", "time", "quantity", "status"],
    orient="row",
)
ITEMS = pl.DataFrame({"item": [f"i{k}" for k in range(31)], "category": "tea", "stock": 5})


def edited(table, row, **cells):
    return table.with_columns(
        pl.when(row == ROW).then(pl.lit(v)).otherwise(n).alias(n) for n, v in cells.items()
    )


def counting(log):
    return sorted(getattr(log, "events", log).to_frame().select("time", "user", "item").rows())


def at(hours, **more):
    return (START + timedelta(hours=hours, **more)).isoformat()


def post(service, *events):
    answer = service.http.post("/v1/events", json={"events": events})
    assert answer.status_code == 200, answer.text
    return answer.json()


@pytest.fixture
def orders(cli):
    ORDERS.write_csv("orders.csv")
    ITEMS.write_csv("items.csv")
    return "orders.csv"


@pytest.mark.parametrize("without", [(), ("order_id",)])
@pytest.mark.parametrize(
    "cells",
    [{"quantity": 0}, {"item": "i1"}, {"user": "u1"}, {"time": START + timedelta(hours=50.5)}],
)
def test_an_update_on_the_whole_table_equals_a_fit(without, cells, caplog):
    caplog.set_level("INFO", "tidewalk")
    newer = edited(ORDERS, 50, **cells).filter(ROW != 90).drop(without)
    fitted = tw.Popular().fit(ORDERS.drop(without))
    assert counting(fitted.update(newer)) == counting(tw.read(newer))
    assert "1 row changed, and 1 row that it lacks dropped" in caplog.text
    assert len(fitted.update(newer, add_only=True).events) == len(tw.read(newer)) + 1


def test_a_rating_that_was_edited_is_no_dislike():
    ratings = ORDERS.select("user", "item", "time", rating=4 + ROW % 2)
    assert len(tw.Popular().fit(edited(ratings, 50, rating=1)).update(ratings).events) == 300


def test_a_re_export_that_lacks_many_rows_is_refused():
    fitted, fewer = tw.Popular().fit(ORDERS), ORDERS.filter(ROW % 10 != 5)
    with pytest.raises(tw.DataError, match=r"lacks 30 of the 298.*`add_only=True`.*`force=True`"):
        fitted.update(fewer)
    assert [len(fitted.update(fewer, **{way: True}).events) for way in ("add_only", "force")] == [
        300,
        270,
    ]
    assert (
        len(fitted.update(ORDERS.filter(ROW % 3 == 0)).events) == 300
    )  # too few to be a re-export


def test_other_sources_and_kinds_are_left_alone(tmp_path):
    log = ORDERS.select(
        "user",
        "item",
        "time",
        event=pl.when(ROW % 50 == 9).then(pl.lit("view")).otherwise(pl.lit("buy")),
    )
    till = log.filter(ROW % 60 == 7).with_columns(pl.col("time") + timedelta(minutes=20), till=1)
    tw.Popular().fit([log, till]).save(tmp_path / "m")
    assert len(tw.load(tmp_path / "m").update(log.filter(event="buy")).events.rows) == 305


def test_an_export_that_gains_a_column_goes_on_correcting_the_log():
    wider = ORDERS.with_columns(note=pl.lit("none"))
    corrected = edited(wider, 50, item="i1").filter(ROW != 70)
    fitted = tw.Popular().fit(ORDERS).update(wider)
    assert counting(fitted) == counting(tw.read(ORDERS))
    assert counting(fitted.update(corrected)) == counting(tw.read(corrected))


@pytest.mark.parametrize("status", ["refunded", "cancelled"])
@pytest.mark.parametrize("older", [ORDERS, ORDERS[:-5], ORDERS[50:51]])
def test_an_older_export_does_not_undo_a_refund(tmp_path, status, older):
    newer = edited(ORDERS, 50, status=status)
    tw.Popular().fit(ORDERS).update(newer).save(tmp_path / "m")
    fitted = tw.load(tmp_path / "m").update(older)
    assert counting(fitted) == counting(tw.read(newer))
    assert (
        len(
            fitted.update(
                pl.concat([ORDERS, edited(ORDERS[:1], 0, time=START + timedelta(20), order_id="x")])
            ).events
        )
        == 301
    )


@pytest.mark.parametrize(
    ("status", "later", "left"),
    [("paid", 1, 300), ("paid", 301, 301), ("cancelled", 1, 299), ("refunded", -9, 299)],
)
def test_a_posted_purchase_and_its_exported_line_are_one(orders, url, status, later, left):
    with Service(orders, url) as service:
        post(
            service,
            {"user": "u10", "item": "i9", "time": at(50, seconds=later), "kind": "purchase"},
        )
    edited(ORDERS, 50, status=status).write_csv(orders)
    assert len(tw.read(orders, store=url)) == left


def test_a_posted_refund_and_a_refunded_line_take_back_one_purchase(orders):
    edited(edited(ORDERS, 70, item="i9"), 50, status="refunded").write_csv(orders)
    with Service(orders) as service:
        post(
            service,
            {"user": "u10", "item": "i9", "time": at(400), "kind": "refund", "order": "o50"},
        )
        assert "i9" in service.items("u10", n=99, repeats=True)
    assert len(tw.read(orders)) == 299


def test_a_return_of_one_unit_of_three_does_not_bar_the_item(orders):
    with Service(orders) as service:
        for count, event in enumerate([{"kind": "refund", "quantity": 1}, {"quantity": -2}]):
            post(service, {"user": "u10", "item": "i9", "time": at(400 + count)} | event)
            for _ in range(2):
                assert ("i9" in service.items("u10", n=99, repeats=True)) == (not count)
                service.live.rebuild()


def test_an_event_needs_no_time_and_an_id_makes_it_safe_to_retry(orders, url):
    event = {"user": "new", "item": "i1", "id": "e1"}
    with Service(orders, url) as service:
        answer = post(service, event, event, {"user": "new", "item": "i2", "kind": "cancelled"})
        assert answer == {"accepted": 3, "new": 2, "ignored": 1}
        assert (post(service, event)["new"], post(service, event | {"id": "e2"})["new"]) == (0, 1)
        assert service.history("new") == ["i1", "i1"]
        service.erase("new")
        assert post(service, event)["new"] == 0
        for bad in {"user": "a"}, {"user": "a", "session": "s", "kind": "view"}:
            assert service.http.post("/v1/events", json={"events": [bad]}).status_code == 422


def test_a_strangers_event_in_a_reused_session_is_nobody_elses(orders):
    with Service(orders) as service:
        post(
            service,
            *(
                {"user": f"v{k}", "session": "1", "item": "i1", "time": at(300 + 3 * k)}
                for k in range(3)
            ),
        )
        post(service, {"session": "1", "item": "i2", "time": at(301)})
        assert service.history("v1") == service.history("v0") == ["i1"]
        service.erase("v1")
    assert tw.read(orders).to_frame().filter(session="1")["item"].to_list() == ["i1", "i2", "i1"]


def test_a_session_that_is_idle_for_a_day_is_no_longer_its_users(orders, monkeypatch):
    def shows_u1():
        return "i7" not in [
            one["item"] for one in service.get("/v1/sessions/s/recommendations", n=99)["items"]
        ]

    with Service(orders) as service:
        post(service, {"user": "u1", "session": "s"})
        assert shows_u1()
        later = time.time_ns() + 25 * 3600 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: later)
        assert not shows_u1()
        post(service, {"session": "s", "item": "i0", "kind": "view"})
        for _ in range(2):
            assert not shows_u1() and len(service.history("u1")) == 15
            service.live.rebuild()


def test_the_e_mail_sees_what_the_site_was_told(orders, cli):
    with Service(orders) as service:
        service.erase("u1")
        service.http.put("/v1/items/i3", json={"hidden": True})
        post(
            service,
            {"user": "u2", "session": "s"},
            {"session": "s", "item": "=i4", "kind": "view", "value": 2.5},
        )
    run = cli("recommend", orders, "-m", "popular")
    assert (
        "Using the store" in run.err
        and "u1" not in run.table["user"]
        and "i3" not in run.table["item"]
    )
    assert "u1" in cli("recommend", orders, "-m", "popular", "--store", "none").table["user"]
    assert cli("describe", orders, "--store", "typo.db").refuses("no store")
    for command in "describe", "together --of i1", "evaluate -m popular --no-baselines":
        name, *flags = command.split()
        assert "Traceback" not in cli(name, orders, *flags).err
    for name in "merged.csv", "merged.csv", "merged.parquet", "merged.jsonl":
        assert cli("export", orders, "-o", name).status == 0
        for store in None, "none":
            assert_frame_equal(
                tw.read(name, store=store).to_frame(),
                tw.read(orders).to_frame(),
                check_column_order=False,
            )


@pytest.mark.parametrize("flags", [(), ("--store", "none")])
def test_a_removed_user_stays_out_everywhere(orders, cli, flags):
    for name in "a", "b":
        assert cli("fit", orders, "-m", "popular", "-o", name).status == 0
    assert cli("remove", "a", "--user", "u1", *flags).status == 0
    assert "u1" not in cli("recommend", "a", "--newer", orders).table["user"]
    assert ("u1" in tw.load("b").events.users.text) == bool(flags)
    assert cli("fit", orders, "-m", "popular", "-o", "a", *flags).status == 0
    tw.Popular().fit(ORDERS).save("a")
    assert "u1" not in tw.load("a", store="none").events.users.text
    with Service("a") as service:
        assert post(service, {"user": "u1", "item": "i1", "time": at(5)})["new"] == 0
    assert "u1" not in tw.read(orders).users.text


def test_a_model_that_must_learn_again_after_an_erasure_takes_every_command(orders, cli):
    assert cli("fit", orders, "-o", "a").status == 0
    shutil.copy("a", "b")
    assert cli("remove", "b", "--user", "u1").status == 0
    assert len(set(cli("recommend", "a").table["user"])) == 19
    assert cli("remove", "a", "--user", "u2").status == 0
    assert {"u1", "u2"}.isdisjoint(tw.load("a", store="none").events.users.text)


def test_an_item_leaves_the_category_that_its_events_have():
    def tagged(log, tag):
        return set(tw.Popular().fit(log).recommend("new", 99, tagged=tag)["item"])

    log = ORDERS.with_columns(category=pl.lit("tea"))
    moved = tw.read(log, items=edited(ITEMS, 1, category="mugs"))
    assert (tagged(moved, "mugs"), len(tagged(moved, "tea"))) == ({"i1"}, 30)
    other_words = tw.read(log, items=ITEMS.with_columns(category=pl.lit("loose")))
    assert len(tagged(other_words, "tea") & tagged(other_words, "loose")) == 31


def test_a_new_table_never_brings_back_a_value_from_before_a_put(orders, url):
    def stock(table):
        return tw.read(orders, store=url, items=table).catalogue.attributes["stock"].min()

    with Service(orders, url, items=ITEMS) as service:
        assert service.http.put("/v1/items/i1", json={"attributes": {"stock": 0}}).is_success
    assert [stock(ITEMS), stock(edited(ITEMS, 1, stock=2)), stock(ITEMS)] == [0, 2, 2]


def test_an_item_table_is_the_whole_catalogue_for_its_columns():
    fitted = tw.Popular().fit(tw.read(ORDERS, items=ITEMS))
    for newer, listed in (
        (ITEMS[1:], False),
        (ITEMS[1:].drop("category"), False),
        (ITEMS[1:9], True),
    ):
        found = fitted.update(items=newer).recommend("new", 99, only_where="stock > 0")
        assert ("i0" in found["item"]) == listed
    assert fitted.update(items=ITEMS[1:]).events.item_table.equals(
        ITEMS.pipe(lambda t: tw.read(ORDERS, items=t[1:]).item_table)
    )


def test_a_put_holds_until_a_new_table_arrives(orders, url):
    def item(table):
        with Service(orders, url, items=table) as service:
            found = service.get("/v1/items/i1")
            return found["attributes"]["stock"], found["tags"], found["hidden"]

    with Service(orders, url, items=ITEMS) as service:
        bodies = [
            {"item": "i1", "attributes": {"stock": 0, "category": "mugs"}, "hidden": True},
            {"item": "x", "title": "X"},
        ]
        assert service.http.post("/v1/items", json={"items": bodies}).json() == {
            "stored": 2,
            "new": 1,
        }
        assert service.http.delete("/v1/items/i2").status_code == 200
        cleared = service.get("/v1/items/i2")
        assert (cleared["hidden"], cleared["tags"], cleared["attributes"]["stock"]) == (
            True,
            [],
            None,
        )
    assert item(ITEMS.reverse()) == (0, ["mugs"], True)
    assert item(edited(ITEMS, 9, stock=1)) == item(ITEMS) == (5, ["tea"], True)


def test_keep_leaves_old_events_out_and_the_service_deletes_them(orders, url):
    with Service(orders, url) as service:
        post(service, *({"user": "new", "item": "i1", "time": at(hours)} for hours in (1, 290)))
    assert len(tw.read(orders, store=url, keep="2d")) == 50
    with Service(orders, url, keep="2d") as service:
        assert len(service.live.store.contents().events) == len(service.history("new")) == 1
    assert len(tw.Popular().fit(tw.read(ORDERS[:200], keep="2d")).update(ORDERS).events) == 49


def test_reading_leaves_an_older_store_as_it_is(tmp_path):
    store = Path(shutil.copy(ROOT / "tests/fixtures/schema-2.sqlite", tmp_path / "old.db"))
    events = tw.load(ROOT / "tests/fixtures/format-2-graph.tidewalk", store=store).events
    assert (
        "zed" in events.users.text
        and "u7" not in events.users.text
        and events.catalogue.hidden == {"i7"}
    )
    assert b"tidewalk_feeds" not in store.read_bytes()


def test_with_no_store_no_database_library_is_imported(orders):
    program = (
        f"import sys, tidewalk; tidewalk.read({orders!r}); assert 'sqlalchemy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_removed_posted_event_stays_out_when_its_export_comes(orders, cli):
    assert cli("fit", orders, "-m", "popular", "-o", "m").status == 0
    event = {"user": "u1", "item": "new", "time": at(300), "kind": "purchase"}
    with Service("m") as service:
        post(service, event)
    pl.DataFrame([event]).drop("kind").write_csv("gone.csv")
    assert "Removed 1 event." in cli("remove", "m", "--events", "gone.csv").err
    row = ORDERS[-1].with_columns(
        pl.col("time") + timedelta(minutes=62),
        order_id=pl.lit("o300"),
        user=pl.lit("u1"),
        item=pl.lit("new"),
    )
    pl.concat([ORDERS, row]).write_csv(orders)
    for _ in range(2):
        assert counting(tw.load("m")) == counting(tw.read(ORDERS))
        assert "removed are skipped: 1." in cli("update", "m", orders).err
    assert "put back" in cli("update", "m", "gone.csv").err
    assert len(tw.load("m").events) == len(ORDERS) + 1


def test_a_log_in_is_exported_once_however_often_the_export_is_read_back(orders, cli):
    assert cli("fit", orders, "-m", "popular", "-o", "m").status == 0
    with Service("m") as service:
        post(service, *({"user": "u1", "session": name, "time": at(300)} for name in "ab"))
    for source, output in pairwise(["m", "a.csv", "b.csv", "c.csv"]):
        assert cli("export", source, "--store", "m.events.db", "-o", output).status == 0
        log_ins = pl.read_csv(output).filter(tidewalk_role="log-in")
        assert sorted(log_ins["session"]) == ["a", "b"]


def test_ids_that_csv_output_guards_are_read_back_as_they_were(cli):
    user, item = pl.format("+{}@example.org", "user"), pl.format("={}", "item")
    ORDERS.with_columns(user=user, item=item).write_parquet("log.parquet")
    recommend = "recommend", "log.parquet", "-m", "bip", "--repeats"
    cli(*recommend, "--holdout", "50%", "-o", "sent.csv")
    everyone = cli(*recommend).out.splitlines()
    for name in "sent.csv", "sent.holdout.csv":
        again = cli(*recommend, "--for-file", name)
        assert "not in the log" not in again.err
        assert {line.split(",")[0] for line in again.out.splitlines()} < {
            line.split(",")[0] for line in everyone
        }
    assert len(cli(*recommend, "--only-file", "sent.csv").out.splitlines()) > 1
    users = pl.DataFrame({"user": ["+u1@example.org"], "motto": ["=)"]})
    users.write_parquet("users.parquet")
    cli(
        "export",
        "log.parquet",
        "--users",
        "users.parquet",
        "-o",
        "a.csv",
        "--users-output",
        "b.csv",
    )
    assert tw.read("a.csv", users="b.csv").user_table.rows() == users.rows()


def test_a_lone_line_with_no_order_is_added_and_named(caplog):
    caplog.set_level("INFO", "tidewalk")
    log = ORDERS.drop("order_id", "status")
    fitted, line = tw.Popular().fit(log), edited(log, 50, quantity=5)[50]
    assert counting(fitted.update(line)) == counting(tw.read(pl.concat([log, line])))
    assert "1 new row with the user, item and time of" in caplog.text
    caplog.clear()
    assert len(fitted.update(edited(log, 50, quantity=5)[49:51]).events) == len(log)
    assert len(fitted.update(edited(log, 50, quantity=-1)[50]).events) == len(log)
    assert "new row with" not in caplog.text
