"""Every feature through every interface, on a small and a large generated log, beside a floor.

python -m benchmarks.features [SPEC]

In Python the floor is the work that a feature cannot avoid, or a library's way of doing it. It is
the same for Polars and pandas. A command's floor is starting Python with Tidewalk's libraries plus
the same job in Python, and a route's is an empty route plus the same call.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import split
from typing import NamedTuple

import numpy as np
import polars as pl
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

import tidewalk as tw
from benchmarks import generated
from benchmarks.merchandising import made_up_attributes
from benchmarks.timing import fresh, heading, row, timed
from tests.serving import Server
from tidewalk.io.events.exported import exported_table
from tidewalk.io.write.writers import write_csv

SIZES = {"small": 20_000, "large": 500_000}


class Feature(NamedTuple):
    """``job`` is what the ``command`` does, in Python, where that is more than the ``call``.

    ``in_pandas`` is the call for a log that came as a pandas frame, if its result is a frame too.
    """

    floor: str
    call: Callable
    job: Callable | None = None
    command: str | None = None
    route: str | None = None
    body: dict | None = None
    in_pandas: Callable | None = None


def run(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def best(work):
    """After a run that loads kernels: the best of as many as suit its length."""
    first = timed(work, 1)[0]
    return timed(work, 1 if first > 3 else 3 if first > 0.05 else 30)[0]


def export(events):
    with Path("copy.csv").open("wb") as file:
        write_csv([exported_table(events)], file)


def write_shop(count):
    log, _ = generated.tables(count, seed=9)
    log = log.with_columns(
        order_id=pl.col("time").rank("dense"),
        title=pl.format("Kind{} Model{}", pl.col("item") % 97, "item"),
    )
    log.head(-count // 100).write_csv("log.csv")
    log.tail(count // 100).write_csv("new.csv")
    made_up_attributes(log["item"].unique()).drop("aisle").write_csv("items.csv")
    users = log["user"].unique().to_frame()
    users.with_columns(budget=10 * (1 + pl.col("user") % 5)).write_csv("users.csv")
    return log


def floors_of(log, model, fitted, evaluation):
    events, user = fitted.events, fitted.events.users.values[0]
    matrix = csr_matrix((np.ones(len(events), np.float32), (events.user, events.item)))

    def fit_als():
        als = AlternatingLeastSquares()
        als.fit(matrix, show_progress=False)
        return als

    def basket_product():
        ones = np.ones(len(log), np.float32)
        baskets = csr_array((ones, (log["order_id"].to_numpy(), log["item"].to_numpy())))
        return baskets.T @ baskets, tw.read("log.csv")

    def fits_and_lists(model):
        for eighths in (6, 7):
            ends = events.time[0] + np.ptp(events.time) // 8 * np.array([eighths, eighths + 1])
            start, end = events.time.searchsorted(ends)
            users = events.take(slice(start, end)).users.values
            model.fit(events.take(slice(start))).recommend(users)

    with threadpool_limits(1, "blas"):  # as implicit asks
        als = fit_als()
        theirs = {
            "ALS's fit": best(fit_als),
            "ALS's lists": best(lambda: als.recommend(np.arange(matrix.shape[0]), matrix)),
            "ALS's one list": best(lambda: als.recommend(0, matrix[0])),
            "ALS's similar items": best(lambda: als.similar_items(np.arange(matrix.shape[1]))),
        }
    figures, ones = partial(evaluation.figures, discovery=True), np.ones(matrix.shape[1])
    id_columns = [log[name].to_pandas() for name in ("user", "item", "order_id", "title")]
    ours = {
        "Polars' bare read": lambda: pl.read_csv("log.csv", try_parse_dates=True),
        "pandas' numbering of the ids": lambda: [ids.factorize() for ids in id_columns],
        "a fit": lambda: model.fit(fresh(events)),
        "plain lists": fitted.recommend,
        "one list": lambda: fitted.recommend(user),
        "two lists": lambda: [fitted.recommend(user) for _ in range(2)],
        "one list, and a pass over the pairs": lambda: (fitted.recommend(user), matrix @ ones),
        "writing the log as Parquet": lambda: log.write_parquet("log.parquet"),
        "writing the log as CSV": lambda: log.write_csv("copy.csv"),
        "reading the log": lambda: tw.read("log.csv"),
        "reading, and SciPy's product": basket_product,
        "its fits and lists": lambda: fits_and_lists(model),
        "its trials' fits and lists": lambda: [fits_and_lists(tw.STG()) for _ in range(5)],
        "drawing its figures": lambda: [one.draw_without_rendering() for one in figures().values()],
    }
    return theirs | {name: best(work) for name, work in ours.items()}


def features_of(spec, log, fitted, evaluation):
    events, model = fitted.events, fitted.model
    user, item, basket = events.users.values[0], *[events.items.values[k] for k in (5, slice(3))]
    basket, listed = basket.to_list(), fitted.recommend(user)["item"][0]
    rules = {"sold_within": "60d", "max_alike": 2, "only_where": "stock > 0", "boost": "1 + margin"}
    start = events.to_frame()["time"][-len(events) // 10].isoformat()
    fitted.recommend(holdout="20%").write_csv("sent.csv")
    fitted.control_lists(holdout="20%").write_csv("unsent.csv")
    groups = {"lists": "sent.csv", "control": "unsent.csv", "start": start}
    own, of_item = f"/v1/users/{user}", f"/v1/items/{item}"

    frame, thousand = log.to_pandas(), events.items.values[:1000].to_list()
    of_pandas = model.fit(replace(events, library="pandas")).prepare()
    tw.make_store(store := f"shown{len(log)}.db")
    recording = model.fit(tw.read("log.csv", store=store))
    recording.recommend(placement="email")

    def asked(floor, ask, *rest):
        """Of the prepared model; a command loads the saved one."""
        calls = partial(ask, fitted), lambda: ask(tw.load("model"))
        return Feature(floor, *calls, *rest, in_pandas=partial(ask, of_pandas))

    def lists(floor="plain lists", **options):
        flags = " ".join(f'--{name.replace("_", "-")} "{value}"' for name, value in options.items())
        return asked(floor, lambda f: f.recommend(**options), f"recommend model {flags}")

    # fmt: off
    return {
        "read": Feature("Polars' bare read", lambda: tw.read("log.csv"),
                        lambda: tw.describe("log.csv"), "describe log.csv"),
        "read a frame": Feature("pandas' numbering of the ids", lambda: tw.read(log), in_pandas=lambda: tw.read(frame)),
        "fit": Feature("ALS's fit", lambda: model.fit(fresh(events)),
                       lambda: model.fit("log.csv").save("b"), f"fit log.csv -m {spec} -o b"),
        "update": Feature("a fit", lambda: fitted.update("new.csv"),
                          lambda: tw.load("model").update("new.csv").save("b"), "update model new.csv -o b"),
        "all lists": lists("ALS's lists"),
        "all lists, under rules": lists(**rules),
        "all lists, with a pin and a quota": lists(pin=f"{item}=1", quota="2: margin > 0.8"),
        "all lists, by users' attributes": lists(only_where="price <= user.budget"),
        "all lists, for a moment": lists(when=start),
        "all lists, with discovery": lists(discovery=0.5),
        "all lists, recorded": Feature("plain lists", lambda: recording.recommend(placement="email")),
        "all lists, with reasons": asked("plain lists", lambda f: f.recommend(because=True),
                                         "recommend model --because"),
        "one list": asked("ALS's one list", lambda f: f.recommend(user), f"recommend model --for {user}",
                          f"{own}/recommendations"),
        "one list, with reasons": asked("one list", lambda f: f.recommend(user, because=True),
                                        f"recommend model --for {user} --because",
                                        f"{own}/recommendations?because=true"),
        "a visitor's list": asked("one list", lambda f: f.visitor(basket).recommend(),
                                  "recommend model" + "".join(f" --visitor {one}" for one in basket),
                                  "/v1/visitors/recommendations", {"items": basket}),
        "explain": asked("one list", lambda f: f.explain(user, listed), f"explain model {user} {listed}",
                         f"{own}/explanations?item={listed}"),
        "rank 1,000 items": asked("one list", lambda f: f.rank(user, thousand), None, "/v1/rank",
                                  {"user": user, "items": thousand}),
        "a page of two lists": asked("two lists", lambda f: f.page(["product", "home"], user, [item]), None,
                                     "/v1/pages", {"placements": ["product", "home"], "user": user, "items": [item]}),
        "similar, one": asked("one list", lambda f: f.similar(item), f"similar model {item}", f"{of_item}/similar"),
        "similar, all": asked("ALS's similar items", lambda f: f.similar(), "similar model"),
        "together, one": asked("one list", lambda f: f.together(item), f"together model {item}",
                               f"{of_item}/together"),
        "together, all": Feature("reading, and SciPy's product", lambda: tw.together("log.csv"), None,
                                 "together log.csv"),
        "audience": asked("one list, and a pass over the pairs", lambda f: f.audience(item),
                          f"audience model {item}", f"{of_item}/audience"),
        "save": Feature("writing the log as Parquet", lambda: fitted.save("b")),
        "load": Feature("reading the log", lambda: tw.load("model")),
        "export": Feature("writing the log as CSV", lambda: export(events),
                          lambda: export(tw.load("model").events),
                          "export model -o exported.csv"),
        "evaluate": Feature("its fits and lists", lambda: tw.evaluate(model, fresh(events), last=2).ranking, None,
                            f"evaluate log.csv -m {spec} --last 2"),
        "tune stg": Feature("its trials' fits and lists", lambda: tw.tune("stg", events, trials=4, last=3).winner,
                            None, "tune log.csv -m stg --trials 4 --last 3"),
        "report": Feature("drawing its figures", lambda: evaluation.report("report.html")),
        "lift": Feature("reading the log", lambda: tw.lift("log.csv", **groups).verdict, None,
                        "lift log.csv" + "".join(f" --{name} {value}" for name, value in groups.items())),
    }
    # fmt: on


def measure(spec, count):
    """For each feature: its floor, its ms, and the ratios of Polars, pandas, the CLI and HTTP."""
    log, model = write_shop(count), tw.model(spec)
    fitted = model.fit(tw.read("log.csv", items="items.csv", users="users.csv")).prepare()
    fitted.save("model")
    evaluation = tw.evaluate(model, fitted.events, last=2)
    floors, results = floors_of(log, model, fitted, evaluation), {}
    start_up = best(lambda: run("-c", "import numba, numpy, polars, typer"))
    with Server("model", "--store", f"{count}.db", "--workers", 1) as server:
        empty = best(lambda: server.http.get("/health/live"))

        def ask(feature):
            method = "POST" if feature.body else "GET"
            server.http.request(method, feature.route, json=feature.body).raise_for_status()

        for name, feature in features_of(spec, log, fitted, evaluation).items():
            seconds = best(feature.call)
            cli = http = None
            if command := feature.command:
                job = best(feature.job) if feature.job else seconds
                cli = timed(lambda c=command: run("-m", "tidewalk", *split(c)), 1 + (job < 1))[0]
                cli /= start_up + job
            if feature.route:
                http = best(lambda f=feature: ask(f)) / (empty + seconds)
            in_pandas = feature.in_pandas and best(feature.in_pandas) / floors[feature.floor]
            ratios = seconds / floors[feature.floor], in_pandas, cli, http
            results[name] = [
                feature.floor,
                1e3 * seconds,
                *[f"{r:.1f}" if r else "" for r in ratios],
            ]
    return results


def main(spec="auto"):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CONFIG_HOME"] = folder
        small, large = (measure(spec, count) for count in SIZES.values())
        columns = [
            f"{size}: {what}"
            for size in SIZES
            for what in ("ms", "Polars", "pandas", "CLI", "HTTP")
        ]
        heading("Feature", "Floor in Python", *columns)
        for name in small:
            row(name, *small[name], *large[name][1:])


if __name__ == "__main__":
    main(*sys.argv[1:])
