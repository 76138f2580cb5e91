"""Databases to keep stores in."""

import os
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sql


@contextmanager
def new_database(options=""):
    """On the server that TIDEWALK_TEST_POSTGRES names."""
    if not (server := os.environ.get("TIDEWALK_TEST_POSTGRES")):
        pytest.skip("TIDEWALK_TEST_POSTGRES is not set")
    name = f"test_{uuid.uuid4().hex}"
    execute(server, f"CREATE DATABASE {name} {options}")
    try:
        yield sql.make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(server, f"DROP DATABASE {name} WITH (FORCE)")


def execute(url, *statements):
    """The last statement's rows, if it has any."""
    address = url.replace("postgresql:", "postgresql+psycopg:")
    engine = sql.create_engine(address, isolation_level="AUTOCOMMIT", poolclass=sql.NullPool)
    with engine.connect() as connection:
        results = [connection.exec_driver_sql(statement) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


def add(store, *events):
    with store.writing() as writer:
        return writer.add(events)
