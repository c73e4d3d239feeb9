"""Measure a language model's bias by answer position, and search for the recipe that removes it.

The public interface is the command line, its settings and the stored formats. In Python only the names below
and `raybias.cli.main` are public; every other name may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raybias.errors import InputError

if TYPE_CHECKING:
    from raybias.reader.answering import Answer
    from raybias.reader.api import Reader
    from raybias.recall.recipes import RecipePart, Visit

__all__ = ["Answer", "InputError", "Reader", "RecipePart", "Visit"]


def __getattr__(name: str) -> Any:
    """The reader imports torch, which most commands do without."""
    if name in __all__:
        return getattr(
            import_module("raybias.reader.api" if name in ("Answer", "Reader") else "raybias.recall.recipes"), name
        )
    raise AttributeError(f"module 'raybias' has no attribute {name!r}")
