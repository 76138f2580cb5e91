"""The command that gives an experiment's verdict."""

from typing import Annotated

from typer import Argument, Option

from tidewalk.cli import shared
from tidewalk.cli.flags import command
from tidewalk.errors import SettingError
from tidewalk.io.options import ReadOptions


@command()
def experiment(
    source: shared.Sources,
    name: Annotated[str, Argument(metavar="NAME", help="The experiment's name.")],
    reading: ReadOptions,
    stop: Annotated[bool, Option(help="End the experiment.")] = False,
    output: shared.Output = None,
) -> None:
    """Say which arm of an experiment earns more. It is safe to look every day."""
    from tidewalk.models.experiments.experiment import experiment

    if not source and not reading.get("items"):
        raise SettingError("Give a log and then the experiment's name. See --help.")
    shared.checked(output, ["arm", "people", "measure"])
    result = experiment(shared.open_events(source, reading), name, stop=stop)
    shared.emit(result.to_frame(), output)
    for line in [*result.notes, result.verdict]:
        shared.logger.info(line)
    if result.kept is not None:
        shared.logger.info(f"It has ended, and the arm {result.kept} was kept.")
