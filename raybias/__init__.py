"""Measure a language model's bias by answer position, and search for the recipe that removes it.

The public interface is the command line, its settings and the stored formats. In Python only the names below
and `raybias.cli.main` are public; every other name may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raybias.errors import InputError, RunError

if TYPE_CHECKING:
    from raybias.api import run_sweep
    from raybias.modeling.piece import Piece
    from raybias.scoring.audit import score
    from raybias.sweep.finished import Sweep, load_sweep
    from raybias.sweep.in_process import InProcessExecutor
    from raybias.tasks.reader.answering import Answer
    from raybias.tasks.reader.api import Reader
    from raybias.tasks.recall.hook_arguments import AnswerFormat, DocumentText, Labels, Phase, TextContext, Visit
    from raybias.tasks.recall.recipes.part import RecipePart

__all__ = [
    "Answer",
    "AnswerFormat",
    "DocumentText",
    "InProcessExecutor",
    "InputError",
    "Labels",
    "Phase",
    "Piece",
    "Reader",
    "RecipePart",
    "RunError",
    "Sweep",
    "TextContext",
    "Visit",
    "load_sweep",
    "run_sweep",
    "score",
]

_MODULE_OF = {
    "Answer": "tasks.reader.answering",
    "InProcessExecutor": "sweep.in_process",
    "Reader": "tasks.reader.api",
    "RecipePart": "tasks.recall.recipes.part",
    "Piece": "modeling.piece",
    "Sweep": "sweep.finished",
    **dict.fromkeys(
        ("AnswerFormat", "DocumentText", "Labels", "Phase", "TextContext", "Visit"), "tasks.recall.hook_arguments"
    ),
    "load_sweep": "sweep.finished",
    "run_sweep": "api",
    "score": "scoring.audit",
}


def __getattr__(name: str) -> Any:
    """Imports a name when it is first used, since some need torch and most commands do without it."""
    if name in _MODULE_OF:
        return getattr(import_module(f"raybias.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'raybias' has no attribute {name!r}")
