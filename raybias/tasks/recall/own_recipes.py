"""Builds a user's own recipe from the text of its file, which is how it reaches workers on other machines."""

import ast
import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from raybias.corpus.text_files import read_text
from raybias.errors import InputError, one_line
from raybias.io.storage import typed_path
from raybias.strict import first_problem
from raybias.tasks.recall.recipes import RecipePart
from raybias.tasks.recall.settings import own_recipe


def read_source(place: str) -> str:
    """Of a file, or of a module below the current folder or installed."""
    if place.endswith(".py"):
        return read_text(typed_path(place))
    if (path := Path(f"{place.replace('.', '/')}.py")).is_file():
        return read_text(path)
    with suppress(ImportError, ValueError):
        if (spec := find_spec(place)) and spec.origin and spec.origin.endswith(".py"):
            return read_text(Path(spec.origin))
    raise InputError(f"recipe.custom: there is no module {place}, and no file {path}")


def digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:16]


@cache
def build_part(setting: str, source: str) -> RecipePart:
    place, name, arguments = own_recipe(setting)
    module = sys.modules.setdefault(f"_recipe_{digest(source)}", ModuleType(f"_recipe_{digest(source)}"))
    with blaming(setting):
        exec(compile(source, place, "exec"), vars(module))
    kind = getattr(module, name, None)
    if not (isinstance(kind, type) and issubclass(kind, RecipePart)):
        raise InputError(f"{place}: has no class {name} that extends raybias.RecipePart")
    if kind.passages is RecipePart.passages and kind.corrupt is RecipePart.corrupt:
        raise InputError(f"{place}: {name} defines neither `passages` nor `corrupt`, so it would train as AR does")
    try:
        return kind(**_keywords(setting, arguments))
    except ValidationError as error:
        raise InputError(f"recipe.custom={setting}: {': '.join(first_problem(error))}") from None


@contextmanager
def blaming(setting: str) -> Iterator[None]:
    """Words whatever the user's code raises, with its line."""
    place = own_recipe(setting)[0]
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == place]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        raise InputError(f"{place}{f':{line}' if line else ''}: {one_line(error)}") from None


def _keywords(setting: str, arguments: str) -> dict[str, object]:
    with suppress(SyntaxError, ValueError):
        call = ast.parse(f"part({arguments})", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    raise InputError(f"recipe.custom={setting}: expected plain values by name, as in Windows(size=2)")
