"""What trust adds to the cost of all users' lists, and the memory that similarity takes.

python -m benchmarks.trust [--sets ciao ...] [--graphs stg ...] [--users 200000]
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import tidewalk as tw
from benchmarks import data, generated
from benchmarks.timing import alone, fresh, heading, peak_gigabytes, row, timed
from tidewalk.data.follows import Follows

FOLLOWED = 20


def with_follows(name):
    """The set's own table, or else one in which each user follows some others at random."""
    if name in data.WITH_FOLLOWS:
        return data.load(name, follows=data.follows(name))
    events = data.load(name)
    users = events.users.text
    one = np.arange(len(users)).repeat(FOLLOWED)
    other = np.random.default_rng(0).integers(len(users), size=len(one))
    table = pl.DataFrame({"user": users.gather(one), "follows": users.gather(other), "time": None})
    return replace(events, follows=Follows.of(table))


def seconds(model, events):
    model.fit(events).recommend(events.users.values[:70])  # compiles
    return timed(lambda: model.fit(fresh(events)).recommend(events.users.values), 2)[0]


def peak(spec, users):
    events = generated.load(10 * users, users=users)
    tw.model(spec).fit(events).recommend(events.users.values[:2000])
    return peak_gigabytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["ciao", "movietweetings", "journey-50"])
    parser.add_argument("--graphs", nargs="+", default=["bip", "stg", "tcstg", "lsg"])
    parser.add_argument("--users", type=int, default=200_000, help="for memory; 0 leaves that out")
    arguments = parser.parse_args()
    heading("Set", "Graph", "No trust, s", "By follows", "By similarity")
    for name in arguments.sets:
        events = with_follows(name)
        for model in map(tw.model, arguments.graphs):
            plain = seconds(model, events)
            ways = [model.replace(trust=0.5, trust_by=by) for by in ("follows", "similarity")]
            row(name, model, plain, *[f"{seconds(one, events) / plain:.1f}x" for one in ways])
    if users := arguments.users:
        heading(f"2,000 lists among {users:,} users", "Peak GB")
        for spec in "bip", "bip:trust=0.5,trust_by=similarity":
            row(spec, alone(peak, spec, users))
        row("A float for each pair of users", 4 * users**2 / 1e9)


if __name__ == "__main__":
    main()
