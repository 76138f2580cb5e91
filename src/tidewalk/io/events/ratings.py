"""Find the low ratings, which are dislikes, and apply the rating filters."""

import numpy as np
import polars as pl

from tidewalk.data.factorize import factorize
from tidewalk.data.ids import Coded
from tidewalk.errors import DataError, quoted
from tidewalk.io.events.filters import below_user_mean
from tidewalk.io.events.rows import Rows
from tidewalk.io.options import ReadOptions
from tidewalk.io.parsing.numbers import lenient_numbers, parse_numbers
from tidewalk.io.schema.vocabulary import plain
from tidewalk.runtime.jit import Array

_LOW = 0.4  # of the scale's top
_TOPS = (5, 10, 20, 100)
_IN_WORDS = r"(?i)^\s*(\d+(?:[.,]\d)?) ?(?:/ ?\d|(?:out )?of \d|stars?\b)"
_LOW_RANGE_KEY = "low ratings"


def low_ratings(rows: Rows, options: ReadOptions, is_first: bool) -> Array | None:
    """Mark the rows with a low rating, or return None if that does not apply.

    Later batches go by the scale that the first showed, since a few rows show none.
    """
    if not rows.has("rating") or _is_filtered(options):
        return None
    cells = rows.cells("rating")
    if (ratings := _numbers(cells, options)) is None:
        return None
    if is_first and (low := _low_range(ratings.filter(rows.kept).drop_nulls(), cells.name, rows)):
        rows.inferred[_LOW_RANGE_KEY] = low
    if _LOW_RANGE_KEY not in rows.inferred:
        return None
    least, most = map(float, rows.inferred[_LOW_RANGE_KEY].split(" to "))
    return ratings.is_between(least, most).fill_null(False).to_numpy()


def rating_column(rows: Rows, options: ReadOptions) -> dict[str, Coded]:
    """The column ``rating``, if the rows have ratings. No built-in model reads it, but others may."""
    ratings = _numbers(rows.cells("rating"), options) if rows.has("rating") else None
    if ratings is None or not ratings.count():
        return {}
    return {"rating": Coded.from_labels(*factorize(ratings.cast(pl.Float64).fill_nan(None)))}


def _numbers(cells: pl.Series, options: ReadOptions) -> pl.Series | None:
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        return None
    ratings = lenient_numbers(cells, options.get("decimal"))
    if cells.dtype == pl.String and ratings.null_count() == len(ratings):
        return lenient_numbers(cells.str.extract(_IN_WORDS), options.get("decimal"))
    return ratings


def filter_ratings(rows: Rows, user: Coded, options: ReadOptions) -> None:
    """Drop the rows that fail ``min_rating`` or ``above_user_mean``."""
    if not _is_filtered(options):
        return
    if not rows.has("rating"):
        raise DataError("The rating filters need a column of ratings. Name it with `rating_col=`.")
    cells = rows.cells("rating")
    parsed = parse_numbers(cells, options.get("decimal"), rows.inferred)
    rows.refuse_unread("rating", cells, parsed, "")
    rating, before = parsed.to_numpy(), rows.kept.copy()
    if "min_rating" in options:
        rows.drop(~(rating >= options["min_rating"] - 1e-9), "below `min_rating=`")
    if "above_user_mean" in options:
        rows.drop(below_user_mean(rating, user, before), "below their user's mean rating")


def _is_filtered(options: ReadOptions) -> bool:
    return "min_rating" in options or "above_user_mean" in options


def _low_range(ratings: pl.Series, name: str, rows: Rows) -> str | None:
    """The range of low ratings, such as "0.5 to 2", if the values are marks on a scale."""
    tally = ratings.alias("rating").value_counts().sort("rating")
    value, count = tally["rating"].to_numpy(), tally["count"].cast(pl.Int64).to_numpy()
    highest = value.max(initial=0)
    top = next((top for top in _TOPS if 0.8 * top < highest <= top), highest)
    # Finer steps than halves are averages, and nobody's own rating. A score may be anything.
    is_average = count[value % 0.5 != 0].sum() > 0.1 * count.sum()
    if is_average or not 0 < top <= (10 if plain(name) == "score" else _TOPS[-1]):
        return None
    if value[0] == -highest:  # thumbs, or marks on either side of a neutral 0
        return f"{value[0]:g} to -0.5"
    if value[0] < -1 or _LOW * top < 1:  # -1 stands for "not rated"
        return None
    # Few people give a real 0, so one that is commoner than the next marks means "not rated".
    next_marks = count[(value > 0) & (value <= top / 10)].sum()
    least = 0 if top > 5 and 0 < count[value == 0].sum() < next_marks else 0.5
    value, count = value[value >= least], count[value >= least]
    if top in (5, 10, 100):
        # Of counts and weights, each value is rarer than the one below it.
        may_be_counts = plain(name) == "score" or name == rows.columns[0].get("strength")
        is_mostly_low = 2 * count[value <= _LOW * top].sum() >= count.sum()
        are_counts = may_be_counts and is_mostly_low and (np.diff(count) <= 0).all()
    else:
        # Counts end anywhere, so another scale must show itself: by a mean that is not low,
        # and if it is long, by using most of its marks, as age limits and prices do not.
        is_sparse = top > 10 and 2 * len(value) < top
        are_counts = is_sparse or np.average(value, weights=count) - 1 < _LOW * (top - 1)
    if are_counts:
        rows.notes.append(
            f"{quoted(name)} seems to hold counts, so a small one is no dislike. If it holds "
            f"ratings, keep the good ones with `min_rating={_LOW * top // 0.5 / 2 + 0.5:g}`."
        )
        return None
    return f"{least:g} to {_LOW * top:g}"
