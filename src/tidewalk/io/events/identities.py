"""Read each row's user, session, order and item ids."""

from functools import cache

import numpy as np
import polars as pl

from tidewalk.data.changes.aliases import Aliases
from tidewalk.data.events import Events
from tidewalk.data.ids import Coded
from tidewalk.errors import counted, quoted
from tidewalk.io.events.placeholders import without_placeholders
from tidewalk.io.events.rows import Rows
from tidewalk.io.options import ReadOptions
from tidewalk.io.parsing.spellings import respellings
from tidewalk.io.schema.fallback_ids import filled_from, names_in
from tidewalk.io.schema.vocabulary import EMAILS, ITEM_NAMES, is_called
from tidewalk.runtime.jit import Array
from tidewalk.runtime.threads import in_parallel


def read_identities(
    rows: Rows, options: ReadOptions, earlier: Events | None, may_link: Array | None
) -> tuple[dict[str, Coded], Aliases]:
    """Code the columns ``user``, ``item`` and any ``session`` and ``basket``, and learn aliases.

    Only ``may_link`` rows, or with None all, may show that two names are one person's or item's.
    """
    roles = [role for role in ("user", "item", "session", "basket") if rows.has(role)]
    coded = in_parallel(rows.coded, roles, None if len(rows.kept) > 100_000 else 1)
    columns, learnt = dict(zip(roles, coded, strict=True)), [Aliases().table]
    for role in filter(columns.__contains__, ("user", "item")):
        columns[role] = in_one_spelling(columns[role], role, earlier)
    known = Aliases() if earlier is None else earlier.reading.aliases
    known = known.among(earlier.rows.columns) if known and earlier is not None else known
    for role in roles:
        names = rows.inferred.listed(f"{role} stand-ins")
        stand_ins = [cells for name in names if (cells := rows.named(name)) is not None]
        columns[role] = _without_placeholders(
            rows, columns[role], role, stand_ins, options, earlier
        )
        for cells in () if f"{role} alone" in rows.inferred else stand_ins:
            gaps = np.count_nonzero(columns[role].codes < 0)
            columns[role], aliases = filled_from(columns[role], cells, known.of(role), may_link)
            learnt.append(aliases.select(pl.lit(role).alias("role"), pl.all()))
            if count := gaps and gaps - np.count_nonzero(columns[role].codes < 0):
                rows.notes.append(
                    f"{counted(count, 'row')} with no {role} id {'goes' if count == 1 else 'go'} by "
                    f"{quoted(cells.name)}. To use one column alone, name it with `{role}_col=`."
                )
    if "user" not in columns:
        session = columns["session"]
        if earlier is None:
            rows.inferred["users"] = "sessions"
        nobody = Coded(np.full_like(session.codes, -1), session.take(slice(0)).ids)
        columns = {
            "user": session if rows.inferred.get("users") == "sessions" else nobody
        } | columns
    table = pl.concat(learnt)
    return columns, Aliases(table.unique(["role", "key"], keep="first", maintain_order=True))


def in_one_spelling(column: Coded, role: str, earlier: Events | None) -> Coded:
    """Merge ids that differ only in their kind of space, or in an e-mail's letter case."""
    if (ids := column.ids.values).dtype != pl.String:
        return column
    known = ids.clear() if earlier is None else earlier.rows.columns[role].ids.text
    spelled = respellings(ids, known)
    return Coded.from_labels(column.codes, ids.replace(spelled)) if spelled else column


def _without_placeholders(
    rows: Rows,
    column: Coded,
    role: str,
    stand_ins: list[pl.Series],
    options: ReadOptions,
    earlier: Events | None,
) -> Coded:
    @cache
    def other_names() -> Coded | None:
        naming = (cells for cells in stand_ins if is_called(cells.name, EMAILS | ITEM_NAMES))
        return next(map(names_in, naming), None)

    before = None if earlier is None else earlier.rows.columns.get(role)
    has_guests = rows.has("session") or role == "basket"
    return without_placeholders(
        column, role, options, rows.inferred, before, has_guests, other_names
    )
