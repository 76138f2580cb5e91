"""Detect placeholder ids, such as 0, NULL and guest, which may mean that there is no id."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, Ids, id_text, pick, recode
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.errors import DataError, quoted
from tidewalk.io.options import ReadOptions, each
from tidewalk.runtime.jit import Array

# Nobody is called these, so their share does not matter.
_NEVER_IDS = ["(not set)", "(none)", "(other)", "<na>", "#n/a", "\\n", "[deleted]", "[object Object]",
              "00000000-0000-0000-0000-000000000000"]  # fmt: skip
_WORDS = ["-", "--", "?", "na", "n/a", "nan", "NaN", "null", "none", "nil", "undefined", "unknown",
          "missing", "not set", "guest", "anonymous", "anon", "deleted", "walk-in", "Walk-in", "walk in",
          "guest customer", "walk-in customer", "Walk-in Customer", "cash customer"]  # fmt: skip
_NUMBERS = ["0", "0.0", "-1", "-1.0"]
PLACEHOLDERS = sorted({word.lower() for word in _NEVER_IDS + _WORDS + _NUMBERS})
_NINES = ["9" * digits for digits in range(3, 10)]  # only on the word of many e-mails
_MAILBOXES = pl.Series(
    ["anonymous@", "guest@", "no-email@", "no-reply@", "noemail@", "none@", "noreply@"]
)
_CASES = (str, str.upper, str.title, str.capitalize)
_SPELLED = pl.Series(sorted({case(w) for w in _NEVER_IDS + _WORDS + _NUMBERS for case in _CASES}))
_ROLES = ("user", "item", "session", "basket")
_MOST_COUNTED = 200_000


def placeholders_in(ids: Ids) -> Array:
    """The codes of the ids that might be placeholders."""
    return np.append(_found(ids, _SPELLED), _found(ids, _MAILBOXES, whole=False))


def _found(ids: Ids, words: Sequence[str] | pl.Series, whole: bool = True) -> Array:
    """Find each word's code by binary search.

    Unless ``whole``, the first id that starts with it will do.
    """
    if not len(ids) or not len(words):
        return np.zeros(0, np.int64)
    words = pl.Series(words)
    places = np.minimum(ids.text.search_sorted(words).to_numpy().astype(np.int64), len(ids) - 1)
    fits = map(
        str.__eq__ if whole else str.startswith, pick(ids.text, places).to_list(), words.to_list()
    )
    return places[list(fits)]


def without(column: Coded, codes: Sequence[int] | Array) -> Coded:
    """The column with these codes' ids removed, and their rows empty."""
    if not len(codes):
        return column
    is_kept = np.ones(len(column.ids), bool)
    is_kept[codes] = False
    new_code = np.where(is_kept, is_kept.cumsum() - 1, -1)
    return Coded(recode(column.codes, new_code), Ids(column.ids.values.filter(is_kept)))


def without_placeholders(
    column: Coded,
    role: str,
    options: ReadOptions,
    inferred: InferredSchema,
    earlier: Coded | None,
    has_guests: bool,
    other_names: Callable[[], Coded | None],
) -> Coded:
    """Empty the cells whose id means none, as given by ``missing`` or guessed.

    ``earlier`` is the column of the log that this continues. ``other_names`` gives e-mails or titles.
    """
    words, may_guess = _given(options.get("missing", []), role)
    if may_guess:
        words += inferred.listed(f"no {role}")
        nines = _found(column.ids, _NINES if role == "user" else [])
        for code in np.append(placeholders_in(column.ids), nines).tolist():
            word = column.ids.text[code]
            is_settled = word in words or (earlier is not None and len(_found(earlier.ids, [word])))
            if not is_settled and _means_none(column, code, role, earlier, has_guests, other_names):
                words.append(word)
    codes = _found(column.ids, list(dict.fromkeys(words)))
    inferred.add(f"no {role}", pick(column.ids.text, codes))
    return without(column, codes)


