"""The routes that look things up, against plain counts of the rows that the service was given."""

import csv
import io
import json
import random
import threading
from collections import Counter
from datetime import datetime, timedelta
from operator import itemgetter
from urllib.parse import quote

import polars as pl
import pytest
from serving import Service
from starlette.testclient import TestClient
from support import SHOP

import tidewalk as tw
from tidewalk.service.app import create_app
from tidewalk.service.browsing.present import Present

ROLES = {"purchase": "goal", "view": "interest", "refund": "return", "dislike": "against"}
ITEMS = """item,title,category,price
i0,Café crème,hot,2.5
i1,Green tea pot,hot|pots,20
i2,Tea (green),,4
unsold,Tea cosy,wool,9
"""


def some_events(seed, count, days, users):
    rng = random.Random(seed)
    rows = {
        (
            f"u{rng.randrange(users)}",
            f"i{rng.randrange(users)}",
            (datetime(2026, 1, 1) + timedelta(days=rng.choice(days))).isoformat(),
        ): rng.choices(list(ROLES), [8, 8, 1, 1])[0]
        for _ in range(count)
    }
    return [(*key, kind) for key, kind in rows.items()]


@pytest.fixture(params=["pending", "rebuilt"])
def served(request, tmp_path):
    """A service that was sent events, some of which its file has too, and an erasure; and what is left."""
    logged = some_events(1, 400, range(20), 6)
    sent = some_events(2, 80, range(20, 24), 8) + logged[:5]
    names = ["user", "item", "time", "kind"]
    pl.DataFrame(logged, names, orient="row").write_csv(tmp_path / "log.csv")
    (tmp_path / "items.csv").write_text(ITEMS)
    with Service(tmp_path / "log.csv", items=tmp_path / "items.csv") as service:
        events = [dict(zip(names, row, strict=True)) for row in sent]
        events.append(events[0] | {"kind": "impression"})
        assert service.http.post("/v1/events", json={"events": events}).status_code == 200
        service.get("/v1/search/items")  # what is kept from before must not outlive the erasure
        service.get("/v1/search/users")
        service.erase("u1")
        service.http.put(
            "/v1/items/i3", json={"title": "Black tea", "tags": ["leaf"], "hidden": True}
        )
        service.http.put("/v1/items/i1", json={"attributes": {"stock": 3}})
        if request.param == "rebuilt":
            service.live.rebuild()
            assert not service.live.overlay.changes
        yield service, [row for row in {*logged, *sent} if row[0] != "u1"]


def counts(rows):
    return dict.fromkeys(ROLES.values(), 0) | Counter(ROLES[row[3]] for row in rows)


def test_pages_of_a_history_add_up_to_all_of_it(served):
    service, rows = served
    asked = ("u0", None, None), ("u7", None, None), ("u2", "interest", None), ("u0", None, "i2")
    for user, role, item in asked:
        own = [row for row in rows if row[0] == user and role in (None, ROLES[row[3]])]
        own = [row for row in own if item in (None, row[1])]
        query = {name: one for name, one in {"role": role, "item": item}.items() if one}
        pages = [
            service.get(f"/v1/users/{user}/events", n=7, offset=offset, **query)
            for offset in range(0, len(own) + 7, 7)
        ]
        assert {page["total"] for page in pages} == {len(own)}
        assert [
            (event["time"], event["item"], event["kind"], event["role"])
            for page in pages
            for event in page["events"]
        ] == sorted(
            ((f"{time}Z", item, kind, ROLES[kind]) for _, item, time, kind in own), reverse=True
        )


def test_users_are_found_latest_first_and_the_erased_are_not(served):
    service, rows = served
    own = {user: [row for row in rows if row[0] == user] for user in sorted({r[0] for r in rows})}
    order = sorted(own, key=lambda user: max(row[2] for row in own[user]), reverse=True)
    found = service.get("/v1/search/users", q="U")
    assert [(row["user"], row["events"]) for row in found["users"]] == [
        (user, counts(own[user])) for user in order
    ]
    assert found["total"] == service.get("/v1/overview")["users"] == 7
    assert service.get("/v1/search/users", n=2, offset=3)["users"] == found["users"][3:5]
    assert service.get(f"/v1/users/{order[0]}") == found["users"][0]
    for text in "u1", ".", "(":
        assert service.get("/v1/search/users", q=text) == {"users": [], "total": 0}
    assert {service.http.get(f"/v1/users/{user}").status_code for user in ("u1", "U0")} == {404}


