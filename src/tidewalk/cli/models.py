"""Commands that write and change saved models."""

from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tidewalk.cli import shared
from tidewalk.cli.flags import command
from tidewalk.data.database_url import file_of
from tidewalk.errors import SettingError
from tidewalk.io.options import ReadOptions
from tidewalk.io.store.locations import link_stores

if TYPE_CHECKING:
    from tidewalk.data.events import Events

Saved = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Elsewhere = Annotated[
    Path | None, Option("--output", "-o", help="Write here, and leave MODEL as it is.")
]


@command()
def fit(
    source: shared.Logs,
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write, such as shop.tidewalk.")
    ],
    reading: ReadOptions,
    model: shared.Spec = None,
) -> None:
    """Fit a model and save it, with its events, as one file."""
    from tidewalk.io.saved_model import check_target

    check_target(output)
    fitted = shared.open_fitted(source, model, reading, replaces=output)
    fitted.save(output)
    link_stores(filter(None, map(file_of, source)), output)
    shared.logger.info(f"Wrote {output}: {repr(fitted)[1:-1]}.")


@command()
def update(
    saved: Saved,
    reading: ReadOptions,
    source: Annotated[
        list[str] | None,
        Argument(metavar="[EVENTS]...", help="Event files, patterns, -, or a database's URL."),
    ] = None,
    output: Elsewhere = None,
    relearn: Annotated[
        bool, Option(help="Let auto learn its blend again, from all the events.")
    ] = False,
    force: Annotated[
        bool,
        Option(
            help="Add the events even if they do not look like the model's log, or lack many of its rows."
        ),
    ] = False,
    add_only: Annotated[bool, Option(help="Keep the rows that a re-export lacks.")] = False,
) -> None:
    """Add events, items, users or follows to a saved model. They are read as its own events were."""
    from tidewalk.io.saved_model import check_target
    from tidewalk.models.changes import with_events
    from tidewalk.runtime.files import exclusive
    from tidewalk.specs import load

    if not source and not reading.keys() & {"items", "users", "follows"}:
        raise SettingError("Say what to add: EVENTS, --items, --users or --follows.")
    if output:
        check_target(output)
    with exclusive(saved):
        fitted = load(saved, reading.get("store"))
        fitted = fitted.refit(
            with_events(fitted.events, source or None, reading, force, add_only), lazily=True
        )
        fitted = fitted.relearn() if relearn else fitted
        fitted.save(output or saved)
    link_stores([saved], output or saved)
    shared.logger.info(f"Wrote {output or saved}: {repr(fitted)[1:-1]}.")


@command()
def remove(
    saved: Saved,
    user: Annotated[list[str] | None, Option(help="A user to erase; repeatable.")] = None,
    user_file: Annotated[list[Path] | None, Option(help="Like --user, with one id a line.")] = None,
    events: Annotated[str | None, Option(help="A file or URL of events to take out.")] = None,
    table: Annotated[str | None, Option(help="The table of them, if --events is a URL.")] = None,
    query: Annotated[str | None, Option(help="A SELECT of them, in place of --table.")] = None,
    unfollow: Annotated[str | None, Option(help="A table of follows to take out.")] = None,
    store: Annotated[
        str | None,
        Option(
            help="The store to erase the users from too. By default the one that serve would use; none for none."
        ),
    ] = None,
    output: Elsewhere = None,
) -> None:
    """Take users or events out of a saved model, and keep their old rows out of updates."""
    from tidewalk.io.formats.database import pointed
    from tidewalk.io.read import read
    from tidewalk.io.saved_model import check_target
    from tidewalk.io.store.attaching import with_new_store
    from tidewalk.io.tables.id_files import read_ids
    from tidewalk.runtime.files import exclusive
    from tidewalk.specs import load

    if not (user or user_file or events or unfollow):
        raise SettingError("Say what to remove: --user, --user-file, --events or --unfollow.")
    if output:
        check_target(output)
    users = (user or []) + read_ids("user", *user_file or [])
    with exclusive(saved):
        fitted = load(saved, store)
        if users and store != "none":
            fitted = fitted.refit(with_new_store(fitted.events, saved, read), lazily=True)
        _note_unknown(fitted.events, users)
        fitted.remove(users, pointed(events, table, query), unfollow).save(output or saved)
    link_stores([saved], output or saved)
    shared.logger.info(f"Wrote {output or saved}.")


def _note_unknown(events: "Events", names: list[str]) -> None:
    """Name the people to remove whom the log has under no id, alias or spelling of their e-mail."""
    known, aliases = events.users, events.reading.aliases
    found = aliases.same_people(names, known)  # once for all, since it hashes every e-mail
    emails = {one.lower() for one in compress(found, known.codes(found) >= 0) if "@" in one}
    ids = [aliases.ids_for(name, known)[-1] for name in names]
    ids = [one for one in ids if one.lower() not in emails]
    shared.note_unknown("users", ids, known, "had no events to remove")
