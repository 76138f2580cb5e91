"""One request at a time on Journey-50, beside one PageRank query. python -m benchmarks.single"""

import numpy as np

import tidewalk as tw
from benchmarks import accuracy, data
from benchmarks.peers import Peers, diteration
from benchmarks.timing import heading, row, timed


def latencies(request, arguments):
    request(arguments[0])
    return np.array([timed(lambda one=one: request(one), 1)[0] for one in arguments])


def library_seconds(fitted):
    users = accuracy.sample_users(fitted.events, 12)
    peers, solve = Peers(fitted, users, accuracy.exact_scores(fitted, users)), diteration(fitted)
    steps = peers.fewest_steps(solve)
    return np.median(latencies(lambda restart: solve(restart.copy(), steps), peers.restarts.T))


def measure(spec, events, library):
    rng, unprepared = np.random.default_rng(0), tw.model(spec).fit(events)
    users, items = (
        rng.choice(ids.values.to_numpy(), 500).tolist() for ids in (events.users, events.items)
    )
    preparing, fitted = timed(unprepared.prepare, 1)
    median, worst = np.percentile(latencies(fitted.recommend, users), [50, 99])
    best = fitted.recommend(users[:60], 1).select("user", "item").rows()
    others = [
        latencies(lambda start: fitted.visitor(items[start : start + 5]).recommend(), range(100)),
        latencies(fitted.similar, items[:100]),
        latencies(lambda pair: fitted.explain(*pair), best),
        latencies(unprepared.recommend, users[:40]),
    ]
    row(
        spec,
        preparing,
        1e3 * median,
        f"{library / median:.0f}x",
        f"{library / worst:.0f}x",
        *[f"{np.median(one) / median:.1f}" for one in others],
    )


def main():
    events = data.load("journey-50")
    heading(
        "Model",
        "prepare, s",
        "One list, ms",
        "Library over our median",
        "Over our 99th percentile",
        "A visitor, in lists",
        "Similar",
        "Explain",
        "A list unprepared",
    )
    for spec in "stg", "tcstg", "lsg":
        measure(spec, events, library_seconds(tw.model(spec).fit(events)))


if __name__ == "__main__":
    main()
