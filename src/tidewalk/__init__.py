"""Tidewalk: a recommender that knows when things happened.

Names are imported on first use, so that ``import tidewalk`` costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidewalk import datasets as datasets
    from tidewalk.errors import (
        DataError as DataError,
        LimitError as LimitError,
        SettingError as SettingError,
        TidewalkError as TidewalkError,
        TidewalkWarning as TidewalkWarning,
        UnknownItemError as UnknownItemError,
    )
    from tidewalk.evaluation.evaluate import evaluate as evaluate
    from tidewalk.evaluation.outside import Recommender as Recommender
    from tidewalk.evaluation.papers import reproduce as reproduce
    from tidewalk.evaluation.results import Evaluation as Evaluation
    from tidewalk.evaluation.tuning import Tuning as Tuning, tune as tune
    from tidewalk.events.log import Events as Events
    from tidewalk.fitted.fitted import Fitted as Fitted, load as load
    from tidewalk.graphs.builder import GraphBuilder as GraphBuilder
    from tidewalk.insight.profile import Profile as Profile, describe as describe
    from tidewalk.insight.together import together as together
    from tidewalk.models.auto import Auto as Auto
    from tidewalk.models.base import Model as Model
    from tidewalk.models.baselines import BuyAgain as BuyAgain, Popular as Popular
    from tidewalk.models.bip import BIP as BIP
    from tidewalk.models.graph_model import GraphModel as GraphModel
    from tidewalk.models.lsg import LSG as LSG
    from tidewalk.models.specs import model as model
    from tidewalk.models.stg import CSTG as CSTG, STG as STG, TCSTG as TCSTG
    from tidewalk.reading.read import read as read
    from tidewalk.runtime.context import using as using

__version__ = "0.1.0"

_NAMES = {
    "errors": "DataError LimitError SettingError TidewalkError TidewalkWarning UnknownItemError",
    "runtime.context": "using",
    "events.log": "Events",
    "reading.read": "read",
    "graphs.builder": "GraphBuilder",
    "models.base": "Model",
    "models.graph_model": "GraphModel",
    "models.auto": "Auto",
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
