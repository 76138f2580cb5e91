"""Reasons give dates, and only the clock makes anything "just now" or "this week"."""

from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from serving import Service

import tidewalk as tw
from tidewalk.io.parsing.times import parse_moment

END = datetime(2024, 6, 24, 12, tzinfo=UTC)
SPECS = ["auto", "stg", "buy_again"]


@pytest.fixture
def clock(monkeypatch):
    """Three months after the log's end."""
    now = END + timedelta(90)
    for module in "reasons", "wording":
        monkeypatch.setattr(
            f"tidewalk.ranking.explain.{module}.clock", lambda: now.timestamp() * 1e6
        )
    return now


def frame(*rows):
    return pl.DataFrame(rows, ["user", "item", "time", "kind"], orient="row")


def log(end=END):
    others = [
        (f"u{k}", item, end - timedelta(k % 5, hours=1), "purchase")
        for k in range(10)
        for item in ("tea", "pot", "mug", "jam")[: 1 + k % 4]
    ]
    own = [("pot", timedelta(300)), ("mug", timedelta(37)), ("jam", timedelta(0))]
    return frame(*others, *(("ada", item, end - age, "purchase") for item, age in own))


def told(lists):
    rows = lists if isinstance(lists, list) else lists.to_dicts()
    return {row["item"]: row["because"].removeprefix("because you ") for row in rows}


@pytest.mark.parametrize("spec", SPECS)
def test_a_date_has_its_year_unless_that_is_the_lists(spec):
    reasons = told(tw.model(spec).fit(log()).recommend("ada", repeats=True, because=True))
    assert reasons["pot"] == "bought it on 29 August 2023"
    assert reasons["mug"] == "bought it on 18 May"
    assert reasons["jam"] == "bought it on 24 June"


@pytest.mark.parametrize("form", [None, "%F %T %z", "%FT%T%.3f%:z", "%d %b %Y %I:%M %p %Z"])
@pytest.mark.parametrize(
    ("zone", "hours", "date"), [("America/New_York", -10, "17 May"), ("Asia/Tokyo", 4, "19 May")]
)
def test_a_date_is_the_one_that_the_log_shows(form, zone, hours, date, tmp_path):
    time = pl.col("time").dt.convert_time_zone(zone)
    rows = log(END + timedelta(hours=hours)).with_columns(time.dt.strftime(form) if form else time)
    tw.BuyAgain().fit(rows).update(frame(("bo", "tea", END + timedelta(1), "purchase"))).save(
        tmp_path / "model"
    )
    lists = tw.load(tmp_path / "model").recommend("ada", repeats=True, because=True)
    assert told(lists)["mug"] == f"bought it on {date}"
    in_utc = f"2024-05-18T{12 + hours:02}:00:00Z"
    assert in_utc in lists.filter(item="mug")["reason_facts"].item()


@pytest.mark.parametrize(
    "zone", ["Asia/Tokyo", *(timezone(timedelta(hours=h)) for h in (9, 5.5, 5.75, 9.5))]
)
def test_a_typed_column_keeps_its_zone(zone, tmp_path):
    rows = log(END + timedelta(hours=7)).to_pandas()
    rows = rows.assign(time=rows["time"].dt.tz_convert(zone))
    rows.to_parquet(tmp_path / "log.parquet")
    for source in rows, tmp_path / "log.parquet":
        lists = tw.BuyAgain().fit(source).recommend("ada", repeats=True, because=True)
        assert told(pl.DataFrame(lists))["mug"] == "bought it on 19 May"


@pytest.mark.parametrize("form", [None, "%F %T %z"])
@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Australia/Adelaide"])
@pytest.mark.parametrize("time", ["23:30", "00:30"])
def test_dates_follow_summer_time(form, zone, time, cli):
    days = {"tea": "02-04", "pot": "06-04", "mug": "06-05", "jam": "12-04"}
    rows = frame(*(("ada", item, f"2024-{day} {time}", "purchase") for item, day in days.items()))
    local = pl.col("time").str.to_datetime("%F %R", time_zone=zone)
    rows.with_columns(local.dt.strftime(form) if form else local).write_parquet("log.parquet")
    cli("export", "log.parquet", "-o", "exported.csv")
    for source in "log.parquet", "exported.csv":
        fitted = tw.BuyAgain().fit(source)
        assert told(fitted.recommend("ada", repeats=True, because=True)) == {
            "tea": "bought it on 4 February",
            "pot": "bought it on 4 June",
            "mug": "bought it on 5 June",
            "jam": "bought it on 4 December",
        }
        assert parse_moment(f"2024-02-04 {time}", fitted.events) == fitted.events.time[0]
        assert parse_moment(f"2024-06-04 {time}", fitted.events) == fitted.events.time[1]


