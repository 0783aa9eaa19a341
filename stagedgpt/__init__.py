"""A replication of "Arithmetic OOD Failure Unfolds in Stages in Minimal GPTs".

This file is written by hand. It imports each name on first use, so `import stagedgpt` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .addition import Layout, Problems
    from .answer_files import read_answers
    from .decoding import predict
    from .diagnosing import diagnose
    from .diagnosis import Diagnosis
    from .errors import InputError
    from .inside import look_inside
    from .model_files import load_model, save_model
    from .positions import PositionScheme
    from .recipes import ModelConfig, Optimiser, Phase, Recipe
    from .results import Results
    from .studies import load, run, train
    from .study import Study
    from .suites import Suite

__all__ = [
    "Diagnosis",
    "InputError",
    "Layout",
    "ModelConfig",
    "Optimiser",
    "Phase",
    "PositionScheme",
    "Problems",
    "Recipe",
    "Results",
    "Study",
    "Suite",
    "diagnose",
    "load",
    "load_model",
    "look_inside",
    "predict",
    "read_answers",
    "run",
    "save_model",
    "train",
]

_MODULES = {
    "addition": ("Layout", "Problems"),
    "answer_files": ("read_answers",),
    "decoding": ("predict",),
    "diagnosing": ("diagnose",),
    "diagnosis": ("Diagnosis",),
    "errors": ("InputError",),
    "inside": ("look_inside",),
    "model_files": ("load_model", "save_model"),
    "positions": ("PositionScheme",),
    "recipes": ("ModelConfig", "Optimiser", "Phase", "Recipe"),
    "results": ("Results",),
    "studies": ("load", "run", "train"),
    "study": ("Study",),
    "suites": ("Suite",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
