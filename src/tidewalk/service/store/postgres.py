"""A store on a server, which replicas share."""

from typing import Any

import sqlalchemy as sql

from tidewalk.service.store.database import TIMEOUT_SECONDS, Database

_SET_UP_LOCK = 0x7469_6465
_MILLISECONDS = 1000 * TIMEOUT_SECONDS
_UNLESS_GIVEN = {
    "connect_timeout": TIMEOUT_SECONDS,
    "tcp_user_timeout": _MILLISECONDS,
    "keepalives_idle": TIMEOUT_SECONDS,
    "keepalives_interval": 1,
}
_SETTINGS = (
    # A replica that hangs while it holds the head must not stop the others.
    f"SET lock_timeout = {_MILLISECONDS}",
    f"SET idle_in_transaction_session_timeout = {2 * _MILLISECONDS}",
    # At a stricter level, a writer that has waited for the head fails.
    "SET default_transaction_isolation = 'read committed'",
    # Any level but off reaches the disk, and a stronger one is the operator's choice.
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'",
)


class PostgreSQL(Database):
    is_remote = True

    def __init__(self, address: sql.URL) -> None:
        hosts = ",".join(address.normalized_query.get("host", ()))
        self.name = address.set(query={}).render_as_string()
        self.name += f" on {hosts}" if hosts else ""
        usual = _UNLESS_GIVEN | ({"target_session_attrs": "read-write"} if "," in hosts else {})
        self.engine = sql.create_engine(
            address.set(drivername="postgresql+psycopg"),
            connect_args={key: value for key, value in usual.items() if key not in address.query}
            | {"client_encoding": "utf8"},
            paramstyle="format",
            pool_timeout=TIMEOUT_SECONDS,
            pool_pre_ping=True,  # servers, poolers and firewalls all drop idle connections
        )
        sql.event.listen(self.engine, "connect", _configure)

    def row(self, query: str) -> tuple[Any, ...] | None:
        with self.guarded(), self.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            row = connection.exec_driver_sql(query).first()
        return None if row is None else tuple(row)

    def check_room(self) -> None:
        """A client cannot see the server's disk; the store's trial write stands in."""

    def scrub(self, patience: float) -> bool:
        """Only the server can reach its files."""
        return True

    def _begin_reading(self, connection: sql.Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def _begin_writing(self, connection: sql.Connection, changes_schema: bool) -> None:
        if changes_schema:  # replicas may all start at once, and wait for one to migrate
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK})")


def _configure(connection: Any, record: Any) -> None:
    for setting in _SETTINGS:
        connection.execute(setting)
    connection.commit()
