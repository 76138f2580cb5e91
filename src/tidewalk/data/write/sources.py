"""The tables that results were made from are never written over."""

from contextlib import nullcontext, suppress

from tidewalk.data.databases.address import Database, TableTarget
from tidewalk.data.databases.opening import connected
from tidewalk.data.read.database import statement_of
from tidewalk.errors import DataError


def protect_sources(target: TableTarget) -> None:
    if _is_source(target):
        raise DataError(
            f"The {target} is also an input, and would be overwritten. Choose another name."
        )


def _is_source(target: TableTarget) -> bool:
    """The databases are asked, since no URL tells where it leads, nor a query which tables it reads."""
    own = target.database
    sources = [one for one in dict.fromkeys(target.sources) if _may_be_one(one, own)]
    if not sources:
        return False
    with connected(own, f"Cannot write {target}") as connection:
        name, exists = connection.find(str(own.table))
        if not exists:
            return False
        identity, key = connection.identity(), connection.table_key(name)
    for source in sources:
        # Only Tidewalk's own tables are at stake without the user's word, so then a source that is
        # out of reach does not stop a saved model's lists.
        with (
            nullcontext() if target.may_replace else suppress(DataError),
            connected(source, f"Cannot read {source.described}") as connection,
        ):
            is_same = connection.identity() == identity
            if is_same and connection.reads(statement_of(source, connection), key):
                return True
    return False


def _may_be_one(first: Database, second: Database) -> bool:
    if first.backend != second.backend or not (first.file and second.file):
        return first.backend == second.backend
    return first.file.is_file() and second.file.is_file() and first.file.samefile(second.file)
