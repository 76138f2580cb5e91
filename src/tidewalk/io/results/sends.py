"""Recognise a batch that is run again for the same send, so that its lists count once."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sql

from tidewalk.data.changes.erasure import id_hash
from tidewalk.durations import UNITS
from tidewalk.io.results.records import ShownList
from tidewalk.io.store import tables
from tidewalk.io.store.changes import key_of
from tidewalk.io.store.database import fetch

RETRY_HOURS = 7  # a night's failure can be put right next morning, and no even schedule lands on it


class Send(NamedTuple):
    """One mailing of a placement, which may take several runs of a batch.

    Attributes:
        key: A hash of what its runs have in common.
        started: When its first run was.
        lists: What its earlier runs have recorded, by each user's `person_key`.
    """

    key: int
    started: int
    lists: Mapping[int | None, ShownList]


def send_of(connection: sql.Connection | None, identity: object, now: int, is_unique: bool) -> Send:
    """The send that a run belongs to: the latest with its ``identity``, or else a new one.

    Unless the identity ``is_unique`` to one send, that must have started within `RETRY_HOURS`.
    """
    key = key_of(id_hash(json.dumps(identity, sort_keys=True, default=str)))
    since = 0 if is_unique else now - RETRY_HOURS * UNITS["h"]
    # The bound on made_us lets the index skip earlier sends. Ids count back a little from the clock.
    query = (
        f"SELECT * FROM {tables.lists.name} WHERE send_key = ? AND made_us >= ? AND send_us >= ?"
        " AND NOT is_replaced"
    )
    rows = fetch(connection, query, key, since - UNITS["h"], since) if connection else []
    lists = list(map(ShownList._make, rows))
    return Send(key, lists[0].send_start if lists else now, {one.user_key: one for one in lists})
