"""Arguments and steps that several commands share."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from tidewalk.cli.tables import Destination
from tidewalk.data.database_url import TableTarget, is_url
from tidewalk.errors import SettingError, quoted
from tidewalk.io.options import ReadOptions
from tidewalk.io.store.locations import STORE_VARIABLE
from tidewalk.option_names import flag

if TYPE_CHECKING:
    import polars as pl

    from tidewalk.data.events import Events
    from tidewalk.models.fitted import Fitted

logger = logging.getLogger("tidewalk")
_inferred: ContextVar[dict[str, str] | None] = ContextVar("inferred_schema", default=None)
"""The inferred schema of the log that the command opened, which has the types of its ids."""

NO_SOURCE = " A new shop has none, and gives --items and --store."
Logs = Annotated[
    list[str],
    Argument(
        metavar="EVENTS...",
        help="Event files, patterns, -, or a database's URL." + NO_SOURCE,
        default_factory=list,
        show_default=False,
    ),
]
Sources = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...",
        help="Event files, patterns, -, a URL, or a saved model." + NO_SOURCE,
        default_factory=list,
        show_default=False,
    ),
]
OneSource = Annotated[
    str,
    Argument(metavar="SOURCE", help="An event file, a quoted pattern, -, a URL, or a saved model."),
]
SourceBeforeItems = Annotated[
    str | None,
    Argument(
        metavar="SOURCE",
        help="An event file, a quoted pattern, -, a URL, or a saved model." + NO_SOURCE,
        show_default=False,
    ),
]
Spec = Annotated[
    str | None,
    Option("--model", "-m", metavar="SPEC", help="The model and its settings (default auto)."),
]
Length = Annotated[int, Option("-n", help="The length of each list.")]
Offset = Annotated[int, Option(help="Skip this many ranks.")]
Output = Annotated[
    Destination | None,
    Option(
        "--output",
        "-o",
        help="Write a .csv, .tsv, .parquet, .jsonl, .json or .xlsx file, or to a database's URL.",
    ),
]


def checked(output: Destination | None, columns: Sequence[str] = ()) -> None:
    """Check, before any work, that the output can be written.

    ``columns`` are the result's, as far as flags tell them.
    """
    if isinstance(output, TableTarget):
        from tidewalk.io.write.tables import check_table

        check_table(output, columns)
    elif output is not None:
        from tidewalk.io.write.writers import check_output

        check_output(output, columns)


def emit(tables: "pl.DataFrame | Iterable[pl.DataFrame]", output: Destination | None) -> None:
    """Write results to a file, a database or standard output.

    Standard output gets a table on a terminal, and CSV otherwise.
    """
    import polars as pl

    from tidewalk.io.write import terminal, writers
    from tidewalk.io.write.tables import write_table

    batches = [tables] if isinstance(tables, pl.DataFrame) else tables
    if isinstance(output, TableTarget):
        write_table(batches, output, _inferred.get())
        logger.info(f"Wrote {output}.")
    elif output is not None:
        writers.write_file(
            batches, output, tables.columns if isinstance(tables, pl.DataFrame) else ()
        )
        logger.info(f"Wrote {output}.")
    elif sys.stdout.isatty():
        terminal.show_start(batches)
    else:
        writers.write_csv(batches, sys.stdout.buffer)


def on_terminal(output: Destination | None) -> bool:
    return output is None and sys.stdout.isatty()


def source_and_ids(
    first: str | None, rest: list[str] | None, reading: ReadOptions
) -> tuple[str | list[str], list[str]]:
    """Tell a command's SOURCE from the ids that follow it. A new shop's command starts with the ids.

    With --items and --store, the first argument is an id unless it is a file, a pattern, - or a URL.
    """
    if first is None:
        return [], rest or []
    store = reading.get("store") or os.environ.get(STORE_VARIABLE) or "none"
    is_source = first == "-" or "*" in first or "?" in first or is_url(first)
    if "items" in reading and store != "none" and not (is_source or Path(first).exists()):
        return [], [first, *(rest or [])]
    return first, rest or []


def open_saved(source: str | list[str], reading: ReadOptions) -> "Fitted | None":
    """Load the saved model that ``source`` names, applying --items, --users and --at. None for a log."""
    from dataclasses import replace

    from tidewalk.data.changes.change_set import within_keep
    from tidewalk.data.origin import Origin
    from tidewalk.io.parsing.times import parse_instant
    from tidewalk.io.saved_model import is_saved_model
    from tidewalk.models.changes import with_events
    from tidewalk.specs import load

    paths = [source] if isinstance(source, str) else source
    if not any(map(is_saved_model, paths)):
        return None
    if len(paths) > 1:
        raise SettingError(
            "A saved model must be the only source. To add events to it, use update."
        )
    fitted = load(paths[0], reading.get("store"))
    _opened(fitted.events)
    about_items = {"item_col", "title_col", "tags_col", "group_col", "item_columns", "decimal"}
    about_items |= {"items", "items_table", "items_query"}
    about_users = {"users", "users_table", "users_query", "user_columns", "user_col", "decimal"}
    about_tables = {
        *(about_items if "items" in reading else ()),
        *(about_users if "users" in reading else ()),
    }
    applied = {"at", "store", "keep", *about_tables}
    if unused := [flag(name) for name in reading if name not in applied]:
        logger.info(
            f"A saved model's events are read already, so these do not apply: {' '.join(unused)}."
        )
    origin = Origin(
        paths[0], (), {name: value for name, value in reading.items() if name in applied}
    )
    events = replace(fitted.events, library="polars", origin=origin)
    if "keep" in reading:
        events = within_keep(
            events.with_reading(options=events.read_with | {"keep": reading["keep"]})
        )
    if about_tables:
        given = {name: value for name, value in reading.items() if name in about_tables}
        events = with_events(events, None, cast(ReadOptions, given))
    if "at" not in reading:
        return fitted.refit(events, lazily=True)
    earlier = events.before(parse_instant(reading["at"], "--at", events.read_with) + 1)
    if not earlier:
        raise SettingError(f"No events are left: the model starts after --at, at {events.start}.")
    # What was learnt has seen the later events, so it is learnt again.
    return fitted.model.fit(replace(earlier, origin=events.origin))


def open_events(source: str | list[str], reading: ReadOptions) -> "Events":
    """Read a log, or take the events of a saved model."""
    from tidewalk.io.read import read

    saved = open_saved(source, reading)
    return _opened(read(source, **reading)) if saved is None else saved.events


def open_fitted(
    source: str | list[str],
    spec: str | None,
    reading: ReadOptions,
    repeats: bool = False,
    approximate: bool = False,
    check: "Callable[[Events], None]" = lambda events: None,
    replaces: Path | None = None,
) -> "Fitted":
    """Fit a model to the source. A saved one is used as it is, unless a flag changes the model.

    ``check`` sees the events before the work of fitting. The erasures of a model that the result
    ``replaces`` apply.
    """
    from tidewalk.io.read import read
    from tidewalk.models.changes import with_erasures_of
    from tidewalk.specs import model

    chosen = None if spec is None else model(spec)
    saved = open_saved(source, reading)
    events = _opened(read(source, **reading)) if saved is None else saved.events
    check(events)
    given, events = events, events if replaces is None else with_erasures_of(replaces, events)
    is_changed = chosen is not None or events is not given
    chosen = (chosen or (saved.model if saved else model())).for_job({"repeats": repeats})
    if approximate and "solver" in chosen.settings:
        chosen, is_changed = chosen.replace(solver="approximate"), True
    elif approximate:
        logger.info(f"--approximate changes nothing for {chosen}, which is no PageRank model.")
    if saved is not None and not is_changed:
        return saved
    fitted = chosen.fit(events)
    if fitted.learnt:
        logger.info(fitted.learnt)
    return fitted


def newer_apart(
    newer: str | None, source: list[str], reading: ReadOptions
) -> tuple[Any, ReadOptions]:
    """Apply --table and --query to --newer, and return it with the options left for SOURCE.

    They serve --newer too, and it alone if SOURCE has no use for them.
    """
    from tidewalk.io.formats.database import databases_in, pointed

    if not databases_in(newer):
        return newer, reading
    serves_source, serves_newer = (
        not all(one.names_rows for one in databases_in(given)) for given in (source, newer)
    )
    if serves_source and not serves_newer:
        return newer, reading
    rest: Any = {name: value for name, value in reading.items() if name not in ("table", "query")}
    named = pointed(newer, reading.get("table"), reading.get("query"))
    return named, reading if serves_source else rest


def _opened(events: "Events") -> "Events":
    _inferred.set(events.read_with.get("habits", {}))
    return events


def note_unknown(what: str, given: list[str], known: Any, consequence: str) -> None:
    """Log how many of the given ids are not among the ``known``, and what follows from that."""
    if unknown := [one for one, code in zip(given, known.codes(given), strict=True) if code < 0]:
        logger.info(
            f"{len(unknown):,} of the {what}, such as {quoted(unknown[0])}, are not in the log, and {consequence}."
        )
