"""Keep the served placements: as the store has them, with what each needs and whether it works."""

import logging
import weakref
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

from tidewalk.errors import TidewalkError
from tidewalk.io.store.settings import Settings, by_kind
from tidewalk.io.store.stream import Writer
from tidewalk.models.experiments import stored
from tidewalk.models.experiments.definition import KIND as EXPERIMENTS, Experiment, working_arms
from tidewalk.models.experiments.runs import Runs
from tidewalk.models.placements.defined import changes_by_config, inherited_in, placements_of
from tidewalk.models.placements.page import check
from tidewalk.models.placements.placement import KIND, Placement
from tidewalk.service.state import warming
from tidewalk.service.state.list_options import Options
from tidewalk.service.state.live import LiveModel
from tidewalk.service.state.serving_view import ServingView

logger = logging.getLogger("tidewalk")


class _Known(NamedTuple):
    """Something that was worked out, and what from. That must keep no replaced model alive."""

    basis: tuple[object, ...]
    value: Any


class ServedPlacements:
    """The placements of one process's served model. Threads can share it."""

    def __init__(self, live: LiveModel) -> None:
        self._live = live
        self._current, self._failing = _Known((), {}), _Known((), {})

    @property
    def current(self) -> dict[str, Placement]:
        """The placements by name, as of the last look at the store."""
        settings, known = self._live.settings, self._current
        if known.basis != (basis := (settings, weakref.ref(self._live.overlay.snapshot))):
            known = self._current = _Known(basis, self._defined_by(settings))
        return known.value

    @property
    def inherited(self) -> dict[str, Any]:
        """The options at the top of the config file, as of the last look at the store."""
        return inherited_in(self._live.settings)

    def variants(self, placement: Placement) -> list[Placement]:
        """The placement, and what each arm of an experiment on it makes of it."""
        experiment = self._experiments.get(placement.name)
        return [placement, *(working_arms(experiment, placement) if experiment else ())]

    def check(self, placement: Placement) -> str | None:
        """Raise if a placement's rules do not work now. Return why, if they leave no item."""
        overlay = self._live.overlay
        return check(overlay.snapshot.fitted.scorer, placement, overlay.edits(self._live.hidden))

    def note_on(self, placement: Placement) -> str | None:
        """Like `check`, with what else its author should hear: that a pinned item is in no list."""
        why_empty, view = self.check(placement), ServingView(self._live.overlay, self._live.hidden)
        return (
            f"The list is empty. {why_empty}" if why_empty else view.note_on_pins(placement.rules)
        )

    def failing(self) -> dict[str, str]:
        """Why each placement fails whose rules have stopped working, or leave no item."""
        known, placements = self._failing, self.current
        edits = self._live.overlay.edits(self._live.hidden)
        if known.basis == (basis := (placements, self._experiments, weakref.ref(edits))):
            return known.value
        faults = {name: why for name, one in placements.items() if (why := self._fault(one))}
        for name in faults.keys() - known.value.keys():
            logger.error(f"The placement {name} is failing. {faults[name]}")
        self._failing = _Known(basis, faults)
        return faults

    def put(self, placement: Placement) -> None:
        self._change(lambda writer: writer.put_setting(KIND, placement.name, placement.own))

    def delete(self, name: str) -> None:
        self._change(lambda writer: writer.put_setting(KIND, name, None))

    def configure(self, configured: Mapping[str, Any], inherited: Mapping[str, Any] = {}) -> None:
        """Follow a config file, all or none. Only the placements that it has changed must work."""
        settings = self._live.settings
        if not (changes := changes_by_config(settings, configured, inherited)):
            return
        before, after = self.current, self._defined_by(by_kind(changes, settings))
        edited = {change.name for change in changes if change.kind == KIND}
        for name in filter(after.__contains__, configured):
            if name in edited or after[name].options != before[name].options:
                self.check(after[name])
        self._change(
            lambda writer: writer.put_settings(
                changes_by_config(writer.settings(), configured, inherited)
            )
        )

    def warm(self) -> None:
        """Get ready for the placements that were defined. The defaults may never be asked for."""
        failing = self.failing()
        wanted = {*self._live.settings.get(KIND, {}), *self._experiments}
        for name in wanted & self.current.keys() - failing.keys():
            for one in self.variants(self.current[name]):
                self._live.get_ready(demands_of(one))

    def _defined_by(self, settings: Mapping[str, Settings]) -> dict[str, Placement]:
        events = self._live.overlay.snapshot.fitted.events
        return placements_of(settings.get(KIND, {}), events, inherited_in(settings))

    def _change(self, edit: Callable[[Writer], None]) -> None:
        """Edit the stored placements and, in the same commit, end the experiments of those that go."""

        def work(writer: Writer) -> None:
            before = self._defined_by(writer.settings())
            edit(writer)
            gone = before.keys() - self._defined_by(writer.settings()).keys()
            stored.change(writer, partial(Runs.end_on, placements=gone))

        self._live.write(work)

    @property
    def _experiments(self) -> dict[str, Experiment]:
        return self._live.enrolling.running(self._live.settings.get(EXPERIMENTS))

    def _fault(self, placement: Placement) -> str | None:
        for one in self.variants(placement):
            try:
                why = self.check(one)
            except TidewalkError as error:
                why = str(error.__cause__ or error)
            if why:
                return f"In the arm {one.arm}: {why}" if one.arm else why
        return None


@lru_cache(256)
def demands_of(placement: Placement) -> warming.Demands:
    """The warm-up calls that a placement's lists need."""
    try:
        options = Options(placement.n, 0, placement.because, placement.rules)
    except TidewalkError:
        return {}
    demands, kind = warming.demands_of(options), placement.list
    if kind in ("similar", "together"):
        new_items = bool(options.rules.get("new_items"))
        name = f"/{kind} on pages" + "+new_items" * new_items
        demands[name] = partial(warming.prepare_neighbours, kind, new_items)
    return demands
