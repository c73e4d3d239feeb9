"""The files that hold users' own recipes. Their text is what travels to workers on other machines."""

import hashlib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from raybias.errors import InputError
from raybias.io.storage import typed_path
from raybias.io.text_files import read_text


def path_of(place: str) -> Path:
    """Of a file, or of a module below the current folder."""
    return typed_path(place if place.endswith(".py") else f"{place.replace('.', '/')}.py")


def read_source(place: str) -> str:
    """Of a file, or of a module below the current folder or installed."""
    if place.endswith(".py") or path_of(place).is_file():
        return read_text(path_of(place))
    with suppress(ImportError, ValueError):
        if (spec := find_spec(place)) and spec.origin and spec.origin.endswith(".py"):
            return read_text(Path(spec.origin))
    raise InputError(f"recipe.custom: there is no module {place}, and no file {path_of(place)}")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
