"""What the records of shown lists cost, with `auto` on Online Retail. Needs wrk.

python -m benchmarks.results [--seconds 2] [--store URL]    recording, and the rules that read records
python -m benchmarks.results --lists 10_000_000             results on that many lists, in SQLite
"""

import argparse
import json
import random
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import tidewalk as tw
from benchmarks import data
from benchmarks.pages import a_second, one_by_one
from benchmarks.service import arriving
from benchmarks.timing import heading, row, timed
from tests.serving import Server
from tidewalk.durations import DAY
from tidewalk.io.results import recording, records, totals
from tidewalk.io.store import tables
from tidewalk.io.store.store import Store

PLACEMENTS = "home", "product", "cart", "email"
DAYS, LENGTH, CLICKED = 90, 8, 0.05
EARLIER_WEEKS = 4


def pages(users, placement, **more):
    bodies = (
        {"placements": [placement], "user": user, "session": f"visit of {user}", **more}
        for user in users
    )
    return [("POST", "/v1/pages", json.dumps(body)) for body in bodies]


def in_batch(saved, store):
    """Send some weeks' e-mails, and compare the next with a plain one."""
    fitted, rotating = tw.load(saved, store), {"name": "rotating", "not_shown_within": "28d"}
    for week in range(EARLIER_WEEKS):
        fitted.recommend(placement=rotating, send=f"week {week}")
    plain = timed(lambda: fitted.recommend(placement={}, record=False))[0]
    for name, placement, record in (
        ("--not-shown-within", rotating, False),
        ("--explore 1", {"explore": 1}, False),
        ("Recording", {}, True),
    ):
        seconds = timed(lambda: fitted.recommend(placement=placement, record=record))[0]  # noqa: B023
        row(f"{name}, in a batch", f"{seconds / plain:.2f}x the time")


def in_service(saved, store, events, seconds):
    users = random.Random(0).sample(events.users.text.to_list(), 1000)
    no_rebuilds = "--rebuild-every", "1h"  # they would fall in some turns and not in others
    with Server(saved, "--store", store, *no_rebuilds) as server, arriving(server, events):
        rules = {"plain": {}, "rotating": {"not_shown_within": "28d"}, "exploring": {"explore": 1}}
        for name, options in rules.items():
            server.http.put(f"/v1/placements/{name}", json=options).raise_for_status()
        sorts = {name: pages(users, name) for name in rules}
        one_by_one(server, {name: some[:20] for name, some in sorts.items()})
        times = {name: np.median(own) for name, own in one_by_one(server, sorts).items()}
        for name, flag in ("rotating", "--not-shown-within"), ("exploring", "--explore 1"):
            row(f"{flag}, on a page", f"{times[name] / times['plain']:.2f}x the time")
        process, rates, work = psutil.Process(server.process.pid), ([], []), ([], [])
        for record in [
            False,
            True,
            True,
            False,
        ] * 8:  # many short turns, since a machine's speed drifts
            before = sum(process.cpu_times()[:2])
            rates[record].append(a_second(server, pages(users, "plain", record=record), seconds))
            server.get("/v1/results")  # so that all of the counting falls in its own turn
            work[record].append((sum(process.cpu_times()[:2]) - before) / rates[record][-1])
        row("Pages a second, unrecorded", np.median(rates[False]))
        row("Recording", f"{1 - np.median(rates[True]) / np.median(rates[False]):.0%} of the rate")
        row(
            "Recording", f"{1 - np.median(work[False]) / np.median(work[True]):.0%} of the CPU time"
        )


def costs(seconds, store, folder):
    events, store = data.load("online-retail"), store or folder / "store.db"
    tw.Auto().fit(events).prepare().save(saved := folder / "model")
    tw.make_store(store)
    heading("Beside a plain list", "Cost")
    in_batch(saved, store)
    in_service(saved, store, events, seconds)


