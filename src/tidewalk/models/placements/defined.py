"""Find the placements that are in force, from the defaults, a config file and a store."""

import json
from collections.abc import Mapping
from typing import Any

from tidewalk.data.events import Events
from tidewalk.io.store.changes import Setting
from tidewalk.io.store.settings import Settings, by_kind, from_config, in_force
from tidewalk.models.placements.placement import (
    KIND,
    UNNAMED,
    Placement,
    default_placements,
    layered,
    named,
    respelt,
)

PlacementLike = str | Mapping[str, Any] | Placement
"""A placement, its name, or its options."""
INHERITED = "inherited"
"""The kind of setting that keeps the top of the service's config file, under the name `KIND`."""


def inherited_in(stored: Mapping[str, Settings]) -> dict[str, Any]:
    """The options that every placement of a store inherits."""
    setting = stored.get(INHERITED, {}).get(KIND)
    return json.loads(setting.detail) if setting and setting.detail else {}


def placements_of(
    settings: Settings, events: Events, inherited: Mapping[str, Any]
) -> dict[str, Placement]:
    """The stored placements. The defaults stay beside them until a config file defines any."""
    is_configured = any(one.configured for one in settings.values())
    found = {} if is_configured else default_placements(events, inherited)
    for name, one in sorted(settings.items()):
        if one.detail is None:
            found.pop(name, None)
        else:
            # Not checked again: a rule that this program lacks is to break only its own placement.
            found[name] = Placement(name, json.loads(one.detail), inherited)
    return found


def checked_options(configured: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Check a config file's placements, and give each one's options as a store keeps them."""
    return {name: Placement.of(name, options).own for name, options in configured.items()}


def changes_by_config(
    stored: Mapping[str, Settings], configured: Mapping[str, Any], top: Mapping[str, Any]
) -> list[Setting]:
    """What a service's config file changes in a store: by its placements, and by its ``top``."""
    changes = from_config(KIND, stored.get(KIND, {}), checked_options(configured))
    if top != inherited_in(stored):
        changes += from_config(INHERITED, {}, {KIND: top})
    return changes


def placement_for(
    events: Events,
    given: PlacementLike,
    configured: Mapping[str, Any] = {},
    top: Mapping[str, Any] = {},
) -> Placement:
    """The placement that a service on this log would use, for a name or for some options.

    ``configured`` and ``top`` are a config file's placements, and what they inherit.
    """
    if isinstance(given, Placement):
        return given
    stored: dict[str, Settings] = {}
    if events.reading.store is not None:
        from tidewalk.io.store.default_store import opened

        with opened(events.reading.store) as store:
            stored = by_kind(store.settings())
    inherited = inherited_in(stored)
    if not isinstance(given, str):
        options = respelt(given)
        return Placement.of(options.pop("name", UNNAMED), options, inherited)
    # A file that lacks the placement may be another job's, and must not drop the site's rules.
    inherited = {**top} if given in configured else layered(inherited, top)
    settings = in_force(KIND, stored.get(KIND, {}), checked_options(configured))
    return named(placements_of(settings, events, inherited), given)
