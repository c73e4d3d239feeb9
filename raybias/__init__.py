"""Measure a language model's bias by answer position, and search for the recipe that removes it.

The public interface is the command line, its settings and the stored formats. In Python only the names below, those of
`raybias.recipes` and `raybias.cli.main` are public; every other name may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raybias.errors import InputError, RunError

if TYPE_CHECKING:
    from raybias.analysis.sweep import Sweep, load_sweep
    from raybias.api import run_sweep
    from raybias.integrations.callback import PositionCallback
    from raybias.integrations.collator import Collator
    from raybias.pretrained.reader.reader import Reader
    from raybias.pretrained.reader.spans import Answer
    from raybias.recipes.hooks import *  # noqa: F403
    from raybias.scoring.audit import score
    from raybias.sweep.trial.in_process import InProcessExecutor

_NAMES_IN = {
    "analysis.sweep": "Sweep load_sweep",
    "api": "run_sweep",
    "integrations.callback": "PositionCallback",
    "integrations.collator": "Collator",
    "pretrained.reader.reader": "Reader",
    "pretrained.reader.spans": "Answer",
    "recipes.hooks": "AnswerFormat DocumentText Labels Phase Phases Piece Ragged RecipePart Rules Sentence Stored "
    "TextContext TokenRows TrainedModel TrainingData Visit",
    "scoring.audit": "score",
    "sweep.trial.in_process": "InProcessExecutor",
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
__all__ = [
    "Answer",
    "Collator",
    "InProcessExecutor",
    "InputError",
    "PositionCallback",
    "Reader",
    "RunError",
    "Sweep",
    "load_sweep",
    "run_sweep",
    "score",
]
__all__ += _NAMES_IN["recipes.hooks"].split()


def __getattr__(name: str) -> Any:
    """Imports a name when it is first used, since some need torch and most commands do without it."""
    if name in _MODULE_OF:
        return getattr(import_module(f"raybias.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'raybias' has no attribute {name!r}")