def one_day(draw, items, start, count, people):
    """Lists of popular items and of rare ones, as rows of the store's table, and their slots."""
    made = start + np.sort(draw.integers(DAY, size=count))
    first = (len(items) * draw.random(count) ** 3).astype(int)
    codes = (first[:, None] + np.arange(LENGTH) * draw.integers(1, 9, (count, 1))) % len(items)
    user = pl.Series(draw.integers(people, size=count)).hash() // 16
    lists = pl.DataFrame(
        {
            "made": made,
            "salt": draw.integers(2**48, size=count),
            "shown": made,
            "user": user,
            "session": (user + start).hash() // 16,
            "placement": pl.Series(PLACEMENTS).gather(draw.integers(4, size=count)),
            "arm": "",
            "item": items.gather(codes.ravel()).reshape((count, LENGTH)).arr.to_list(),
            "clicked": np.where(
                draw.random(count) < CLICKED, draw.integers(LENGTH, size=count) + 1, 0
            ),
        }
    )
    slots = lists.explode("item").with_columns(rank=pl.int_range(pl.len()) % LENGTH + 1)
    return lists, slots.with_columns(is_click=pl.col("rank") == pl.col("clicked"))


def fill(path, items, count):
    """Write lists, credits and totals in bulk: 90 days of four placements, ten lists a person."""
    draw, first = np.random.default_rng(0), records.clock() // DAY - DAYS + 1
    with Store(path) as store:
        with store.writing() as writer:
            recording.open_ledger(writer.connection, writer.seq, first * DAY)
            for index in tables.lists.indexes:
                index.drop(writer.connection)
        for day in range(first, first + DAYS):
            size = count // DAYS + (day - first < count % DAYS)
            lists, slots = one_day(draw, items, day * DAY, size, count // 10)
            joined = pl.col("item").list.join(records.SEPARATOR).cast(pl.Binary)
            rows = lists.select(
                pl.nth(*range(7)),
                joined,
                first_rank=1,
                filled=0,
                send_key=None,
                send_us=0,
                is_replaced=False,
            )
            clicks = slots.filter("is_click").select(
                "user", "salt", "made", pl.col("salt").alias("list"), pl.col("made").alias("time"),
                "shown", "placement", "arm", pl.col("item").cast(pl.Binary), "rank",
                source=0, is_click=True, sales=0, value=0.0,
            )  # fmt: skip
            with closing(sqlite3.connect(path)) as bulk, bulk:
                for table, frame in (tables.lists, rows), (tables.credits, clicks):
                    marks = ",".join("?" * frame.width)
                    bulk.executemany(
                        f"INSERT INTO {table.name} VALUES ({marks})", frame.iter_rows()
                    )
            changes = []
            for facet, label in (totals.LIST, "arm"), (totals.RANK, "rank"), (totals.ITEM, "item"):
                counts = slots.group_by("placement", label).agg(pl.len(), pl.sum("is_click"))
                each = LENGTH if facet == totals.LIST else 1
                changes += [
                    (
                        totals.Cell(facet, day, name, "", str(key)),
                        totals.Counts(held // each, clicked),
                    )
                    for name, key, held, clicked in counts.iter_rows()
                ]
            with store.writing() as writer:
                totals.add(writer.connection, changes)
        with store.writing() as writer:
            for index in tables.lists.indexes:
                index.create(writer.connection)


def at_scale(count, folder):
    events, store = data.load("online-retail"), folder / "store.db"
    tw.Popular().fit(events).save(saved := folder / "model")
    fill(store, events.items.text, count)
    heading(f"{count:,} lists, {store.stat().st_size / 1e9:.2f} GB", "Slowest of 3, seconds")
    today, users = datetime.now(UTC).date(), iter(events.users.text)
    with Server(saved, "--store", store) as server:
        assert sum(one["lists"] for one in server.get("/v1/results")["rows"]) == count

        def seconds(query):
            """With 20 pages and their clicks still to be counted."""
            for _ in range(20):
                body = {"placements": ["home"], "user": next(users)}
                (made,) = server.http.post("/v1/pages", json=body).json()["lists"]
                click = {"user": body["user"], "item": made["items"][0]["item"], "kind": "click"}
                server.http.post("/v1/events", json={"events": [click]}).raise_for_status()
            start = time.perf_counter()
            server.get("/v1/results", **query)
            return time.perf_counter() - start

        for by in "placement", "day", "rank", "item":
            row(f"By {by}", max(seconds({"by": by}) for _ in range(3)))
        for days in 28, 83:
            query = {"by": "item", "start": str(today - timedelta(days)), "end": str(today)}
            row(f"By item, of the last {days} days", max(seconds(query) for _ in range(3)))
        row("An erasure", timed(lambda: server.erase(next(users)), 1)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--store", help="An empty PostgreSQL database, in place of SQLite.")
    parser.add_argument("--lists", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.lists:
            at_scale(arguments.lists, Path(folder))
        else:
            costs(arguments.seconds, arguments.store, Path(folder))


if __name__ == "__main__":
    main()
