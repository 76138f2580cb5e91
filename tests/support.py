"""Logs for tests."""

import random
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from hypothesis import strategies as st
from naive import Event

import tidewalk as tw

ROOT = Path(__file__).parent.parent
SHOP = ROOT / "examples" / "shop.csv"
GUIDING = ROOT / "examples" / "guiding.csv"
START = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
DAY = 86_400


def frame(events):
    """Naive events, whose times count from `START`, as a table."""
    rows = [(START + e.time, e.user, e.item, list(e.tags), e.strength) for e in events]
    schema = {
        "time": pl.Int64,
        "user": pl.String,
        "item": pl.String,
        "tags": pl.List(pl.String),
        "weight": pl.Float64,
    }
    return pl.DataFrame(rows, schema, orient="row")


def read(events, follows=None):
    if follows is not None:
        follows = pl.DataFrame(follows, {"user": pl.String, "follows": pl.String}, orient="row")
    return tw.read(frame(events), strength_col="weight", keep_odd_times=True, follows=follows)


def log(*rows):
    """From rows such as "3 ann tea hot|drink": day, user, item and any tags."""
    cells = [row.split() for row in rows]
    return [
        Event(int(float(c[0]) * DAY), c[1], c[2], tuple(c[3].split("|")) if c[3:] else ())
        for c in cells
    ]


def two_tastes(users=60, seed=0):
    """Users who like a0..a5 or b0..b5. Nearly everyone also has the one hit."""
    rng, events = random.Random(seed), []
    for user in range(users):
        taste = "ab"[user % 2]
        items = [(f"{taste}{k}", taste) for k in rng.sample(range(6), 3)] + [("hit", "all")] * (
            user > 3
        )
        events += [Event(rng.randrange(80 * DAY), f"u{user}", item, (tag,)) for item, tag in items]
    return events


def lists_of(table):
    """{user: [item, ...]}."""
    return {
        user: rows["item"].to_list()
        for (user,), rows in table.group_by("user", maintain_order=True)
    }


@st.composite
def logs(draw, most=24):
    """Small logs, dense in repeats, equal times, lone users and items, and islands."""
    users, items = draw(st.integers(1, 6)), draw(st.integers(1, 9))
    step = draw(st.sampled_from([1, DAY, 9 * DAY, 400 * DAY]))
    event = st.builds(
        Event,
        st.integers(0, draw(st.integers(0, 9))).map(lambda k: k * step),
        st.integers(1, users).map("u{}".format),
        st.integers(1, items).map("i{}".format),
        st.sets(st.sampled_from("abc"), max_size=2).map(lambda tags: tuple(sorted(tags))),
        st.sampled_from([1.0, 1.0, 0.5, 7.0] if draw(st.booleans()) else [1.0]),
        st.none(),
    )
    events = draw(st.lists(event, min_size=1, max_size=most))
    return [events[0]._replace(tags=events[0].tags or ("a",)), *events[1:]]


@st.composite
def graph_models(draw, tolerance=1e-6):
    def pick(*values):
        return draw(st.sampled_from(values))

    name = pick("bip", "stg", "cstg", "tcstg", "lsg", "lsg")
    if pick("pagerank", "pagerank", "ipf") == "ipf":
        settings = {"walk": "ipf", "exponent": pick(0, 0.01, 0.5, 1, 1.5, 20)}
    else:
        settings = {"damping": pick(0, 0.1, 0.5, 0.9, 0.97), "tolerance": tolerance}
    if name == "lsg":
        settings |= {"back_weight": pick(0, 0.5, 1, 10), "resolution": pick(None, "2d", "1000d")}
    settings["half_life"] = pick(None, None, "1s", "1h", "3d", "20d", "9000d")
    if settings["half_life"] and pick(False, True):
        settings |= {"decay": "logistic", "steepness": pick(0.1, 5, 100)}
    if trust := pick(0, 0, 0.3, 1):
        settings |= {"trust": trust, "trust_by": pick("follows", "similarity")}
    if name.endswith("stg"):
        user_weight, session_weight = pick((0.5, 1), (0, 1), (1, 0), (100, 0.01))
        settings |= {"user_weight": user_weight, "session_weight": session_weight}
        settings |= {"session": pick("1s", "3d", "15d", "visit"), "long_term": pick(0, 0.3, 1)}
    if name.endswith("cstg") or pick(False, True):
        settings |= {"tags": pick("both", "items"), "tag_weight": pick(0, 0.5, 100)}
    return tw.model(name).replace(**settings)
