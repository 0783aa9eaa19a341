"""A replication of "Arithmetic OOD Failure Unfolds in Stages in Minimal GPTs".

This file is written by hand. It imports each name on first use, so `import stagedgpt` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0.dev0"

if TYPE_CHECKING:
    from .beyond.proof import prove
    from .beyond.rules import LongMultiplication
    from .core import InputError
    from .data import Layout, Problems, Suite
    from .diagnostics.diagnosis import diagnose
    from .diagnostics.result import Diagnosis, side_by_side
    from .inspection.grid import length_grid
    from .inspection.inside import look_inside
    from .inspection.lens import to_transformer_lens
    from .text.examples import Examples
    from .learning.menu import LearnedPointers
    from .learning.pruning import Learning, learn
    from .model import ModelConfig, PositionScheme, predict
    from .networks import Network
    from .operations import Operation
    from .reading.files import read_answers
    from .runs.measures import Share
    from .runs.model_files import load_model, save_model
    from .runs.results import Results
    from .runs.loading import load, published
    from .runs.running import run, train
    from .runs.study import Study
    from .training import Optimiser, Phase, Recipe

__all__ = [
    "Diagnosis",
    "Examples",
    "InputError",
    "Layout",
    "LearnedPointers",
    "Learning",
    "LongMultiplication",
    "ModelConfig",
    "Network",
    "Operation",
    "Optimiser",
    "Phase",
    "PositionScheme",
    "Problems",
    "Recipe",
    "Results",
    "Share",
    "Study",
    "Suite",
    "diagnose",
    "learn",
    "length_grid",
    "load",
    "load_model",
    "look_inside",
    "predict",
    "prove",
    "published",
    "read_answers",
    "run",
    "save_model",
    "side_by_side",
    "to_transformer_lens",
    "train",
]

_MODULES = {
    "beyond.proof": ("prove",),
    "beyond.rules": ("LongMultiplication",),
    "core": ("InputError",),
    "data": ("Layout", "Problems", "Suite"),
    "diagnostics.diagnosis": ("diagnose",),
    "diagnostics.result": ("Diagnosis", "side_by_side"),
    "inspection.grid": ("length_grid",),
    "inspection.inside": ("look_inside",),
    "inspection.lens": ("to_transformer_lens",),
    "text.examples": ("Examples",),
    "model": ("ModelConfig", "PositionScheme", "predict"),
    "learning.menu": ("LearnedPointers",),
    "learning.pruning": ("Learning", "learn"),
    "networks": ("Network",),
    "operations": ("Operation",),
    "reading.files": ("read_answers",),
    "runs.loading": ("load", "published"),
    "runs.measures": ("Share",),
    "runs.model_files": ("load_model", "save_model"),
    "runs.results": ("Results",),
    "runs.running": ("run", "train"),
    "runs.study": ("Study",),
    "training": ("Optimiser", "Phase", "Recipe"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