def none_words(read_with: Mapping[str, Any], role: str, known: Ids) -> set[str]:
    """The ids that mean none in later events of a log that was read so, and has ``known`` ids."""
    words, may_guess = _given(read_with.get("missing", []), role)
    inferred = InferredSchema(read_with.get("habits", {}))
    if may_guess:
        never = [case(word) for word in _NEVER_IDS for case in _CASES]
        words += inferred.listed(f"no {role}")
        words += {*never} - {*known.text.gather(_found(known, never))}
    return set(words)


def _given(missing: Any, role: str) -> tuple[list[str], bool]:
    """The words of ``missing`` for a role, and whether others may be guessed."""
    given = [id_text(word) for word in each(missing)]
    words = [w.removeprefix(f"{role}=") for w in given if w != "none"]
    words = [word for word in words if word.partition("=")[0] not in _ROLES or "=" not in word]
    return words, "none" not in given


def _means_none(
    column: Coded,
    code: int,
    role: str,
    earlier: Coded | None,
    has_guests: bool,
    other_names: Callable[[], Coded | None],
) -> bool:
    word = column.ids.text[code]
    if word.lower() in map(str.lower, _NEVER_IDS):
        return True
    usual = column if earlier is None else earlier
    is_first_id = word.startswith("0") and _is_numbered_from_0(usual.ids)
    own = column.codes == code
    count = np.count_nonzero(own)
    if word in _NINES:
        names = other_names() if count >= 10 else None
        return names is not None and len(np.unique(names.codes[own])) >= 5
    verdict = _by_names(own, other_names(), role, is_first_id, earlier is not None)
    if verdict is not None or (is_first_id and role == "item"):
        return bool(verdict)
    step = max(1, len(usual.codes) // _MOST_COUNTED)
    counts = Coded(usual.codes[::step], usual.ids).counts * step
    real = np.delete(counts, placeholders_in(usual.ids))
    if word not in _NUMBERS and has_guests and role != "item":
        return bool(count >= (np.median(real) if len(real) else 0))
    if not real.any():
        return bool(count >= 10) and word not in _NUMBERS
    if word.startswith("0") and not is_first_id and (role == "item" or len(real) < 5):
        return bool(count >= 10 and count > 1.5 * real.max())
    if not is_first_id:
        return bool(count >= 3 and count > min(1.5 * real.max(), 3 * real.mean()))
    # Ids that were given out by rank make 0 the largest, and 1 and 2 the next.
    next_two = counts[_found(usual.ids, ["1", "2"])]
    is_ranked = np.array_equal(next_two, np.sort(real)[:-3:-1]) and real.max() > 2 * np.median(real)
    if len(real) < 10 or is_ranked:
        return bool(count > 10 * real.max())
    if role == "user" and 3 * real.max() < count <= 5 * real.max():
        raise DataError(
            f"The user {quoted(word)} has {count:,} rows, and no other has over {real.max():,}. If it "
            f"stands for guests, pass `missing='user={word}'`; if it is one person, `missing='none'`."
        )
    return bool(count > 5 * real.max())


def _by_names(
    own: Array, names: Coded | None, role: str, is_first_id: bool, is_new: bool
) -> bool | None:
    """Whether the e-mails or titles of an id's rows show it to be a placeholder; None if neither."""
    if names is None:
        return None
    is_named = names.codes >= 0
    behind = np.bincount(names.codes[own & is_named])
    if np.count_nonzero(behind) > 1 + is_first_id and behind.max() <= 0.7 * behind.sum():
        return True
    if behind.sum():
        # Where the log never had this id, the e-mail says who it is.
        return True if is_new and role == "user" else False if is_first_id else None
    is_alone_unnamed = own.sum() >= 3 and not own.all() and is_named[~own].mean() >= 0.9
    return True if role == "user" and is_alone_unnamed else None


def _is_numbered_from_0(ids: Ids) -> bool:
    """Whether a good part of the ids are the small numbers that would follow 0."""
    following = [str(number) for number in range(1, min(len(ids), 50) + 1)]
    spelled = [*following, *(f"{number}.0" for number in following)]
    return len(_found(ids, spelled)) >= max(1, len(following) // 4)
