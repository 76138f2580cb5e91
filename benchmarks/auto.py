"""auto beside tuned peers, on windows 7 and 8 of 8. Run benchmarks.tune_peers first.

python -m benchmarks.auto accuracy | ablation | repeats | speed
"""

import json
import sys

import numpy as np

import tidewalk as tw
from benchmarks import data
from benchmarks.recommenders import PEERS
from benchmarks.timing import alone, fresh, heading, peak_gigabytes, row, timed
from benchmarks.tune_peers import SETTINGS
from tidewalk.auto import features, learning, ranker
from tidewalk.auto.signals import Signals
from tidewalk.data.histories import Histories
from tidewalk.durations import micros
from tidewalk.evaluation.backtest import Backtest
from tidewalk.evaluation.results import Evaluation

LARGE = ["movietweetings", "online-retail", "journey-50"]


def tuned(name):
    return json.loads((SETTINGS / f"{name}.json").read_text())


def accuracy():
    """SASRec needs an environment of its own, so tune_peers scores it, and it takes no part in the test."""
    names = [name for name in PEERS if name != "SASRec"]
    heading("Set", "Cases", *names, "auto", "Ratio", "p", "Coverage: best peer", "auto")
    ratios = {}
    for name in data.ALL:
        backtest = Backtest(data.load(name), 10, {"last": 2})
        entrants = [PEERS[peer](tuned(name)[peer]["settings"]) for peer in names] + [tw.Auto()]
        outcomes = dict(
            zip([*names, "auto"], backtest.run(entrants, backtest.windows), strict=True)
        )
        result = Evaluation(backtest, outcomes, [10], "ndcg")
        best = max(names, key=result.value)
        ratios[name] = result.value("auto") / result.value(best)
        p_value = Evaluation(
            backtest, {key: outcomes[key] for key in (best, "auto")}, [10], "ndcg"
        ).ranking["p_value"][1]
        row(
            name,
            f"{result.cases:,}",
            *[f"{100 * result.value(key):.1f}" for key in outcomes],
            f"{ratios[name]:.2f}",
            f"{p_value:.3f}",
            *[f"{result.value(key, 'coverage'):.1%}" for key in (best, "auto")],
        )
        if "SASRec" in tuned(name):
            print(f"SASRec on {name}: {100 * tuned(name)['SASRec']['ndcg_on_7_and_8']:.1f}")
    for sets in (data.ALL, LARGE):
        print(
            f"Geometric mean over {len(sets)} sets: {np.exp(np.mean([np.log(ratios[name]) for name in sets])):.2f}"
        )


def ablation():
    """On windows 5 and 6: the ranker is trained and run without one part's features."""
    parts = [part for part in features.GROUPS if part != "own"]
    heading("Set", "All parts", *[f"No {part}" for part in parts], "Fixed weights")
    for name in data.ALL:
        backtest, gains = Backtest(data.load(name), 10, {}), []
        for cut in map(backtest.split, (5, 6)):
            horizon = micros(backtest.job["horizon"])
            examples, signals = (
                learning.examples_from(cut.past, horizon, False, 0),
                Signals(cut.past, horizon, False),
            )
            masks = [np.float32(1), *[~features.GROUPS[part] for part in parts]]
            rankers = [
                ranker.train(examples._replace(features=examples.features * mask), 0)
                for mask in masks
            ]
            for start in range(0, len(cut.user), 64):
                cases = cut.take(np.arange(start, min(start + 64, len(cut.user))))
                shown = features.candidates(
                    signals, False, Histories.of_users(cut.past, cases.past_user)
                )
                logits = [
                    rank(shown.features * mask) for rank, mask in zip(rankers, masks, strict=True)
                ]
                top = np.argsort(
                    -np.array([*logits, ranker.Ranker.prior()(shown.features)]), axis=2
                )[:, :, :10]
                hits, worth = (
                    np.take_along_axis(cases.hits(cut.past_items[shown.item])[None], top, 2),
                    1 / np.log2(np.arange(2, 12)),
                )
                gains.append(
                    hits @ worth / worth.cumsum()[np.minimum(cases.relevant.lengths, 10) - 1]
                )
        row(name, *[f"{100 * gain:.1f}" for gain in np.hstack(gains).mean(axis=1)])


def repeats():
    heading("Set", "buy_again, tuned", "auto", "p")
    for name in ("online-retail", "journey-50"):
        events = data.load(name)
        rival = tw.tune("buy_again", events, trials=10, repeats=True, last=4, held_out=2).best
        result = tw.evaluate([rival, "auto"], events, last=2, repeats=True, baselines=False)
        row(
            name,
            *[f"{100 * result.value(model):.1f}" for model in (rival, "auto")],
            f"{result.ranking['p_value'][1]:.3f}",
        )


def fit_and_list(name):
    tw.Auto().fit("examples/shop.csv").recommend()  # loads the kernels
    events = data.load(name)
    return timed(lambda: tw.Auto().fit(fresh(events)).recommend(), 1)[0], peak_gigabytes()


def speed():
    heading("Set", "Fit and all lists, s", "Peak GB", "Share of the time that ALS's search took")
    for name in [*data.ALL, "journey"]:
        seconds, memory = alone(fit_and_list, name)
        row(
            name,
            seconds,
            memory,
            f"{seconds / tuned(name)['ALS']['seconds']:.0%}" if name in data.ALL else "",
        )


if __name__ == "__main__":
    {"accuracy": accuracy, "ablation": ablation, "repeats": repeats, "speed": speed}[sys.argv[1]]()
