"""Parse dates written in words or digits.

A format is derived from a cell's shape, never guessed per cell.
"""

import re
import time

import polars as pl

from tidewalk.data.frames import on_all_cores
from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.durations import YEAR
from tidewalk.errors import DataError, SettingError, quoted
from tidewalk.io.parsing.numbers import is_blank

_SHAPE = re.compile(
    r"""(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?: \d{4} (?P<iso>[-/.]) \d\d? (?P=iso) \d\d?
      | (?P<compact>\d{8})
      | \d\d? (?P<numeric>[-/.]) \d\d? (?P=numeric) (?P<year1>\d{4}|\d\d)
      | \d\d? (?P<day_first>[-/\ ]) (?P<month2>[a-z]{3,9}) (?P=day_first) (?P<year2>\d{4}|\d\d)
      | (?P<month3>[a-z]{3,9}) \ \d\d? (?P<comma>,?) \ \d{4} )
    (?: (?P<gap>T|,?\ +|\ at\ )
        (?: \d\d?:\d\d (?P<seconds>:\d\d (?P<fraction>\.\d+)?)? | (?P<packed>\d{6}) )
        (?P<half>\ ?[ap]m)? )?
    (?P<zone>\ ?(?: Z | UTC | GMT | [-+]\d\d(?::?\d\d)? ))?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# Zones whose short names mean one offset. CST, IST and BST mean several.
_ZONES = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4, "CET": 1,
          "CEST": 2, "JST": 9}  # fmt: skip
# In English, German, French, Spanish, Portuguese, Italian and Dutch.
_MONTHS = {
    "Jan": "jan januar jän jänner janv janvier ene enero janeiro gen gennaio januari",
    "Feb": "feb februar févr fév février febrero fev fevereiro febbraio februari",
    "Mar": "mar mär märz mrz mars marzo março mrt maart",
    "Apr": "apr april avr avril abr abril aprile",
    "May": "may mai mayo maio mag maggio mei",
    "Jun": "jun juni juin junio junho giu giugno",
    "Jul": "jul juli juil juillet julio julho lug luglio",
    "Aug": "aug august août ago agosto augustus",
    "Sep": "sep sept september septembre septiembre set setembro settembre",
    "Oct": "oct okt oktober octobre octubre out outubro ott ottobre",
    "Nov": "nov november novembre noviembre novembro",
    "Dec": "dec dez dezember déc décembre dic diciembre dezembro dicembre december",
}
WRAPPED_MILLISECONDS = r"^(?:\\?/|new )Date\((-?\d{1,15})(?:[-+]\d{4})?\)(?:\\?/)?$"
"""As .NET's JSON has it: /Date(1700000000000)/. The number is in UTC, whatever offset follows."""
_SPELLINGS = [
    (r"""^(?:ISODate|new Date)\(["'](.*)["']\)$""", "${1}"),  # MongoDB's shell
    *(
        (
            rf"(?i)^(\d\d?)(?:\.|er| de)?[- ](?:{'|'.join(names.split())})\.?(?: de)?[- ](\d\d)",
            f"${{1}} {month} ${{2}}",
        )
        for month, names in _MONTHS.items()
    ),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", "${1}-${2}-${3}"),
    (r" (?:um|à|às|alle|om|a las) (\d)", " ${1}"),
    (r" (\d\d?)h(\d\d)$", " ${1}:${2}"),
    (r" (\d\d?)\.(\d\d)\.(\d\d)\b", " ${1}:${2}:${3}"),
    (r"(:\d\d) (?:Uhr|uur)$", "${1}"),
    (r"(:\d\d),(\d)", "${1}.${2}"),
    (r"(?:GMT|UTC) ?([-+]\d\d(?::?\d\d)?)", "${1}"),
    (r"(?:GMT|UTC) ?([-+])(\d)$", "${1}0${2}"),
    (r"([-+]\d\d:?\d\d|Z) ?(?:[A-Z]{3,5}|[-+]\d\d|\(.*\)|\[.*\])$", "${1}"),
    (r"(?i)(\d)(?:st|nd|rd|th)\b", "${1}"),
    (r"(?i)\b([ap])\. ?m\.", "${1}m"),
    (r"(?i)\b(sep)t\b", "${1}"),
    (r"(?i)\b([a-z]{3})\. ", "${1} "),
    (r"(?i)^([a-z]{3,9})-(\d\d?)-(\d{4}|\d\d)\b", "${2}-${1}-${3}"),
    (r"(?i)^(\d\d? [a-z]{3,9}), (\d{4})", "${1} ${2}"),
    (r"(?i)^([a-z]{3} [a-z]{3} \d\d?) (\d\d:\S+(?: \S+)?) (\d{4})$", "${1} ${3} ${2}"),
    (r"^(\d\d?) (\d\d?), (\d{4})$", "${3}-${1}-${2}"),  # the comma is that of "May 5, 2024"
    (r"^(\d{4}-\d\d-\d\d[ T]\d\d)$", "${1}:00"),
    *((f" {zone}$", f" {hours:+03}00") for zone, hours in _ZONES.items()),
]
_OFFSET = re.compile(
    r"(?:\d:\d\d|\d{6})(?:[.,]\d+)?(?: ?[AaPp][Mm])? ?"
    rf"(?:(?:GMT|UTC)? ?([-+])(\d\d?):?(\d\d)?(?![-/.\d])|({'|'.join(_ZONES)})\b)"
    r"|(?i:\dZ|UTC|GMT)$"
)
_ORDERS = ("dmy", "mdy", "ymd")
_MOST_SHAPES, _MOST_PATTERNS = 5000, 200  # each name of a day or a month makes another shape
_YEAR_1000 = -970 * YEAR


def parse_with_format(cells: pl.Series, pattern: str) -> pl.Series:
    """Parse times with a strftime pattern into microseconds, with null for cells that do not fit."""
    if "%Z" in pattern:
        raise SettingError(
            "Names of zones are ambiguous, so %Z cannot be read. Use offsets, with %z."
        )
    try:
        ours = pattern.replace(
            ".%f", "%.f"
        )  # Python's fraction, which Polars takes for nanoseconds
        parse = pl.first().str.to_datetime(ours, time_unit="us", strict=False, cache=False)
        parsed = on_all_cores(cells, parse)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise SettingError(f"`time_format=` {quoted(pattern)} cannot be used: {reason}") from error
    times = parsed.to_physical()
    is_ancient = times < _YEAR_1000  # %Y would take the "24" of a short year for 24 AD
    return times.set(is_ancient.fill_null(False), None) if is_ancient.any() else times


def parse_dates(cells: pl.Series, inferred: InferredSchema) -> pl.Series:
    """Parse dates into microseconds, with null for cells that are no date.

    Day and month must be told apart.
    """
    examples = cells.drop_nulls().head(1).to_list()
    readings: dict[str, pl.Series] = {}
    for order in _ORDERS:
        readings[order], order_matters = _read(cells, examples, order)
        if not order_matters:
            return readings["dmy"] if order == "dmy" else _only_reading(cells, readings, inferred)
    return _only_reading(cells, readings, inferred)


def written_offset(cell: str) -> int | None:
    """The minutes by which a written time says that it is ahead of UTC, if it says.

    >>> [written_offset(f"2024-05-18 20:00:00{zone}") for zone in ("", "Z", " -0400", "+05:30", " CET")]
    [None, 0, -240, 330, 60]
    """
    if not (match := _OFFSET.search(cell)):
        return None
    sign, hours, minutes, name = match.groups("0")
    return 60 * _ZONES.get(name, 0) + int(f"{sign}1") * (60 * int(hours) + int(minutes))


def as_instants(text: pl.Series, inferred: InferredSchema) -> pl.Series | None:
    """A further column of times, such as that of delivery, in UTC; or None if it is not one."""
    start = text.drop_nulls().head(100)
    if not start.str.contains(rf"\d[-/. ]\w+[-/., ]+\d|{WRAPPED_MILLISECONDS}").any():
        return None
    try:
        times = parse_dates(text, InferredSchema(inferred))
    except DataError as error:
        raise DataError(
            f"Day cannot be told from month in column {quoted(text.name)}. Write its dates year first."
        ) from error
    return times.cast(pl.Datetime("us")) if is_blank(text.filter(times.is_null())).all() else None


def _read(cells: pl.Series, examples: list[str], order: str) -> tuple[pl.Series, bool]:
    """Parse dates in one order of day and month, and say whether the order matters.

    Most columns have one shape. The cells left over are read shape by shape.
    """
    patterns = {_pattern(example, order) for example in examples} - {None}
    times = _first_fit(cells, patterns)
    if times.null_count() > cells.null_count():
        left = (times.is_null() & cells.is_not_null()).arg_true()
        rest = cells.gather(left).str.strip_chars().str.replace_all(r"\s+", " ")
        rest, more = _respelled(rest)
        examples = examples + more
        commonest = list(dict.fromkeys(_pattern(cell, order) for cell in more))[:_MOST_PATTERNS]
        unwrapped = rest.str.extract(WRAPPED_MILLISECONDS).cast(pl.Int64, strict=False) * 1000
        times.scatter(left, _first_fit(rest, set(commonest)).fill_null(unwrapped))
    return times, any(_pattern(cell, "dmy") != _pattern(cell, "mdy") for cell in examples)


def _respelled(cells: pl.Series) -> tuple[pl.Series, list[str]]:
    """With rarer spellings as those that `_SHAPE` knows; and a cell of each shape, commonest first."""
    shape = pl.col("cell").str.replace_all(r"\d", "0").alias("shape")
    shapes = cells.to_frame("cell").group_by(shape).agg(pl.col("cell").first(), pl.len())
    examples = shapes.sort("len", "shape", descending=True).head(_MOST_SHAPES)["cell"]
    for rare, usual in _SPELLINGS:
        if examples.str.contains(rare).any():
            cells, examples = (one.str.replace_all(rare, usual) for one in (cells, examples))
    return cells, examples.to_list()


def _first_fit(cells: pl.Series, patterns: set[str | None]) -> pl.Series:
    times = None
    for pattern in sorted(filter(None, patterns)):
        found = parse_with_format(cells, pattern)
        times = found if times is None else times.fill_null(found)
    return pl.repeat(None, len(cells), dtype=pl.Int64, eager=True) if times is None else times


def _pattern(cell: str, order: str) -> str | None:
    if not (match := _SHAPE.fullmatch(cell.strip())):
        return None
    part = {name: text or "" for name, text in match.groupdict().items()}
    year = "%y" if len(part["year1"] + part["year2"]) == 2 else "%Y"
    month = "%B" if len(part["month2"] + part["month3"]) > 3 else "%b"
    if part["numeric"]:
        if order == "ymd" and year == "%Y":
            return None
        date = part["numeric"].join(year if field == "y" else f"%{field}" for field in order)
    elif part["day_first"]:
        date = part["day_first"].join(["%d", month, year])
    elif part["month3"]:
        date = f"{month} %d{part['comma']} %Y"
    else:
        date = part["iso"].join(["%Y", "%m", "%d"])
    clock = "%H%M%S" if part["packed"] else "%I:%M" if part["half"] else "%H:%M"
    clock += ":%S" * bool(part["seconds"]) + "%.f" * bool(part["fraction"])
    return (
        re.sub("[A-Za-z]+", lambda day: "%A" if len(day[0]) > 3 else "%a", part["weekday"])
        + date
        + (part["gap"] + clock + re.sub(r"\w+", "%p", part["half"]) if part["gap"] else "")
        + re.sub(r"[-+].*", "%#z", part["zone"])
    )


def _only_reading(
    cells: pl.Series, readings: dict[str, pl.Series], inferred: InferredSchema
) -> pl.Series:
    fewest = min(times.null_count() for times in readings.values())
    fits = {order: times for order, times in readings.items() if times.null_count() == fewest}
    if "ymd" in fits:
        # 31/01/24 fits year-first too, but a log does not hold next year's events.
        soon = time.time() * 1e6 + YEAR
        fits = {order: times for order, times in fits.items() if (times < soon).all()} or fits
    (order, best), *rivals = [(order, fits[order]) for order in inferred.narrow("date order", fits)]
    for other, times in rivals:
        if len(doubtful := cells.filter((best != times).fill_null(False))):
            raise DataError(
                f"In column {quoted(cells.name)}, day and month could be either way round, as in "
                f"{quoted(doubtful[0])}. Say which with `time_format=` "
                f"'{_pattern(doubtful[0], order)}' or '{_pattern(doubtful[0], other)}'."
            )
    if order != "ymd":
        swapped = readings["mdy" if order == "dmy" else "dmy"]
        if len(contrary := cells.filter(best.is_null() & swapped.is_not_null())):
            raise DataError(
                f"Column {quoted(cells.name)} mixes day-first and month-first dates: "
                f"{quoted(contrary[0])} does not fit the others. Mend the file, or choose one "
                "order with `time_format=` and drop the rest with `skip_bad_rows=True`."
            )
    return best
