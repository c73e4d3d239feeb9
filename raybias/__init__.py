"""Measure a language model's bias by answer position, and search for the recipe that removes it.

The public interface is the command line, its settings and the stored formats. In Python only the names below
and `raybias.cli.main` are public; every other name may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raybias.errors import InputError

if TYPE_CHECKING:
    from raybias.tasks.reader.answering import Answer
    from raybias.tasks.reader.api import Reader
    from raybias.tasks.recall.recipes import RecipePart, Visit

__all__ = ["Answer", "InputError", "Reader", "RecipePart", "Visit"]


def __getattr__(name: str) -> Any:
    """The reader imports torch, which most commands do without."""
    if name in __all__:
        module = "reader.api" if name in ("Answer", "Reader") else "recall.recipes"
        return getattr(import_module(f"raybias.tasks.{module}"), name)
    raise AttributeError(f"module 'raybias' has no attribute {name!r}")
