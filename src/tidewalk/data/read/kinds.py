"""Each row's role, from its kind of event, its order's status, its quantity and its rating."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, as_text, id_text
from tidewalk.data.kinds import LOW_RATING, NEGATIVE_QUANTITY, Role, usual_role
from tidewalk.data.log import Events
from tidewalk.data.read.names import KIND_NAMES, STATUS_NAMES, plain
from tidewalk.data.read.numbers import either_way
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.ratings import low_ratings
from tidewalk.data.read.rows import Rows
from tidewalk.errors import DataError, SettingError, quoted
from tidewalk.runtime.jit import Array

_MOST_WORDS = 1000  # a column with more holds something else than kinds
_MOST_NOTED = 30


class Kinds(NamedTuple):
    """``roles`` has each word's role, and ``noted`` says so, with its count, in words."""

    column: Coded | None
    role: Array | None
    quantity: Array | None
    roles: dict[str, str]
    noted: list[str]


def read_kinds(rows: Rows, options: ReadOptions, earlier: Events | None) -> Kinds:
    """Rows to be ignored are dropped."""
    given = {} if earlier is None else earlier.roles | parse_roles(earlier.read_with.get("kinds"))
    given |= parse_roles(options.get("kinds"))
    if "kind_col" not in options:
        _find_columns(rows, options, given)
    found = [name for name in ("kind", "status") if rows.has(name)]
    if not found and earlier is None and given.keys() - {NEGATIVE_QUANTITY, LOW_RATING}:
        raise DataError("--kinds needs a column of kinds of event. Name it with --kind-col.")
    roles = {
        word: role for word, role in given.items() if word not in (NEGATIVE_QUANTITY, LOW_RATING)
    }
    if not (found or rows.has("quantity") or rows.has("rating")):
        return Kinds(None, None, None, roles, [])

    role, noted = np.zeros(len(rows.kept), np.int8), []
    column, refunded, is_known_interest = None, None, np.False_
    for name in found:
        words = rows.coded(name)
        words = Coded.from_labels(words.codes, as_text(words.ids.values))
        is_status = name == "status" or plain(rows.cells(name).name).endswith(("status", "state"))
        known = [_role(word, given) for word in words.ids.text]
        unknown = Role.GOAL if is_status else Role.INTEREST
        of_word = [unknown if one is None else one for one in known]
        roles |= {w.casefold(): str(r) for w, r in zip(words.ids.text, of_word, strict=True)}
        applies = role == Role.GOAL  # a status says nothing of a mere view
        role = np.where(applies, np.array([*of_word, Role.GOAL], np.int8)[words.codes], role)
        noted += _counted(words, of_word, rows.kept & applies)
        if is_status:
            refunded = applies & (role == Role.RETURN)
        if column is None:
            column = words
            is_known_interest = np.array([*known, None], object) == Role.INTEREST
            is_known_interest = is_known_interest[words.codes]
    rows.drop(role == Role.IGNORE, "ignored kind")

    def overrule(marked: Array, word: str, usual: Role) -> None:
        if count := np.count_nonzero(marked & rows.kept):
            role[marked] = new = Role[given.get(word, usual.name).upper()]
            noted.append(f"{word} is {new} ({count:,})")
            rows.drop(marked & (new == Role.IGNORE), word)

    quantity = _quantities(rows, options)
    if refunded is not None and refunded.any():
        # Such a line is a purchase and its return at once, so it takes nothing else back.
        quantity = np.full(len(role), np.nan, np.float32) if quantity is None else quantity
        quantity[refunded & ~(quantity < 0)] = 0
    if quantity is not None:
        rows.drop((quantity == 0) & (role == Role.GOAL), "quantity of 0")
        rows.drop((quantity < 0) & is_known_interest, "ignored kind")  # as out of a cart
        overrule((quantity < 0) & (role <= Role.INTEREST), NEGATIVE_QUANTITY, Role.RETURN)
        quantity = np.abs(quantity)
    if (low := low_ratings(rows, options, earlier is None)) is not None:
        overrule(low & (role <= Role.INTEREST), LOW_RATING, Role.AGAINST)
    return Kinds(column, role if role.any() else None, quantity, roles, noted)


def parse_roles(given: str | Mapping[str, str] | None) -> dict[str, str]:
    if given is None:
        return {}
    entries = (
        list(given.items())
        if isinstance(given, Mapping)
        else [entry.rpartition("=")[::2] for entry in str(given).split(",")]
    )
    pairs = [(id_text(word).casefold(), str(role).strip().lower()) for word, role in entries]
    names = [str(role) for role in Role]
    if not all(word and role in names for word, role in pairs):
        raise SettingError(
            f"--kinds must look like view=interest,purchase=goal, not {quoted(given)}. "
            f"The roles are {', '.join(names)}."
        )
    if len(set(pairs)) > len(dict(pairs)):
        raise SettingError(f"--kinds gives one kind two roles: {quoted(given)}.")
    return dict(pairs)


def _role(word: str, given: Mapping[str, str]) -> Role | None:
    own = given.get(word.casefold())
    return usual_role(word) if own is None else Role[own.upper()]


def _find_columns(rows: Rows, options: ReadOptions, given: Mapping[str, str]) -> None:
    """The likeliest column of kinds, and of statuses, that holds a known word."""
    by_strength = [plain(str(options.get("strength_col")))] * ("strengths" in options)
    for role, usual in ("kind", [*by_strength, *KIND_NAMES]), ("status", STATUS_NAMES):
        habit = rows.habits.get(f"{role} column")
        for wanted in dict.fromkeys([habit, *usual] if habit else usual):
            places = [
                (columns, table.frame[name])
                for table, columns in zip(rows.tables, rows.columns, strict=True)
                for name in table.frame.columns
                if role not in columns and plain(name) == wanted
                if all(taken != name or r in ("strength", "basket") for r, taken in columns.items())
            ]
            if places and (wanted == habit or any(_has_kinds(c, given) for _, c in places)):
                rows.habits.setdefault(f"{role} column", wanted)
                for columns, cells in places:
                    columns[role] = cells.name


def _has_kinds(cells: pl.Series, given: Mapping[str, str]) -> bool:
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        return False
    words = cells.drop_nulls().unique()
    return len(words) <= _MOST_WORDS and any(_role(id_text(w), given) is not None for w in words)


def _quantities(rows: Rows, options: ReadOptions) -> Array | None:
    if not rows.has("quantity"):
        return None
    cells = rows.cells("quantity")
    quantity = either_way(cells, options.get("decimal"))
    rows.refuse_unread("quantity", cells, quantity, " To ignore it, pass --quantity-col none.")
    return quantity.clip(-1e30, 1e30).cast(pl.Float32).to_numpy(writable=True)


def _counted(words: Coded, roles: list[Role], counted: Array) -> list[str]:
    counts = np.bincount(words.codes[counted] + 1, minlength=len(roles) + 1)[1:]
    order = [int(word) for word in np.argsort(-counts, stable=True) if counts[word]]
    noted = [f"{quoted(words.ids.text[k])} is {roles[k]} ({counts[k]:,})" for k in order]
    rest = len(noted) - _MOST_NOTED
    return noted[:_MOST_NOTED] + [f"{rest:,} rarer words"] * (rest > 0)
