"""Sessions, kinds of event and baskets over HTTP."""

import asyncio
import random
import time
from datetime import UTC, datetime

import httpx
import polars as pl
import pytest
from serving import Service
from support import SHOP

import tidewalk as tw
from tidewalk.service.state.serving_view import ServingView

T = 1_782_000_000
COLUMNS = ["time", "session", "user", "item", "kind"]


def events(*rows):
    """From rows such as "5 s1 ann tea view": minute, session, user, item and kind; - for none."""
    cells = [[None if cell == "-" else cell for cell in row.split()] for row in rows]
    return [dict(zip(COLUMNS, [T + 60 * int(t), *rest], strict=False)) for t, *rest in cells]


def export(path, *rows, without=()):
    table = pl.DataFrame(events(*rows)).rename({"session": "session_id"})
    table.drop(without).write_csv(path)
    return path


def post(service, *rows):
    response = service.http.post("/v1/events", json={"events": events(*rows)})
    assert response.status_code == 200, response.text
    return response.json()["new"]


def visit_list(service, session, **query):
    found = service.get(f"/v1/sessions/{session}/recommendations", n=99, **query)
    return {slot["item"] for slot in found["items"]}


def at_every_stage(source, store, send, **options):
    """The service with changes pending, after a rebuild, and after a restart."""
    with Service(source, store, **options) as service:
        send(service)
        yield service
        service.live.rebuild()
        assert service.get("/health/ready")["status"] == "ok"
        yield service
    with Service(source, store, **options) as service:
        assert service.get("/health/ready")["status"] == "ok"
        yield service


ITEMS = {"tea", "pot", "cup", "jam", "bun", "egg"}
OTHERS = [f"0 other zoe {item}" for item in sorted(ITEMS)]


@pytest.mark.parametrize("without", [(), ("user",)], ids=["users", "no users"])
def test_a_visit_joins_its_user_at_log_in(url, tmp_path, without):
    source = export(tmp_path / "log.csv", *OTHERS, "1 a - tea", "1 b - egg", without=without)

    def send(service):
        assert post(service, "2 a - pot", "2 b - pot", "2 c - jam") == 3
        assert visit_list(service, "a") == ITEMS - {"tea", "pot"}
        assert post(service, "2 a - pot", "3 a ann cup") == 1
        post(service, "4 a - jam")

    for service in at_every_stage(source, url, send):
        assert service.history("ann") == ["jam", "cup", "pot", "tea"]
        assert visit_list(service, "a") == set(service.items("ann")) == {"bun", "egg"}
        assert visit_list(service, "b") == ITEMS - {"egg", "pot"}
        assert visit_list(service, "c") == ITEMS - {"jam"}
        assert visit_list(service, "unknown") == ITEMS
        assert without or service.get("/v1/users")["users"] == ["ann", "zoe"]


@pytest.mark.parametrize("model", ["auto", "stg"])
def test_a_log_of_guests_alone_is_served(tmp_path, model):
    rows = [{"session_id": s, "user": None, "item": i, "time": T} for s, i in ["ax", "ay", "bx"]]
    pl.DataFrame(rows).write_parquet(source := tmp_path / "log.parquet")
    for service in at_every_stage(source, None, lambda s: post(s, "1 c - y"), model=model):
        assert (visit_list(service, "b"), visit_list(service, "c")) == ({"y"}, {"x"})
        assert (
            service.get("/v1/items/x/audience")["users"] == service.get("/v1/users")["users"] == []
        )


@pytest.mark.parametrize("without", [(), ("user",)], ids=["users", "no users"])
@pytest.mark.parametrize("rebuilds", [False, True])
def test_erasure_covers_joined_visits(url, tmp_path, without, rebuilds):
    source = export(tmp_path / "log.csv", *OTHERS, "1 secret-a - tea", without=without)
    hers = "2 secret-a - pot", "3 secret-a secret-ann cup", "4 secret-a - jam"
    shared = "5 desk - tea", "6 desk bob pot", "7 desk - bun", "8 desk secret-ann egg"

    def send(service):
        post(service, *hers, *shared)
        if rebuilds:
            service.live.rebuild()
        service.erase("secret-ann")
        assert post(service, *hers, *shared, "0 secret-a - egg") == 0

    for service in at_every_stage(source, url, send):
        assert visit_list(service, "secret-a") == ITEMS
        assert (service.history("secret-ann"), service.history("bob")) == ([], ["pot", "tea"])
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.glob("store.db*"))
    assert len(service.fitted.events.rows) == len(OTHERS) + 2


