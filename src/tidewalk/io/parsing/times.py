"""Parse columns of times, in any of their usual forms, into microseconds since 1970 in UTC."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any, cast

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.frames import on_all_cores
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.data.time_zones import local_times, zone_with
from tidewalk.durations import DAY, UNITS, YEAR
from tidewalk.errors import DataError, SettingError, quoted
from tidewalk.io.options import ReadOptions
from tidewalk.io.parsing.date_text import parse_dates, parse_with_format, written_offset
from tidewalk.io.parsing.numbers import parse_numbers
from tidewalk.runtime.jit import Array

ABSURD_GAP = 20 * YEAR
_EARLIEST, _LATEST = -62_135_596_800_000_000, 253_402_300_799_999_999  # years 1 to 9999
_EXCEL_DAY_OF_1970 = 25_569
_UNIX_TIME = re.compile(r"\d{9,}")
_NUMBER = r"^\s*[-+]?\d[\d,.' \u00a0\u202f]*([eE][-+]?\d+)?\s*$"


def parse_times(column: pl.Series, options: ReadOptions, inferred: InferredSchema) -> pl.Series:
    """Parse a column into microseconds, with null where a cell is empty or cannot be read."""
    if column.dtype in (pl.Datetime, pl.Date):
        times = column.dt.epoch("us")
    elif column.dtype.is_nested() or column.dtype in (pl.Time, pl.Duration, pl.Boolean):
        raise DataError(
            f"Column {quoted(column.name)} holds {column.dtype}, not instants. "
            "Choose another with `time_col=`."
        )
    elif "time_format" in options:
        times = parse_with_format(column.cast(pl.String).str.strip_chars(), options["time_format"])
    elif column.dtype.is_numeric():
        times = _from_numbers(column, options, inferred)
    else:
        times = _from_text(column.cast(pl.String), options, inferred)
    if _is_within(times, _EARLIEST, _LATEST):
        return times
    return times.set(~times.is_between(_EARLIEST, _LATEST).fill_null(True), None)


def parse_instant(value: object, name: str, options: Mapping[str, Any] | None = None) -> int:
    """Parse one time, written as in the log or in ISO 8601.

    ``options`` are as in `Events.read_with`.
    """
    options = options or {}
    cell = pl.Series(name, [value.isoformat() if isinstance(value, date) else str(value)])
    attempts: list[ReadOptions] = [cast(ReadOptions, options), {}]
    inferred = InferredSchema(options.get("habits", {}))
    for attempt in attempts[isinstance(value, date | datetime) :]:
        try:
            if (instant := parse_times(cell, attempt, inferred)[0]) is not None:
                return cast(int, instant)
        except DataError:
            continue
    raise SettingError(f"{name} must be a time such as 2024-01-31T07:00, not {quoted(value)}.")


def parse_moment(value: object, log: Events) -> int:
    """Parse the moment of a list. With no zone, it is in that of the log's times."""
    instant = parse_instant(value, "`when=`", log.read_with)
    text = str(value).strip()
    if written_offset(text) is not None or _UNIX_TIME.match(text):
        return instant
    found = np.array([instant])
    for _ in range(2):  # the first step may cross a change of the clocks
        found += instant - local_times(found, log.time_zone)
    return int(found[0])


def written_zone(cells: pl.Series, times: pl.Series) -> str:
    """The zone of a column's type, or else the one that its text's offsets from UTC show."""
    if cells.dtype != pl.String:
        return getattr(cells.dtype, "time_zone", None) or "UTC"
    step = len(cells) // 200 + 1
    sample = zip(cells[::step].to_list(), times[::step].to_list(), strict=True)
    known = [(time, written_offset(cell) or 0) for cell, time in sample if time is not None]
    return zone_with(*np.array(known, np.int64).reshape(-1, 2).T)


def stray_times(time: Array, share: float, least_gap: int) -> Array:
    """Mark the few earliest and latest times that lie further off than the others' whole span."""
    few = max(1, int(share * len(time)))
    if len(time) <= 2 * few + 1 or np.ptp(time) <= least_gap:
        return np.zeros(len(time), bool)
    ordered = np.sort(time)
    gap = max(least_gap, ordered[-few - 1] - ordered[few])
    breaks = np.flatnonzero(np.diff(ordered) > gap)
    first = breaks[breaks < few].max(initial=-1) + 1
    last = breaks[breaks >= len(time) - few - 1].min(initial=len(time) - 1)
    return (time < ordered[first]) | (time > ordered[last])


def absurd_times(time: Array) -> Array:
    """Mark times that are decades from the rest, such as 1970 or 2099 in a log of 2024."""
    return stray_times(time, share=0.2, least_gap=ABSURD_GAP)


def _is_within(numbers: pl.Series, least: int, most: int) -> bool:
    """Whether all numbers are in a range. Unlike ``is_between``, it makes no new column."""
    return least <= cast(int, numbers.min() or 0) and cast(int, numbers.max() or 0) <= most


