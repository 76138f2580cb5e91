"""Define and check a placement: a named list with its rules."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tidewalk.durations import Duration, format_duration, parse_duration
from tidewalk.errors import SettingError, TidewalkError, quoted, refuse_unknown, whole_number
from tidewalk.ranking.rule import RULES, Rule, as_pins, checked_rules, rules_of
from tidewalk.ranking.rules import declarations  # noqa: F401 (it declares the rules)

if TYPE_CHECKING:
    from tidewalk.data.events import Events
    from tidewalk.ranking.query import Query

KIND = "placements"
"""What a config file and a store call them."""
LISTS = ("recommend", "similar", "together", "popular", "viewed", "none")
NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"
UNNAMED = "unnamed"
"""The name of a placement that is given only by its options."""
FILTERS = frozenset({"only_where", "without"})
"""The rules that add to those of the config file or a caller, where others overrule them."""

_OF_ONE_REQUEST = ("when", "features", "context")
_NO_RULES = ("list", "n", "because")
_DEFAULTS = {
    "home": ("recommend", 8),
    "product": ("similar", 6),
    "cart": ("together", 4),
    "email": ("recommend", 10),
}


class UnknownPlacementError(SettingError):
    """No placement has this name."""


@dataclass(frozen=True, eq=False)
class Placement:
    """A named list with its rules. Make one with `of`, which checks them.

    Attributes:
        own: Its own options, as plain JSON data. False switches an inherited one off.
        inherited: The options at the top of the config file, likewise.
        arm: The arm of an experiment whose options these are.
        experiments: A config file's, which a batch with this placement is to follow.
    """

    name: str
    own: Mapping[str, Any]
    inherited: Mapping[str, Any] = field(default_factory=dict)
    arm: str | None = None
    experiments: Mapping[str, Any] | None = None

    @classmethod
    def of(
        cls, name: str, options: Mapping[str, Any], inherited: Mapping[str, Any] = {}
    ) -> "Placement":
        """Check a placement's options, which may be spelt as flags or as arguments.

        >>> top = {"n": 4, "max_alike": 2, "only_where": ["stock > 0"]}
        >>> Placement.of("home", {"max-alike": False, "only-where": "price < 9"}, top).options
        {'list': 'recommend', 'n': 4, 'only_where': ['stock > 0', 'price < 9']}
        """
        if not re.fullmatch(NAME, name):
            raise SettingError(
                f"A placement's name has up to 64 letters, digits, dashes, dots and underscores, "
                f"unlike {quoted(name)}."
            )
        with blaming(name):
            return cls(name, {"list": "recommend"} | plain_options(options), inherited)

    @cached_property
    def options(self) -> dict[str, Any]:
        """The options in force, inherited ones included."""
        options = {"list": "recommend", "n": 10, **layered(self.inherited, self.own)}
        return {name: value for name, value in options.items() if value is not False}

    @property
    def list(self) -> str:
        """One of `LISTS`."""
        return self.options["list"]

    @property
    def n(self) -> int:
        return self.options["n"]

    @property
    def because(self) -> bool:
        return "because" in self.options

    @cached_property
    def given(self) -> dict[str, Any]:
        """The rules in force, as plain JSON data."""
        return {name: value for name, value in self.options.items() if name not in _NO_RULES}

    @cached_property
    def rules(self) -> dict[str, Any]:
        return checked_rules(self.given, "items", "pairs")

    def overruled(self, options: Mapping[str, Any], arm: str | None = None) -> "Placement":
        """A copy with some of its own options replaced. None takes one away."""
        own = {**self.own, **respelt(options)}
        return replace(self.of(self.name, own, self.inherited), arm=arm)

    def rules_with(self, more: Mapping[str, Any]) -> dict[str, Any]:
        """The rules with a caller's, which overrule them. Conditions and exclusions add up instead."""
        from tidewalk.data.ids import as_list

        more = {name: value for name, value in more.items() if value is not None}
        for name in more.keys() & self.given.keys() & FILTERS:
            more[name] = [*self.given[name], *as_list(more[name])]
        return {**self.given, **more}

    def query(self, base: "Query") -> "Query":
        """A query for this list, for the people of ``base``, whose rules are further ones."""
        rules = {**self.rules, **base.rules}
        return replace(
            base, n=self.n, because=self.because, rules=rules, list=self.list, placement=self.name
        )