def test_items_are_found_by_words_with_their_sales(served):
    service, rows = served

    def found(**query):
        return [row["item"] for row in service.get("/v1/search/items", **query)["items"]]

    sales = Counter(item for _, item, _, kind in rows if kind == "purchase")
    everything = service.get("/v1/search/items")["items"]
    assert {row["item"]: row["chosen"] for row in everything} == {
        item: sales[item] for item in {"unsold", *(row[1] for row in rows)}
    }
    assert [row["chosen"] for row in everything] == sorted(
        (r["chosen"] for r in everything), reverse=True
    )
    assert set(found(q="TEA  green")) == set(found(q="green teas")) == {"i1", "i2"}
    assert (found(q="cafe"), found(q="(gr"), found(q="cosy"), found(q=".*")) == (
        ["i0"],
        ["i2"],
        ["unsold"],
        [],
    )
    assert (found(q="wool"), found(q="leaves"), found(q="hot cafe")) == (["unsold"], ["i3"], ["i0"])
    assert found(q="black") == found(hidden=True) == ["i3"]
    assert "i3" not in found(hidden=False)
    hidden, unsold = service.get("/v1/items/i3"), service.get("/v1/items/unsold")
    assert (hidden["title"], hidden["tags"], hidden["hidden"]) == ("Black tea", ["leaf"], True)
    assert (unsold["tags"], unsold["in_model"]) == (["wool"], False)
    pot = service.get("/v1/items/i1")
    assert (pot["attributes"]["price"], pot["attributes"]["stock"], pot["tags"]) == (
        20,
        3,
        ["hot", "pots"],
    )
    assert unsold["attributes"]["price"] == 9
    assert service.get("/v1/overview")["attributes"].items() >= {"price": 2.5, "stock": 3}.items()
    assert service.http.get("/v1/items/typo").status_code == 404


def test_words_are_found_however_they_are_written(tmp_path):
    titles = {
        "box": "SPACEBOY LUNCH BOX",
        "apron": "Children's apron",
        "aprons": "CHILDRENS APRONS",
        "light": "Berry T-light holder",
        "knife": "Cake knife & glasses",
        "open": "Open canvas",
        "pen": "Teal pen",
        "vase": "Vase, tea lights",
    }
    table = pl.DataFrame({"item": list(titles), "title": list(titles.values())})
    table = table.with_columns(brand=pl.Series(["Acme", "Zenith", *["Acme"] * 6]))
    table.write_csv(tmp_path / "items.csv")
    log = pl.DataFrame({"user": "u", "item": ["open", "vase"], "time": "2026-01-01"})
    log.with_columns(category=pl.Series(["Wall art", "Garden"])).write_csv(tmp_path / "log.csv")
    expected = {
        "lunch boxes": ["box"],
        "lunchbox": ["box"],
        "childrens apron": ["apron", "aprons"],
        "children\u2019s aprons": ["apron", "aprons"],
        "berries tlights": ["light"],
        "knives and glass": ["knife"],
        "pens": ["pen", "open"],
        "teal": ["pen"],
        "tea-light": ["vase"],
        "gardens": ["vase"],
        "zenith": ["apron"],
    }
    with Service(tmp_path / "log.csv", items=tmp_path / "items.csv") as service:

        def found(text):
            return [row["item"] for row in service.get("/v1/search/items", q=text)["items"]]

        assert {text: found(text) for text in expected} == expected
        service.http.put("/v1/items/apron", json={"attributes": {"brand": "Nadir"}})
        assert (found("zenith"), found("nadir")) == ([], ["apron"])


def test_an_item_says_why_the_model_has_no_events_on_it(tmp_path):
    rows = ["1,ann,tea,1", "2,,tea,1", "2,,mug,1", "3,,mug,1", "4,bo,pot,1", "5,bo,pot,-1"]
    rows = [f"{row},2026-01-0{row[0]}" for row in [*rows, "1,ann,fee,1"]]
    (tmp_path / "log.csv").write_text("\n".join(["order_id,user,item,quantity,time", *rows]))
    with Service(tmp_path / "log.csv", charges=["fee"]) as service:
        service.send(("ann", "cup"))
        service.http.put("/v1/items/lid", json={"title": "Lid"})
        expected = {
            "tea": (2, 1, None),
            "mug": (2, 2, "guests"),
            "pot": (1, 0, "undone"),
            "fee": (1, 0, "charge"),
            "cup": (1, 0, "pending"),
            "lid": (0, 0, "no_events"),
        }
        told = itemgetter("chosen", "chosen_by_guests", "not_in_model")
        assert {item: told(service.get(f"/v1/items/{item}")) for item in expected} == expected


def test_attributes_come_with_their_types_and_values(served):
    described = {one.pop("name"): one for one in served[0].get("/v1/attributes")["items"]}
    assert described["price"] == {"type": "number", "low": 2.5, "high": 20}
    assert described["stock"] == {"type": "number", "low": 3, "high": 3}
    assert described["category"] == {"type": "text", "values": ["hot", "hot|pots"]}
    assert "Black tea" in described["title"]["values"]


