"""Commands for the service's store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tidewalk.cli import shared
from tidewalk.cli.flags import command
from tidewalk.errors import DataError, counted
from tidewalk.io.options import ReadOptions
from tidewalk.runtime.extras import require

if TYPE_CHECKING:
    from tidewalk.io.store.stream import Contents

Address = Annotated[
    str, Option(envvar="TIDEWALK_STORE", help="A SQLite file or a postgresql:// URL.")
]


@command()
def export(
    source: shared.Sources,
    reading: ReadOptions,
    output: shared.Output = None,
    users_output: Annotated[
        Path | None, Option(help="Also write the users' attributes, as a file for --users.")
    ] = None,
) -> None:
    """Write a log with its store's events and erasures, in a form that reads back the same."""
    from tidewalk.data.items.item_table import MARK
    from tidewalk.io.events.exported import ROLE, exported_table
    from tidewalk.io.write.existing import existing_at
    from tidewalk.io.write.writers import write_file

    # No output replaces a log, but an export may replace an earlier one.
    found = existing_at(output) if isinstance(output, Path) else None
    earlier = found.columns if found and ROLE in found.columns else ()
    if not earlier:
        shared.checked(output)
    shared.checked(users_output)
    table = exported_table(log := shared.open_events(source, reading))
    if users_output:
        if log.user_table is None:
            raise DataError("--users-output has nothing to write: no user has attributes.")
        shared.emit(log.user_table.rename(lambda name: name.removeprefix(MARK)), users_output)
    if isinstance(output, Path):
        write_file([table], output, earlier)
        shared.logger.info(f"Wrote {output}: {counted(len(table), 'row')}.")
    else:
        shared.emit(table, output)


@command()
def backup(
    store: Address,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
) -> None:
    """Copy the service's store to one file, while it serves."""
    require("sqlalchemy", "serve")
    from tidewalk.io.store.backup import back_up, require_store
    from tidewalk.io.store.store import Store
    from tidewalk.io.write.existing import Content
    from tidewalk.io.write.overwrite import check_file

    require_store(store)
    check_file(output, Content.DATABASE)  # `back_up` then tells a backup from other databases
    with Store(store) as opened:
        shared.logger.info(f"Wrote {output}: {_summary(back_up(opened, output))}.")


@command()
def restore(
    backup: Annotated[Path, Argument(help="A backup, or any other SQLite store.")],
    store: Address,
    same_log: Annotated[
        bool, Option(help="Both are of one shop, although their events do not show it.")
    ] = False,
) -> None:
    """Add a backup to the service's store, which may be new or in use."""
    require("sqlalchemy", "serve")
    from tidewalk.io.results.copying import copy_results
    from tidewalk.io.store.backup import add_to, copy_enrolments, copy_of
    from tidewalk.io.store.default_store import verdict_on
    from tidewalk.io.store.log_identity import Verdict, without
    from tidewalk.io.store.store import Store

    with copy_of(backup) as copy, Store(store) as opened:
        contents, sample, feeds = copy.contents(), copy.sample(), copy.feeds()
        known = opened.sample()
        can_tell = len(sample) and len(known) and not same_log
        if can_tell and verdict_on(known, sample, contents) is not Verdict.SAME:
            raise DataError(
                f"{backup} and {opened.name} belong to different logs. If both are of one shop, "
                "pass --same-log."
            )
        new = add_to(opened, contents, without(sample, opened.contents().erasures), feeds)
        copy_enrolments(copy, opened)
        copy_results(copy, opened)
    shared.logger.info(
        f"Restored {_summary(contents)}. {opened.name} lacked {new:,} of the events."
    )


def _summary(contents: "Contents") -> str:
    return (
        f"{counted(len(contents.events), 'event')}, "
        + f"{counted(len(contents.users), 'user')}, " * bool(contents.users)
        + f"{counted(len(contents.items), 'item')} "
        f"and {counted(len(contents.erasures), 'erased id')}"
    )
