"""The files about the control group that go beside a command's lists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tidewalk.cli import shared
from tidewalk.cli.flags import protect_inputs
from tidewalk.cli.shared import logger
from tidewalk.ranking.rule import rules_of

if TYPE_CHECKING:
    import polars as pl

GroupFile = Annotated[
    Path | None,
    Option(help="Where to write the control group (default: beside -o, as NAME.holdout.csv)."),
]
ListsFile = Annotated[
    Path | None,
    Option(help="Also write the rows that the control group would have got, for lift --control."),
]


@dataclass(frozen=True)
class Files:
    group: Path | None = None
    lists: Path | None = None

    @classmethod
    def checked(
        cls,
        rules: Mapping[str, Any],
        group: Path | None,
        lists: Path | None,
        output: Path | None,
        source: object,
    ) -> "Files":
        if "holdout" not in rules:
            for path in filter(None, (group, lists)):
                logger.info(f"There is no --holdout, so {path} is not written.")
            return cls()
        if group is None:
            group = output.with_suffix(".holdout.csv") if output else Path("holdout.csv")
            if lists and lists.resolve() == group.resolve():  # they name the group too
                group = None
        protect_inputs({"source": source, "holdout_file": group})
        shared.checked(group)
        shared.checked(lists)
        return cls(group, lists)

    def write(
        self, group: Callable[[], "pl.DataFrame"], lists: Callable[[], "pl.DataFrame"]
    ) -> None:
        if self.group:
            users = group()
            logger.info(f"The control group has {len(users):,} users.")
            shared.emit(users, self.group)
        if self.lists:
            shared.emit(lists(), self.lists)


def about_users(rules: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in rules.items() if name in rules_of("users")}
