"""Map the caller's ids to Tidewalk's integer codes, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.factorize import factorize
from tidewalk.errors import DataError
from tidewalk.runtime.jit import Array

Id = Any
"""A user, item or tag as the caller knows it: text, an integer, a date, ..."""


def id_text(value: Id) -> str:
    """The text that an id is matched by.

    ``7``, ``7.0`` and ``"7"`` are one id, and ``"007"`` another.
    """
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, Decimal):
        whole, _, fraction = f"{value:f}".partition(".")
        return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    return value.hex() if isinstance(value, bytes) else str(value)


def as_text(values: pl.Series) -> pl.Series:
    """``id_text`` for a whole column."""
    if values.dtype == pl.String or values.dtype.is_integer():
        return values.cast(pl.String)
    if values.dtype.is_decimal():
        return _spelled_as(values.cast(pl.String), values.dtype)
    if values.dtype == pl.Float64 and ((values == 0) | values.abs().is_between(1e-4, 1e15)).all():
        # In this range, Polars spells a number as Python does.
        return values.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    texts = [None if value is None else id_text(value) for value in values]
    return pl.Series(values.name, texts, pl.String)


def as_list(ids: Id | Iterable[Id]) -> list[Id]:
    """One id or many, from any container, as a list."""
    shape: Any = getattr(ids, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise DataError(f"Ids must be one column, and this table has {shape[1]}.")
        if isinstance(ids, np.ndarray | pl.DataFrame):
            return as_list(ids[:, 0])
        return as_list(ids.iloc[:, 0] if hasattr(ids, "iloc") else ids[0])  # type: ignore[index]
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        return [ids]
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(ids, method):
            return list(getattr(ids, method)())
    return list(ids)


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids in the order of their text. An id's code is its position."""

    values: pl.Series

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def text(self) -> pl.Series:
        return as_text(self.values)

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return dict(zip(self.text.to_list(), range(len(self)), strict=True))

    @cached_property
    def _has_two_spellings(self) -> bool:
        return self.values.dtype in (pl.Decimal, pl.Binary)

    def codes(self, ids: Iterable[Id]) -> Array:
        """The code of each id, or -1 for one that is not here."""
        if self._has_two_spellings and not isinstance(ids, pl.Series):
            ids = pl.Series([id_text(one) for one in ids], dtype=pl.String)
        if isinstance(ids, pl.Series):
            if ids.equals(self.values, check_dtypes=True):  # far quicker than looking each one up
                return np.arange(len(self), dtype=np.int32)
            text = _spelled_as(as_text(ids), self.values.dtype)
            known = text.cast(pl.Enum(self.text), strict=False)
            return known.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
        ids = list(ids)
        kinds = set(map(type, ids))  # the usual ones need no call into Python for each id
        texts = map(str.strip if kinds == {str} else str if kinds == {int} else id_text, ids)
        return np.fromiter(map(self._code_of.get, texts, repeat(-1)), np.int32, len(ids))

    def has(self, text: str) -> bool:
        """Whether an id is here. Unlike `codes`, it builds no index."""
        place = int(self.text.search_sorted(text))
        return place < len(self) and self.text[place] == text

    def like(self, ids: list[Id]) -> pl.Series:
        """``ids`` in the type of these ids; as text, if that type cannot hold one of them."""
        codes = self.codes(ids)
        if (codes >= 0).all():
            return pick(self.values, codes)
        return same_type(pl.Series([id_text(one) for one in ids], dtype=pl.String), self.values)


def pick(values: pl.Series, rows: Array) -> pl.Series:
    """``values.gather(rows)``, without the call into Polars' engine, which takes longer than a list."""
    return values[pl.Series(rows.astype(np.uint32, copy=False))]


def same_type(values: pl.Series, model: pl.Series) -> pl.Series:
    """``values`` in the type of ``model`` where that changes no id's text, and else as text."""
    if values.dtype == model.dtype:
        return values
    text = _spelled_as(as_text(values), model.dtype)
    for dtype in (model.dtype, pl.Int64) if model.dtype.is_integer() else (model.dtype,):
        if dtype == pl.Binary:
            typed = text.str.decode("hex", strict=False)
        elif dtype == pl.Date:
            typed = text.str.to_date("%F", strict=False)
        elif dtype.is_numeric():
            typed = text.cast(dtype, strict=False)
        else:
            break
        if as_text(typed).equals(text):
            return typed
    return text


