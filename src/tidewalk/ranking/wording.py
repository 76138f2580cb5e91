"""Reasons in English. Each is worded from its kind and facts alone, as a shop would word its own."""

from functools import lru_cache
from typing import Any, NamedTuple

from tidewalk.durations import DAY, UNITS, format_instant
from tidewalk.ranking.standing import PERIODS

_AGES = [(730 * DAY, 365 * DAY, "year"), (60 * DAY, 30 * DAY, "month"), (DAY, DAY, "day"),
         (UNITS["h"], UNITS["h"], "hour"), (UNITS["min"], UNITS["min"], "minute")]  # fmt: skip
_YOURS = "{title}, which you {did_it} {ago}"
_WORDS = {
    "rhythm": "because you have {done} it about every {every}{latest}",
    "had": "because you {did_it_} {ago}",
    "had_often": "because you have {done} it {how_often}{latest}",
    "looked_at": "because you {did_it_} {ago}",
    "with": "because it is often {done} with " + _YOURS,
    "after": "because people often go on to it after " + _YOURS,
    "also": "because it is {done} by people who {goal} {title}, as you did {ago}",
    "like": "because it is in {tag}, like " + _YOURS,
    "item": "because you {did_title}, {ago}",
    "tag": "because of the tag {tag}, {ago}",
    "new_in": "because it is new in {tag}",
    "new": "because it is new",
    "bestseller": "because it is {best} {period}",
    "chosen": "because {people:,} people {goal} it{in_period}",
    "catalogue": "something else from the catalogue",
}


class Reason(NamedTuple):
    kind: str
    facts: dict[str, Any]
    text: str


class Wording:
    """``goal`` says what a goal event is, as "bought {}" does. Ages count back from ``now``."""

    def __init__(self, goal: str, now: int, in_visit: bool) -> None:
        self._now, self._in_visit = now, in_visit
        verb = goal.format("").strip()
        self._shared = {
            "goal": verb,
            "done": "chosen" if verb == "chose" else verb,
            "best": "a bestseller" if verb == "bought" else "among the most popular",
        }

    def __call__(self, kind: str, time: int | None = None, deed: str = "", **facts: Any) -> Reason:
        """``time`` and ``deed`` are of the person's own event, where the reason rests on one."""
        words, form = self._shared | facts, _WORDS[kind]
        if time is not None:
            words["ago"], facts["time"] = self.ago(time), _instant(time)
            words["latest"] = f", most recently {words['ago']}" * (words["ago"] != "recently")
        if deed:
            words["did_it"], words["did_it_"] = " ".join(deed.format("").split()), deed.format("it")
            words["did_title"] = deed.format(facts.get("title"))
            facts["did"] = words["did_it"]
        if "days" in facts:
            words["period"] = PERIODS.get(facts["days"], "")
        if kind == "chosen":
            words["in_period"] = f" {words['period']}" if "days" in facts else ""
        elif kind == "rhythm":
            words["every"] = _every(facts["gap_days"])
        elif kind == "had" and facts["times"] > 1:
            form = _WORDS["had_often"]
            words["how_often"] = "twice" if facts["times"] == 2 else f"{facts['times']} times"
        elif kind == "item" and deed == "chose {}":
            form = "because of {title}, {ago}"
        elif kind == "also" and words["did_it"] != words["goal"]:
            form = "because it is {done} by people who {goal} " + _YOURS
        return Reason(kind, facts, form.format_map(words))

    def ago(self, time: int) -> str:
        """A list for the horizon is read later, when minutes and hours would be wrong."""
        age = (self._now - time) // UNITS["min"] * UNITS["min"]
        return "recently" if age < DAY and not self._in_visit else _ago(age)


@lru_cache(4096)
def _ago(age: int) -> str:
    for least, size, unit in _AGES:
        if age >= least:
            return f"{age // size} {unit}{'s' * (age >= 2 * size)} ago"
    return "just now"


@lru_cache(4096)
def _instant(time: int) -> str:
    return format_instant(time).replace(" ", "T") + "Z"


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
