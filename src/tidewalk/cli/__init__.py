"""The command line: thin callers of the library."""

from tidewalk.cli.process import main

__all__ = ["main"]
