"""Reasons in English. Each is worded from its kind and facts alone, as a shop would word its own."""

from functools import cache, lru_cache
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
        self._goal = goal
        self._times: dict[int, tuple[str, dict[str, str]]] = {}

    def __call__(self, kind: str, time: int | None = None, deed: str = "", **facts: Any) -> Reason:
        """``time`` and ``deed`` are of the person's own event, where the reason rests on one."""
        form, did = _form(kind, self._goal, deed, kind == "had" and facts["times"] > 1)
        words = facts.copy()
        if time is not None:
            facts["time"], when = self._times.get(time) or self._when(time)
            words |= when
        if did:
            facts["did"] = did
        if "days" in facts:
            words["period"] = PERIODS.get(facts["days"], "")
        if kind == "chosen":
            words["in_period"] = f" {words['period']}" if "days" in facts else ""
        elif kind == "rhythm":
            words["every"] = _every(facts["gap_days"])
        elif kind == "had":
            words["how_often"] = "twice" if facts["times"] == 2 else f"{facts['times']} times"
        return Reason(kind, facts, form.format_map(words))

    def _when(self, time: int) -> tuple[str, dict[str, str]]:
        ago = self.ago(time)
        words = {"ago": ago, "latest": f", most recently {ago}" * (ago != "recently")}
        self._times[time] = format_instant(time).replace(" ", "T") + "Z", words
        return self._times[time]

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


@cache
def _form(kind: str, goal: str, deed: str, is_often: bool) -> tuple[str, str]:
    """The words with only the facts left to fill in, and what the person did."""
    verb, did = goal.format("").strip(), " ".join(deed.format("").split())
    form = _WORDS["had_often" if is_often else kind]
    if kind == "item" and deed == "chose {}":
        form = "because of {title}, {ago}"
    elif kind == "also" and did != verb:
        form = "because it is {done} by people who {goal} " + _YOURS
    verbs = {
        "goal": verb,
        "done": "chosen" if verb == "chose" else verb,
        "best": "a bestseller" if verb == "bought" else "among the most popular",
        "did_it": did,
        "did_it_": deed.format("it"),
        "did_title": deed.format("{title}"),
    }
    for name, words in verbs.items():
        form = form.replace(f"{{{name}}}", words)
    return form, did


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
