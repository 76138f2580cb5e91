"""`auto` against the best tuned peer at what comes next, and a known user against a stranger.

python -m benchmarks.next [--split development|last] [--sets yoochoose ...] [--model SPEC]

Figures are percentages. The best peer is the best on the split itself, and p is from a paired test
over users.
"""

import argparse
from dataclasses import replace
from statistics import geometric_mean

import numpy as np

import tidewalk as tw
from benchmarks import next_results, next_sets
from benchmarks.next_peers import PEERS
from benchmarks.next_sets import SETS, SPLITS, WINDOW
from benchmarks.timing import heading, row
from tidewalk.data.ids import recode
from tidewalk.evaluation.statistics import by_user, p_values
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import answer
from tidewalk.ranking.query import Query


def as_strangers(people, time, gap):
    """The same cases with no user, and only the visit that is under way at each one's ``time``."""
    newer, kept = people.newer, np.zeros(len(people.newer.time), bool)
    following = time.tolist()
    rows = zip(newer.query.tolist(), newer.time.tolist(), strict=True)
    for position, (query, moment) in reversed(list(enumerate(rows))):
        if following[query] - moment <= gap:
            kept[position], following[query] = True, moment
    visit = replace(newer.take(np.flatnonzero(kept)), opens_visit=None)
    return People(np.full(people.size, -1, np.int32), None, visit, in_visit=True)


def results(name, backtest, model):
    """Each case's figure; and the same for its visit alone, or NaN if it has none or no known user."""
    cut, job = backtest.split(WINDOW), SETS[name]
    scorer = model.for_job(backtest.job).scorer(cut.past)

    def figures(cases, people):
        lists = answer(scorer, Query(people, job.n, rules={"repeats": job.repeats})).lists
        hit = cut.take(cases).hits(recode(lists.item, cut.past_items))
        rank = np.arange(1, hit.shape[1] + 1)
        return hit @ (1 / rank if job.metric == "mrr" else 1 / np.log2(rank + 1))

    known, anonymous = np.empty(len(cut.user)), np.full(len(cut.user), np.nan)
    for cases, people in cut.batches():
        known[cases] = figures(cases, people)
        if people.newer is not None:
            strangers = as_strangers(people, cut.time[cases], cut.past.session_gap)
            is_user = (people.code >= 0) & (people.code < len(cut.past.users))
            if len(some := np.flatnonzero(is_user & strangers.has_newer)):
                anonymous[cases[some]] = figures(cases[some], strangers.take(some))
    return known, anonymous


def p_value(user, difference):
    return f"{p_values(by_user(user, difference[None]))[0]:.3f}"


def percent(figures):
    return f"{100 * figures.mean():.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="development")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    model, ratios, logged_in, left_out = tw.model(arguments.model), [], [], []
    names = [*PEERS, "SASRec"]
    heading("Set", "Metric", "Cases", *names, str(model), "Ratio to the best", "p")
    for name in arguments.sets:
        backtest, job = next_sets.backtest(name, arguments.split), SETS[name]
        peers = {}
        for peer in next_results.tuned(name):
            try:
                peers[peer] = next_results.peer_results(name, backtest, peer)
            except ModuleNotFoundError as error:
                left_out.append(
                    f"{peer} is left out of the ratio on {name}: it needs {error.name}."
                )
        if not peers:
            raise SystemExit(f"No peer is tuned on {name}: run python -m benchmarks.next_tune.")
        user, best = backtest.split(WINDOW).user, max(peers.values(), key=np.mean)
        ours, anonymous = results(name, backtest, model)
        ratios.append(ours.mean() / best.mean())
        cells = [percent(peers[peer]) if peer in peers else "" for peer in names]
        verdict = percent(ours), f"{ratios[-1]:.3f}", p_value(user, ours - best)
        row(name, f"{job.metric}@{job.n}", str(len(user)), *cells, *verdict)
        if (has := ~np.isnan(anonymous)).any():
            both = percent(ours[has]), percent(anonymous[has])
            logged_in.append(
                (name, str(has.sum()), *both, p_value(user[has], (ours - anonymous)[has]))
            )
    print(f"\nGeometric mean: {geometric_mean(ratios):.3f}", *left_out, "", sep="\n")
    heading("Set", "Known users' cases", "With their history", "The visit alone", "p")
    for cells in logged_in:
        row(*cells)


if __name__ == "__main__":
    main()
