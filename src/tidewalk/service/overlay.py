"""A snapshot, and what requests must know of the changes since."""

from collections.abc import Iterable, Sequence

import polars as pl

from tidewalk.service.pending import Pending
from tidewalk.service.replay import uncovered
from tidewalk.service.snapshot import Snapshot
from tidewalk.service.store.changes import (
    Change,
    Erasure,
    Event,
    ItemChange,
    detail_of,
    fingerprint,
)


class Overlay:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.changes: list[Change] = []
        self.titles: dict[str, str] = {}
        self.pending = Pending(snapshot.fitted.events, frozenset(), {})

    def add(self, changes: Sequence[Change]) -> None:
        self.changes += changes
        events, erased = [], set()
        for change in changes:
            if isinstance(change, Event):
                events.append(change)
            elif isinstance(change, Erasure):
                erased.add(change.fingerprint)
            elif title := detail_of(change).get("title"):
                self.titles[change.item] = title
        pending = self.pending
        if erased:
            arrivals = {p: t for p, t in pending.arrivals.items() if fingerprint(p) not in erased}
            pending = Pending(pending.log, pending.erased | erased, arrivals)
            events = uncovered(self.changes)
        pending.add(events)
        self.pending = pending

    def recall_arrivals(self, stored: pl.DataFrame) -> None:
        """From a store's events, for those who are still in a visit."""
        pending = self.pending
        recent = stored.filter(pl.col("arrived") >= pending.visits_since())
        latest = recent.group_by("user", "session").agg(pl.max("arrived")).sort("arrived")
        for user, session, arrived in latest.iter_rows():
            pending.arrivals[user or pending.owner_of(session)] = arrived

    def keep_arrivals(self, older: "Overlay") -> None:
        since = self.pending.visits_since()
        arrivals = older.pending.arrivals.copy()
        self.pending.arrivals |= {person: at for person, at in arrivals.items() if at >= since}

    def has_events_on(self, item: str) -> bool:
        return self.snapshot.fitted.events.items.codes([item])[0] >= 0 or any(
            isinstance(change, Event) and change.item == item for change in list(self.changes)
        )


def hidden_after(hidden: frozenset[str], changes: Iterable[Change]) -> frozenset[str]:
    flags = {c.item: detail_of(c).get("hidden") for c in changes if isinstance(c, ItemChange)}
    if not flags:
        return hidden
    return (hidden - flags.keys()) | {item for item, is_hidden in flags.items() if is_hidden}
