"""Write erasures to the store: new ones, and those that follow from what the log shows."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tidewalk.data.changes.change_set import Merge, Part, apply
from tidewalk.data.changes.erasure import Erasure, additions, id_hash
from tidewalk.data.events import Events
from tidewalk.data.ids import Coded
from tidewalk.io.store import posted
from tidewalk.io.store.changes import Change, StoredEvent
from tidewalk.io.store.store import Store
from tidewalk.io.store.stream import Contents, Writer


def erase(writer: Writer, name: str, log: Events, newer: Sequence[Change], is_reused: bool) -> None:
    """Erase a person and their visits. ``newer`` has all the store's changes that ``log`` lacks."""
    users = [name]
    if log.reading.aliases or "@" in name:
        sent = pl.Series(
            [one.user for one in newer if isinstance(one, StoredEvent)], dtype=pl.String
        )
        known = Coded.of(pl.concat([log.users.text.alias(""), sent])).ids
        users = log.reading.aliases.same_people(users, known)
    found = _erasures_after(log, users, newer, is_reused, erase=users)
    own = [found.pop(key) for key in map(id_hash, users) if key in found]
    writer.erase(*own)
    writer.reinstate(found.values())


def erase_late_log_ins(
    writer: Writer, log: Events, newer: Sequence[Change], is_reused: bool
) -> None:
    """Erase the visits that events which were turned away show an erased user to have logged in to."""
    late = [
        (event, erasure) for event, erasure in writer.turned_away if event.user and event.session
    ]
    if late:
        changes = [*newer, *(change for pair in late for change in pair)]
        users = [event.who for event, _ in late]
        writer.reinstate(_erasures_after(log, users, changes, is_reused).values())


def _erasures_after(
    log: Events,
    users: list[str],
    changes: Sequence[Change],
    is_reused: bool,
    erase: Sequence[str] = (),
) -> dict[str, Erasure]:
    """The erasures that the log would gain from the changes that bear on these users."""
    named, events = set(users), [one for one in changes if isinstance(one, StoredEvent)]
    sessions = {one.session for one in events if one.session and one.user in named}
    sessions |= named if log.sessions_are_users else set()
    part = Part.of(log, named, sessions, (), is_reused)
    sessions |= set(log.rows.column("session").take(part.rows).ids.text)
    theirs = [one for one in changes if isinstance(one, Erasure)]
    change_set = posted.of_changes(
        log, [*theirs, *(e for e in events if e.user in named or e.session in sessions)]
    )
    merge = Merge(log, replace(change_set, erase=erase), part)
    return additions(merge.erasures.values(), {one.id_hash: one for one in log.erasures})


def log_with_store(
    store: Store, log: Events, seen: list[Erasure]
) -> tuple[Contents, Events | Exception]:
    """Read the store, and give the log with its changes, or the error that prevents that.

    The store gains the log's erasures, those of ``seen`` that a restore undid, and any that follow
    from the two together, such as those of the visits that a newer export shows.
    """
    if seen or log.erasures:
        with store.writing() as writer:
            writer.reinstate([*seen, *log.erasures])
    while True:
        contents = store.contents()
        try:
            merged = apply(log, posted.whole_store(log, contents))
        except Exception as error:
            return contents, error
        held = {one.id_hash: one for one in contents.erasures}
        undated = [
            one for one in merged.erasures if one.id_hash in held and not held[one.id_hash].is_dated
        ]
        if not undated and not additions(merged.erasures, held):
            return contents, merged
        with store.writing() as writer:
            writer.remember(*(one._replace(is_dated=True) for one in undated))
            writer.reinstate(merged.erasures)
