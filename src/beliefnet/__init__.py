"""Bayesian networks from expert knowledge and real cases.

Each public name is imported on first use, so that the command line starts quickly.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beliefnet.apps.decide import decide as decide
    from beliefnet.apps.information import mutual_information as mutual_information
    from beliefnet.apps.recommender import Recommender as Recommender
    from beliefnet.apps.why import why as why
    from beliefnet.core.errors import BeliefnetError as BeliefnetError
    from beliefnet.core.errors import BeliefnetWarning as BeliefnetWarning
    from beliefnet.core.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
    from beliefnet.core.errors import InputError as InputError
    from beliefnet.core.errors import LimitError as LimitError
    from beliefnet.core.settings import settings as settings
    from beliefnet.data.options import TableFile as TableFile
    from beliefnet.formats.files import load as load
    from beliefnet.formats.files import load_evidence as load_evidence
    from beliefnet.formats.files import save as save
    from beliefnet.learn.compare import compare as compare
    from beliefnet.learn.dynamic import learn_dynamic as learn_dynamic
    from beliefnet.learn.evaluate import evaluate as evaluate
    from beliefnet.learn.fit import fit as fit
    from beliefnet.learn.folds import cross_validate as cross_validate
    from beliefnet.learn.learner import learn as learn
    from beliefnet.learn.mixture import learn_mixture as learn_mixture
    from beliefnet.learn.rules import Rules as Rules
    from beliefnet.learn.score import score as score
    from beliefnet.learn.strength import arc_strength as arc_strength
    from beliefnet.local.decision_graph import DecisionGraph as DecisionGraph
    from beliefnet.local.gaussian import Gaussian as Gaussian
    from beliefnet.local.noisy import NoisyMax as NoisyMax
    from beliefnet.local.noisy import NoisyOr as NoisyOr
    from beliefnet.local.table import Table as Table
    from beliefnet.models.dynamic import DynamicNetwork as DynamicNetwork
    from beliefnet.models.explanation import Explanation as Explanation
    from beliefnet.models.mixture import Mixture as Mixture
    from beliefnet.models.network import Network as Network
    from beliefnet.models.pictures.scenes import draw as draw
    from beliefnet.models.posterior import Posterior as Posterior

_HOMES = {
    "BeliefnetError": "core.errors",
    "BeliefnetWarning": "core.errors",
    "DecisionGraph": "local.decision_graph",
    "DynamicNetwork": "models.dynamic",
    "Explanation": "models.explanation",
    "Gaussian": "local.gaussian",
    "ImpossibleEvidenceError": "core.errors",
    "InputError": "core.errors",
    "LimitError": "core.errors",
    "Mixture": "models.mixture",
    "Network": "models.network",
    "NoisyMax": "local.noisy",
    "NoisyOr": "local.noisy",
    "Posterior": "models.posterior",
    "Recommender": "apps.recommender",
    "Rules": "learn.rules",
    "Table": "local.table",
    "TableFile": "data.options",
    "arc_strength": "learn.strength",
    "compare": "learn.compare",
    "cross_validate": "learn.folds",
    "decide": "apps.decide",
    "draw": "models.pictures.scenes",
    "evaluate": "learn.evaluate",
    "fit": "learn.fit",
    "learn": "learn.learner",
    "learn_dynamic": "learn.dynamic",
    "learn_mixture": "learn.mixture",
    "mutual_information": "apps.information",
    "why": "apps.why",
    "load_evidence": "formats.files",
    "load": "formats.files",
    "save": "formats.files",
    "score": "learn.score",
    "settings": "core.settings",
}
__all__ = list(_HOMES)

# These sit below the model files, so it is here that they come to take a path for a model.
_TAKING_MODELS = {
    "arc_strength",
    "compare",
    "cross_validate",
    "decide",
    "draw",
    "evaluate",
    "fit",
    "learn",
    "learn_dynamic",
    "learn_mixture",
    "mutual_information",
    "score",
    "why",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        if name in _TAKING_MODELS:
            value = import_module(f"{__name__}.formats.arguments").accepting_paths(value)
        setattr(self, name, value)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the layers `learn` and `draw` must not hide the functions of the same names.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