def _spelled_as(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Normalise decimal and binary ids, which have a second spelling: 1.00 for 1, a UUID for bytes."""
    if dtype == pl.Decimal:
        return text.str.replace(r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", "${1}${2}")
    if dtype == pl.Binary:
        uuid = "-".join(f"([0-9a-f]{{{digits}}})" for digits in (8, 4, 4, 4, 12))
        return text.str.replace(f"^{uuid}$", "${1}${2}${3}${4}${5}")
    return text


def stack_ids(first: pl.Series, second: pl.Series) -> pl.Series:
    """Both columns as one, in the type of the first if the second's ids fit it."""
    second = same_type(second, first)
    return pl.concat([same_type(first, second), second])


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as int32 codes into its distinct values. Code -1 is an empty cell."""

    codes: Array
    ids: Ids

    @classmethod
    def of(cls, column: pl.Series) -> "Coded":
        codes, values = factorize(column)
        return cls.from_labels(codes, _tidy(values))

    @classmethod
    def from_labels(cls, codes: Array, labels: pl.Series) -> "Coded":
        """Make a column from codes into ``labels``, which may be unsorted, repeated or empty."""
        rank = as_text(labels).rank("dense").cast(pl.Int32).fill_null(0).to_numpy() - 1
        first = np.zeros(rank.max(initial=-1) + 2, np.int64)
        first[rank] = np.arange(len(rank))
        return cls(recode(codes, rank), Ids(pick(labels, first[:-1]).alias("")))

    @property
    def counts(self) -> Array:
        """How many cells hold each id."""
        return np.bincount(self.codes + 1, minlength=len(self.ids) + 1)[1:]

    def take(self, rows: Array | slice) -> "Coded":
        """Some rows. Ids that they do not use are dropped."""
        codes = self.codes[rows]
        used = np.zeros(len(self.ids) + 1, bool)
        used[codes] = True
        used = used[:-1]
        if used.all():
            return Coded(codes, self.ids)
        return Coded(recode(codes, used.cumsum() - 1), Ids(self.ids.values.filter(used)))

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        """The cells of several columns in turn, in the type of the first if all ids fit it."""
        filled = [part.ids for part in parts if len(part.ids)] or [parts[0].ids]
        if len(filled) == 1:
            return cls(np.concatenate([part.codes for part in parts]), filled[0])
        labels = reduce(stack_ids, [ids.values for ids in filled])
        of_label = cls.from_labels(*factorize(labels))
        own = np.split(of_label.codes, np.cumsum([len(part.ids) for part in parts]))
        codes = [recode(part.codes, new) for part, new in zip(parts, own, strict=False)]
        return cls(np.concatenate(codes), of_label.ids)

    def is_in(self, ids: Iterable[Id]) -> Array:
        """Marks the cells that hold one of these ids."""
        return self.has_code(self.ids.codes(ids))

    def has_code(self, codes: Array) -> Array:
        is_wanted = np.zeros(len(self.ids) + 1, bool)
        is_wanted[codes] = True
        is_wanted[-1] = False
        return is_wanted[self.codes]

    def or_else(self, other: "Coded") -> "Coded":
        """This column, with its empty cells filled from ``other``."""
        both, size = Coded.joined([self, other]), len(self.codes)
        return Coded(np.where(self.codes < 0, both.codes[size:], both.codes[:size]), both.ids)

    def decoded(self) -> pl.Series:
        rows = pl.Series(self.codes).cast(pl.UInt32, strict=False)  # -1 becomes null
        return self.ids.values.gather(rows)


def with_guests(user: Coded, session: Coded | None) -> tuple[Array, int]:
    """Number users and then guests, one for each anonymous session.

    Returns each row's code, and how many people there are in all.
    """
    if session is None or not (anonymous := user.codes < 0).any():
        return user.codes, len(user.ids)
    guests, codes = session.take(anonymous), user.codes.copy()
    codes[anonymous] = guests.codes + len(user.ids)
    return codes, len(user.ids) + len(guests.ids)


def recode(codes: Array, new_code: Array) -> Array:
    """``new_code[codes]``, where -1 stays -1."""
    return np.append(new_code, -1).astype(np.int32)[codes]


def trimmed(text: pl.Series) -> pl.Series:
    """Text without spaces around it, and null where nothing is left."""
    text = text.str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def _tidy(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return trimmed(values)
    if not values.dtype.is_float():
        return values
    values = values.fill_nan(None)
    # pandas turns an integer column with gaps into floats, which hold only so many digits.
    if (values.abs() > 2 ** (53 if values.dtype == pl.Float64 else 24)).any():
        raise DataError(
            f"Column {values.name!r} holds ids as floats too large to be exact, so distinct ids "
            "may have merged. Load that column as text or as nullable integers."
        )
    return values if (values != values.floor()).any() else values.cast(pl.Int64)
