"""The store's tables, in schema 3.

Ids are UTF-8 bytes, so that a database of any encoding holds any id.
"""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

SCHEMA_VERSION = 3

metadata = sql.MetaData()


def _primary(name: str) -> Column[int]:
    return Column(
        name, BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    )


head = Table(
    "tidewalk_head",
    metadata,
    # PostgreSQL refuses to update a published table that has no key.
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("seq", BigInteger, nullable=False),
)
commits = Table(
    "tidewalk_commits", metadata, _primary("seq"), Column("stamp", BigInteger, nullable=False)
)
# SQLite leaves copies behind when it moves rows between pages, even with secure_delete. So no
# index holds a user's or a session's id, and rows are only appended or blanked, neither of which moves any.
events = Table(
    "tidewalk_events",
    metadata,
    _primary("seq"),
    Column("user_key", BigInteger),  # of the user, or else of the anonymous visit
    Column("user_id", LargeBinary),
    Column("item_id", LargeBinary),
    Column("time_us", BigInteger),
    Column("detail", Text),
    Column("session_id", LargeBinary),
    Column("arrived_us", BigInteger),
    Column("variant", BigInteger),  # tells apart events that differ only in detail or session
    sql.UniqueConstraint("user_key", "item_id", "time_us", "variant"),
)
items = Table(
    "tidewalk_items",
    metadata,
    Column("item_id", LargeBinary, primary_key=True),
    Column("seq", BigInteger, nullable=False, index=True),
    Column("detail", Text, nullable=False),
)
users = Table(
    "tidewalk_users",
    metadata,
    _primary("seq"),
    Column("user_key", BigInteger, index=True),
    Column("user_id", LargeBinary),
    Column("time_us", BigInteger),
    Column("attributes", Text),
)
erasures = Table(
    "tidewalk_erasures",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False, index=True),
    Column("until_us", BigInteger, nullable=False),
    Column("ahead", Text, nullable=False),
    Column("is_dated", Boolean, nullable=False),
)
blocks = Table(
    "tidewalk_blocks", metadata, _primary("last_seq"), Column("events", LargeBinary, nullable=False)
)
sample = Table(
    "tidewalk_sample",
    metadata,
    Column("user_key", BigInteger, primary_key=True),
    Column("item_key", BigInteger, primary_key=True),
    Column("time_us", BigInteger, primary_key=True),
)
# Hashes of the ids that events were sent with. They outlast an erasure, so a retry stays one.
event_ids = Table(
    "tidewalk_event_ids",
    metadata,
    _primary("id_key"),
    Column("time_us", BigInteger, nullable=False),
)
# Hashes of the item and user tables that the store has seen.
feeds = Table("tidewalk_feeds", metadata, Column("digest", Text, primary_key=True))
settings = Table(
    "tidewalk_settings",
    metadata,
    Column("path", Text, primary_key=True),  # the kind, a slash and the name
    Column("seq", BigInteger, nullable=False),
    Column("detail", Text),
    Column("configured", Text),
)
enrolments = Table(
    "tidewalk_enrolments",
    metadata,
    Column("person_key", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
    Column("arm", Integer, nullable=False),
    Column("phase", Integer, nullable=False),
    Column("time_us", BigInteger, nullable=False),
    Column("first_key", BigInteger, nullable=False),
    Column("user_key", BigInteger, index=True),
    sqlite_with_rowid=False,
)


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


# What was shown, and what it earned: see `io.results`. These rows are moved and deleted, so they
# know people only by hashes.
lists = Table(
    "tidewalk_lists",
    metadata,
    _key("made_us"),
    _key("salt"),
    Column("shown_us", BigInteger, nullable=False),
    Column("user_key", BigInteger),
    Column("session_key", BigInteger),
    Column("placement", Text, nullable=False),
    Column("arm", Text, nullable=False),
    Column("items", LargeBinary, nullable=False),
    Column("first_rank", BigInteger, nullable=False),
    Column("filled", Integer, nullable=False),
    Column("send_key", BigInteger),
    Column("send_us", BigInteger, nullable=False),
    Column("is_replaced", Boolean, nullable=False),
    *(
        Index(f"ix_tidewalk_lists_{key}", key, "made_us", sqlite_where=has, postgresql_where=has)
        for key in ("user_key", "session_key", "send_key")
        for has in [sql.text(f"{key} IS NOT NULL")]
    ),
    sqlite_with_rowid=False,
)
credits = Table(
    "tidewalk_credits",
    metadata,
    _key("person_key"),
    _key("row_key"),
    Column("made_us", BigInteger, nullable=False, index=True),
    Column("salt", BigInteger, nullable=False),
    Column("time_us", BigInteger, nullable=False),
    Column("shown_us", BigInteger, nullable=False),
    Column("placement", Text, nullable=False),
    Column("arm", Text, nullable=False),
    Column("item_id", LargeBinary, nullable=False),
    Column("rank", BigInteger, nullable=False),
    Column("source", Integer, nullable=False),
    Column("is_click", Boolean, nullable=False),
    Column("sales", Integer, nullable=False),
    Column("value", Double, nullable=False),
    sqlite_with_rowid=False,
)
totals = Table(
    "tidewalk_totals",
    metadata,
    *(_key(name, Integer) for name in ("facet", "span", "day")),
    *(_key(name, Text) for name in ("placement", "arm")),
    _key("label", LargeBinary),
    *(
        Column(name, Double if name == "value" else BigInteger, nullable=False)
        for name in ("lists", "clicks", "sales", "value", "slots", "filled")
    ),
    sqlite_with_rowid=False,
)
# A row for each commit of lists that the totals and credits do not reflect yet.
unsettled = Table(
    "tidewalk_unsettled",
    metadata,
    _primary("id"),
    Column("seen", BigInteger, nullable=False),  # the last change that they were made knowing
    Column("first_us", BigInteger, nullable=False),
    Column("last_us", BigInteger, nullable=False),
    Column("summary", Text, nullable=False),
)
# A hash of the rows that each person was last credited by.
settled = Table(
    "tidewalk_settled",
    metadata,
    _primary("person_key"),
    Column("digest", BigInteger, nullable=False),
)
# One row, from the first recorded list on.
ledger = Table(
    "tidewalk_ledger",
    metadata,
    _primary("id"),
    Column("version", BigInteger, nullable=False),  # counts the changes to credits
    Column("seq", BigInteger, nullable=False),  # the last change that credits reflect
    Column("first_us", BigInteger, nullable=False),  # when the earliest list was shown
    Column("export", BigInteger),  # a hash of the log, if everyone is credited by one
    Column("export_end_us", BigInteger),  # where the newest log so far ended
)

# The writes that a running service makes, but for results, without which it goes on.
INSERTED = commits, enrolments, settings, events, items, users, erasures, blocks, event_ids
UPDATED = head, enrolments, events, users, blocks
DELETED = commits, enrolments, settings, items, erasures, sample, event_ids
