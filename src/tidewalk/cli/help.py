"""Write the help: the everyday options for ``--help``, and everything for ``--help-all``."""

import re
import shutil
import textwrap
from collections import defaultdict
from typing import Any

from typer import style

from tidewalk.models.settings import spell
from tidewalk.option_names import with_flags
from tidewalk.specs import MODELS

HELP_ALL = "--help-all"
_WIDEST = 120
_VALUES = {"int": "N", "float": "NUMBER", "path": "PATH"}
# The options in panels are rare, but for these. A command's own are everyday ones, but for `_RARE`.
_EVERYDAY = {
    *("items", "user_col", "item_col", "time_col", "where", "config", "task", "window", "last"),
    *("only_where", "boost", "without", "repeats", "sold_within", "max_alike", "holdout"),
}
_RARE = {
    *("offset", "for_file", "visitor_tag", "visitor_kind", "approximate", "parts", "record"),
    *("holdout_file", "holdout_lists"),
}


class WrappedHelp:
    """Lays out a command's help, breaking lines only at spaces. Typer's tables cut long names."""

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for param in self.get_params(ctx):
            if row := param.get_help_record(ctx):
                usual = "Arguments" if param.param_type_name == "argument" else "Options"
                panel = panels.setdefault(getattr(param, "rich_help_panel", None) or usual, [])
                panel.append((_plainly(row[0], usual == "Options"), row[1]))
        panels["Commands"] = [(k, one.help) for k, one in getattr(self, "commands", {}).items()]
        usage = " ".join(["Usage:", ctx.command_path, *self.collect_usage_pieces(ctx)])
        # Typer puts its own brackets and dots around ours.
        usage = re.sub(r"\[+(\w+)\.*]+", r"[\1]", re.sub("[{}]", "", usage).replace("]...]", "]"))
        parts = [_wrapped(usage), _wrapped(self.help)]
        parts += [_panel(name, rows) for name, rows in panels.items() if rows]
        parts += map(_wrapped, self.epilog.split("\n\n") if self.epilog else [])
        formatter.write("\n\n".join(parts))


def _plainly(name: str, is_option: bool) -> str:
    """Replace the Python type that Typer puts after a name with a word, or for an argument, nothing."""
    word = next((word for kind, word in _VALUES.items() if re.search(f"<.*{kind}", name)), "TEXT")
    return re.sub(r" <.*>", f" {word}" * is_option, name)


def _panel(heading: str, rows: list[tuple[str, str]]) -> str:
    """Names and their descriptions, in two columns. A long name has a line to itself."""
    column = min(4 + max(len(name) for name, _ in rows), _width() // 3)
    lines = [_bold(heading)]
    for name, about in rows:
        name, about = _wrapped(name, 2), _wrapped(about, column)
        fits = len(name) + 2 <= column
        lines.append(_bold(name) + (about[len(name) :] if fits else f"\n{about}".rstrip()))
    return "\n".join(lines)


def _wrapped(text: str, indent: int = 0) -> str:
    words, room = " ".join(text.split()), max(1, _width() - indent)
    lines = textwrap.wrap(words, room, break_long_words=False, break_on_hyphens=False)
    # A word that is too long for its column reaches into the margin, or the terminal would cut it.
    return "\n".join(" " * min(indent, _width() - len(line)) + line for line in lines)


def _width() -> int:
    return min(shutil.get_terminal_size().columns, _WIDEST)


def _bold(text: str) -> str:
    return style(text, bold=True)


def shorten(command: Any) -> None:
    """Describe a command's everyday options, and only name its others, panel by panel."""
    others = defaultdict(list)
    for option in command.params:
        panel = "Options" if option.name in _RARE else getattr(option, "rich_help_panel", None)
        if panel and option.name not in _EVERYDAY:
            option.hidden = True
            others[panel].append(option.opts[0])
    lines = [f"{panel}: {' '.join(flags)}" for panel, flags in others.items()]
    if any(option.name == "model" for option in command.params):
        lines.append(f"Models: {' '.join(MODELS)}")
    command.epilog = "\n\n".join([f"There is more, which {HELP_ALL} describes.", *lines])


def models_help() -> str:
    """Every model and its settings."""
    kinds = [
        f"{name}: {(kind.__doc__ or 'Your own model.').splitlines()[0]}"
        for name, kind in MODELS.items()
    ]
    settings = []
    for name in dict.fromkeys(name for kind in MODELS.values() for name in kind.declared):
        owners = {key: kind.declared[name] for key, kind in MODELS.items() if name in kind.declared}
        first = next(iter(owners.values()))
        others = "".join(
            f", {key}: {spell(own.default)}"
            for key, own in owners.items()
            if own.default != first.default
        )
        scope = f"walk={first.walk}" if first.walk else " ".join(owners)
        settings.append(
            f"{name} ({scope}; default {spell(first.default)}{others}): {with_flags(first.help)}"
        )
    heading = "Models. A spec is a name and any settings: tcstg:half_life=7d,damping=0.7"
    return "\n\n".join([heading, *kinds, "Settings:", *settings])
