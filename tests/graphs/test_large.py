"""The approximate solver, batches, and a real Dask cluster on loopback."""

import logging
from contextlib import nullcontext

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import SHOP

import tidewalk as tw
from benchmarks import accuracy, data, generated
from tidewalk.models import batches


@pytest.fixture(scope="module")
def events():
    return generated.load(60_000, users=3000, items=3000)


@pytest.mark.parametrize(
    "graph", ["bip", "stg", "tcstg", "lsg", "stg:trust=0.5,trust_by=similarity"]
)
def test_approximate_lists_are_mostly_right(events, graph, monkeypatch):
    monkeypatch.setattr(
        "tidewalk.graphs.solvers.precomputed._HEAD_ITEMS", 1024
    )  # so that most items are outside it
    fitted, users = (
        tw.model(graph).replace(solver="approximate").fit(events),
        accuracy.sample_users(events, 100),
    )
    lists = accuracy.listed(fitted, fitted.recommend(events.users.values.gather(users)), users)
    assert accuracy.share_right(lists, accuracy.exact_scores(fitted, users)) >= 0.9


@pytest.mark.real_data
def test_a_rare_item_that_barely_moves_the_last_score_still_gets_the_fine_search():
    events = data.load("online-retail")
    lists = tw.STG(solver="approximate").fit(events).recommend(events.users.values)
    lists = lists.filter(source="model")
    exact = tw.STG().fit(events).score(lists.select("user", "item"))["score"]
    assert (lists["score"] / exact).max() < 1.1


def test_a_long_exact_run_says_so_up_front(events, monkeypatch, caplog):
    monkeypatch.setattr(batches, "_WORTH_TIMING", 0)
    monkeypatch.setattr(batches, "_LONG_SECONDS", 0)
    with caplog.at_level(logging.INFO, "tidewalk"):
        next(tw.BIP().fit(events).recommend_in_batches())
    assert "solver=approximate" in caplog.text


def test_batches_and_parts_hold_the_same_rows(events, monkeypatch, tmp_path):
    fitted = tw.STG().fit(events)
    whole = fitted.recommend()
    monkeypatch.setattr(batches, "_MOST_USERS", 500)
    for _ in range(2):
        fitted.write_parts(tmp_path / "lists")
    assert len(list((tmp_path / "lists").iterdir())) == 7
    assert_frame_equal(pl.read_parquet(tmp_path / "lists"), whole, check_exact=True)
    with pytest.raises(tw.DataError, match="holds other files"):
        fitted.write_parts(tmp_path)


def test_a_cluster_gives_the_local_results_and_outlives_a_worker(
    cluster, events, shop, cli, monkeypatch
):
    client, workers = cluster
    fitted = tw.STG().fit(events)

    def everything():
        searches = [
            tw.tune("bip", shop, search=search, windows=3, ranges={"damping": [0.1, 0.5]}).trials
            for search in ("sweep", "random")
        ]
        return [
            fitted.recommend(without=["0"]),
            tw.evaluate(["lsg", "auto"], shop, last=1).overall,
            *searches,
        ]

    with tw.using(cluster=client):
        remote = everything()
    for there, here in zip(remote, everything(), strict=True):
        assert_frame_equal(there, here, check_exact=True)

    assert (
        cli(
            "recommend",
            SHOP,
            "-m",
            "bip",
            "--cluster",
            client.scheduler.address,
            "-o",
            "shop.parquet",
        ).status
        == 0
    )
    assert pl.read_parquet("shop.parquet").equals(tw.BIP().fit(shop).recommend())

    # A worker dies when the first part is done, and half of them are still to be handed out.
    monkeypatch.setattr(batches, "progress", lambda *_: nullcontext(lambda _: workers[0].kill()))
    with tw.using(cluster=client):
        fitted.write_parts("lists", without=["0"])
    assert workers[0].wait(60) != 0
    assert_frame_equal(pl.read_parquet("lists"), remote[0], check_exact=True)
