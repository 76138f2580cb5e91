"""Work out a user's SQL expression on columns whose types are not settled."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice, product

import polars as pl

from tidewalk.data.ids import as_text
from tidewalk.data.read.date_text import parse_dates
from tidewalk.data.read.habits import Habits
from tidewalk.data.read.numbers import is_blank, parse_numbers
from tidewalk.data.read.sql import QUOTING, row_expression
from tidewalk.errors import DataError, SettingError, quoted
from tidewalk.runtime.jit import Array

USES_TIMES = re.compile(r"(?i)'\d{4}-\d\d-\d\d|(extract|date_part|strftime) *\(")
_MOST_TYPINGS = 64
_ORDERING = r"(?<!<)[<>]=? *|\bbetween +"
_FRACTION = re.compile(
    r"""('[^']*'|"[^"]*"|`[^`]*`)|(?<![\w.])(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?"""
)


def evaluated(sql: str, option: str, readings: Callable[[str], list[pl.Series]]) -> pl.Series:
    """``readings(name)`` has a column in each type that it may serve as, the likeliest first."""
    names, meanings = parsed(sql, option)
    typings = list(islice(product(*map(readings, names)), _MOST_TYPINGS))
    failures = []
    for (expression, probe), columns in product(meanings, typings):
        try:
            frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
            if probe is not None and pl.String in frame.dtypes:
                frame.head(1).select(probe)
            values = frame.select(expression).to_series()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            failures.append(error)
        else:
            _refuse_dates_as_text(frame, sql, option)
            return values
    reason = f"{str(failures[0]).splitlines()[0]}. {QUOTING}"
    if "str" in reason:
        reason = next(filter(None, map(_why_no_numbers, typings[0])), reason)
    raise SettingError(f"{option} {quoted(sql)} cannot be used: {reason}")


@lru_cache(256)
def parsed(sql: str, option: str) -> tuple[list[str], list[tuple[pl.Expr, pl.Expr | None]]]:
    """The columns that it names, and what it may mean, each with a probe.

    Polars refuses to compare text with 30, but compares it with 30.5 letter by letter. So a probe is
    the same expression with whole numbers.
    """
    names = list(dict.fromkeys(row_expression(sql, option).meta.root_names()))
    if found := re.search(rf"(?i)(?:{_ORDERING})('\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b[^']*')", sql):
        raise SettingError(f"In {option}, write dates year first, as '2024-01-31', not {found[1]}.")
    meanings = []
    for spelling in dict.fromkeys(_rewritten(sql, typed) for typed in (True, False)):
        whole = _FRACTION.sub(lambda token: token[1] or "1", spelling)
        probe = None if whole == spelling else row_expression(whole, option)
        meanings.append((row_expression(spelling, option), probe))
    return names, meanings


def _why_no_numbers(cells: pl.Series) -> str | None:
    """For a column of text in which some cells have digits."""
    if cells.dtype != pl.String or not cells.str.contains(r"\d").any():
        return None
    odd = cells.filter(parse_numbers(cells, ".").is_null() & ~is_blank(cells))
    return (
        f"{quoted(cells.name)} is text, since {quoted(odd[0])} is no number." if len(odd) else None
    )


def _refuse_dates_as_text(frame: pl.DataFrame, sql: str, option: str) -> None:
    """Only dates that are written year first sort as text does, and a number is no date."""
    for cells in frame.select(pl.selectors.string() | pl.selectors.numeric()):
        ordered = rf"(?i)(?<!\w){re.escape(cells.name)}[\"`]? *(?:{_ORDERING})'\d{{4}}-\d\d"
        if re.search(ordered, sql):
            text = as_text(cells)
            odd = text.filter(~text.str.contains(r"^\d{4}-\d\d") & ~is_blank(text))
            odd = odd.gather(odd.str.contains(r"\d").arg_sort())  # a word is likelier the culprit
            if len(odd):
                raise SettingError(
                    f"{option} compares {quoted(cells.name)} with a date, and {quoted(odd[0])} there is none."
                )


def _rewritten(sql: str, typed_times: bool) -> str:
    """SQL takes a time or a number in quotes for text, and Polars ignores a time's offset."""

    def rewrite(token: re.Match[str]) -> str:
        if ordered := re.fullmatch(r"([<>]=? *)'(-?[\d.]+)'", token[0]):
            return ordered[1] + ordered[2]
        dated = re.fullmatch(r"(?i)(timestamp *)?'(\d{4}-\d\d-\d\d.*)'", token[0])
        if dated and (typed_times or dated[1]):
            with suppress(ValueError, OverflowError):
                moment = datetime.fromisoformat(re.sub(r" ?(UTC|Z)$", "Z", dated[2].upper()))
                moment = moment.astimezone(UTC) if moment.tzinfo else moment
                return f" TIMESTAMP '{moment.replace(tzinfo=None)}'"
        return token[0]

    return re.sub(
        r"""(?i)<>|[<>]=? *'-?[\d.]+'|(\b(date|timestamp) *)?'[^']*'|"[^"]*\"""", rewrite, sql
    )


def as_truths(cells: pl.Series) -> list[pl.Series]:
    """Empty unless the cells are the words true and false."""
    if cells.dtype != pl.String:
        return []
    truth = cells.str.strip_chars().str.to_lowercase()
    return [truth.replace("", None) == "true"] if truth.is_in(["true", "false", ""]).all() else []


def as_given(
    cells: pl.Series,
    decimal: str | None,
    habits: Habits,
    kept: Array | bool = True,
    is_id: bool = False,
) -> list[pl.Series]:
    """A text column of numbers serves as numbers or as text. Only the ``kept`` rows count."""
    if cells.dtype.is_float() and (cells.abs() >= 2**53).any():
        # Or the number that it is compared with would be rounded to a float too.
        return [parse_numbers(as_text(cells), ".", exact=True), as_text(cells)]
    if cells.dtype.is_numeric():
        return [cells, as_text(cells)]
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return [cells]
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    try:
        numbers = parse_numbers(text, decimal, Habits(habits), exact=True)
    except DataError:
        if is_id:
            return [text]
        raise
    if not is_blank(text.filter(numbers.is_null().to_numpy() & kept)).all():
        return [text]
    return [text, numbers] if is_id else [numbers, text]


def as_instants(cells: pl.Series, habits: Habits, option: str) -> list[pl.Series]:
    """A further column of times, such as that of delivery, in UTC. Empty if it is not one."""
    if isinstance(cells.dtype, pl.Datetime):
        return [cells.dt.epoch("us").cast(pl.Datetime("us"))]
    if cells.dtype != pl.String:
        return []
    if not cells.drop_nulls().head(100).str.contains(r"\d[-/. ]\w+[-/., ]+\d").any():
        return []
    try:
        times = parse_dates(cells, Habits(habits))
    except DataError as error:
        raise DataError(
            f"{option} cannot tell day from month in column {quoted(cells.name)}."
        ) from error
    return [times.cast(pl.Datetime("us"))] if is_blank(cells.filter(times.is_null())).all() else []
