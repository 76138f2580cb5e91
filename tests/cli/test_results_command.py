"""The nightly e-mail: recorded batches, their rotation, and results from exports alone."""

import pandas as pd
import polars as pl
import pytest
from shown import DAY, Site, iso, own_clock
from support import SHOP

import tidewalk as tw

EMAIL = "recommend", SHOP, "-m", "popular", "--placement", "email", "-n", 3


def pairs(finished):
    return set(finished.table.select("user", "item").rows())


def test_batches_rotate_and_previews_do_not_count(cli, url):
    rotating = *EMAIL, "--store", url, "--not-shown-within", "28d"
    with own_clock() as clock:
        first = cli(*rotating)
        preview = cli(*rotating, "--no-record")
        clock.now += DAY // 3
        second = cli(*rotating)
        assert pairs(preview) == pairs(second) and not pairs(first) & pairs(second)
        assert first.table["list"].n_unique() == first.table["user"].n_unique()
        assert "list" not in preview.table.columns
        clock.now += 29 * DAY
        assert pairs(cli(*rotating, "--no-record")) == pairs(first)
        found = cli("results", SHOP, "--store", url)
    lists = first.table["user"].n_unique() + second.table["user"].n_unique()
    assert found.table.row(0) == ("email", str(lists), "0", "0", "0.0")
    assert "Credit is not cause" in found.err
    assert "as shown. --no-record is for previews." in first.err


def lists_shown(cli, store, by="placement"):
    found = cli("results", SHOP, "--store", store, "--by", by).table
    return {key: int(count) for key, count in found.select(by, "lists").rows()}


def test_a_retry_gives_the_same_lists_and_counts_once(cli, url):
    users = [word for user in ("ada", "ben", "lena11", "nobody") for word in ("--for", user)]

    def run(*more, output="lists.csv"):
        flags = "--store", url, "--not-shown-within", "28d", "--explore", 1, *users
        assert cli(*EMAIL, *flags, *more, "-o", output).status == 0
        return pl.read_csv(output)

    with own_clock() as clock:
        sends = []
        for _ in range(2):
            sends.append(run())
            clock.now += DAY // 4
            assert run().equals(sends[-1])
            clock.now += DAY // 4
        sends += [run(output="evening.csv"), run("--send", "a"), run("--send", "b")]
        clock.now += 3 * DAY
        assert run("--send", "b", output="again.csv").equals(sends[-1])
        assert not pl.concat(sends).select("user", "item").is_duplicated().any()
        assert lists_shown(cli, url) == {"email": 4 * len(sends)}
    assert cli(*EMAIL[:4], "--send", "a").refuses("--placement")


def test_a_retry_after_a_purchase_counts_its_own_list_and_keeps_the_first_ones_credit(cli, url):
    batch = *EMAIL, "--store", url, "--for", "ada", "--for", "ben"
    with own_clock() as clock:
        first = cli(*batch).table
        clock.now += DAY // 24
        with Site(SHOP, url) as site:
            site.post("purchase", first["item"][0], user="ada", list=first["list"][0])
        second, third = cli(*batch), cli(*batch)
        assert second.out == third.out and "repeats the batch" in second.err
        assert (second.table["list"] == first["list"]).to_list() == [False] * 3 + [True] * 3
        assert cli("backup", "--store", url, "-o", "copy.db").status == 0
        expected = {first["item"][0]: 0} | dict(second.table["item"].value_counts().rows())
        for store in url, "copy.db":
            assert lists_shown(cli, store, "item") == expected
            assert cli("results", SHOP, "--store", store).table.row(0)[:4] == (
                "email",
                "2",
                "0",
                "1",
            )


def test_lists_that_are_dated_back_rotate_on_the_logs_clock(cli):
    rotating = *EMAIL, "--store", "s.db", "--not-shown-within", "28d", "--for", "nobody"
    end = tw.read(SHOP).now
    long_ago, last_week = (pairs(cli(*rotating, "--when", iso(end - d * DAY))) for d in (60, 7))
    assert long_ago == last_week and not pairs(cli(*rotating)) & last_week


