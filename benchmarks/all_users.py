"""Top-10 lists for all users, from events in memory, beside PageRank libraries.

python -m benchmarks.all_users [--sets journey-50 ...] [--graphs stg ...] [--damping 0.5 ...]
"""

import argparse

import numpy as np

import tidewalk as tw
from benchmarks import accuracy, data
from benchmarks.peers import Peers
from benchmarks.timing import fresh, heading, row, timed


def measure(name, events, graph, damping, sample):
    model = tw.model(f"{graph}:damping={damping}")
    fitted = model.fit(events)
    fitted.recommend(events.users.values[:70])  # compiles
    is_slow = graph == "lsg" and damping > 0.7
    ours, table = timed(lambda: model.fit(fresh(events)).recommend(), 1 if damping > 0.7 else 3)
    ipf = timed(lambda: tw.model(f"{graph}:walk=ipf").fit(fresh(events)).recommend(), 2)[0]
    users = accuracy.sample_users(events, sample)
    exact = accuracy.exact_scores(fitted, users)
    peers, everyone = Peers(fitted, users, exact), len(events.users)
    # Finding the libraries' steps for lsg at high damping would take hours.
    fastest, seconds = (
        min(peers.by_library().items(), key=lambda entry: entry[1])
        if not is_slow
        else ("not run", np.nan)
    )
    right = accuracy.share_right(accuracy.listed(fitted, table, users), exact)
    row(
        name,
        graph,
        damping,
        ours,
        f"{right:.1%}",
        fastest,
        seconds * everyone,
        f"{seconds * everyone / ours:.0f}x",
        f"{peers.scipy_blocks() * everyone / ours:.0f}x",
        ipf,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sets", nargs="+", default=["journey-50", "movietweetings", "online-retail"]
    )
    parser.add_argument("--graphs", nargs="+", default=["stg", "tcstg", "lsg"])
    parser.add_argument("--damping", nargs="+", type=float, default=[0.5, 0.9])
    parser.add_argument("--sample", type=int, default=40, help="users that accuracy is checked on")
    arguments = parser.parse_args()
    heading(
        "Set",
        "Graph",
        "Damping",
        "Ours, s",
        "Slots right",
        "Fastest library",
        "Its s",
        "Ratio",
        "Against SciPy blocks",
        "Our ipf, s",
    )
    for name in arguments.sets:
        events = data.load(name)
        for damping in arguments.damping:
            for graph in arguments.graphs:
                measure(name, events, graph, damping, arguments.sample)


if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore", tw.TidewalkWarning)
    main()
