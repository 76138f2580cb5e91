"""Run experiments on the served placements."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from tidewalk.errors import SettingError, quoted
from tidewalk.io.store.database import StoreUnavailableError
from tidewalk.io.store.stream import Writer
from tidewalk.models.experiments import stored
from tidewalk.models.experiments.definition import KIND, Experiment, blaming, check_arms
from tidewalk.models.experiments.runs import Runs
from tidewalk.models.experiments.verdict import ExperimentResult
from tidewalk.models.placements import placement as placements
from tidewalk.service.state.live import LiveModel
from tidewalk.service.state.placements import ServedPlacements


class ServedExperiments:
    """Starts, ends and judges the experiments of one process's served model."""

    def __init__(self, live: LiveModel, served: ServedPlacements) -> None:
        self._live, self._served = live, served

    @property
    def runs(self) -> Runs:
        """The experiments as of the last look at the store."""
        return Runs(self._live.settings.get(KIND))

    def start(self, new: Experiment) -> list[str]:
        """Start or change an experiment whose arms all work. Returns any notes on them."""
        notes = self._check(new)
        self._change(lambda runs: runs.start(new))
        return notes

    def end(self, name: str, keep: str | None = None) -> None:
        """End an experiment and, in the same commit, give its placement the options of the arm to ``keep``."""
        experiment, kept = self.runs.named(name), None
        if keep is not None:
            if experiment.kept not in (None, keep):
                raise SettingError(
                    f"{name} has ended, and its arm {quoted(experiment.kept)} was kept. To change "
                    "the placement again, edit it."
                )
            if keep not in experiment.arms:
                raise SettingError(
                    f"{name} has no arm {quoted(keep)}. Its arms are {', '.join(experiment.arms)}."
                )
            placement = placements.named(self._served.current, experiment.placement)
            self._served.check(kept := placement.overruled(experiment.arms[keep]))

        def work(writer: Writer) -> None:
            stored.change(writer, lambda runs: runs.end(name, keep))
            if kept is not None:
                writer.put_setting(placements.KIND, kept.name, kept.own)

        self._live.write(work)

    def configure(self, configured: Mapping[str, Experiment]) -> None:
        """Follow a config file, all or none. Only the experiments that it has changed must work."""
        (runs := self.runs).configure(configured)
        for name in {change.name for change in runs.changes} & configured.keys():
            self._check(configured[name])
        if runs.changes:
            self._change(lambda runs: runs.configure(configured))

    def result(self, experiment: Experiment) -> ExperimentResult:
        """What an experiment shows by all the events so far."""
        with suppress(StoreUnavailableError):  # one that is full can still be read
            self._live.enrolling.save()
        return stored.result_of(self._live.store, self._live.whole_log, experiment)

    def _check(self, experiment: Experiment) -> list[str]:
        with blaming(f"the experiment {quoted(experiment.name)}"):
            placement = placements.named(self._served.current, experiment.placement)
        return check_arms(experiment, placement, self._served.note_on)

    def _change(self, edit: Callable[[Runs], object]) -> None:
        self._live.write(lambda writer: stored.change(writer, edit))