@pytest.mark.parametrize("by_export", [False, True])
def test_a_log_in_that_comes_after_the_erasure_takes_its_visit_along(tmp_path, by_export):
    source, log_in = export(tmp_path / "log.csv", *OTHERS), "3 secret ann cup"
    with Service(source) as service:
        post(service, "2 secret - pot")
        service.erase("ann")
        assert by_export or post(service, log_in) == 0
    with Service(export(source, *OTHERS, *[log_in] * by_export)) as service:
        assert visit_list(service, "secret") == ITEMS
        assert not len(service.live.store.contents().events)


def test_what_is_both_sent_and_exported_counts_once(tmp_path):
    known = [f"{row} buy" for row in OTHERS]
    sent = (
        "1 a - tea view",
        "1 a - tea buy",
        "2 a ann pot buy",
        "3 a ann pot refund",
        "3 b - tea view",
    )
    with Service(export(tmp_path / "log.csv", *known)) as service:
        post(service, *sent)
    with Service(export(tmp_path / "log.csv", *known, "1 a ann tea view", *sent[2:])) as service:
        rows = service.fitted.events.rows
        assert len(rows) == len(known) + len(sent)
        assert service.history("ann") == ["pot", "pot", "tea", "tea"]


def test_a_visit_stays_its_users_when_an_export_has_the_order_without_the_session(tmp_path):
    source = export(tmp_path / "log.csv", *OTHERS, without="session_id")
    with Service(source) as service:
        post(service, "1 a - tea view", "2 a ann pot")
    with Service(export(source, *OTHERS, "2 a ann pot", without="session_id")) as service:
        assert service.history("ann") == ["pot", "tea"]


@pytest.mark.parametrize("row", ["1 a - tea cancelled", "1 a - new refund", "1 - new new dislike"])
def test_a_rebuild_needs_no_event_that_counts(tmp_path, row):
    source = export(tmp_path / "log.csv", *OTHERS, without="session_id")
    for service in at_every_stage(source, None, lambda service: post(service, row), model="stg"):
        assert visit_list(service, "a") == set(service.items("new")) == ITEMS


def test_kinds_count_in_the_very_next_list(url, tmp_path):
    source = export(tmp_path / "log.csv", *OTHERS, "1 a ann tea", "1 a ann pot")

    def send(service):
        post(service, "2 a ann cup view", "3 a ann tea refund", "4 a ann jam dislike")
        post(service, "5 a ann egg cancelled", "5 b - bun dislike", "6 b - tea view")
        bad = service.http.post(
            "/v1/events", json={"events": events("9 a ann bun", "9 a ann egg zap")}
        )
        assert (bad.status_code, "'zap' has no role" in bad.text) == (422, True)

    for service in at_every_stage(source, url, send):
        assert set(service.items("ann")) == {"cup", "bun", "egg"}
        assert set(service.items("ann", repeats=True)) == {"pot", "cup", "bun", "egg"}
        assert visit_list(service, "b") == ITEMS - {"bun"}
        kinds = [event["kind"] for event in service.get("/v1/users/ann/events")["events"]]
        assert kinds == ["dislike", "refund", "view", None, None]
        told = [
            {slot["user"] for slot in service.get(f"/v1/items/{item}/audience")["users"]}
            for item in ("cup", "jam")
        ]
        assert told == [{"ann"}, set()]
        body = {"user": "ann", "items": ["bun", "egg"], "kinds": ["view", None]}
        found = service.http.post("/v1/visitors/recommendations", json=body).json()["items"]
        assert {slot["item"] for slot in found} == {"cup", "bun"}


@pytest.mark.parametrize("seed", range(4))
def test_pending_events_bar_what_they_bar_after_a_rebuild(tmp_path, seed):
    rng = random.Random(seed)
    rows = [
        f"{minute} s{(k := rng.randrange(6))} {rng.choice(['-', '-', f'u{k % 3}'])} "
        f"{rng.choice(sorted(ITEMS))} {rng.choice(['view', 'buy', 'buy', 'refund', 'dislike'])}"
        for minute in range(1, 25)
    ]
    source = export(tmp_path / "log.csv", *[f"{row} buy" for row in OTHERS], *rows[:10])
    first, *later = [
        [visit_list(service, f"s{k}", repeats=repeats) for k in range(6) for repeats in (0, 1)]
        for service in at_every_stage(source, None, lambda service: post(service, *rows[10:]))
    ]
    assert later == [first, first]