def test_the_parts_behind_a_score_add_up(tmp_path):
    with Service(SHOP, tmp_path / "store.db", model="auto") as service:
        found = service.get("/v1/users/ada/explanations", n=5)
        for item in service.items("ada", n=5):
            parts = [part for part in found["parts"] if part["item"] == item]
            reason = next(row["reason"] for row in found["shares"] if row["item"] == item)
            assert sum(part["share"] for part in parts) == pytest.approx(1)
            assert "trend" in [part["part"] for part in parts]
            assert [reason.endswith(f"{p['about']})") for p in parts if p["in_shares"]] == [True]
            assert ("besides the trend" in reason) <= (not parts[0]["in_shares"])


@pytest.mark.parametrize("item", [None, "i0", "i7"])
def test_activity_counts_each_event_once(served, item):
    service, rows = served
    own = [row for row in rows if item in (None, row[1])]
    found = service.get(f"/v1/items/{item}/activity" if item else "/v1/activity")
    assert (found["by"], found["events"]) == ("day", counts(own))
    assert found["last"] == max(row[2] for row in own) + "Z"
    assert found["periods"][0]["start"] == "2026-01-01T00:00:00Z"
    for period in found["periods"]:
        start = period.pop("start")
        assert period == counts([row for row in own if f"{row[2]}Z" == start])


def test_the_most_listed_are_counted_from_real_lists(served):
    service, rows = served
    lists = [service.items(user, n=3, repeats=True) for user in {row[0] for row in rows}]
    found = service.get("/v1/listed", n=3, repeats=True, top=99)
    expected = Counter(item for one in lists for item in one)
    assert {row["item"]: row["lists"] for row in found["items"]} == expected
    assert (found["sample"], found["listed"], found["catalogue"]) == (7, len(expected), 8)
    assert service.get("/v1/listed", sample=2, repeats=True, n=1)["slots"] == 2
    assert "only_where" in service.get("/v1/listed", only_where="price < 0", repeats=True)["note"]
    assert service.http.get("/v1/listed?sample=10000&n=11").status_code == 422


def test_the_very_id_comes_first_and_a_long_log_has_few_periods(tmp_path):
    rows = "bigann,tea,2026-01-03\nAnna,tea,2026-01-02\nann,pot,2001-01-01\n"
    (tmp_path / "log.csv").write_text("user,item,time\n" + rows)
    with Service(tmp_path / "log.csv", keep_odd_times=True) as service:
        found = service.get("/v1/search/users", q="ann")["users"]
        assert [row["user"] for row in found] == ["ann", "Anna", "bigann"]
        hours = service.get("/v1/activity", by="hour")["periods"]
        assert (len(hours), sum(hour["goal"] for hour in hours)) == (1000, 2)
        assert len(service.get("/v1/activity")["periods"]) == 26


def test_integer_ids_stay_integers_and_visits_are_not_users(tmp_path):
    table = pl.DataFrame({"user": [1, 2, 2], "item": [10, 10, 2**60], "time": 1_780_000_000})
    tw.BIP().fit(table).save(tmp_path / "model")
    with Service(tmp_path / "model", model=None) as service:
        service.send((3, 11))
        visit = {"session": "s", "item": 10, "time": 1_780_000_000}
        assert service.http.post("/v1/events", json={"events": [visit]}).status_code == 200
        assert [row["user"] for row in service.get("/v1/search/users")["users"]] == [3, 1, 2]
        assert [row["item"] for row in service.get("/v1/search/items")["items"]] == [10, 11, 2**60]
        assert [row["item"] for row in service.get("/v1/listed")["items"]] == [2**60, 10]


def test_an_attribute_that_json_cannot_hold_is_null(tmp_path):
    pl.DataFrame({"item": ["P101"], "ratio": [float("inf")]}).write_parquet(
        tmp_path / "items.parquet"
    )
    with Service(SHOP, tmp_path / "store.db", items=tmp_path / "items.parquet") as service:
        assert service.get("/v1/items/P101")["attributes"] == {"ratio": None}


def test_an_audience_as_csv_holds_no_formula(tmp_path):
    users = ["=1+1", "@SUM(A1)", 'a,"b"', "plain"]
    table = pl.DataFrame(
        {"user": [*users, "x"], "item": [*["tea"] * 4, "pot"], "time": "2026-01-01"}
    )
    table.write_csv(tmp_path / "log.csv")
    with Service(tmp_path / "log.csv") as service:
        rows = list(
            csv.reader(io.StringIO(service.http.get("/v1/items/pot/audience?format=csv").text))
        )
        assert rows[0] == ["user", "rank", "score", "source"]
        assert sorted(row[0] for row in rows[1:]) == ["'=1+1", "'@SUM(A1)", 'a,"b"', "plain"]
        service.erase("x")
        assert (
            service.http.get("/v1/items/tea/audience?format=csv").text == "user,rank,score,source\n"
        )


