"""Reasons in English. Each is worded from its kind and facts alone, as a shop would word its own."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tidewalk.data.events import Events
from tidewalk.data.ids import id_text
from tidewalk.data.time_zones import local_times
from tidewalk.durations import DAY, to_datetime
from tidewalk.ranking.explain.item_stats import PERIODS
from tidewalk.runtime.jit import Array

_MONTHS = ("January", "February", "March", "April", "May", "June", "July", "August", "September",
           "October", "November", "December")  # fmt: skip
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PRESENT = {"bought": "buy", "read": "read", "played": "play", "watched": "watch", "borrowed": "borrow",
            "rented": "rent"}  # fmt: skip
_STALE = 3 * DAY  # after this, the log's last week is mostly not "this week"
_YOURS = "{title}, which you {did_it} {when}"
_OWN, _CITED = "time did", "item title time did"
# By kind, and after a slash its variant: the words, and the names of the facts.
_FORMS = {
    "usual_day": ("because you usually {do} it on {weekday}s", f"times weekday {_OWN}"),
    "usual_hour": ("because you usually {do} it at about this time of day", f"times {_OWN}"),
    "rhythm": ("because you have {done} it about every {every}, most recently {when}", f"times gap_days {_OWN}"),
    "had": ("because you {did_it_} {when}", f"times {_OWN}"),
    "had/often": ("because you have {done} it {how_often}, most recently {when}", f"times {_OWN}"),
    "looked_at": ("because you {did_it_} {when}", _OWN),
    "with": ("because it is often {done} with " + _YOURS, _CITED),
    "after": ("because people often go on to it after " + _YOURS, _CITED),
    "also": ("because it is {done} by people who {goal} {title}, as you did {when}", _CITED),
    "like": ("because it is in {tag}, like " + _YOURS, f"item title tag {_OWN}"),
    "item": ("because you {did_title} {when}", _CITED),
    "tag": ("because of the tag {tag}, {when}", "tag time"),
    "with_item": ("because it is often {done} with {title}", "item title"),
    "after_item": ("because people often go on to it after {title}", "item title"),
    "also_item": ("because it is {done} by people who {goal} {title}", "item title"),
    "like_item": ("because it is in {tag}, like {title}", "item title tag"),
    "near_item": ("because it is similar to {title}", "item title"),
    "new_in": ("because it is new in {tag}", "tag"),
    "new": ("because it is new", ""),
    "bestseller": ("because it {is} {best} {period}", "days rank people"),
    "chosen": ("because {people:,} people {goal} it", "people"),
    "chosen/lately": ("because {people:,} people {goal} it {period}", "days people"),
    "catalogue": ("something else from the catalogue", ""),
}  # fmt: skip
# JSON has no bare line break inside a value, so one call can write a whole column.
_as_json_lines = json.JSONEncoder(ensure_ascii=False, default=id_text, separators=("\n", "")).encode


class Reason(NamedTuple):
    """One reason. Many are an array of objects, whose last axis has these three fields."""

    text: str
    kind: str
    facts: str = "{}"
    """As JSON."""

    def as_record(self) -> dict[str, Any]:
        return dict(
            zip(REASON_COLUMNS, (self.text, self.kind, json.loads(self.facts)), strict=True)
        )


REASON_COLUMNS = ("because", "reason_kind", "reason_facts")
PINNED = Reason("because it is featured", "pinned")
NO_REASON = Reason(_FORMS["catalogue"][0], "catalogue")


def no_reasons(*shape: int) -> Array:
    """An array of `Reason` to fill in."""
    return np.empty((*shape, len(Reason._fields)), object)


def clock() -> int:
    return time.time_ns() // 1000


class Wording:
    """Words a log's reasons, many at a time. With no times, none gives a date or a period."""

    def __init__(self, events: Events) -> None:
        self._goal, self._is_dated = events.goal_phrase, events.has_times
        self._is_current = not events.has_times or abs(clock() - events.now) < _STALE
        self._zone, self._now = events.time_zone, events.now

    def __call__(self, forms: Array, **facts: Array) -> Array:
        """Word a reason for each name in ``forms``, from those of the ``facts`` that it needs.

        A reason that rests on the person's own event needs its ``deed``, as in "bought {}", its
        ``time``, whether that ``is_just_now``, and the ``moment`` that the list is for.
        """
        deeds = facts.pop("deed").tolist() if "deed" in facts else [""] * len(forms)
        groups = defaultdict[tuple[str, str], list[int]](list)
        for row, key in enumerate(zip(forms.tolist(), deeds, strict=True)):
            groups[key].append(row)
        if "time" in facts:
            days = local_times(np.append(facts["time"], facts.pop("moment")), self._zone) // DAY
            facts["day"], facts["today"] = days.reshape(2, -1)
            facts["time"] = np.datetime_as_string(facts["time"].view("M8[us]"), "s", "UTC")
        order = np.fromiter(chain(*groups.values()), np.int64, len(forms))
        columns = {name: fact[order].tolist() for name, fact in facts.items()}
        texts, kinds, jsons = list[str](), list[str](), list[str]()
        for (name, deed), rows in groups.items():
            form = _form(name, self._goal, deed, self._is_dated, self._is_current)
            own = slice(len(texts), len(texts) + len(rows))
            words = [self._cells(one, columns, own) for one in form.words]
            values = [
                _as_json_lines(self._cells(one, columns, own))[1:-1].split("\n")
                for one in form.facts
            ]
            texts += _filled(form.text, words, len(rows))
            jsons += _filled(form.json, values, len(rows))
            kinds += [form.kind] * len(rows)
        found = no_reasons(len(forms))
        found.T[:, order] = texts, kinds, jsons
        return found

    def _cells(self, name: str, columns: dict[str, list[Any]], rows: slice) -> list[Any]:
        """Some rows of a fact, or of words that follow from facts."""
        if name in columns:
            return columns[name][rows]
        write, *facts = (self._period, "days") if name == "period" else _WRITTEN[name]
        return list(map(write, *[columns[fact][rows] for fact in facts]))

    @cached_property
    def _today(self) -> int:
        return int(local_times(np.array([self._now]), self._zone)[0] // DAY)

    def _period(self, days: int) -> str:
        """Words for the last ``days`` of the log."""
        if self._is_current:
            return PERIODS[days]
        today = self._today
        return f"in the {PERIODS[days].removeprefix('this ')} to {_date(today, today)}"


def _filled(template: str, columns: list[list[Any]], rows: int) -> Iterable[str]:
    return map(template.format, *columns) if columns else [template.format()] * rows


@lru_cache(4096)
def _when(day: int, today: int, is_just_now: bool) -> str:
    return "just now" if is_just_now else f"on {_date(day, today)}"


@lru_cache(4096)
def _date(day: int, today: int) -> str:
    """Write a day as a date.

    In English whatever the locale, and with the year unless it is today's.

    >>> _date(137, 200), _date(137, 400)
    ('18 May', '18 May 1970')
    """
    date, year = to_datetime(day * DAY), to_datetime(today * DAY).year
    return f"{date.day} {_MONTHS[date.month - 1]}" + f" {date.year}" * (date.year != year)


class _Form(NamedTuple):
    """Templates for a reason's ``text`` and ``json``, and the names that fill each one's blanks."""

    kind: str
    text: str
    words: list[str]
    json: str
    facts: list[str]


@cache
def _form(name: str, goal: str, deed: str, is_dated: bool, is_current: bool) -> _Form:
    """Fill in what is the same for all reasons of one form and deed."""
    verb, did = goal.format("").strip(), " ".join(deed.format("").split())
    text, names = _FORMS[name]
    if name == "item" and deed == "chose {}":
        text = "because of {title}, {when}"
    elif name == "also" and did != verb:
        text = "because it is {done} by people who {goal} " + _YOURS
    if not is_dated:
        text = re.sub(r"(,| |, |, most recently )\{(when|period)\}", "", text)
    verbs = {
        "is": "is" if is_current else "was",
        "goal": verb,
        "do": _PRESENT.get(verb, "choose"),
        "done": "chosen" if verb == "chose" else verb,
        "best": "a bestseller" if verb == "bought" else "among the most popular",
        "did_it": did,
        "did_it_": deed.format("it"),
        "did_title": deed.format("{title}"),
    }
    for blank, words in verbs.items():
        text = text.replace(f"{{{blank}}}", words)
    facts = [one for one in names.split() if is_dated or one not in ("time", "days")]
    members = ", ".join(f'"{one}": ' + (json.dumps(did) if one == "did" else "{}") for one in facts)
    return _Form(
        name.partition("/")[0],
        re.sub(r"\{\w+", "{", text),
        re.findall(r"\{(\w+)", text),
        "{{" + members + "}}",
        [one for one in facts if one != "did"],
    )


def _every(days: float) -> str:
    """
    >>> [_every(days) for days in (0.9, 3.2, 7.1, 10, 20, 95)]
    ['day', '3 days', 'week', '10 days', '3 weeks', '3 months']
    """
    size, unit = (
        (30, "month")
        if days >= 55
        else (7, "week")
        if days >= 13 or round(days) == 7
        else (1, "day")
    )
    count = round(days / size)
    return unit if count == 1 else f"{count} {unit}s"


# The blanks that are no facts: what writes each, and from which.
_WRITTEN: dict[str, Any] = {
    "when": (_when, "day", "today", "is_just_now"),
    "weekday": (lambda day: _WEEKDAYS[(day + 3) % 7], "today"),
    "every": (_every, "gap_days"),
    "how_often": (lambda times: "twice" if times == 2 else f"{times} times", "times"),
}
