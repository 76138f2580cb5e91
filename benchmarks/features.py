"""Every feature through every interface, on a small and a large generated log, beside a floor.

python -m benchmarks.features [features | shapes]

In Python the floor is the work that a feature cannot avoid. A command's floor is that of starting
Python with Tidewalk's libraries plus the same job in Python, and a route's is an empty route plus
the same call.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import tidewalk as tw
from benchmarks import generated
from benchmarks.timing import fresh, heading, row, timed
from tests.serving import Server

SPEC = "stg:half_life=30d"
SIZES = {"small": 20_000, "large": 500_000}


def run(*arguments, **environment):
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        check=True,
        capture_output=True,
        env=os.environ | environment,
    )


def best(work, repeats=3):
    return timed(work, repeats)[0]


def measure(count):
    """{feature: (floor's name, seconds, over the floor, CLI over its floor, HTTP over its floor)}."""
    log, _ = generated.tables(count, seed=9)
    log = log.with_columns(
        order_id=pl.col("time").rank("dense"),
        title=pl.format("Kind{} Model{}", pl.col("item") % 97, "item"),
    )
    log.write_csv("log.csv")
    log.tail(count // 100).write_csv("new.csv")
    events, model = tw.read("log.csv"), tw.model(SPEC)
    fitted = model.fit(events)
    fitted.save("model.tidewalk")
    quick, user, item, parquet = (
        fitted.prepare(),
        events.users.values[0],
        events.items.values[5],
        Path("log.parquet"),
    )
    rules = {"sold_within": "60d", "max_alike": 2, "without": [item]}
    flags = ["--sold-within", "60d", "--max-alike", 2, "--without", item]
    evaluation = tw.evaluate(model, events, last=2)

    def loaded():
        return tw.load("model.tidewalk")

    floors = {
        "Polars' bare read": best(lambda: pl.read_csv("log.csv")),
        "sorting the events twice": best(lambda: np.lexsort((events.item, events.user))),
        "a fit": best(lambda: model.fit(fresh(events))),
        "plain lists": best(fitted.recommend, 2),
        "lists for as many users": best(lambda: fitted.recommend(n=10), 1)
        * len(events.items)
        / len(events.users),
        "one list": best(lambda: quick.recommend(user), 20),
        "one unprepared list": best(lambda: fitted.recommend(user)),
        "writing the log as Parquet": best(lambda: log.write_parquet(parquet)),
        "reading the log": best(lambda: tw.read("log.csv")),
        "SciPy's basket product": best(lambda: basket_product(log))
        + best(lambda: tw.read("log.csv")),
        "evaluate, times the trials": 5
        * best(lambda: tw.evaluate(model, fresh(events), last=2, baselines=False).ranking, 1),
        "drawing its figures": best(
            lambda: [figure.draw_without_rendering() for figure in evaluation.figures().values()], 2
        ),
        "its fits and lists": best(lambda: fits_and_lists(model, events), 1),
    }
    saved, route = "model.tidewalk", f"/v1/users/{user}"
    # name: (floor, the call, the command's job in Python, the command, the route)
    features = {
        "read": (
            "Polars' bare read",
            lambda: tw.read("log.csv"),
            lambda: tw.describe("log.csv"),
            ["describe", "log.csv"],
            None,
        ),
        "fit": (
            "sorting the events twice",
            lambda: model.fit(fresh(events)),
            lambda: model.fit("log.csv").save("b"),
            ["fit", "log.csv", "-m", SPEC, "-o", "b"],
            None,
        ),
        "all lists": (
            "plain lists",
            fitted.recommend,
            lambda: loaded().recommend(),
            ["recommend", saved],
            None,
        ),
        "one list": (
            "one list",
            lambda: quick.recommend(user),
            lambda: loaded().recommend(user),
            ["recommend", saved, "--for", user],
            f"{route}/recommendations",
        ),
        "rules": (
            "plain lists",
            lambda: fitted.recommend(**rules),
            lambda: loaded().recommend(**rules),
            ["recommend", saved, *flags],
            None,
        ),
        "because": (
            "plain lists",
            lambda: fitted.recommend(because=True),
            lambda: loaded().recommend(because=True),
            ["recommend", saved, "--because"],
            None,
        ),
        "update": (
            "a fit",
            lambda: fitted.update("new.csv"),
            lambda: loaded().update("new.csv").save("b"),
            ["update", saved, "new.csv", "-o", "b"],
            None,
        ),
        "explain": (
            "one list",
            lambda: quick.explain(user, item),
            lambda: loaded().explain(user, item),
            ["explain", saved, user, item],
            f"{route}/explanations?item={item}",
        ),
        "similar, one": (
            "one list",
            lambda: quick.similar(item),
            lambda: loaded().similar(item),
            ["similar", saved, item],
            f"/v1/items/{item}/similar",
        ),
        "similar, all": (
            "lists for as many users",
            fitted.similar,
            lambda: loaded().similar(),
            ["similar", saved],
            None,
        ),
        "together, all": (
            "SciPy's basket product",
            lambda: tw.together("log.csv"),
            None,
            ["together", "log.csv"],
            None,
        ),
        "audience": (
            "one unprepared list",
            lambda: quick.audience(item),
            lambda: loaded().audience(item),
            ["audience", saved, item],
            f"/v1/items/{item}/audience",
        ),
        "save": ("writing the log as Parquet", lambda: fitted.save("b"), None, None, None),
        "load": ("reading the log", loaded, None, None, None),
        "evaluate": (
            "its fits and lists",
            lambda: tw.evaluate(model, fresh(events), last=2).ranking,
            None,
            ["evaluate", "log.csv", "-m", SPEC, "--last", 2],
            None,
        ),
        "tune": (
            "evaluate, times the trials",
            lambda: tw.tune(model, events, trials=4, last=3).winner,
            None,
            ["tune", "log.csv", "-m", SPEC, "--trials", 4, "--last", 3],
            None,
        ),
        "report": (
            "drawing its figures",
            lambda: evaluation.report("report.html"),
            None,
            None,
            None,
        ),
    }
    start_up, results = best(lambda: run("-c", "import numba, numpy, polars, typer")), {}
    with Server(saved, "--store", f"{count}.db") as server:
        empty = best(lambda: server.http.get("/health/live"), 20)
        for name, (floor, call, job, command, path) in features.items():
            seconds = best(call, 1)
            seconds = seconds if seconds > 1 else best(call, 2 if seconds > 0.05 else 10)
            in_python = best(job, 1) if job else seconds
            cli = command and best(lambda c=command: run("-m", "tidewalk", *c), 1) / (
                start_up + in_python
            )
            http = path and best(lambda p=path: server.http.get(p).raise_for_status(), 20) / (
                empty + seconds
            )
            results[name] = (
                floor,
                1e3 * seconds,
                *[
                    f"{ratio:.1f}" if ratio else ""
                    for ratio in (seconds / floors[floor], cli, http)
                ],
            )
    return results


def basket_product(log):
    from scipy.sparse import csr_array

    baskets = csr_array(
        (np.ones(len(log), np.float32), (log["order_id"].to_numpy(), log["item"].to_numpy()))
    )
    return baskets.T @ baskets


def fits_and_lists(model, events):
    for eighths in (6, 7):
        start, end = events.time.searchsorted(
            events.time[0] + np.ptp(events.time) // 8 * np.array([eighths, eighths + 1])
        )
        model.fit(events.take(slice(start))).recommend(events.take(slice(start, end)).users.values)


def features():
    with tempfile.TemporaryDirectory() as folder:
        example = Path("examples/shop.csv").resolve()
        os.chdir(folder)
        os.environ["XDG_CONFIG_HOME"] = folder
        small, large = map(measure, SIZES.values())
        heading(
            "Feature",
            "Floor in Python",
            *[f"{size}: {what}" for size in SIZES for what in ("ms", "Python", "CLI", "HTTP")],
        )
        for name in small:
            row(name, *small[name], *large[name][1:])
        imports = best(lambda: run("-c", "import numba, numpy, scipy.sparse"))
        for spec in ("tcstg", "auto"):
            first, second = (
                best(
                    lambda s=spec: run(
                        "-m", "tidewalk", "recommend", example, "-m", s, NUMBA_CACHE_DIR=s
                    ),
                    n,
                )
                for n in (1, 3)
            )
            print(
                f"{spec} on the example: first run {first:.1f} s; then {second:.2f} s, "
                f"{second / imports:.1f}x importing NumPy, SciPy and Numba"
            )


def shapes():
    """Fit and all lists, on awkward logs of about one size."""
    usual, tags = generated.tables(200_000, seed=9)
    many = pl.DataFrame(
        {"item": tags["item"], "tags": np.random.default_rng(0).integers(500, size=(len(tags), 50))}
    )
    everyone = usual.unique("user").with_columns(item=pl.lit(0, pl.Int32))
    logs = {
        "usual": (usual, tags),
        "one item that everybody has": (pl.concat([usual, everyone]), tags),
        "one user with 100,000 events": (
            usual.with_columns(user=pl.col("user") * (pl.int_range(pl.len()) % 2)),
            tags,
        ),
        "all events at one instant": (usual.with_columns(time=1_700_000_000), tags),
        "50 tags an event": (usual, many),
        "200 users, 60,000 items": generated.tables(200_000, 200, 60_000),
        "60,000 users, 200 items": generated.tables(200_000, 60_000, 200),
    }
    specs = ("tcstg", "lsg", "auto")
    heading("Shape", *[f"{spec}, s" for spec in specs])
    for name, (log, items) in logs.items():
        events = tw.read(log, items=items)
        row(
            name,
            *[
                best(
                    lambda s=spec, e=events: tw.model(s).fit(fresh(e)).recommend(),
                    1 + (name == "usual"),
                )
                for spec in specs
            ],
        )


if __name__ == "__main__":
    {"features": features, "shapes": shapes}[(sys.argv[1:] or ["features"])[0]]()
