"""Users' own recipes: the setting that names them, their files, and building them from those files' text.

The text is what travels to workers on other machines.
"""

import ast
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from raybias.errors import InputError, one_line
from raybias.io.file_record import digest
from raybias.io.storage import typed_path
from raybias.io.text_files import read_text
from raybias.recipes.hooks.part import HOOKS, RecipePart
from raybias.strict import TypedNumber, first_problem

_ONE = re.compile(r"(.+\.py|[\w.]+):([A-Z][A-Za-z0-9_]{0,59})(?:\((.*)\))?")
_BETWEEN = re.compile(r" *\+ *(?=[^()=+]+:[A-Z]\w*(?:\(| *\+|$))")
_FORM = "FILE.py:Class or package.module:Class, with any settings as in Class(size=2), and several joined by +"


@dataclass(frozen=True)
class OwnRecipe:
    place: str  # a file or a module
    name: str  # of its class
    arguments: dict[str, Any]

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{self.place}:{self.name}" + (f"({arguments})" if arguments else "")

    def kind(self, files: Mapping[str, str]) -> type[RecipePart]:
        if self.place not in files:
            raise InputError(
                f"{self.place}: the sweep's settings name this file, but the sweep has no record of its text"
            )
        kind = getattr(_module(self.place, files[self.place]), self.name, None)
        if not (isinstance(kind, type) and issubclass(kind, RecipePart)):
            raise InputError(f"{self.place}: has no class {self.name} that extends raybias.RecipePart")
        if not kind.overrides(*HOOKS):
            raise InputError(f"{self.place}: {self.name} has none of the hooks {', '.join(HOOKS)}, so it does nothing")
        return kind

    def build(self, files: Mapping[str, str]) -> RecipePart:
        kind = self.kind(files)
        types = {name: field.annotation for name, field in kind.model_fields.items()}
        try:
            return kind(**{name: _as_type(value, types.get(name, Any)) for name, value in self.arguments.items()})
        except ValidationError as error:
            raise InputError(f"recipe.custom={self}: {': '.join(first_problem(error))}") from None


def own_recipes(setting: str | None) -> list[OwnRecipe]:
    """Those that `recipe.custom` names."""
    if not setting:
        return []
    texts = _BETWEEN.split(setting)
    # A plus sign may also stand in a file's name.
    matches = [_ONE.fullmatch(text) for text in (texts if all(map(_ONE.fullmatch, texts)) else [setting])]
    recipes = [OwnRecipe(found[1], found[2], _keywords(found[3] or "")) for found in matches if found]
    if not recipes:
        raise ValueError(f"expected {_FORM}")
    if len({recipe.name for recipe in recipes}) < len(recipes):
        raise ValueError("names a class twice")
    return recipes


@contextmanager
def naming_the_line(places: Iterable[str]) -> Iterator[None]:
    """Turns whatever the code in these files raises into an `InputError` with its file and line."""
    places = list(places)
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not places:
            raise
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in places]
        place, line = (frames[-1].filename, frames[-1].lineno) if frames else (places[0], getattr(error, "lineno", 0))
        raise InputError(f"{place}{f':{line}' if line else ''}: {one_line(error)}") from None


@cache
def _module(place: str, source: str) -> ModuleType:
    module = sys.modules.setdefault(f"_recipe_{digest(source)}", ModuleType(f"_recipe_{digest(source)}"))
    try:
        with naming_the_line([place]):
            exec(compile(source, place, "exec"), vars(module))
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(place) else f"{place}: {error}") from None
    return module


def _as_type(value: Any, kind: Any) -> Any:
    """A typed value as its field's type. One that is no such value stays as it is, for validation to refuse."""
    try:
        adapter = TypeAdapter(kind)
    except PydanticUserError:  # a class of the user's own
        return value
    plain = float(value) if isinstance(value, TypedNumber) else value
    with suppress(ValidationError):
        adapter.validate_python(plain, strict=True)
        return plain
    readings = [plain]
    if isinstance(value, bool):  # which must not pass for a number
        readings = [str(value).lower()]
    elif isinstance(value, int | float):
        readings.append(repr(value))
    elif isinstance(value, str):
        with suppress(SyntaxError, ValueError, TypeError):
            readings.append(ast.literal_eval(value))
    for reading in readings:
        with suppress(ValidationError):
            return adapter.validate_python(reading)
    return plain


def _literal(node: ast.expr, source: str) -> Any:
    value = ast.literal_eval(node)
    return TypedNumber(ast.get_source_segment(source, node) or repr(value)) if isinstance(value, float) else value


def _keywords(arguments: str) -> dict[str, Any]:
    with suppress(SyntaxError, ValueError):
        call = ast.parse(text := f"part({arguments})", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            return {str(keyword.arg): _literal(keyword.value, text) for keyword in call.keywords}
    raise ValueError("expected plain values by name, as in Windows(size=2)")


_FILES = (".py", ".txt", ".md")  # a user's text travels to the workers as their code does


def path_of(place: str) -> Path:
    """Of a file, or of a module below the current folder."""
    return typed_path(place if place.endswith(_FILES) else f"{place.replace('.', '/')}.py")


def read_source(place: str) -> str:
    """Of a file, or of a module below the current folder or installed."""
    if place.endswith(_FILES) or path_of(place).is_file():
        return read_text(path_of(place))
    with suppress(ImportError, ValueError):
        if (spec := find_spec(place)) and spec.origin and spec.origin.endswith(".py"):
            return read_text(Path(spec.origin))
    raise InputError(f"recipe.custom: there is no module {place}, and no file {path_of(place)}")
