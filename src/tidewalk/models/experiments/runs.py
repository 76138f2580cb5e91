"""Start, change and end experiments, as changes to a store's settings.

An experiment's latest run has its name. The runs that it replaced are ``name@1``, ``name@2`` and so on.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import Any

from tidewalk.errors import SettingError, quoted
from tidewalk.io.store.changes import Setting
from tidewalk.io.store.settings import Settings, from_config
from tidewalk.models.experiments.definition import KIND, Experiment

_parsed = lru_cache(1024)(Experiment.from_json)


class UnknownExperimentError(SettingError):
    """No experiment has this name."""


class PlacementTakenError(SettingError):
    """Another experiment runs on this placement."""


class Runs:
    """The experiments in some settings. What its methods change gathers in `changes`."""

    def __init__(self, stored: Settings | None) -> None:
        self._settings = dict(stored or {})
        self._changes: dict[str, Setting] = {}

    @property
    def changes(self) -> list[Setting]:
        return list(self._changes.values())

    @property
    def all(self) -> dict[str, Experiment]:
        """Every run by its name, the latest first."""
        runs = [_parsed(one.detail) for one in self._settings.values() if one.detail]
        return {run.name: run for run in sorted(runs, key=lambda run: -run.started)}

    @property
    def running(self) -> dict[str, Experiment]:
        """Those that have not ended, by their placements' names."""
        return {run.placement: run for run in reversed(self.all.values()) if run.ended is None}

    def named(self, name: str) -> Experiment:
        """The run of that name, or an error that says which there are."""
        if name not in (runs := self.all):
            known = f"They are {', '.join(runs)}." if runs else "None has been started."
            raise UnknownExperimentError(f"There is no experiment {quoted(name)}. {known}")
        return runs[name]

    def start(self, new: Experiment) -> None:
        """Start an experiment, or change the one that runs under its name."""
        if (other := self.running.get(new.placement)) and other.name != new.name:
            raise PlacementTakenError(
                f"The experiment {other.name} is running on the placement {new.placement}. "
                "End it first."
            )
        old = self.all.get(new.name)
        if old and old.ended is None and old.is_continued_by(new):
            if old.phases[-1] != new.phases[-1]:
                self._put(replace(old, arms=new.arms, phases=old.phases + new.phases))
            return
        if old:
            names = (f"{old.name}@{number}" for number in count(1))
            free = next(name for name in names if name not in self._settings)
            self._put(replace(old, name=free, ended=old.ended or _now()))
        started = max([_now(), *(run.started + 1 for run in self.all.values())])
        self._put(replace(new, started=started))

    def end(self, name: str, kept: str | None = None) -> None:
        """End a run, unless it has ended, and note any arm whose options its placement ``kept``."""
        if (run := self.named(name)).ended is None or kept is not None:
            self._put(replace(run, ended=run.ended or _now(), kept=kept))

    def end_on(self, placements: Collection[str]) -> None:
        """End the experiments that run on these placements."""
        for run in self.running.values():
            if run.placement in placements:
                self.end(run.name)

    def conclude(self, started: int, result: dict[str, Any]) -> None:
        """Keep an ended run's result for good, unless another process already has."""
        for run in self.all.values():
            if run.started == started and run.result is None:
                self._put(replace(run, result=result))

    def configure(self, configured: Mapping[str, Experiment], only_on: str | None = None) -> None:
        """Follow a config file where it has changed: start what it adds, and end what it drops.

        As the latest word, what it adds ends any other experiment on that placement.

        Args:
            only_on: Leave alone the experiments of all placements but this one.
        """
        for name, run in self.all.items():
            is_dropped = self._settings[name].configured and name not in configured
            if is_dropped and only_on in (None, run.placement):
                self.end(name)
                self._set(self._settings[name]._replace(configured=None))
        words = {name: _as_word(one) for name, one in configured.items()}
        for change in from_config(KIND, self._settings, words):
            if (new := configured.get(change.name)) and only_on in (None, new.placement):
                if (other := self.running.get(new.placement)) and other.name != new.name:
                    self.end(other.name)
                self.start(new)
                self._set(self._settings[new.name]._replace(configured=change.configured))

    def _put(self, run: Experiment) -> None:
        old = self._settings.get(run.name)
        self._set(Setting(KIND, run.name, run.to_json(), old.configured if old else None))

    def _set(self, setting: Setting) -> None:
        self._settings[setting.name] = self._changes[setting.name] = setting


def checked(configured: Mapping[str, Any]) -> dict[str, Experiment]:
    """A config file's experiments by name."""
    found = {name: Experiment.of(name, given) for name, given in configured.items()}
    first: dict[str, str] = {}
    for name, one in found.items():
        if first.setdefault(one.placement, name) != name:
            raise SettingError(
                f"The experiments {first[one.placement]} and {name} both split the placement "
                f"{one.placement}. Only one can at a time: make them arms of one."
            )
    return found


def _as_word(experiment: Experiment) -> list[Any]:
    """The definition in a form whose order counts, since the first arm is the control."""
    return [experiment.placement, *experiment.definition["arms"].items()]


def _now() -> int:
    return time.time_ns() // 1000
