"""Whose each row is: a user's, an anonymous visit's, or only a guest order's."""

import numpy as np

from tidewalk.data.ids import Coded, recode
from tidewalk.data.read.numbers import is_blank
from tidewalk.data.read.rows import Rows

_WORDS = ["guest", "anonymous", "anon", "unknown", "undefined", "(not set)"]
_NUMBERS = ["0", "-1"]
_OUTSIZED = 10  # times the rows of the commonest real id, for a number that might be one


def read_people(rows: Rows, is_first: bool) -> dict[str, Coded]:
    """The columns ``user`` and, if there is one, ``session``."""
    if not rows.has("session"):
        return {"user": rows.coded("user")}
    session = _less_placeholders(rows, "session")
    if rows.has("user"):
        return {"user": _less_placeholders(rows, "user"), "session": session}
    if is_first:
        rows.habits["users"] = "sessions"
    if rows.habits.get("users") == "sessions":
        return {"user": session, "session": session}
    return {
        "user": Coded(np.full_like(session.codes, -1), session.take(slice(0)).ids),
        "session": session,
    }


def _less_placeholders(rows: Rows, role: str) -> Coded:
    """Words such as NA mean "nobody" where they hold an outsized share of the column."""
    column = rows.coded(role)
    text, habit = column.ids.text, f"no {role}"
    is_word = (is_blank(text) | text.str.to_lowercase().is_in(_WORDS)).to_numpy()
    is_number = text.is_in(_NUMBERS).to_numpy()
    if not (is_word | is_number).any():
        return column
    counts = np.bincount(column.codes + 1, minlength=len(text) + 1)[1:]
    real = counts[~(is_word | is_number)]
    known = rows.habits[habit].split("|") if habit in rows.habits else []
    missing = text.is_in(known).to_numpy() | (
        is_word & (counts >= (np.median(real) if len(real) else 0))
    )
    if len(real):
        missing |= is_number & (counts > _OUTSIZED * real.max())
    if not missing.any():
        return column
    rows.habits[habit] = "|".join(dict.fromkeys([*known, *text.filter(missing)]))
    codes = recode(column.codes, np.where(missing, -1, np.arange(len(text))))
    return Coded(codes, column.ids).take(slice(None))