def test_lists_are_for_what_comes_next_while_events_keep_arriving(tmp_path, monkeypatch):
    def send(service):
        post(service, "1 - ada P141", "1 v - P101", "2 v - P104")
        times = [datetime.fromtimestamp(T + 60 * minute, UTC) for minute in (1, 2)]
        expected = service.fitted.visitor(["P101", "P104"], times=times).recommend()
        assert service.get("/v1/sessions/v/recommendations")["items"] == expected.to_dicts()

    def in_visits(service):
        pending = service.live.overlay.pending
        return [pending.people(one).in_visit for one in ("ada", pending.viewer_of("v", {}), "ben")]

    later = time.time_ns() + 31 * 60 * 10**9
    for stage, service in enumerate(at_every_stage(SHOP, tmp_path / "db", send, model="auto")):
        assert in_visits(service) == [True, True, False]
        now = service.get("/v1/users/ada/recommendations")["items"]
        batch = service.http.post("/v1/recommendations", json={"users": ["ben", "ada"]}).json()
        assert batch["lists"][1]["items"] == now
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda: later)
            assert in_visits(service) == [False] * 3
            horizon = service.get("/v1/users/ada/recommendations")["items"]
        assert horizon != now
        assert not stage or horizon == service.fitted.recommend("ada").drop("user").to_dicts()


def test_together_equals_the_library(shop, tmp_path):
    with Service(SHOP, tmp_path / "store.db") as service:
        service.http.put("/v1/items/P102", json={"hidden": True})
        expected = tw.together(shop, "P101", 4, without="P102").drop("item")
        found = service.get("/v1/items/P101/together", n=3, offset=1)["items"]
        assert found == expected.rename({"together": "item"})[1:].to_dicts()
        basket = ["P101", "P104", "unknown"]
        expected = tw.together(shop, basket, as_basket=True, without="P102", tagged="coffee")
        found = service.http.post(
            "/v1/baskets/together", json={"items": basket, "tagged": ["coffee"]}
        )
        assert found.json()["items"] == expected.rename({"together": "item"}).to_dicts()
        assert service.http.post("/v1/baskets/together", json={"items": []}).json() == {"items": []}
        assert service.http.get("/v1/items/unknown/together").status_code == 404


def test_an_event_needs_a_user_or_a_session(tmp_path):
    with Service(SHOP, tmp_path / "store.db") as service:
        refused = service.http.post(
            "/v1/events", json={"events": events("1 a - P101", "1 - - P101")}
        )
        assert "Event 1 needs a user or a session" in refused.text
        assert not service.live.overlay.changes


def test_lists_that_are_made_together_equal_those_made_alone(tmp_path, monkeypatch):
    with Service(SHOP, tmp_path / "store.db", "auto") as service:
        events = [{"user": user, "item": f"P1{k}1"} for k, user in enumerate(["ada", "ben", "new"])]
        events += [
            {"user": "cleo", "item": "P101", "kind": "dislike"},
            {"user": "dev", "item": "?"},
        ]
        events += [
            {"session": "s", "item": "P120"},
            {"user": "eli", "item": "P130", "kind": "view"},
        ]
        sent = {"events": [event | {"time": "2026-06-25T12:00:00"} for event in events]}
        assert service.http.post("/v1/events", json=sent).status_code == 200
        users = ["ada", "ben", "new", "cleo", "dev", "eli", "fay", "gus", "ada", "nobody"]
        paths = [f"/v1/users/{user}/recommendations" for user in users]
        paths += ["/v1/sessions/s/recommendations"]
        sizes, for_people = [], ServingView.for_people

        def counted(self, names, options):
            sizes.append(len(names))
            return for_people(self, names, options)

        monkeypatch.setattr(ServingView, "for_people", counted)

        async def together(query):
            transport = httpx.ASGITransport(service.http.app)
            async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
                answers = await asyncio.gather(*(http.get(path, params=query) for path in paths))
            return [answer.json() for answer in answers]

        # Light work then always runs on the event loop, once all have arrived.
        monkeypatch.setattr("tidewalk.service.http.queues._QUICK_SECONDS", 1e9)
        for query in {"n": 5}, {"again": 2, "due": True}, {"only": "P101"}:
            alone = [service.get(path, **query) for path in paths]
            assert asyncio.run(together(query)) == alone
        assert sizes == [len(users)] * 3


@pytest.mark.parametrize("in_file", [0, 1, 2])
@pytest.mark.parametrize("returns", [False, True])
def test_erasing_a_sessions_last_user_does_not_show_the_one_before(tmp_path, in_file, returns):
    log_ins = ["5 k al tea purchase", "6 k bo pot purchase"]
    others = ["1 a cy tea purchase", "1 a cy pot purchase", "1 a cy jam purchase"]
    source = export(tmp_path / "log.csv", *others, *log_ins[:in_file])

    def send(service):
        post(service, *log_ins[in_file:])
        service.erase("bo")
        post(service, *["9 k al jam purchase"] * returns)

    for service in at_every_stage(source, tmp_path / "store.db", send):
        assert visit_list(service, "k") == ({"pot"} if returns else {"tea", "pot", "jam"})
        assert "tea" in service.history("al")
