"""Models of format 2 and a store of schema 2, as the release wrote them, open whole.

The models are prepared, and share one log: 40 users' views, purchases, refunds and dislikes in
sessions and orders, with e-mails, follows and an item table. The user u3 was removed from both.
The store was served with the graph, and has packed its first eight changes into a block.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
import sqlalchemy as sql
from databases import engine_of, execute
from serving import Service
from stores import keyless_tables, new_role, only_postgres
from support import ROOT, SHOP

import tidewalk as tw
from tidewalk.io.store.store import Store

DATA = ROOT / "tests" / "fixtures"
AUTO, GRAPH = DATA / "format-2-auto.tidewalk", DATA / "format-2-graph.tidewalk"
STORE = DATA / "schema-2.sqlite"


@pytest.fixture(params=["as written", "saved again"])
def load(request, tmp_path):
    def saved_again(path):
        tw.load(path).save(tmp_path / path.name)
        return tw.load(tmp_path / path.name)

    return tw.load if request.param == "as written" else saved_again


@pytest.mark.parametrize("path", [AUTO, GRAPH], ids=["auto", "graph"])
def test_a_model_keeps_its_events_and_items(load, path):
    events = load(path).events
    counted = events.to_frame()
    assert len(events.rows.time) == 1251  # with refunds, dislikes and what they undid
    assert dict(counted["kind"].value_counts().rows()) == {"view": 792, "purchase": 332}
    distinct = counted.select(pl.n_unique("user", "item", "session", "basket"))
    assert distinct.row(0) == (40, 24, 399, 238)
    assert (counted["strength"].sum(), events.session_gap) == (2452, 20 * 60 * 10**6)
    roles = {"view": "interest", "purchase": "goal", "refund": "return", "dislike": "against"}
    assert events.roles == roles
    table = events.item_table
    described = "title", "group", "tags", "@price", "@stock", "@organic", "@brand", "@launched"
    assert len(table) == 25
    assert table.filter(item="i8").select(described).row(0) == (
        *("Café no. 8", "g4", ["coffee", "drink"]),
        *(Decimal("11.90"), 3, True, "A", date(2026, 1, 13)),
    )


@pytest.mark.parametrize("path", [AUTO, GRAPH], ids=["auto", "graph"])
def test_a_model_keeps_its_erasures_other_names_and_way_of_reading(path, tmp_path):
    (feed := tmp_path / "feed.csv").write_text(
        "time,customer_id,email,session_id,order_id,event_type,product_id,quantity\n"
        "2026-05-26 10:00,u3,u3@example.com,t1,p1,purchase,i1,1\n"
        "2026-05-26 11:00,,u5@example.com,t2,p2,purchase,i2,1\n"
    )
    events = tw.load(path).update(feed).events.to_frame()
    assert events[1124:].select("user", "item", "strength").rows() == [("u5", "i2", 5)]


def test_a_re_export_deletes_only_rows_that_it_is_known_to_have_brought(tmp_path):
    web = pl.read_csv(SHOP)
    till = web[100:120].select("order_date", "product_id", customer=pl.lit("till"))
    merged = tw.read(pl.concat([web, till], how="diagonal"))
    unlabelled = replace(merged, reading=replace(merged.reading, source=""))  # as in format 2

    web = web.with_columns(web["product_id"].scatter(300, "corrected"))
    once = tw.BIP().fit(unlabelled).update(web)
    assert len(once.events) == len(web) + 20
    once.save(tmp_path / "shop.tidewalk")
    twice = tw.load(tmp_path / "shop.tidewalk").update(pl.concat([web[:500], web[503:]]))
    assert len(twice.events) == len(web) + 20 - 3


def test_the_graph_gives_the_lists_that_it_gave(load):
    fitted = load(GRAPH)
    assert str(fitted.model) == "tcstg:half_life=14d,trust=0.3"
    lists = fitted.recommend(["u1", "zoe"], n=3)  # zoe is only in the follows table
    assert lists["item"].to_list() == ["i21", "i10", "i19", "i15", "i9", "i14"]
    scores = [0.025379, 0.011600, 0.006764, 0.061897, 0.061740, 0.019283]
    assert lists["score"].to_list() == pytest.approx(scores, rel=1e-3)


def test_auto_keeps_its_horizon_and_does_both_jobs(load):
    fitted = load(AUTO)
    assert "17d" in str(fitted.learnt)
    for repeats in False, True:
        lists = fitted.recommend(n=1, repeats=repeats, because=True)
        assert lists["source"].to_list() == ["model"] * 39
    # Each user chose among eight items, by the remainder of their number.
    taste = lists["user"].str.slice(1).cast(int) % 3
    assert (lists["item"].str.slice(1).cast(int) // 8 == taste).mean() > 0.9


@pytest.fixture
def old(url):
    """The released store. For PostgreSQL, its tables, keys and rows are copied from the file."""
    if url.startswith("sqlite"):
        shutil.copy(STORE, url.removeprefix("sqlite:///"))
        return url
    file, tables = engine_of(f"sqlite:///{STORE.as_uri()}?immutable=1&uri=true"), sql.MetaData()

    @sql.event.listens_for(tables, "column_reflect")
    def for_any_database(inspector, table, column):
        column |= {"type": column["type"].as_generic(), "autoincrement": False}

    tables.reflect(file)
    with file.connect() as source, engine_of(url).begin() as target:
        tables.create_all(target)
        for table in tables.sorted_tables:
            target.execute(table.insert(), source.execute(table.select()).mappings().all())
    return url


def assert_whole(url):
    with Service(GRAPH, url, model=None) as service:
        history = service.get("/v1/users/zed/events")["events"]
        assert [(event["item"], event["role"]) for event in history] == [
            ("i8", "against"),
            ("i3", "return"),
            ("i3", "goal"),
            ("i2", "goal"),
            ("i1", "interest"),  # before the log-in
        ]
        assert service.history("新しい") == ["café☕"]
        events = service.fitted.events.to_frame()
        assert events.filter(session="visit-2")["item"].to_list() == ["i4"]
        assert events.filter(user="zed", item="i2")["strength"].to_list() == [2.5]
        assert "gift" in service.get("/v1/items/i2")["tags"]

        item = service.get("/v1/items/i1")
        assert (item["title"], item["tags"]) == ("Renamed", ["x"])
        assert (item["attributes"]["stock"], item["attributes"]["price"]) == (0, 9.5)
        assert service.get("/v1/items/café☕")["attributes"]["organic"] is True
        assert service.live.hidden == {"i7"}

        assert not {"gone", "u7"} & set(events["user"])
        assert "visit-3" not in events["session"]
        again = [(user, "i3", "2026-05-26T10:02:00Z") for user in ("zed", "gone", "u7")]
        assert service.send(*again).json() == {"accepted": 3, "new": 0, "ignored": 0}
    with pytest.raises(tw.DataError, match="another log"):
        Service(SHOP, url)


def test_the_store_opens_whole_and_gains_a_key(old):
    assert keyless_tables(old) == ["tidewalk_head"]
    assert_whole(old)
    assert keyless_tables(old) == []
    assert_whole(old)


@only_postgres
def test_the_store_opens_in_a_published_database(old):
    execute(old, "CREATE PUBLICATION everything FOR ALL TABLES")
    assert_whole(old)


@only_postgres
def test_a_role_that_cannot_migrate_still_reads(old):
    with new_role(old) as limited:
        assert "zed" in tw.load(GRAPH, store=limited).events.users.text


@only_postgres
def test_replicas_that_start_together_add_one_key(old, caplog):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Store(old).close(), range(4)))
    assert (keyless_tables(old), caplog.text) == ([], "")


def test_the_store_is_a_backup_too(url, cli, tmp_path):
    shutil.copy(STORE, "old.db")
    assert cli("restore", "old.db", "--store", url).status == 0
    assert_whole(url)
    assert (tmp_path / "old.db").read_bytes() == STORE.read_bytes()
