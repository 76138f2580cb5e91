"""Import the optional libraries that only some features need."""

from importlib import import_module
from typing import Any

from tidewalk.errors import SettingError


def require(module: str, extra: str, needed_by: str = "This") -> Any:
    """Import a module, or raise an error that names the extra to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SettingError(
            f"{needed_by} needs {module}, which comes with the `{extra}` extra. "
            f'In the Tidewalk checkout, run: pip install ".[{extra}]"'
        ) from error
