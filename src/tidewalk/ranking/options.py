"""The rules for lists. The command line's flags and their help are made from these."""

from collections.abc import Iterable
from typing import Annotated, Any, TypedDict

from tidewalk.durations import Duration


class ItemRules(TypedDict, total=False):
    """Which items a list may hold. Every rule applies before the cut to n."""

    only: Annotated[Iterable[Any], "List only these items."]
    without: Annotated[Iterable[Any], "Never list these items."]
    tagged: Annotated[Iterable[Any], "List only items with any of these tags."]
    all_tags: Annotated[bool, "Items need all of the --tagged tags."]
    sold_within: Annotated[Duration, "List only items with an event this near the log's end."]
    max_alike: Annotated[int, "At most this many of one --group-col, or with similar titles."]
    new_items: Annotated[bool, "Also list items that are only in the item table, by their tags."]


class Rules(ItemRules, total=False):
    """`ItemRules`, and the rules that depend on the user."""

    repeats: Annotated[bool, "Also list items that the user has chosen before."]
    without_pairs: Annotated[Any, "Files of user,item pairs not to list, such as earlier lists."]


class UserRules(TypedDict, total=False):
    """Which users get a list."""

    active_within: Annotated[Duration, "Only users with an event this near the log's end."]
    holdout: Annotated[str | float, "Leave out a stable control group of this size, such as 10%."]
    holdout_seed: Annotated[int, "Another seed draws another control group (default 0)."]


class ListRules(Rules, UserRules, total=False):
    """Every rule."""