def test_an_update_over_a_change_of_the_clocks_shows_the_zone():
    summer, winter = "2024-10-20 23:30:00 -0400", "2024-11-20 23:30:00 -0500"
    fitted = tw.BuyAgain().fit(frame(("ada", "tea", summer, "purchase")))
    fitted = fitted.update(
        frame(("ada", "tea", summer, "purchase"), ("ada", "pot", winter, "purchase"))
    )
    reasons = told(fitted.recommend("ada", repeats=True, because=True))
    assert reasons == {"tea": "bought it on 20 October", "pot": "bought it on 20 November"}


def test_a_usual_weekday_is_the_one_that_the_log_shows():
    fridays = [f"2024-05-{day:02} 21:00:00 -0400" for day in (3, 10, 17, 24)]
    rows = [("ada", "wine", time, "purchase") for time in fridays]
    rows += [("ada", "tea", f"2024-05-{day:02} 09:00:00 -0400", "purchase") for day in (6, 14, 22)]
    fitted = tw.BuyAgain().fit(frame(*rows))
    for when, is_friday in {
        "2024-05-31T10:00-04:00": True,
        "2024-05-31": True,
        datetime(2024, 5, 31, 23): True,
        "2024-05-31T00:00Z": False,
        "2024-05-31 00:00:00 UTC": False,
        "2024-05-31 00:00:00+00:00": False,
        "1717113600": False,
        datetime(2024, 5, 31, tzinfo=UTC): False,
    }.items():
        lists = fitted.recommend("ada", repeats=True, because=True, when=when)
        assert (told(lists)["wine"] == "usually buy it on Fridays") == is_friday


def test_an_export_keeps_the_logs_dates(cli):
    late = log(END + timedelta(hours=8)).with_columns(
        pl.col("time").dt.convert_time_zone("Asia/Kolkata")
    )
    late.write_parquet("log.parquet")
    cli("export", "log.parquet", "-o", "exported.csv")
    events = tw.read("exported.csv")
    assert events.time.tolist() == tw.read(late).time.tolist()
    assert (
        told(tw.BuyAgain().fit(events).recommend("ada", repeats=True, because=True))["mug"]
        == "bought it on 19 May"
    )


def test_at_changes_no_date():
    fitted = tw.BuyAgain().fit(tw.read(log(), at="2024-06-02"))
    assert told(fitted.recommend("ada", repeats=True, because=True))["mug"] == "bought it on 18 May"


@pytest.mark.parametrize("spec", SPECS)
def test_only_a_visitors_own_items_are_just_now(spec):
    visitor = tw.model(spec).fit(log()).visitor(["tea", "jam"], user="ada", kinds=["buy", "view"])
    reasons = told(visitor.recommend(repeats=True, because=True))
    assert reasons["tea"] == "bought it just now"
    assert reasons["jam"] == "bought it on 24 June"


def test_newer_events_go_by_the_clock(clock):
    fitted = tw.BuyAgain().fit(log())
    newer = frame(
        ("zed", "tea", END + timedelta(1), "purchase"),
        ("zed", "pot", clock - timedelta(hours=3), "purchase"),
        ("zed", "mug", clock - timedelta(minutes=5), "purchase"),
    )
    visitor = fitted.visitor(newer["item"], times=newer["time"])
    for lists in (
        fitted.recommend("zed", 3, newer=newer, repeats=True, because=True),
        visitor.recommend(3, repeats=True, because=True),
    ):
        assert told(lists) == {
            "tea": "bought it on 25 June",
            "pot": "bought it on 22 September",
            "mug": "bought it just now",
        }


def test_a_list_that_is_read_later_never_says_just_now(clock):
    lists = tw.BuyAgain().fit(log(clock)).recommend("ada", repeats=True, because=True)
    assert told(lists)["jam"] == "bought it on 22 September"


def test_this_week_is_the_clocks(clock):
    for end, reason in (
        (clock - timedelta(1), "because it is a bestseller this week"),
        (END, "because it was a bestseller in the week to 24 June"),
    ):
        assert tw.Popular().fit(log(end)).recommend("zed", because=True)["because"][0] == reason


def test_a_stale_log_in_the_service(tmp_path):
    log().write_csv(tmp_path / "log.csv")
    with Service(tmp_path / "log.csv", tmp_path / "store.db", "buy_again") as service:
        event = {"user": "ada", "item": "tea", "kind": "purchase", "time": str(datetime.now(UTC))}
        service.http.post("/v1/events", json={"events": [event]}).raise_for_status()
        for _ in range(2):  # before and after a rebuild
            answer = service.get("/v1/users/ada/recommendations", repeats=True, because=True)
            reasons = told(answer["items"])
            assert reasons["tea"] == "bought it just now"
            assert reasons["jam"] == "bought it on 24 June 2024"
            service.live.rebuild()
