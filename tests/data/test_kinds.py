"""Views, purchases, returns and dislikes."""

import naive
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from support import DAY, ROOT, START, lists_of

import tidewalk as tw
from tidewalk.data.split import split
from tidewalk.models.changes import read_newer
from tidewalk.ranking.people import People

GRAPHS = ["bip", "bip:walk=ipf", "bip:solver=approximate", "stg", "stg:session=visit", "lsg"]


def table(*rows, column="event"):
    """From rows such as "3 ann tea view": day, user, item and one more cell."""
    cells = pl.DataFrame(
        [r.split(" ", 3) for r in rows], ["time", "user", "item", column], orient="row"
    )
    return cells.with_columns(time=START + DAY * pl.col("time").cast(pl.Int64))


def counting(events):
    return events.to_frame().select("user", "item").rows()


def instant(day):
    return (START + DAY * day) * 10**6


SHOP = table(
    "0 cat tea purchase", "0 cat pot purchase", "0 cat jam purchase", "0 cat bun purchase",
    "1 ann tea purchase", "2 ann pot view", "3 ann jam purchase", "4 ann jam refund",
    "5 zed tea purchase", "6 zed tea dislike", "6 cat odd remove_from_cart", "7 cat bun view",
)  # fmt: skip

ROWS = st.lists(
    st.tuples(
        st.integers(1, 6),
        st.sampled_from("ab"),
        st.sampled_from("xy"),
        st.sampled_from(["goal", "goal", "interest", "return", "against"]),
        st.integers(1, 3),
    ),
    max_size=12,
).map(lambda rows: [(0, "c", "x", "goal", 1), *rows])


def of_rows(rows):
    cells = pl.DataFrame(rows, ["time", "user", "item", "kind", "qty"], orient="row")
    return cells.with_columns(time=START + DAY * pl.col("time"))


@settings(max_examples=60)
@given(ROWS, st.integers(1, 7))
def test_roles_follow_the_reference_in_a_log_a_cut_and_newer_events(rows, day):
    rows = sorted(rows, key=lambda row: row[0])
    events, (kept, barred) = tw.read(of_rows(rows)), naive.standing(rows)
    assert sorted(counting(events)) == sorted(rows[k][1:3] for k in kept)
    early = [row for row in rows if row[0] < day]
    past = events.before(instant(day))
    assert sorted(counting(past)) == sorted(early[k][1:3] for k in naive.standing(early)[0])

    had = {rows[k][1:3] for k in kept if rows[k][3] == "goal"}
    for log, newer in (events, None), (past, of_rows(rows)[len(early) :]):
        for repeats in True, False:
            lists = tw.Popular().fit(log).recommend(["a", "b"], newer=newer, repeats=repeats)
            every = {(user, item) for user in "ab" for item in log.items.values}
            assert set(lists.select("user", "item").rows()) == every - barred - (
                set() if repeats else had
            )
    if len(early) < len(rows):
        people = People.of_users(past, ["a", "b", "c"], read_newer(past, newer))
        assert len(people.histories(past).time) == len(kept)


@pytest.mark.parametrize("spec", [*GRAPHS, "popular", "buy_again"])
@pytest.mark.parametrize("prepared", [False, True])
def test_every_model_lists_what_was_viewed_and_not_what_was_rejected(spec, prepared):
    fitted = tw.model(spec).fit(SHOP)
    fitted = fitted.prepare() if prepared else fitted
    lists = {user: set(items) for user, items in lists_of(fitted.recommend(because=True)).items()}
    assert lists == {"ann": {"pot", "bun"}, "zed": {"pot", "bun", "jam"}}
    assert set(fitted.recommend("ann", repeats=True)["item"]) == {"tea", "pot", "bun"}
    assert set(fitted.recommend("zed")["source"]) == {"popular"}
    assert set(fitted.audience("pot")["user"]) == {"ann", "zed"}
    assert set(fitted.audience("jam", repeats=True)["user"]) == {"cat", "zed"}
    assert fitted.explain("zed", "pot")["kind"].to_list() == ["popular"]


@pytest.mark.parametrize("spec", GRAPHS)
def test_graphs_are_drawn_from_goals_and_interest_alike(spec):
    fitted = tw.model(spec).fit(SHOP)
    plain = tw.model(spec).fit(fitted.events.to_frame().drop("kind"))
    pairs = [("ann", item) for item in ("tea", "pot", "jam", "bun")]
    assert fitted.score(pairs)["score"].to_list() == pytest.approx(
        plain.score(pairs)["score"].to_list(), rel=1e-2
    )


@pytest.mark.parametrize("half_life", [None, "9d"])
def test_popular_goes_by_goals_and_then_by_interest(half_life):
    log = table("0 a x order", "1 a y view", "1 a z view", "1 b z view", "1 b x view")
    rows = tw.Popular(half_life=half_life).fit(log).recommend("new")
    assert rows["item"].to_list() == ["x", "z", "y"]
    assert rows["score"].to_list() == pytest.approx([2 ** (-1 / 9) if half_life else 1, 0, 0])