def test_sales_that_only_a_newer_export_has(cli, tmp_path):
    old = pl.read_csv(SHOP).with_columns(units=1, price=2.0)
    old.write_csv("orders.csv")
    with own_clock() as clock:
        sent = cli("recommend", "orders.csv", *EMAIL[2:], "--store", "s.db").table
        (ann, tea, id), (bob, pot, _) = sent.select("user", "item", "list")[[0, 4]].rows()
        day = iso(clock.now)[:10]
        clicks = {"customer": [bob], "product_id": [pot], "order_date": [f"{day} 23:00"]}
        pl.DataFrame(clicks | {"event": "click", "list": sent["list"][4]}).write_csv("clicks.csv")
        new = {"order_id": [9001, 9002], "customer": [ann, bob], "product_id": [tea, pot]}
        new |= {"order_date": f"{day} 23:30", "units": [3, 1], "price": 4.0, "list": [id, None]}
        orders = pl.concat([old, pl.DataFrame(new)], how="diagonal_relaxed")
        asked = "results", "orders.csv", "clicks.csv", "--store", "s.db", "--value", "units * price"
        orders.write_csv("orders.csv")
        found = cli(*asked)
        assert found.table.row(0)[2:] == ("1", "2", "16.0") and "'list' has" not in found.err
        assert cli(*asked, "--by", "rank").table["value"].to_list() == ["12.0", "4.0", "0.0"]
        assert cli("export", *asked[1:], "-o", "all.csv").status == 0
        assert cli("results", "all.csv", "--store", "s.db").table.row(0)[2:] == ("1", "2", "16.0")
        orders.filter(pl.col("order_id") != 9001).write_csv("orders.csv")
        assert cli(*asked).table.row(0)[2:] == ("1", "1", "4.0")


def test_a_guests_order_that_names_a_list_and_a_model_that_remembers_values(cli):
    old = pl.read_csv(SHOP).with_columns(price=2.5)
    old.write_csv("orders.csv")
    assert (
        cli("fit", "orders.csv", "-m", "popular", "--value", "2 * price", "-o", "m.tidewalk").status
        == 0
    )
    item, id = (
        cli("recommend", "m.tidewalk", *EMAIL[4:], "--store", "s.db").table["item", "list"].row(0)
    )
    line = old[-1].with_columns(order_date=pl.lit("2026-06-25 10:00"), product_id=pl.lit(item))
    line = line.with_columns(order_id=9001, list=pl.lit(id))
    pl.concat([old[-1], line.drop("customer")], how="diagonal_relaxed").write_csv("new.csv")
    line.with_columns(order_id=9002, list=None).drop("price").write_csv("no-prices.csv")
    for batch in "new.csv", "no-prices.csv":
        assert cli("update", "m.tidewalk", batch, "--store", "s.db").status == 0
    assert cli("results", "m.tidewalk", "--store", "s.db").table.row(0)[3:] == ("1", "5.0")


def test_lists_that_could_not_be_written_are_not_recorded(cli, monkeypatch):
    def fail(batches, *_):
        list(batches)
        raise tw.DataError("The disk is full.")

    monkeypatch.setattr("tidewalk.io.write.writers.write_file", fail)
    assert cli(*EMAIL, "--store", "s.db", "-o", "lists.csv").refuses("full")
    assert cli("results", SHOP, "--store", "s.db").table.is_empty()


def test_a_log_of_impressions_rotates_with_no_store():
    rows = [("bob", item, "purchase", "2026-03-01") for item in "abc"]
    rows += [("ann", "a", "impression", "2026-01-01"), ("ann", "b", "impression", "2026-02-27")]
    fitted = tw.Popular().fit(pl.DataFrame(rows, ["user", "item", "event", "time"], orient="row"))
    assert list(fitted.recommend("ann", not_shown_within="7d")["item"]) == ["a", "c"]


def test_what_is_refused(cli):
    assert cli(*EMAIL, "--not-shown-within", "28d").refuses("--not-shown-within", "--store")
    assert cli(*EMAIL, "--explore", 4).refuses("--explore", "3 slots")
    assert cli("results", SHOP).refuses("--store")
    tw.make_store("s.db")
    assert cli("results", SHOP, "--store", "s.db", "--by", "user").refuses("--by")
    assert cli("results", SHOP, "--store", "s.db", "--at", "2026-01-01").refuses("--end")


@pytest.mark.parametrize("library", [pd, pl])
def test_python_keeps_the_library_and_the_type_of_ids(tmp_path, library):
    tw.make_store(store := tmp_path / "s.db")
    log = library.DataFrame({"user": [1, 1, 2], "item": [10, 11, 10], "time": ["2026-01-01"] * 3})
    fitted = tw.Popular().fit(tw.read(log, store=store))
    assert list(fitted.recommend(placement="email")["item"]) == [11]
    fitted.recommend(placement="email", record=False)
    fitted.recommend(placement="email")  # a retry
    found = tw.results(fitted, "item")
    assert isinstance(found, library.DataFrame)
    assert (list(found["item"]), list(found["lists"])) == ([11], [1])
    fitted.recommend(placement="email", send="next")
    assert list(tw.results(fitted)["lists"]) == [2]
