"""Find the columns that hold kinds of event and order statuses."""

from collections.abc import Mapping

import polars as pl

from tidewalk.data.ids import id_text
from tidewalk.data.kinds import Role, status_role, usual_role
from tidewalk.errors import quoted
from tidewalk.io.events.ambiguous_kinds import are_library_words, is_owed
from tidewalk.io.events.rows import Rows
from tidewalk.io.options import ReadOptions
from tidewalk.io.schema.names import find_column
from tidewalk.io.schema.vocabulary import KIND_NAMES, OPINION_NAMES, STATUS_NAMES, plain, spellings

_MOST_WORDS = 1000  # a column with more holds something else than kinds
_SURE_NAMES = {"eventtype", "actiontype", "behaviortype", "behaviourtype", "interactiontype"}


def known_role(word: str, given: Mapping[str, str], is_status: bool) -> Role | None:
    """The role of a kind or status: the ``given`` one, or else the usual one. None if unknown."""
    if (own := given.get(word.casefold())) is not None:
        return Role[own.upper()]
    return status_role(word) if is_status else usual_role(word)


def is_status_name(name: str) -> bool:
    return plain(name).endswith(("status", "state")) or plain(name) in STATUS_NAMES


def find_kind_columns(rows: Rows, options: ReadOptions, given: Mapping[str, str]) -> None:
    """Add the likeliest column of kinds, and all those of statuses, to ``rows.columns``.

    Each must hold a known word.
    A column that the log first showed with no known word is read as a status if a later batch
    has one, so that its other words stay goals.
    """
    by_strength = [plain(str(options.get("strength_col")))] * ("strengths" in options)
    remembered, rejected = rows.inferred.listed("kind column"), rows.inferred.listed("not the kind")
    present = {one for t in rows.tables for name in t.frame.columns for one in spellings(name)}
    for wanted in dict.fromkeys([*remembered, *by_strength, *KIND_NAMES]):
        if wanted not in present:
            continue
        places = [(c, cells) for c, cells in _places(rows, wanted) if "kind" not in c]
        if not places or (wanted in rejected and "kinds" not in options):
            continue
        if wanted in remembered or any(_has_kinds(cells, given, False) for _, cells in places):
            rows.inferred.setdefault("kind column", wanted)
            for columns, cells in places:
                columns["kind"] = cells.name
        else:
            rows.inferred.add("not the kind", [wanted])
            if wanted in _SURE_NAMES and 1 < places[0][1].head(10_000).n_unique() <= _MOST_WORDS:
                word = id_text(places[0][1].drop_nulls()[0])
                rows.notes.append(
                    f"{quoted(places[0][1].name)} holds no known kind of event, so it is not used. "
                    f"To use it, give its words roles, as in `kinds=` {quoted(f'{word}=interest')}."
                )
    for wanted in () if rows.has("kind") else OPINION_NAMES:
        for columns, table in zip(rows.columns, rows.tables, strict=True):
            name = find_column(wanted, table.frame.columns)
            if name and _are_opinions(table.frame[name]):
                columns["kind"] = name
    for wanted in filter(present.__contains__, [*STATUS_NAMES, *rejected * (not rows.has("kind"))]):
        places = _places(rows, wanted)
        # Beside an order's status, that of its delivery matters only where it undoes the sale.
        if any(_has_kinds(cells, given, True, rows.has("status")) for _, cells in places) or (
            wanted in rows.inferred.listed("status column")
        ):
            rows.inferred.add("status column", [wanted] * bool(places))
            for columns, cells in places:
                count = sum(role.startswith("status") for role in columns)
                columns[f"status {count + 1}" if count else "status"] = cells.name


def _places(rows: Rows, wanted: str) -> list[tuple[dict[str, str], pl.Series]]:
    """Each table's free column of that name; of several, the one that is wrapped least."""
    places = []
    for table, columns in zip(rows.tables, rows.columns, strict=True):
        taken = [name for role, name in columns.items() if role not in ("strength", "basket")]
        names = [
            n for n in table.frame.columns if n not in taken and wanted in _spellings(n, wanted)
        ]
        if names:
            places.append(
                (columns, table.frame[min(names, key=lambda n: spellings(n).index(wanted))])
            )
    return places


def _spellings(name: str, wanted: str) -> tuple[str, ...]:
    """The spellings that may match: `item_type` is no kind of event, nor `billing_state` a status."""
    is_of_events = "." in name and not any(
        "item" in one or "product" in one for one in spellings(name)
    )
    if is_of_events or wanted.endswith("status"):
        return spellings(name)
    return tuple(one for one in spellings(name) if one[:4] == plain(name)[:4])


def _are_opinions(cells: pl.Series) -> bool:
    """Whether a column holds only opinions, such as "thumbs up" and "not recommended"."""
    if cells.dtype != pl.String:
        return False
    roles = set(map(usual_role, cells.head(1000).drop_nulls().unique().head(20)))
    return bool(roles) and roles <= {Role.GOAL, Role.AGAINST}


def _has_kinds(
    cells: pl.Series, given: Mapping[str, str], is_status: bool, must_undo: bool = False
) -> bool:
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        return False
    words = cells.drop_nulls().unique()
    if len(words) > _MOST_WORDS:
        return False
    roles = {known_role(id_text(word), given, is_status) for word in words}
    is_known = bool(roles - {None, Role.GOAL if must_undo else None})
    is_known |= is_status and any(is_owed(cells.name, id_text(word)) for word in words)
    return is_known or are_library_words(list(map(id_text, words)))
