"""No acknowledged event is lost, on SQLite and on PostgreSQL."""

import os
import random
import shutil
import socket
import socketserver
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
import sqlalchemy as sql
from serving import Server, eventually
from support import ROOT, SHOP

import tidewalk as tw
from tidewalk.service.store import EVENT, Store

NOW = 1_782_000_000


@pytest.fixture
def postgres():
    """A new database on the server that TIDEWALK_TEST_POSTGRES names."""
    if "TIDEWALK_TEST_POSTGRES" not in os.environ:
        pytest.skip("TIDEWALK_TEST_POSTGRES is not set")
    address, name = sql.make_url(os.environ["TIDEWALK_TEST_POSTGRES"]), f"test_{uuid.uuid4().hex}"
    engine = sql.create_engine(
        address.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        poolclass=sql.NullPool,
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield address.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/store.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres")
    )


def serve(url, *arguments):
    return Server(SHOP, "-m", "popular", "--store", url, *arguments)


def test_twenty_kills_under_load_lose_nothing(url):
    acknowledged, in_doubt, rng = [], [], random.Random(0)

    def write(server, name):
        for step in range(10**6):
            batch = [(f"{name}-{step}", item, NOW) for item in ("P101", "P102", "P103")]
            try:
                assert server.send(*batch).status_code == 200
            except httpx.TransportError:
                return in_doubt.append(batch)
            acknowledged.append(batch)

    for life in range(20):
        with serve(url) as server, ThreadPoolExecutor(3) as pool:
            for batch in in_doubt:
                assert server.send(*batch).json()["new"] in (0, 3), "a batch is all or nothing"
            acknowledged += in_doubt
            in_doubt.clear()
            target = len(acknowledged) + 5
            writers = [pool.submit(write, server, f"{life}-{k}") for k in range(3)]
            eventually(lambda: len(acknowledged) > target)  # noqa: B023
            time.sleep(rng.random() / 20)
            server.process.kill()
            for writer in writers:
                writer.result()
    stored = [(change.user, change.item, NOW) for change in Store(url).since(0)]
    assert len(stored) == len(set(stored))
    assert {event for batch in acknowledged for event in batch} <= set(stored)


def test_erased_users_stay_erased_and_changes_outlive_a_restart(url, tmp_path):
    with serve(url) as server:
        server.send(("ada", "very-private"), ("ben", "P164"))
        server.http.put("/v1/items/P101", json={"hidden": True})
        assert server.http.delete("/v1/users/ada").status_code == 200
        assert server.get("/v1/users/ada/events")["events"] == []
        assert "ada" not in server.get("/v1/users", prefix="ada")["users"]
        assert not any(b"very-private" in path.read_bytes() for path in tmp_path.iterdir())
    with serve(url) as server:
        assert server.get("/v1/users/ada/events")["events"] == []
        assert not {"P101", "P164", "very-private"} & set(server.items("ben", n=99))
        server.send(("ada", "P102"))
    with serve(url) as server:
        assert [event["item"] for event in server.get("/v1/users/ada/events")["events"]] == ["P102"]


def test_a_reader_misses_nothing_while_many_write(url):
    stores, seen = [Store(url) for _ in range(5)], []

    def write(index):
        for step in range(25):  # a long transaction that starts first would commit last
            stores[index].append(
                [
                    (EVENT, f"{index}-{step}", str(k), 0, None, 0)
                    for k in range(200 if index == 1 else 1)
                ]
            )

    with ThreadPoolExecutor(4) as pool:
        writers, is_last = [pool.submit(write, index) for index in range(1, 5)], False
        while not is_last:
            is_last = all(writer.done() for writer in writers)
            seen += stores[0].since(seen[-1].seq if seen else 0)
        for writer in writers:
            writer.result()
    assert len(seen) == 25 * 203


def test_a_busy_writer_cannot_keep_another_from_its_turn(tmp_path):
    busy, other = (Store(f"sqlite:///{tmp_path}/store.db") for _ in range(2))
    is_waiting, pool, writes = threading.Event(), ThreadPoolExecutor(1), []

    @sql.event.listens_for(other._engine, "before_cursor_execute")
    def note(*_):
        is_waiting.set()

    @sql.event.listens_for(busy._engine, "commit", once=True)
    def let_the_other_arrive(_):
        writes.append(pool.submit(other.append, [(EVENT, "other", "tea", 0, None, 0)]))
        assert is_waiting.wait(60)

    with pool:
        for step in range(3):
            busy.append([(EVENT, "busy", "tea", step, None, 0)])
        writes[0].result()
    assert [change.user for change in busy.since(0)] == ["busy", "other", "busy", "busy"]


def test_replicas_see_each_others_events_at_once(postgres):
    with serve(postgres) as first, serve(postgres) as second:
        for step in range(20):
            writer, reader = (first, second) if step % 2 else (second, first)
            writer.send(("zed", f"P{101 + step}"))
            assert len(reader.items("zed", n=99)) == 63 - step


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux")
def test_a_full_disk_gives_503_while_reads_go_on(tmp_path):
    with serve(tmp_path / "store.db") as server:
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_FSIZE, (100_000, psutil.RLIM_INFINITY))
        batch = [(f"user{k}", "P101") for k in range(9000)]
        assert server.send(*batch).status_code == 503
        assert "P101" in server.items("user1", n=99)
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        assert server.send(*batch).json()["new"] == 9000


def test_a_lost_database_gives_503_while_reads_go_on(postgres):
    address, sockets, is_up = sql.make_url(postgres), [], [True]

    def pump(source, target):
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            if is_up[0]:
                with socket.create_connection((address.host, address.port)) as database:
                    sockets.extend([self.request, database])
                    threading.Thread(
                        target=pump, args=(database, self.request), daemon=True
                    ).start()
                    pump(self.request, database)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        with serve(
            address.set(port=relay.server_address[1], password="hush").render_as_string(False)
        ) as server:
            is_up[0] = False
            for connection in sockets:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            assert server.send(("zed", "P101")).status_code == 503
            assert len(server.items("ada")) == 10
            eventually(lambda: server.get("/health/ready")["store"] == "failing")
            is_up[0] = True
            eventually(lambda: server.get("/health/ready")["status"] == "ok")
            assert server.send(("zed", "P101")).status_code == 200
        relay.shutdown()
    assert "hush" not in "".join(server.log)


def test_a_store_of_schema_1_opens_whole_and_a_newer_one_is_refused(tmp_path):
    path = Path(shutil.copy(ROOT / "tests" / "data" / "schema-1.sqlite", tmp_path))
    with serve(path) as server:
        assert server.get("/v1/users/zed/events")["events"] == [
            {"item": "P101", "time": "2026-06-25T12:00:00Z", "title": "Renamed"}
        ]
        assert server.get("/v1/users/ada/events")["events"] == []
    with sql.create_engine(f"sqlite:///{path}").begin() as connection:
        connection.exec_driver_sql("UPDATE tidewalk_head SET version = 2")
    with pytest.raises(tw.DataError, match="Upgrade"):
        Store(f"sqlite:///{path}")
