"""Databases to keep stores, logs and lists in."""

import os
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sql


@contextmanager
def new_database(options="", variable="TIDEWALK_TEST_POSTGRES"):
    """On the server whose URL that variable holds."""
    if not (server := os.environ.get(variable)):
        pytest.skip(f"{variable} is not set")
    name = f"test_{uuid.uuid4().hex}"
    execute(server, f"CREATE DATABASE {name} {options}")
    try:
        yield sql.make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(server, f"DROP DATABASE {name}" + " WITH (FORCE)" * server.startswith("postgres"))


def engine_of(url, **options):
    address = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")
    if url.startswith("mysql"):
        options["connect_args"] = {"sql_mode": "ANSI_QUOTES"}
    return sql.create_engine(address, poolclass=sql.NullPool, **options)


def execute(url, *statements):
    """The last statement's rows, if it has any."""
    options = {} if url.startswith("duckdb") else {"isolation_level": "AUTOCOMMIT"}
    with engine_of(url, **options).begin() as connection:
        connection.execution_options(no_parameters=True)
        results = [connection.exec_driver_sql(statement) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


def add(store, *events):
    with store.writing() as writer:
        return writer.add(events)
