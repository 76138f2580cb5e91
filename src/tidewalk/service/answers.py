"""Reads: the served model's answers, with the changes that it lacks taken into account."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from tidewalk.durations import to_datetime
from tidewalk.models.visitor import Visitor
from tidewalk.service.overlay import Overlay
from tidewalk.service.store.changes import detail_of

Rows = list[dict[str, Any]]


def visitor(overlay: Overlay, user: str | None, items: list[str], tags: list[str]) -> Visitor:
    """The user's events in the snapshot, those since, and then ``items``."""
    fitted = overlay.snapshot.fitted
    newer, usual = list(overlay.events_of.get(user or "", ())), fitted.events.median_strength
    times = [change.time for change in newer]
    now = max([fitted.events.now, *times])
    details = [detail_of(change) for change in newer]
    return fitted.visitor(
        [change.item for change in newer] + items,
        [tag for detail in details for tag in detail.get("tags", ())] + tags,
        user=None if user is None or overlay.is_erased(user) else user,
        times=map(to_datetime, times + [now] * len(items)),
        strengths=[detail.get("strength", usual) for detail in details] + [usual] * len(items),
    )


def as_visitor(overlay: Overlay, user: str) -> Visitor | None:
    """For a user whom the snapshot does not know as they are now."""
    if not (newer := overlay.events_of.get(user)):
        return visitor(overlay, user, [], []) if overlay.is_erased(user) else None
    latest, known = newer[-1], overlay.visitors.get(user)
    if known is None or known[0] is not latest:
        known = overlay.visitors[user] = latest, visitor(overlay, user, [], [])
    return known[1]


def user_list(overlay: Overlay, user: str, rules: dict[str, Any]) -> Rows:
    if someone := as_visitor(overlay, user):
        return rows(overlay, someone.recommend(**rules))
    return rows(overlay, overlay.snapshot.fitted.recommend([user], **rules))


def many_lists(overlay: Overlay, users: list[str], rules: dict[str, Any]) -> Rows:
    fitted = overlay.snapshot.fitted
    lists = {user: user_list(overlay, user, rules) for user in users if as_visitor(overlay, user)}
    table = fitted.recommend([user for user in users if user not in lists], **rules)
    for user, row in zip(table["user"].cast(pl.String), rows(overlay, table), strict=True):
        lists.setdefault(user, []).append(row)
    return [
        {"user": fitted.events.users.like([user])[0], "items": lists.get(user, [])}
        for user in users
    ]


def explanation(
    overlay: Overlay, user: str, item: str | None, n: int, top: int | None, hidden: frozenset[str]
) -> Rows:
    if item is None:
        listed = user_list(overlay, user, {"n": n, "without": list(hidden)})
        return [
            row
            for slot in listed
            for row in explanation(overlay, user, slot["item"], n, top, hidden)
        ]
    someone = as_visitor(overlay, user)
    return rows(
        overlay,
        someone.explain(item, top=top)
        if someone
        else overlay.snapshot.fitted.explain(user, item, top=top),
    )


def audience(overlay: Overlay, item: str, n: int) -> Rows:
    has_it = {
        user
        for user, newer in list(overlay.events_of.items())
        if any(c.item == item for c in newer)
    }
    table = overlay.snapshot.fitted.audience(item, n + len(has_it) + len(overlay.erased))
    is_kept = [
        user not in has_it and not overlay.is_erased(user) for user in table["user"].cast(pl.String)
    ]
    table = table.filter(pl.Series(is_kept, dtype=pl.Boolean)).head(n)
    return table.drop("item").with_columns(rank=pl.int_range(1, pl.len() + 1)).to_dicts()


def history(overlay: Overlay, user: str, n: int) -> Rows:
    """Newest first."""
    events = overlay.snapshot.fitted.events
    code = -1 if overlay.is_erased(user) else events.users.codes([user])[0]
    own = events.history.take(np.array([code])).values
    chosen = list(
        zip(events.time[own].tolist(), events.items.text.gather(events.item[own]), strict=True)
    )
    newer = Counter((change.time, change.item) for change in overlay.events_of.get(user, ()))
    chosen += (newer - Counter(chosen)).elements()  # what is also in the file shows once
    chosen = sorted(chosen, reverse=True)[:n]
    items, titles = [item for _, item in chosen], events.catalogue.titles
    table = pl.DataFrame(
        {"item": events.items.like(items), "time": [to_datetime(time) for time, _ in chosen]}
    )
    if titles is not None:
        table = table.with_columns(
            title=titles.extend_constant(None, 1).gather(events.items.codes(items))
        )
    return rows(overlay, table)


def some_users(overlay: Overlay, prefix: str, n: int) -> list[Any]:
    users = overlay.snapshot.fitted.events.users
    known = users.text.filter(users.text.str.starts_with(prefix)).head(n + len(overlay.erased))
    newer = [user for user in list(overlay.events_of) if user.startswith(prefix)]
    return users.like(
        sorted({user for user in known if not overlay.is_erased(user)} | set(newer))[:n]
    ).to_list()


def rows(overlay: Overlay, table: pl.DataFrame) -> Rows:
    columns = {
        column.name: column.to_list() for column in table.get_columns() if column.name != "user"
    }
    found = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for row in found if overlay.titles else ():
        if title := overlay.titles.get(str(row["item"])):
            row["title"] = title
    return found
