"""The flag --placement, and how it ranks beside other flags and the config file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tidewalk.cli.config import in_use, named_in_config
from tidewalk.cli.shared import logger
from tidewalk.io.options import ReadOptions
from tidewalk.io.store.locations import STORE_VARIABLE

if TYPE_CHECKING:
    from tidewalk.data.events import Events
    from tidewalk.models.placements.placement import Placement

Name = Annotated[
    str | None,
    Option(metavar="NAME", help="Use this placement's options, from --config or the store."),
]


def inherited_options() -> dict[str, Any]:
    """The checked options at the top of the running command's config file that a placement can have."""
    from tidewalk.data.ids import as_list
    from tidewalk.io.tables.id_files import read_ids
    from tidewalk.models.placements.placement import placement_rules, plain_options

    shared = config.shared if (config := in_use.get().config) else {}
    top = {key: shared[key] for key in shared.keys() & {"because", *placement_rules()}}
    top |= {"n": shared["n"]} if isinstance(shared.get("n"), int) else {}
    for name in "only", "without":
        if files := shared.get(f"{name}_file"):
            ids = read_ids("item", *map(Path, as_list(files)))
            top[name] = [*as_list(top.get(name, [])), *ids]
    return plain_options({key: top[key] for key in sorted(top) if top[key] is not False})


def configured_placements() -> dict[str, Mapping[str, Any]]:
    """The checked placements of the running command's config file."""
    from tidewalk.models.placements.defined import checked_options
    from tidewalk.models.placements.placement import KIND

    return checked_options(named_in_config(KIND))


def with_store_made(reading: ReadOptions) -> ReadOptions:
    """Make the store that a flag or the config file names for recording lists in, if it is not there yet."""
    from tidewalk.io.store.attaching import make_store

    config = in_use.get().config
    named = reading.get("store") or (config and config.shared.get("store"))
    if (named := named or os.environ.get(STORE_VARIABLE)) in (None, "", "none"):
        return reading
    make_store(str(named))
    return reading | {"store": str(named)}


class Chosen:
    """The placement that a command names, if any. ``given`` are its ``n`` and its rules.

    Flags overrule the placement, which overrules the config file's general options.
    """

    def __init__(self, name: str | None, given: dict[str, Any]) -> None:
        self._name, self._given = name, given
        self.placement: Placement | None = None

    def find(self, events: "Events") -> dict[str, Any]:
        """Look the placement up as a service on this log would, and return the options in force."""
        if self._name is None:
            return self._given
        from tidewalk.models.placements.defined import placement_for

        configured = configured_placements()
        self.placement = found = placement_for(events, self._name, configured, inherited_options())
        # A file that has neither may be another job's, and must not end the experiment.
        if (experiments := named_in_config("experiments")) or found.name in configured:
            self.placement = replace(found, experiments=experiments)
        if configured.get(found.name, found.own) != found.own:
            logger.info(
                f"The placement {found.name} has been changed in the store since the config file "
                "defined it, and is used as it is there."
            )
        return found.options | self._given

    def overruling(self) -> tuple[Any, Any]:
        """The ``n`` and the rules that are to overrule the placement's, or add to them."""
        rules = {name: value for name, value in self._given.items() if not self.settles(name)}
        return rules.pop("n", None), rules

    def settles(self, option: str) -> bool:
        """Whether the placement has the last word on an option that only the config file gave."""
        from tidewalk.models.placements.placement import FILTERS

        if self.placement is None or option in FILTERS or option not in in_use.get().options:
            return False
        return option in self.placement.options or option in self.placement.own
