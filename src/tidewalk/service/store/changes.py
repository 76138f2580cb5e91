"""What the stream holds."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

from tidewalk.durations import UNITS

GRAINS = tuple(UNITS[unit] for unit in ("d", "min", "s", "ms", "us"))
"""What exports round times down to, coarsest first."""
GUEST = "\0"


class Event(NamedTuple):
    """It has a user, a session or both. ``detail`` is JSON of whatever else was sent with it."""

    user: str | None
    item: str
    time: int
    detail: str | None = None
    session: str | None = None
    arrived: int = 0

    @property
    def who(self) -> str:
        return self.user or guest(self.session or "")


def guest(session: str) -> str:
    """The name of whoever made a session's anonymous events. No user's id can start like it."""
    return GUEST + session


class ItemChange(NamedTuple):
    """All that has been set for an item, as JSON."""

    item: str
    detail: str


class Erasure(NamedTuple):
    """Covers the events of the user or `guest` with this `fingerprint` that are dated up to ``until``.

    ``ahead`` holds the times of those that they already had beyond it, as a fast clock gives.
    One from schema 1 is not ``is_dated`` until a service has seen the log's dates.
    """

    fingerprint: str
    until: int
    ahead: frozenset[int] = frozenset()
    is_dated: bool = True

    def covers(self, time: int) -> bool:
        return time <= self.until or time in self.ahead

    def covering(self, times: Iterable[int]) -> "Erasure":
        """Also events at these times, however an export rounds them."""
        rounded = {time - time % grain for time in times if time > self.until for grain in GRAINS}
        return self.joined(self._replace(ahead=frozenset(rounded)))

    def joined(self, other: "Erasure") -> "Erasure":
        until = max(self.until, other.until)
        ahead = frozenset(time for time in self.ahead | other.ahead if time > until)
        return Erasure(self.fingerprint, until, ahead, self.is_dated or other.is_dated)


Change = Event | ItemChange | Erasure


class Position(NamedTuple):
    """A commit: its last change's number, and a random stamp, since a restored store reuses numbers."""

    seq: int
    stamp: int


def detail_of(change: Event | ItemChange) -> dict[str, Any]:
    return json.loads(change.detail) if change.detail else {}


def fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def key_of(fingerprint: str) -> int:
    """A fingerprint cut to fit a database's integer."""
    return int(fingerprint[:15], 16)