def test_buy_again_counts_only_goals():
    table = tw.BuyAgain().fit(SHOP).recommend("ann", repeats=True)
    assert table.filter(source="model")["item"].to_list() == ["tea"]


def test_notes_and_describe_give_each_word_its_role():
    notes = " ".join(tw.read(SHOP).notes)
    assert "'purchase' is goal (7), 'view' is interest (2)" in notes
    assert "Skipped 1 (ignored kind)" in notes
    assert "undo 2 earlier events" in notes
    assert tw.describe(SHOP).kinds.rows()[:2] == [("purchase", "goal", 7), ("view", "interest", 2)]


@pytest.mark.parametrize(
    ("column", "words", "goals"),
    [
        ("event_name", ["view_item", "Order Completed", "share"], [False, True, False]),
        ("type", ["clicks", "addToCart", "orders"], [False, False, True]),
        ("action", ["view", "wishlist"], None),
        ("Financial Status", ["paid", "authorized", "partially_refunded"], None),
        ("type", ["gift basket", "review", "display"], None),
    ],
)
def test_usual_words(column, words, goals):
    events = tw.read(table(*[f"{k} a i{k} {word}" for k, word in enumerate(words)], column=column))
    assert (len(events), events.is_goal is None or events.is_goal.tolist()) == (
        len(words),
        goals or True,
    )
    assert bool(events.kinds) == (words[0] != "gift basket")


def test_options_overrule_roles():
    assert len(tw.read(SHOP, kind_col="none")) == len(SHOP)
    assert ("zed", "tea") in counting(tw.read(SHOP, kinds={"Dislike": "ignore"}))
    numbered = table("0 a x 1", "1 a y 4", column="behavior_type")
    assert tw.read(numbered, kinds="1=interest,4=goal").is_goal.tolist() == [False, True]
    assert tw.read(SHOP, strengths="view=1,purchase=5").strength.tolist() == [5] * 5 + [1, 1]
    for bad in "view", "view=nice", "view=goal,View=ignore":
        with pytest.raises(tw.SettingError, match="`kinds=`"):
            tw.read(SHOP, kinds=bad)
    with pytest.raises(tw.DataError, match="`kind_col=`"):
        tw.read(SHOP.drop("event"), kinds="view=interest")
    with pytest.raises(tw.DataError, match="No events count"):
        tw.read(table("0 a x refund"))


def test_a_refunded_order_takes_back_only_itself():
    orders = table(
        "0 a x paid",
        "1 a x refunded",
        "1 a y refunded",
        "2 b y paid",
        "3 b x cancelled",
        column="status",
    )
    for source in orders, orders.with_columns(type=pl.lit("purchase")):
        fitted = tw.Popular().fit(source)
        assert counting(fitted.events) == [("a", "x"), ("b", "y")]
        assert fitted.recommend("a", repeats=True)["item"].to_list() == ["x"]


def test_units_outlive_saving_and_updates(tmp_path):
    bought = table("0 a x 3", "0 b y 1", column="qty")
    tw.Popular().fit(bought).save(tmp_path / "m.tidewalk")
    fitted = tw.load(tmp_path / "m.tidewalk").update(table("1 a x -2", column="qty"))
    assert ("a", "x") in counting(fitted.events)
    fitted.update(table("2 a x -1", column="qty")).save(tmp_path / "m.tidewalk")
    fitted = tw.load(tmp_path / "m.tidewalk")
    assert (counting(fitted.events), len(fitted.events.users)) == ([("b", "y")], 2)
    assert ("a", "x") in counting(fitted.remove(events=table("2 a x -1", column="qty")).events)
    assert len(fitted.remove("a").events.rows) == 1


@pytest.mark.parametrize(
    ("ratings", "low"),
    [
        ([5, 4, 3, 2.5, 2, 0.5], [2, 0.5]),
        ([10, 9, 7, 5, 4], [4]),
        ([0, 0, 0, 0, 5, 4, 1], [1]),
        ([0, 0, 0, 10, 8, 1], [1]),
        ([5, 1, 1, 2], [1, 1, 2]),
        ([3, 3, 1], [1]),
        ([4, 4, 3, 2, 1], [1]),
        ([7, 6, 5, 3, 2, 1], [2, 1]),
        (list(range(18, 6, -1)), [8, 7]),
        ([2, 1, 0, -1, -2], [-1, -2]),
        ([1, 1, -1], [-1]),
        ([2, 1, 1], []),
        ([1, 1, 1, 1, 2, 2, 3, 4], []),  # quantities
        ([1, 2, 1, 3, 2, 2, 7, 37], []),  # plays
        ([18, 16, 16, 12, 6], []),  # age limits
        ([4.7, 4.3, 3.9, 1.8], []),
    ],
)
def test_low_ratings(ratings, low):
    rated = table(*[f"{k} a i{k} {value}" for k, value in enumerate(ratings)], column="rating")
    kept = {item for _, item in counting(tw.read(rated))}
    assert [value for k, value in enumerate(ratings) if f"i{k}" not in kept] == low
    for options in {"rating_col": "none"}, {"min_rating": -2}, {"kinds": "low rating=goal"}:
        assert len(tw.read(rated, **options)) == len(ratings)


