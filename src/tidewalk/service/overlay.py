"""A snapshot, and what requests must know of the changes since."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tidewalk.models.visitor import Visitor
from tidewalk.service.snapshot import Snapshot
from tidewalk.service.store.changes import (
    Change,
    Erasure,
    Event,
    ItemChange,
    detail_of,
    fingerprint,
)


@dataclass
class Overlay:
    snapshot: Snapshot
    changes: list[Change] = field(default_factory=list)
    events_of: dict[str, list[Event]] = field(default_factory=dict)
    erased: set[str] = field(default_factory=set)
    titles: dict[str, str] = field(default_factory=dict)
    visitors: dict[str, tuple[Event, Visitor]] = field(default_factory=dict)

    def add(self, changes: Sequence[Change]) -> None:
        self.changes += changes
        for change in changes:
            if isinstance(change, Event):
                self.events_of.setdefault(change.user, []).append(change)
            elif isinstance(change, Erasure):
                self._erase(change)
            elif title := detail_of(change).get("title"):
                self.titles[change.item] = title

    def is_erased(self, user: str) -> bool:
        """Whether the snapshot still holds events of theirs that no longer count."""
        return bool(self.erased) and fingerprint(user) in self.erased

    def has_events_on(self, item: str) -> bool:
        return self.snapshot.fitted.events.items.codes([item])[0] >= 0 or any(
            isinstance(change, Event) and change.item == item for change in list(self.changes)
        )

    def _erase(self, erasure: Erasure) -> None:
        self.erased.add(erasure.fingerprint)
        for user in [user for user in self.events_of if fingerprint(user) == erasure.fingerprint]:
            self.visitors.pop(user, None)
            if kept := [event for event in self.events_of[user] if not erasure.covers(event.time)]:
                self.events_of[user] = kept
            else:
                del self.events_of[user]


def hidden_after(hidden: frozenset[str], changes: Iterable[Change]) -> frozenset[str]:
    flags = {c.item: detail_of(c).get("hidden") for c in changes if isinstance(c, ItemChange)}
    if not flags:
        return hidden
    return (hidden - flags.keys()) | {item for item, is_hidden in flags.items() if is_hidden}
