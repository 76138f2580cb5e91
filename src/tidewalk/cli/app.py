"""Build the Typer app from the registered commands."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from tidewalk.cli import (  # noqa: F401 (each adds its commands)
    compiling,
    data,
    evaluation,
    experiment,
    lift,
    lists,
    models,
    reproduce,
    results,
    serve,
    store,
)
from tidewalk.cli.flags import COMMANDS, typer_function
from tidewalk.cli.help import HELP_ALL, WrappedHelp, models_help, shorten
from tidewalk.errors import SettingError
from tidewalk.version import __version__

_ORDER = (
    "recommend describe evaluate tune lift results experiment explain similar together audience score fit update "
    "remove serve export backup restore compile"
)


class _Commands(WrappedHelp, TyperGroup):
    """The program itself, whose help lists the commands."""


class _NoRepeatedOptions(WrappedHelp, TyperCommand):
    """A command that refuses a single-valued option given twice. Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise SettingError(
                    f"{ctx.info_name} takes one {option.opts[0]}, and was given {count}."
                )
        return super().parse_args(ctx, args)


def invoke(arguments: Sequence[str]) -> int:
    """Parse the arguments, run the command that they name, and return its exit status."""
    is_brief = HELP_ALL not in arguments
    app = typer.Typer(
        cls=_Commands,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help", *[HELP_ALL] * (not is_brief)]},
    )

    epilog = f"{HELP_ALL} describes the models and their settings." if is_brief else models_help()

    @app.callback(invoke_without_command=True, epilog=epilog)
    def tidewalk(
        version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
    ) -> None:
        """A recommender that knows when things happened. Start with: tidewalk recommend LOG.csv"""
        if version:
            print(f"tidewalk {__version__}")

    # Making every command's flags takes as long as a small job does.
    names = (
        [arguments[0]]
        if arguments and arguments[0] in COMMANDS
        else dict.fromkeys([*_ORDER.split(), *COMMANDS])
    )
    for name in names:
        command = COMMANDS[name]
        own = epilog if "model" in command.own_flags else None
        app.command(name, cls=_NoRepeatedOptions, epilog=own)(typer_function(command))
    group: Any = typer.main.get_command(app)
    if is_brief and not {"-h", "--help"}.isdisjoint(arguments):
        for one in group.commands.values():
            shorten(one)
    return group.main(list(arguments) or ["--help"], "tidewalk", standalone_mode=False) or 0