def test_later_batches_are_read_as_the_log_was():
    fitted = tw.BIP().fit(table("0 a x 5", "0 b x 4", column="rating"))
    assert counting(fitted.update(table("1 a x 1", column="rating")).events) == [("b", "x")]
    fitted = tw.BIP().fit(SHOP).update(table("8 ann bun share"))
    assert "bun" in fitted.recommend("ann")["item"]
    assert "bun" in fitted.recommend("zed", newer=table("9 zed bun view"))["item"]


def test_format_1_keeps_its_reading(tmp_path):
    tw.load(ROOT / "tests" / "fixtures" / "format-1-auto.tidewalk").save(tmp_path / "m.tidewalk")
    fitted = tw.load(tmp_path / "m.tidewalk")
    newer = table("1 new p view", "1 new q dislike", "1 new p refund").with_columns(
        time=pl.lit(fitted.events.end), qty=pl.Series([1, 1, -1]), rating=pl.Series([5, 1, 5])
    )
    events = fitted.update(newer).events
    assert (len(events), events.is_goal, events.record) == (len(fitted.events) + 2, None, None)


def test_visitors_have_kinds(cli):
    fitted = tw.BIP().fit(SHOP)

    def listed(*arguments, repeats=False, **options):
        return set(fitted.visitor(*arguments, **options).recommend(repeats=repeats)["item"])

    assert listed(["tea", "pot", "jam"], kinds=["view", None, "cancelled"]) == {"tea", "jam", "bun"}
    assert listed(["tea"], user="ann", kinds="refund", repeats=True) == {"pot", "bun"}
    assert "jam" in listed(["jam"], user="ann", repeats=True)
    assert "jam" not in listed(["jam"], user="ann", kinds="view", repeats=True)
    assert "tea" in listed(["tea", "tea"], kinds=["dislike", "purchase"], repeats=True)
    with pytest.raises(tw.SettingError, match="teleport"):
        fitted.visitor(["tea"], kinds="teleport")
    fitted.save("m.tidewalk")
    assert (
        "tea"
        in cli("recommend", "m.tidewalk", "--visitor", "tea", "--visitor-kind", "view").table[
            "item"
        ]
    )


def test_an_item_with_no_event_that_counts_is_new_and_still_barred():
    items = pl.DataFrame({"item": ["x", "y"], "tags": ["t", "t"]})
    fitted = tw.BIP().fit(tw.read(table("0 a x like", "0 b x like", "1 a y dislike"), items=items))
    assert fitted.events.items.values.to_list() == ["x"]
    assert lists_of(fitted.recommend(new_items=True)) == {"b": ["y"]}
    assert fitted.recommend(new_items=True, newer=table("2 b y dislike")).is_empty()


@pytest.mark.parametrize("spec", ["bip", "lsg"])
def test_reasons_tell_looking_from_buying(spec):
    reasons = tw.model(spec).fit(SHOP).explain("ann", "bun")["reason"]
    assert {reason.split(", through")[0] for reason in reasons} == {
        "because you bought tea on 2 January",
        "because you looked at pot on 3 January",
    }


def test_only_goals_are_relevant_and_later_returns_have_not_happened(cli):
    log = table(
        "0 c x purchase", "0 c y purchase", "0 c z purchase", "0 c w purchase", "1 a x view",
        "1 a w purchase", "5 a x purchase", "5 a y view", "5 a z purchase", "6 a z refund",
        "6 a w purchase", "9 a x refund", "9 c x refund",
    )  # fmt: skip
    cut = split(tw.read(log), instant(5), instant(8))
    assert cut.items.values.gather(cut.relevant.values).to_list() == ["x"]
    assert cut.items.values.gather(cut.past_items).equals(cut.past.items.values)
    tw.BuyAgain().fit(log).save("m.tidewalk")
    then = cli("recommend", "m.tidewalk", "--for", "a", "--repeats", "--at", "2024-01-08")
    assert set(then.table["item"]) == {"x", "y", "w"}


def test_an_overlapping_export_adds_no_looks_or_units():
    rows = pl.DataFrame(
        {
            "user": "ann",
            "item": ["tea", "pot", "pot", "pot", "tea"],
            "time": ["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03", "2024-01-04"],
            "event": ["purchase", "view", "view", "view", "refund"],
        }
    )
    events = tw.Popular().fit(rows.head(3)).update(rows).events
    assert events.to_frame().equals(tw.read(rows).to_frame())
    assert events.items.values.to_list() == ["pot"]


def test_an_event_with_no_kind_does_not_demote_a_log_of_views():
    views = pl.DataFrame(
        {"user": "ann", "item": ["tea", "pot"], "time": "2024-01-01", "event": "view"}
    )
    newer = tw.read(pl.DataFrame({"user": ["bob"], "item": ["jam"], "time": ["2024-01-02"]}))
    assert tw.Popular().fit(views).update(newer).recommend("ann")["item"].to_list() == ["jam"]