def test_lists_are_answered_while_a_lookup_is_busy(tmp_path, monkeypatch):
    started, release, usual = threading.Event(), threading.Event(), Present.roles_at

    def slowly(*given):
        started.set()
        assert release.wait(60)
        return usual(*given)

    monkeypatch.setattr(Present, "roles_at", slowly)
    with Service(SHOP, tmp_path / "store.db") as service, service.http:  # one event loop for all
        search = threading.Thread(target=service.get, args=["/v1/search/users"])
        search.start()
        started.wait(60)
        assert len(service.items("ada")) == 10
        assert search.is_alive()
        release.set()
        search.join()


def run_examples(http):
    """Each route's status, when it is asked as its description shows."""
    statuses = {}
    described = http.get("/openapi.json").json(
        parse_int=lambda text: int(float(text))
    )  # as JavaScript
    for route, operations in described["paths"].items():
        for method, operation in operations.items():
            given = [one for one in operation.get("parameters", ()) if one["required"]]
            path = route.format(
                **{one["name"]: quote(str(one["example"]), safe="") for one in given}
            )
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            statuses[method, route] = http.request(
                method, path, json=body.get("example")
            ).status_code
    return statuses


@pytest.mark.parametrize(
    "columns",
    [
        {"user": ["example-1", "b/c", "b/c"], "item": ["a b", "a b", "c/d"]},
        {"user": [1, 2, 2], "item": [2**60 + 1, 10, 2**60 + 1]},
        {"session": ["example-1", "s", "s"], "item": list("xxy"), "kind": "view"},
    ],
)
def test_the_examples_work_and_change_nothing(tmp_path, columns):
    pl.DataFrame(columns | {"time": 1_780_000_000}).write_parquet(tmp_path / "log.parquet")
    with Service(tmp_path / "log.parquet", model="bip") as service:

        def state():
            return [
                service.get(f"/v1/{path}")
                for path in ("search/users", "search/items", "listed", "activity")
            ]

        before, statuses = state(), run_examples(service.http)
        assert len(statuses) > 20
        assert {route: status for route, status in statuses.items() if status != 200} == {}
        assert state() == before
        service.live.rebuild()
        assert (state(), service.live.rebuilding.error) == (before, None)


def test_examples_name_nobody_without_the_key_or_after_an_erasure(tmp_path):
    (tmp_path / "log.csv").write_text(
        "user,item,time\nann@shop.example,teapot,2026-01-02\nbo,teapot,2026-01-01\n"
    )
    with Service(tmp_path / "log.csv") as service:
        keyed = TestClient(create_app(service.live, 1, "s3cret"))
        for headers in {}, {"X-API-Key": "wrong"}:
            text = keyed.get("/openapi.json", headers=headers).text
            assert "/v1/popular" in text and "ann@" not in text and "teapot" not in text
        assert "x00" not in text  # the docs page would make up characters to match such a pattern
        body = json.loads(text)["paths"]["/v1/events"]["post"]["requestBody"]
        example = body["content"]["application/json"]["example"]
        assert service.http.post("/v1/events", json=example).json()["ignored"] == 1
        assert "changes no list" in body["description"]
        assert "ann@" in keyed.get("/openapi.json", headers={"X-API-Key": "s3cret"}).text
        foreign = {"Sec-Fetch-Site": "cross-site"}
        assert service.http.get("/openapi.json", headers=foreign).status_code == 403
        service.erase("ann@shop.example")
        assert "ann@" not in service.http.get("/openapi.json").text


def test_a_session_that_someone_logs_in_to_is_no_user_any_more(tmp_path):
    (tmp_path / "log.csv").write_text("session,item,time\ns1,a,2026-01-01\ns2,b,2026-01-02\n")
    with Service(tmp_path / "log.csv") as service:
        event = {"user": "ann", "session": "s1", "item": "b", "time": "2026-01-03"}
        assert service.http.post("/v1/events", json={"events": [event]}).is_success
        for _ in "pending", "rebuilt":
            assert [one["user"] for one in service.get("/v1/search/users")["users"]] == [
                "ann",
                "s2",
            ]
            assert service.get("/v1/users/ann/events")["total"] == 2
            assert service.http.get("/v1/users/s1").status_code == 404
            service.live.rebuild()
