"""The HTTP service on Journey-50, on loopback, while 100 events a second arrive. Needs wrk.

python -m benchmarks.service [--model stg] [--seconds 30] [--soak MINUTES]
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil

import tidewalk as tw
from benchmarks import data
from benchmarks.timing import heading, row, timed
from tests.serving import Server
from tidewalk.runtime.context import thread_count
from tidewalk.service.store.changes import fingerprint, key_of
from tidewalk.service.store.store import Store

SCRIPT = """
users = {%s}
request = function() return wrk.format("GET", "/v1/users/" .. users[math.random(#users)] .. "/recommendations") end
"""
PAUSES = "delay = function() return math.random() * %f end"
CONNECTIONS = 8


def wrk(url, seconds, script=None):
    """Requests a second, and the median and 99th percentile in ms."""
    command = [
        "wrk",
        "-t1",
        f"-c{CONNECTIONS}",
        f"-d{seconds}s",
        "--latency",
        *(["-s", script] if script else []),
        url,
    ]
    out = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in out, out
    times = [re.search(rf"{share}%\s+([\d.]+)(\w+)", out) for share in (50, 99)]
    return float(out.split("Requests/sec:")[1].split()[0]), *[
        float(m[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[m[2]] for m in times
    ]


@contextmanager
def arriving(server, events):
    """100 events a second, ten at a time."""
    stop, users, items = (
        threading.Event(),
        events.users.values.to_list(),
        events.items.values.to_list(),
    )

    def send():
        start, sent = time.monotonic(), 0
        while not stop.wait(max(0, start + sent / 100 - time.monotonic())):
            now = int(events.time[-1] // 10**6 + time.time() % 86_400)
            assert (
                server.send(
                    *[(random.choice(users), random.choice(items), now) for _ in range(10)]
                ).status_code
                == 200
            )
            sent += 10

    with ThreadPoolExecutor(1) as pool:
        sender = pool.submit(send)
        try:
            yield
        finally:
            stop.set()
        sender.result()


def library_rate(fitted, users):
    """The better of one thread and one a core."""
    sample = random.choices(users, k=1500)
    fitted.recommend(sample[0])
    with ThreadPoolExecutor(thread_count()) as pool:
        return len(sample) / min(
            timed(lambda run=run: list(run(fitted.recommend, sample)), 1)[0]
            for run in (map, pool.map)
        )


def ingest(server, events, folder):
    """Events a second through HTTP, and through the database's own bulk insert into the same table."""
    users, items, end = (
        events.users.values.to_list(),
        events.items.values.to_list(),
        int(events.time[-1] // 10**6),
    )
    batches = [
        [
            {"user": random.choice(users), "item": random.choice(items), "time": end + k}
            for _ in range(5000)
        ]
        for k in range(12)
    ]
    bodies = [json.dumps({"events": batch}) for batch in batches]

    def post(body):
        httpx.post(
            f"{server.url}/v1/events",
            content=body,
            headers={"content-type": "application/json"},
            trust_env=False,
            verify=False,
        ).raise_for_status()

    with ThreadPoolExecutor(2) as pool:
        ours = timed(lambda: list(pool.map(post, bodies)), 1)[0]
    database = (
        Store(f"sqlite:///{folder}/bare.db").database.engine.raw_connection().driver_connection
    )
    rows = [
        [
            (
                5000 * k + j,
                key_of(fingerprint(str(e["user"]))),
                str(e["user"]),
                str(e["item"]),
                e["time"],
                None,
                0,
            )
            for j, e in enumerate(b)
        ]
        for k, b in enumerate(batches)
    ]
    insert = "INSERT OR IGNORE INTO tidewalk_events VALUES (?, ?, ?, ?, ?, ?, ?)"
    bare = timed(
        lambda: [(database.executemany(insert, batch), database.commit()) for batch in rows], 1
    )[0]
    return 60_000 / ours, 60_000 / bare


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stg")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--soak", type=int)
    arguments, events = parser.parse_args(), data.load("journey-50")
    fitted, users = tw.model(arguments.model).fit(events), events.users.values.to_list()
    heading("What", arguments.model)
    with tempfile.TemporaryDirectory() as folder:
        saved, script = Path(folder) / "model.tidewalk", Path(folder) / "users.lua"
        fitted.save(saved)
        script.write_text(full := SCRIPT % ",".join(map(str, users)))
        with Server(saved) as server:
            if arguments.soak:
                script.write_text(full + PAUSES % 100)
                with arriving(server, events):
                    for minute in range(1, arguments.soak + 1):
                        sizes = [
                            wrk(server.url, 10, script)
                            and psutil.Process(server.process.pid).memory_info().rss
                            for _ in range(6)
                        ]
                        row(f"Median GB in minute {minute}", np.median(sizes) / 1e9)
                return
            library, empty = (
                library_rate(fitted.prepare(), users),
                wrk(f"{server.url}/health/live", 3)[0],
            )
            with arriving(server, events):
                rate = wrk(server.url, arguments.seconds, script)[0]
                script.write_text(full + PAUSES % (2e3 * CONNECTIONS / (rate / 2)))
                half, median, worst = wrk(server.url, arguments.seconds, script)
            row(
                "Lists a second",
                f"{rate:.0f}: {rate / library:.0%} of the library's {library:.0f} (an empty route: {empty:.0f})",
            )
            row(
                "At half load",
                f"{half:.0f} a second; median {median:.1f} ms, 99th percentile {worst / median:.1f}x that",
            )
            row("Rebuilds meanwhile", sum("Rebuilt" in line for line in server.log))
            ours, bare = ingest(server, events, folder)
            row(
                "Batched ingest",
                f"{ours:.0f} events a second: {ours / bare:.0%} of SQLite's bulk insert",
            )


if __name__ == "__main__":
    main()
