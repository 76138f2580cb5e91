"""Every reason is checked against the rows of the log, with no help from the product."""

import json
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import chain, pairwise

import polars as pl
import pytest

import tidewalk as tw
from benchmarks import data

CROWD = 3
START = datetime(2025, 1, 1, tzinfo=UTC)


def generated(seed):
    """Rows of (time, user, item, kind), and an item table. Users have habits; some items are rare or late."""
    rng, rows = random.Random(seed), set()
    has_views, sizes = seed % 2, [1] if seed % 3 == 0 else [1, 2, 4]
    for user in range(rng.choice([5, 40, 120])):
        aisle, staple, gap = rng.randrange(5), rng.randrange(50), rng.choice([7, 21, 900])
        for day in range(rng.randrange(150), 200, gap):
            rows.add((START + timedelta(day), f"u{user}", f"i{staple}", "purchase"))
        for _ in range(rng.randrange(1, 8)):
            time = START + timedelta(200 * rng.random() ** 0.5 // (1 / 24) / 24)
            for _ in range(rng.choice(sizes)):
                item = (
                    10 * aisle + int(10 * rng.random() ** 2)
                    if rng.random() < 0.8
                    else rng.randrange(60)
                )
                if item < 55 or time > START + timedelta(180):
                    kind = "view" if has_views and rng.random() < 0.4 else "purchase"
                    rows.add((time, f"u{user}", f"i{item}", kind))
    table = [(f"i{k}", f"Thing {k}", f"aisle{k // 10 % 5}" if k % 7 else None) for k in range(66)]
    return sorted(rows), pl.DataFrame(table, ["item", "title", "tags"], orient="row")


class Truth:
    def __init__(self, rows, tags):
        self.now, self.tags = max(row[0] for row in rows), tags
        self.own, self.on = defaultdict(list), defaultdict(list)
        for time, user, item, kind in rows:
            self.own[user].append((time, item, kind))
            self.on[item].append((time, user, kind))
        self.buyers = {
            days: Counter(item for item in self.on for _ in self.who(item, days))
            for days in (7, 28, None)
        }

    def who(self, item, days=None):
        since = self.now - timedelta(days or 99_999)
        return {user for time, user, kind in self.on[item] if kind == "purchase" and time > since}

    def bought(self, user, item):
        return sorted({t for t, one, kind in self.own[user] if (one, kind) == (item, "purchase")})

    def is_next(self, user, first, second):
        times = sorted({time for time, *_ in self.own[user]})
        at = {item: {t for t, one, _ in self.own[user] if one == item} for item in (first, second)}
        return any(a in at[first] and b in at[second] for a, b in pairwise(times))

    def share_in_coming_month(self, rows):
        """Of an earlier year."""
        return sum((time - self.now).days % 365 < 30 for time, *_ in rows) / len(rows)

    def check(self, user, item, kind, facts, text):
        via = facts.get("item", item)
        others = {other for _, other, _ in self.on[via]} - {user}
        if "did" in facts:
            bought = self.bought(user, via)
            times = bought or [time for time, one, _ in self.own[user] if one == via]
            assert datetime.fromisoformat(facts["time"]) == max(times)
            assert (facts["did"] == "looked at") == (not bought)
            assert ("item" in facts) == (via != item), "nothing is listed because of itself"
            year = f" {max(times).year}" * (max(times).year != self.now.year)
            assert text.endswith(f" on {max(times).day} {max(times):%B}{year}")
        if kind in ("had", "rhythm"):
            gaps = [b - a for a, b in pairwise(bought) if b - a > timedelta(minutes=30)]
            assert facts["times"] == len(gaps) + 1
        if kind == "rhythm":
            mean = (bought[-1] - bought[0]) / len(gaps)
            assert len(gaps) >= 2 and abs(mean / timedelta(1) - facts["gap_days"]) < 0.06
            assert sum(abs(gap - mean) / mean for gap in gaps) <= 0.61 * len(gaps)
            assert self.now - bought[-1] <= 3 * mean
        elif kind == "looked_at":
            assert not self.bought(user, item)
        elif kind == "with":
            assert (
                sum(bool({*self.bought(o, via)} & {*self.bought(o, item)}) for o in others) >= CROWD
            )
        elif kind == "after":
            assert sum(self.is_next(other, via, item) for other in others) >= CROWD
        elif kind == "also":
            assert len(self.who(via) & self.who(item) - {user}) >= CROWD
        elif kind == "like":
            assert facts["tag"] in self.tags[item] & self.tags[via]
        elif kind == "tag":
            assert any(facts["tag"] in self.tags[one] for _, one, _ in self.own[user])
        elif kind in ("new", "new_in"):
            assert all(self.now - time <= timedelta(28) for time, *_ in self.on[item])
            if kind == "new_in":
                assert any(
                    facts["tag"] in self.tags[item] & self.tags[o] for _, o, _ in self.own[user]
                )
        elif kind in ("bestseller", "chosen"):
            counts = self.buyers[facts.get("days")]
            assert facts["people"] == counts[item] > CROWD
            if kind == "bestseller":
                rank = sum(count >= counts[item] for count in counts.values())
                assert rank == facts["rank"] <= min(100, max(1, len(self.tags) // 10))
        elif kind == "season":
            share = self.share_in_coming_month
            assert share(self.on[item]) > 1.25 * share([*chain(*self.on.values())])
        else:
            assert kind in ("had", "item", "catalogue")
        assert ("popular" in text or "bestseller" in text) == (kind == "bestseller")

    def check_all(self, table):
        for user, item, kind, facts, text in table.select(
            "user", "item", "reason_kind", "reason_facts", "because"
        ).rows():
            self.check(user, item, kind, json.loads(facts), text)
        return Counter(table["reason_kind"])


def test_the_log_bears_out_every_reason():
    met = Counter()
    for seed in range(8):
        rows, items = generated(seed)
        events = tw.read(
            pl.DataFrame(rows, ["time", "user", "item", "kind"], orient="row"), items=items
        )
        truth = Truth(
            rows, {item: {tag} - {None} for item, tag in items.select("item", "tags").rows()}
        )
        users = [*events.users.values[:15], "stranger"]
        for spec in "auto", ["tcstg", "lsg", "popular", "buy_again"][seed // 2]:
            fitted = tw.model(spec).fit(events)
            for rules in (
                {"n": 70, "repeats": True, "new_items": True},
                {"again": 2, "boost": "length(item)"},
            ):
                met += truth.check_all(fitted.recommend(users, because=True, **rules))
    kinds = (
        "rhythm had looked_at with after also like item tag new new_in bestseller chosen catalogue"
    )
    assert set(met) == set(kinds.split())


@pytest.mark.real_data
def test_on_online_retail_reasons_are_true_and_mostly_personal():
    events = data.load("online-retail", title_tags=False, basket_col="none")
    rows = [(*row, "purchase") for row in events.to_frame().select("time", "user", "item").rows()]
    table = tw.Auto().fit(events).recommend(events.users.values[::240], because=True)
    met = Truth(rows, dict.fromkeys(events.items.values, frozenset())).check_all(table)
    assert met["with"] > len(table) / 2


def test_a_tag_that_one_person_made_up_is_not_told_to_another():
    rows = [
        ("ann", "a", "x"),
        ("bob", "a", "my divorce"),
        ("bob", "b", "my divorce"),
        ("cy", "c", "x"),
    ]
    events = pl.DataFrame(rows, ["user", "item", "tags"], orient="row").with_columns(
        time=pl.int_range(4) * 86_400 + 1_700_000_000
    )
    for spec in "auto", "cstg", "lsg":
        fitted = tw.model(spec).fit(events)
        told = str([fitted.recommend("ann", because=True).rows(), fitted.explain("ann").rows()])
        told += str(fitted.visitor(["a"]).recommend(because=True).rows())
        assert "divorce" not in told and "bob" not in told


@pytest.mark.parametrize("spec", ["auto", "bip"])
@pytest.mark.parametrize("logged", [None, ["purchase", "cart"], ["like", "view"]])
def test_a_kind_that_the_log_lacks_is_told_as_it_was_given(shop, spec, logged):
    rows = shop.to_frame().select("user", "item", "time").tail(300)
    log = rows if logged is None else rows.with_columns(kind=pl.Series(logged * 150))
    fitted, item = tw.model(spec).fit(log), rows["item"].mode().min()
    for kind, did in ("view", "looked at"), ("purchase", "bought"), ("like", "liked"):
        newer = rows.tail(1).with_columns(user=pl.lit("zed"), item=pl.lit(item), kind=pl.lit(kind))
        for lists in (
            fitted.visitor([item], kinds=[kind]).recommend(because=True),
            fitted.recommend("zed", newer=newer, because=True),
        ):
            assert {json.loads(one).get("did") for one in lists["reason_facts"]} - {None} == {did}