def _from_text(cells: pl.Series, options: ReadOptions, inferred: InferredSchema) -> pl.Series:
    """The commoner of numbers and dates first, and then the other in the cells left over."""
    if is_numeric := _mostly_numbers(cells):
        times = _from_numbers(_to_numbers(cells, options), options, inferred)
    else:
        times = parse_dates(cells, inferred)
    if times.null_count() == cells.null_count():
        return times
    left = (times.is_null() & cells.is_not_null()).arg_true()
    rest = cells.gather(left)
    if is_numeric:
        return times.scatter(left, parse_dates(rest, inferred))
    numbers = _to_numbers(rest.set(~_is_number(rest), None), options)
    if "time_unit" not in options:  # too small for Unix times
        numbers = numbers.set((numbers < 1e8).fill_null(False), None)
    return times.scatter(left, _from_numbers(numbers, options, InferredSchema()))


def _mostly_numbers(cells: pl.Series) -> bool:
    sample = cells.gather_every(max(1, len(cells) // 1000)).drop_nulls()
    sample = sample if len(sample) else cells.drop_nulls().head(1000)
    return 2 * _is_number(sample).sum() >= sample.str.contains(r"\d").sum() > 0


def _is_number(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(_NUMBER) & ~cells.str.contains(r"\.\d\d?\.")).fill_null(False)


def _to_numbers(cells: pl.Series, options: ReadOptions) -> pl.Series:
    whole = on_all_cores(cells, pl.first().cast(pl.Int64, strict=False))
    if whole.null_count() == cells.null_count():
        return whole
    if len(rounded := cells.filter(cells.str.contains(r"^\s*\d([.,]\d{1,5})?E\+\d+\s*$"))):
        raise DataError(
            f"In column {quoted(cells.name)}, a spreadsheet has rounded times to a few digits, as "
            f"in {quoted(rounded[0])}. Export them again, as dates or as text."
        )
    return parse_numbers(cells, options.get("decimal"))


def _from_numbers(numbers: pl.Series, options: ReadOptions, inferred: InferredSchema) -> pl.Series:
    numbers = numbers.cast(pl.Int64 if numbers.dtype.is_integer() else pl.Float64, strict=False)
    if numbers.dtype.is_float():
        numbers = numbers.fill_nan(None)
    known = numbers.drop_nulls()
    if known.is_empty():
        return numbers.cast(pl.Int64)
    unit = options.get("time_unit")
    if unit is None:
        sample = known.gather_every(max(1, len(known) // 1000))
        typical = abs(cast(float, sample.median()))
        if (dates := _as_packed_dates(numbers, sample, typical)) is not None:
            return dates
        if typical < 1e8:
            raise DataError(
                f"Column {quoted(numbers.name)} holds numbers such as {known[0]}, too small for Unix "
                "times. Say what they count with `time_unit=`: s, min, h, d, w, or excel for Excel's "
                "day numbers. If they are packed dates, give `time_format=`, such as '%y%m%d'."
            )
        unit = (
            "s" if typical < 1e11 else "ms" if typical < 1e14 else "us" if typical < 1e17 else "ns"
        )
        # A number of another unit's size would land in 1970, or thousands of years ahead.
        if known.min() < typical / 300:  # type: ignore[operator]
            numbers = numbers.set(numbers.is_between(1e8, typical / 300).fill_null(False), None)
    inferred["time unit"] = unit
    if unit == "ns":
        return (numbers // 1000).cast(pl.Int64, strict=False)
    if unit == "excel":  # to the millisecond, which is all that Excel keeps
        milliseconds = ((numbers.cast(pl.Float64) - _EXCEL_DAY_OF_1970) * (DAY / 1000)).round()
        return (milliseconds * 1000).cast(pl.Int64, strict=False)
    if unit not in UNITS:
        raise SettingError(
            f"`time_unit=` must be ns, {', '.join(UNITS)} or excel, not {quoted(unit)}."
        )
    if numbers.dtype.is_float():
        return (numbers * UNITS[unit]).round().cast(pl.Int64, strict=False)
    bound = 2 * _LATEST // UNITS[unit]  # out of range, but no overflow
    return on_all_cores(numbers, pl.first().clip(-bound, bound) * UNITS[unit])


def _as_packed_dates(numbers: pl.Series, sample: pl.Series, typical: float) -> pl.Series | None:
    """Parse 20240131 and its longer forms, or return None if the numbers are not such."""
    digits = f"{typical:.0f}"
    if len(digits) not in (8, 10, 12, 14) or digits[:2] not in ("19", "20"):
        return None

    def dates(values: pl.Series) -> pl.Series:
        text = values.cast(pl.Int64, strict=False).cast(pl.String)
        text = text.set((text.str.len_bytes() != len(digits)).fill_null(False), None)
        return parse_with_format(text.str.pad_end(14, "0"), "%Y%m%d%H%M%S")

    return dates(numbers) if dates(sample).null_count() <= len(sample) / 2 else None
