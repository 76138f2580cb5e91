"""Who is in the control group."""

from collections.abc import Mapping
from typing import Any

from tidewalk.data.log import Events
from tidewalk.ranking.eligibility import chosen_users
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array


def held_out(events: Events, people: People, rules: Mapping[str, Any]) -> Array:
    """Marks those who would get a list but for the rule ``holdout``."""
    others = {name: value for name, value in rules.items() if name != "holdout"}
    return chosen_users(events, people, others) & ~chosen_users(events, people, rules)
