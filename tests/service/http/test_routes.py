"""Reads, freshness and guards of the HTTP service."""

import asyncio
import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import polars as pl
import pytest
from serving import Server, Service, eventually
from starlette.exceptions import HTTPException
from support import SHOP, frame, log

import tidewalk as tw
from tidewalk.service.http.queues import Queue

HIKING = [f"P{code}" for code in range(141, 149)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With no rebuilds, so that every change is served from the overlay."""
    with Server(
        shutil.copy(SHOP, tmp_path_factory.mktemp("shop")), "--rebuild-every", "1d"
    ) as running:
        yield running


def test_reads_equal_the_library(server, shop):
    fitted = tw.Auto().fit(shop)
    expected = fitted.recommend(
        "ben", 3, offset=1, tagged=["tea", "coffee"], without=["P102"], because=True
    )
    answer = server.get(
        "/v1/users/ben/recommendations",
        n=3,
        offset=1,
        tagged=["tea", "coffee"],
        without="P102",
        because=True,
    )
    assert answer["items"] == [
        row | {"reason_facts": json.loads(row["reason_facts"])}
        for row in expected.drop("user").to_dicts()
    ]
    lists = server.http.post(
        "/v1/recommendations", json={"users": ["ben", "nobody"], "n": 2}
    ).json()["lists"]
    assert [[slot["item"] for slot in one["items"]] for one in lists] == [
        server.items("ben", n=2),
        server.items("nobody", n=2),
    ]
    visit = server.http.post(
        "/v1/visitors/recommendations", json={"items": ["P101"], "tags": ["tea"]}
    ).json()
    assert visit["items"] == fitted.visitor(["P101"], ["tea"]).recommend().to_dicts()
    assert [
        slot["item"] for slot in server.get("/v1/items/P101/similar")["items"]
    ] == fitted.similar("P101")["similar"].to_list()
    assert [
        slot["user"] for slot in server.get("/v1/items/P101/audience", n=5)["users"]
    ] == fitted.audience("P101", 5)["user"].to_list()
    rules = {"repeats": True, "active_within": "20d", "holdout": "30%"}
    told = server.get("/v1/items/P101/audience", **rules)["users"]
    assert [slot["user"] for slot in told] == fitted.audience("P101", **rules)["user"].to_list()
    held = server.get("/v1/items/P101/audience", n=9, holdout="40%", control=True)["users"]
    control = fitted.control_audience("P101", 9, holdout="40%")["user"].to_list()
    assert [slot["user"] for slot in held] == control != []
    assert sum(
        row["share"] for row in server.get("/v1/users/ben/explanations", item="P101")["shares"]
    ) == pytest.approx(1)
    assert len(server.get("/v1/popular")["items"]) == 10
    assert server.http.get("/v1/items/none/similar").status_code == 404


@pytest.mark.parametrize(
    "user", ["ada", "new/user with spaces", "新しい?#%", "a/recommendations", "a/events", "%2F"]
)
def test_the_very_next_list_reflects_an_event(server, user):
    path = quote(user, safe="")

    def hiking_ranks():
        return sum(
            rank
            for rank, item in enumerate(server.items(path, n=99, without=HIKING[:2]))
            if item in HIKING
        )

    before = hiking_ranks()
    assert server.send((user, HIKING[0]), (user, HIKING[1])).json() == {
        "accepted": 2,
        "new": 2,
        "ignored": 0,
    }
    assert not set(HIKING[:2]) & set(server.items(path, n=99))
    assert hiking_ranks() < before
    assert server.get(f"/v1/users/{path}/events")["events"][0]["item"] in HIKING
    assert server.send((user, HIKING[0])).json() == {"accepted": 1, "new": 0, "ignored": 0}
    assert user not in [
        slot["user"] for slot in server.get(f"/v1/items/{HIKING[0]}/audience")["users"]
    ]


def test_hidden_items_and_new_titles_count_at_once(server):
    first, second, *_ = server.items("cleo")
    server.http.put(f"/v1/items/{first}", json={"hidden": True})
    server.http.put(f"/v1/items/{second}", json={"title": "Renamed"})
    assert server.get("/v1/users/cleo/recommendations")["items"][0]["title"] == "Renamed"
    for path in ("/v1/popular", "/v1/items/P164/similar"):
        assert first not in [slot["item"] for slot in server.get(path, n=99)["items"]]
    server.http.put(f"/v1/items/{first}", json={"hidden": False})
    assert server.items("cleo")[0] == first


@pytest.mark.parametrize(
    "bad",
    [
        ("x", "P101", "2099-01-01T00:00:00"),
        ("x", "P101", 0),
        ("x", "P101", "soon"),
        (" ", "P101"),
        ("x", None),
        ("x\0", "P101"),
        ("\ud800", "P101"),
        ("x" * 300, "P101"),
        (True, "P101"),
        ("x", 1.5),
    ],
)
def test_a_batch_with_one_bad_event_stores_nothing(server, bad):
    assert server.send(("careful", "P101"), bad).status_code == 422
    assert server.get("/v1/users/careful/events")["events"] == []


def test_a_second_value_never_replaces_the_first(server):
    answer = server.http.get("/v1/users/ada/recommendations?boost=2&boost=3")
    assert answer.status_code == 422
    assert "boost takes one value" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("DELETE", "/v1/users/ben/events"),
        ("DELETE", "/v1/users/ben/recommendations"),
        ("DELETE", "/v1/users/ben/"),
        ("DELETE", "/v1/users/ben/evnts"),
        ("PUT", "/v1/items/P101/similar"),
        ("PUT", "/v1/items/P101/hidden"),
        ("GET", "/v1/users/ben%2Fevents"),
        ("GET", "/v1/users/ben/events/recommendations"),
        ("GET", "/v1/users/ben/events/explanations"),
        ("GET", "/v1/items/P101%2Fsimilar"),
        ("GET", "/v1/items/P101%2Faudience"),
    ],
)
def test_part_of_a_path_is_never_taken_for_part_of_an_id(server, method, path):
    assert server.http.request(method, path, json={"hidden": True}).status_code in (404, 405)


def test_an_id_with_a_slash_can_be_erased(server):
    server.send(("ben/events", "P101"))
    server.erase("ben%2Fevents")
    assert server.history("ben%2Fevents") == []
    assert server.history("ben")


def test_describing_an_item_says_whether_it_is_new(tmp_path):
    (tmp_path / "items.csv").write_text("item,title\nlisted,Listed\nP102,Beans\n")
    with Service(SHOP, tmp_path / "store.db", items=tmp_path / "items.csv") as service:
        service.send(("zed", "sent"))
        answers = [
            service.http.put(f"/v1/items/{item}", json={"hidden": True}).json()["new"]
            for item in ("P101", "listed", "sent", "typo", "typo")
        ]
    assert answers == [False, False, False, True, False]


def test_errors_name_parameters_and_not_flags(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,time\nann,tea,2026-01-01\n")
    with Service(tmp_path / "log.csv") as service:
        for query, words in [
            ("sold_within=5", "sold_within must be"),
            ("max_alike=1", "max_alike needs groups or titles"),
            ("tagged=tea", "tagged needs tags"),
            ("new_items=true", "item table"),
        ]:
            detail = service.http.get(f"/v1/popular?{query}").json()["detail"]
            assert words in detail and "--" not in detail
        assert "not '--soon'" in service.http.get("/v1/popular?sold_within=--soon").text


def test_limits(server):
    assert server.send(*[("x", "P101")] * 10_001).status_code == 422
    assert server.http.post("/v1/events", content=b" " * 5 * 2**20).status_code == 413
    assert server.http.post("/v1/events", content=iter([b" " * 2**20] * 5)).status_code == 413
    for query in ("n=1001", "n=0", "witout=P101", "sold_within=5"):
        assert server.http.get(f"/v1/users/ada/recommendations?{query}").status_code == 422


def test_a_full_queue_refuses():
    async def overload():
        queue, release = Queue(1, 2), threading.Event()
        waiting = [asyncio.create_task(queue.answer(release.wait)) for _ in range(3)]
        await asyncio.sleep(0)
        with pytest.raises(HTTPException, match="503"):
            await queue.answer(list)
        release.set()
        await asyncio.gather(*waiting)
        return (await queue.answer(list)).body

    with ThreadPoolExecutor(1) as own_loop:
        assert own_loop.submit(asyncio.run, overload()).result() == b"[]"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example"},
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_cannot_use_a_keyless_service(server, headers):
    assert server.http.get("/v1/popular", headers=headers).status_code == 403
    assert server.http.post("/v1/events", json={"events": []}, headers=headers).status_code == 403


def test_other_addresses_need_a_key(cli, monkeypatch):
    monkeypatch.delenv("TIDEWALK_API_KEY", raising=False)
    assert cli("serve", SHOP, "--host", "0.0.0.0").refuses("TIDEWALK_API_KEY")


def test_keys_integer_ids_logs_and_shutdown(tmp_path):
    table = pl.DataFrame({"user": [1, 2, 2], "item": [10, 10, 2**60], "time": 1_780_000_000})
    tw.BIP().fit(table).save(tmp_path / "model")
    with Server(
        tmp_path / "model",
        "--access-log",
        "--rebuild-every",
        "10ms",
        environment={"TIDEWALK_API_KEY": "s3cret"},
    ) as keyed:
        assert keyed.get("/health/ready")["status"] == "ok"
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert {
                keyed.http.get(path, headers=headers).status_code
                for path in ("/v1/popular", "/metrics")
            } == {401}
        keyed.http.headers["Authorization"] = "Bearer s3cret"
        assert keyed.items(1) == [2**60]
        assert keyed.send(("three", 10)).status_code == 422
        assert keyed.send((3, 10), ("3", 11)).status_code == 200
        keyed.await_rebuild()
        assert set(keyed.items(1)) == {11, 2**60}
        assert 'route="/v1/events",status="200"' in keyed.http.get("/metrics").text
        keyed.process.send_signal(signal.SIGTERM)
        assert keyed.wait() in (0, -signal.SIGTERM)
    assert "s3cret" not in "".join(keyed.log)
    assert "model.events.db" in "".join(keyed.log)
    assert {"route": "/v1/events", "status": 422}.items() <= next(
        json.loads(line) for line in keyed.log if "422," in line
    ).items()


def test_rebuilds_are_swapped_in_with_no_failed_request(tmp_path):
    with Server(shutil.copy(SHOP, tmp_path), "-m", "tcstg", "--rebuild-every", "10ms") as live:

        def shop_around(worker):
            for step in range(60):
                user, item = f"user{worker}", f"P{101 + step}"
                assert live.send((user, item)).status_code == 200
                assert len(set(live.items(user, n=99)) - {"novel"}) == 63 - step

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(shop_around, range(4)))
        live.http.put("/v1/items/novel", json={"title": "Novel", "tags": ["tea"]})
        live.await_rebuild()
        assert "novel" in live.items("ada", tagged="tea", new_items=True)
        assert "tidewalk_model_events 4472.0" in live.http.get("/metrics").text


def test_a_failed_rebuild_leaves_the_old_model_serving(tmp_path):
    frame(log("0 ann tea t", "0 bob tea", "0 bob pot")).write_parquet(tmp_path / "log.parquet")
    with Server(tmp_path / "log.parquet", "-m", "cstg", "--rebuild-every", "10ms") as live:
        live.send(("cy", "tea"))
        live.await_rebuild()
        live.http.delete("/v1/users/ann")  # and with her the only tag, which cstg cannot do without
        eventually(lambda: live.get("/health/ready")["rebuild"] == "failing")
        assert live.get("/health/ready")["status"] == "degraded"
        assert "tidewalk_rebuild_ok 0.0" in live.http.get("/metrics").text
        assert live.items("cy") == ["pot"]
        assert live.get("/v1/users/ann/events")["events"] == []


def test_schemathesis_finds_no_server_error(tmp_path):
    with Server(shutil.copy(SHOP, tmp_path), "-m", "tcstg", "--rebuild-every", "100ms") as live:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{live.url}/openapi.json",
            "--checks",
            "not_a_server_error",
        ]
        finished = subprocess.run(
            [*command, "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert finished.returncode == 0, finished.stdout
        routes = sum(map(len, live.get("/openapi.json")["paths"].values()))
        assert f"Tested: {routes}" in finished.stdout
        assert live.get("/health/ready")["status"] == "ok"