def layered(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Plain options over others. Conditions and exclusions add up, and the rest overrule."""
    both = {name: [*under[name], *(over.get(name) or ())] for name in under.keys() & FILTERS}
    return {**under, **over} | {name: list(dict.fromkeys(one)) for name, one in both.items()}


def placement_rules() -> dict[str, Rule]:
    """The rules that a placement may hold: not those that read files, or belong to one request."""
    return {
        name: rule
        for name, rule in rules_of("items", "pairs").items()
        if rule.load is None and name not in _OF_ONE_REQUEST
    }


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check some of a placement's options, and give them as plain JSON data."""
    given = {key: value for key, value in respelt(options).items() if value is not None}
    refuse_unknown(given, [*_NO_RULES, *placement_rules()])
    plain: dict[str, Any] = {}
    if "list" in given:
        plain["list"] = str(given.pop("list"))
        refuse_unknown([plain["list"]], LISTS, "list")
    if "n" in given:
        plain["n"] = whole_number(given.pop("n"), "n")
    if "because" in given:
        plain["because"] = _typed("because", given.pop("because"), bool, "true or false")
    rules = {key: _plain(key, value) for key, value in given.items() if value is not False}
    checked_rules(rules, "items", "pairs")
    return plain | given | rules


def default_placements(events: "Events", inherited: Mapping[str, Any]) -> dict[str, Placement]:
    """The placements that there are until some are defined."""
    can_compare = events.catalogue.titles is not None or events.catalogue.groups is not None
    rules = {"max_alike": 2} if can_compare and "max_alike" not in inherited else {}
    return {
        name: Placement(name, {"list": kind, "n": n, **rules}, inherited)
        for name, (kind, n) in _DEFAULTS.items()
    }


def named(placements: Mapping[str, Placement], name: str) -> Placement:
    """The placement of that name, or an error that says which there are."""
    if name not in placements:
        known = f"They are {', '.join(placements)}." if placements else "None is defined."
        raise UnknownPlacementError(f"There is no placement {quoted(name)}. {known}")
    return placements[name]


def respelt(options: object) -> dict[str, Any]:
    """The options with underscores for dashes."""
    if not isinstance(options, Mapping):
        raise SettingError(f"It must be a table of options, not {quoted(options)}.")
    keys: dict[str, str] = {}
    for key in options:
        if (first := keys.setdefault(str(key).replace("-", "_"), key)) != key:
            raise SettingError(f"One option is given twice, as {quoted(first)} and {quoted(key)}.")
    return {name: options[key] for name, key in keys.items()}


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Name the placement in any error of the block."""
    try:
        yield
    except TidewalkError as error:
        raise type(error)(f"In the placement {quoted(name)}: {error}") from error


def _plain(name: str, value: Any) -> Any:
    """Check a rule's value against its declared type, and give it as plain JSON data."""
    from tidewalk.data.ids import as_list, id_text

    rule = RULES[name]
    if rule.is_repeatable:
        values = as_pins(value) if name == "pin" else as_list(value)
        if (isinstance(value, Mapping) and name != "pin") or any(
            one is None or isinstance(one, Mapping | list | bool) for one in values
        ):
            raise SettingError(f"`{name}=` takes one value or a list, not {quoted(value)}.")
        return list(map(id_text, values))
    if rule.kind == Duration:
        length = parse_duration(value, f"`{name}=`")
        return format_duration(length) if isinstance(value, timedelta) else value
    if rule.kind is int:
        return whole_number(value, f"`{name}=`", 0)
    words = {bool: "true or false", str: "text"}
    return _typed(name, value, rule.kind, words[rule.kind]) if rule.kind in words else value


def _typed(name: str, value: Any, kind: type, words: str) -> Any:
    if not isinstance(value, kind):
        raise SettingError(f"`{name}=` must be {words}, not {quoted(value)}.")
    return value
