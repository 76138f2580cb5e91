"""Users who were removed from a saved model stay out of it."""

import io
import zipfile
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import tidewalk as tw

NOW = datetime.now(UTC).replace(microsecond=0)


def table(*rows, columns=("user", "item")):
    """Each row ends in its age in days."""
    dated = [(*row[:-1], NOW - timedelta(row[-1])) for row in rows]
    return pl.DataFrame(dated, [*columns, "time"], orient="row")


def text_of(path):
    with zipfile.ZipFile(path) as archive:
        manifest, *tables = map(archive.read, archive.namelist())
    return manifest.decode() + "".join(pl.read_parquet(io.BytesIO(t)).write_json() for t in tables)


def test_a_table_that_is_read_again_brings_only_what_came_after_the_removal(cli):
    old = [("gone-user", "tea", 9), ("bob", "jam", 8), ("gone-user", "fast-clock", -1)]
    tw.write(table(*old), "shop.db", table="orders")
    log = "shop.db", "--table", "orders"
    assert cli("fit", *log, "-m", "popular", "-o", "m").status == 0
    assert cli("remove", "m", "--user", "gone-user").status == 0
    old += [("gone-user", "pot", 2), ("bob", "tea", 1)]
    tw.write(table(*old), "shop.db", table="orders")
    assert (
        cli("recommend", "m", "--newer", *log, "--repeats").table["user"].unique().item() == "bob"
    )
    for flags in [], ["--force"]:
        assert "before their removal, are skipped: 3" in cli("update", "m", *log, *flags).err
        assert len(tw.load("m").events) == 2
        assert "gone-user" not in text_of("m")
    back = tw.load("m").update(table(*old, ("gone-user", "bun", -2))).events.to_frame()
    assert back.filter(user="gone-user")["item"].to_list() == ["bun"]


def test_their_visits_and_follows_stay_out_too():
    rows = [(None, "s1", "tea", 5), ("ann", "s1", "jam", 4.99), ("bob", "s2", "tea", 3)]
    log = table(*rows, (None, "s3", "pot", 2), columns=("user", "session", "item"))
    follows = pl.DataFrame({"user": ["bob", "bob"], "follows": ["ann", "cat"]})
    fitted = tw.Popular().fit(tw.read(log, follows=follows)).remove("ann")
    for batch in log, log[:1]:
        events = fitted.update(batch, follows=follows).events
        assert events.to_frame()["session"].to_list() == ["s2", "s3"]
        assert events.follows.table["follows"].to_list() == ["cat"]


def test_they_stay_out_under_their_e_mail(tmp_path):
    rows = [
        ("7", "ann@x.org", "tea", 5),
        ("8", "bob@x.org", "pot", 4),
        (None, "cy@x.org", "pot", 3),
    ]
    columns = "customer_id", "email", "item"
    fitted = tw.Popular().fit(table(*rows, columns=columns)).remove(["7", "cy@x.org"])
    later = [(None, "ann@x.org", "jam", 2), ("9", "cy@x.org", "jam", 2), rows[1]]
    for batch in rows, later:
        updated = fitted.update(table(*batch, columns=columns))
        assert updated.events.users.text.to_list() == ["8"]
        updated.save(tmp_path / "m")
        assert "@" not in text_of(tmp_path / "m")


ORDERS = table(
    *[(f"u{k % 7}", f"i{k % 11}", f"o{k}", "paid", 60 - k) for k in range(50)],
    columns=("user", "item", "order_id", "status"),
)


def orders_of(fitted):
    return set(fitted.events.to_frame()["basket"])


@pytest.mark.parametrize(
    "batch",
    [
        ORDERS,
        ORDERS[19:22],
        ORDERS.with_columns(status=pl.lit("shipped")),
        ORDERS[19:22].with_columns(pl.col("time") + timedelta(45), status=pl.lit("shipped")),
    ],
)
def test_a_removed_event_stays_out(tmp_path, caplog, batch):
    caplog.set_level("INFO", "tidewalk")
    tw.Popular().fit(ORDERS).remove(events=ORDERS[20]).save(tmp_path / "m")
    assert "o20" not in text_of(tmp_path / "m")
    fitted = tw.load(tmp_path / "m")
    for force in False, True:
        updated = fitted.update(batch, force=force).update(batch)
        assert orders_of(updated) == set(ORDERS["order_id"]) - {"o20"}
    assert "Events that were removed are skipped: 1." in caplog.text
    assert "i9" in fitted.recommend("u6", n=20, newer=batch)["item"]


def test_removed_events_alone_are_put_back_for_good():
    fitted = tw.Popular().fit(ORDERS).remove(events=ORDERS[20:22]).update(ORDERS[20])
    for one in fitted, fitted.update(ORDERS.with_columns(status=pl.lit("shipped"))):
        assert orders_of(one) == set(ORDERS["order_id"]) - {"o21"}


def test_a_removal_covers_no_other_event():
    columns = "user", "session", "item", "event"
    view, anonymous = ("ann", "1", "tea", "view", 3), (None, "2", "pot", "view", 3)
    others = [
        ("ann", "1", "tea", "purchase", 3),
        ("bob", "1", "tea", "view", 3),
        ("ann", "1", "tea", "view", 2),
        ("cat", "2", "jam", "view", 3),
    ]
    fitted = tw.Popular().fit(table(view, anonymous, others[0], columns=columns))
    fitted = fitted.remove(events=table(view, anonymous, columns=columns))
    rows = fitted.update(table(view, anonymous, *others, columns=columns)).events.to_frame()
    assert sorted(rows.select("user", "session", "item", "kind").rows()) == sorted(
        row[:4] for row in others
    )


def test_a_guests_removed_event_stays_out_once_they_have_an_id():
    columns = "customer_id", "email", "item"
    bob, guest = ("8", "bob@x.org", "pot", 4), (None, "cy@x.org", "jam", 3)
    fitted = tw.Popular().fit(table(bob, guest, columns=columns))
    fitted = fitted.remove(events=table(guest, columns=columns))
    later = table(bob, ("9", *guest[1:]), ("9", "cy@x.org", "tea", 1), columns=columns)
    assert fitted.update(later).update(later).events.items.text.to_list() == ["pot", "tea"]
