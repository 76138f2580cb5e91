"""The command that measures what lists changed."""

from typing import Annotated

from typer import Option

from tidewalk.cli import shared
from tidewalk.cli.evaluation import Report, check_outputs
from tidewalk.cli.flags import command
from tidewalk.cli.shared import logger
from tidewalk.data.read.options import ReadOptions


@command()
def lift(
    source: shared.Logs,
    lists: Annotated[
        list[str], Option(metavar="FILE", help="The lists that were sent; repeatable.")
    ],
    control: Annotated[
        list[str],
        Option(metavar="FILE", help="The holdout file, or better, that of --holdout-lists."),
    ],
    start: Annotated[str, Option(metavar="TIME", help="When the first lists went out.")],
    reading: ReadOptions,
    end: Annotated[
        str | None, Option(metavar="TIME", help="Count only what came before this.")
    ] = None,
    value: Annotated[
        str | None,
        Option(metavar="SQL", help='What a row is worth, such as "Quantity * UnitPrice".'),
    ] = None,
    report: Report = None,
    output: shared.Output = None,
) -> None:
    """Measure what the lists changed, against the control group, and how sure that is."""
    from tidewalk.evaluation.lift.measure import lift

    check_outputs(output, report)
    saved = shared.open_saved(source, reading)
    result = lift(
        source if saved is None else saved.events,
        lists=lists,
        control=control,
        start=start,
        end=end,
        value=value,
        **(reading if saved is None else {}),
    )
    shared.emit(result.to_frame(), output)
    for line in [*result.notes, result.verdict]:
        logger.info(line)
    if report:
        result.report(report)
        logger.info(f"Wrote {report}.")
