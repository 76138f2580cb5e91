"""Tidewalk: a recommender that knows when things happened.

Names are imported on first use, so that ``import tidewalk`` costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidewalk.errors import (
        DataError as DataError,
    )

__version__ = "0.1.0"

_NAMES = {
    "errors": "DataError LimitError SettingError TidewalkError TidewalkWarning UnknownItemError",
    "runtime.context": "using",
    "events.log": "Events",
    "reading.read": "read",
    "graphs.builder": "GraphBuilder",
    "models.base": "Model",
    "models.graph_model": "GraphModel",
    "models.baselines": "BuyAgain Popular",
    "models.bip": "BIP",
    "models.stg": "CSTG STG TCSTG",
    "models.lsg": "LSG",
    "models.specs": "model",
    "fitted.fitted": "Fitted load",
    "insight.profile": "Profile describe",
    "insight.together": "together",
    "evaluation.evaluate": "evaluate",
    "evaluation.outside": "Recommender",
    "evaluation.results": "Evaluation",
    "evaluation.tuning": "Tuning tune",
    "evaluation.papers": "reproduce",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("tidewalk.datasets")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tidewalk' has no attribute {name!r}")
    return getattr(import_module(f"tidewalk.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
