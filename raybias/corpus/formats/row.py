"""One row of any table, which knows its file and line for error messages."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from raybias.errors import InputError
from raybias.io.text_files import plain

_EMPTY = "is missing or empty"

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text cannot be known. It is an error only if its column is used."""

    cause: str


def optional_text(value: Any) -> str | None:
    if isinstance(value, Unreadable):
        raise ValueError(value.cause)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"must be text, not {shown(value)}")
    return (value or "").strip() or None


def text(value: Any) -> str:
    if found := optional_text(value):
        return found
    raise ValueError(_EMPTY)


Text = Annotated[str, BeforeValidator(text)]
OptionalText = Annotated[str | None, BeforeValidator(optional_text)]


@dataclass(slots=True)
class Placed:
    where: str  # "file:line"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")


@dataclass(slots=True)
class Row(Placed):
    fields: dict[str, Any]  # in a table, by `field_name`, with numbers as the text that was typed
    printed: bool = False  # its file has no types, so a list in a cell is there as text

    def __post_init__(self) -> None:
        if not isinstance(self.fields, dict):
            raise self.error(f"expected a JSON object, found {shown(self.fields)}")

    def parse(self, model: type[_Model]) -> _Model:
        try:
            return model.model_validate(self.fields)
        except ValidationError as error:
            problem = error.errors()[0]
        *_, name = (part for part in problem["loc"] if isinstance(part, str) and part.isidentifier())
        cause = str(problem["ctx"]["error"]) if problem["type"] == "value_error" else None
        if isinstance(item := problem["loc"][-1], int):
            raise self.error(f'item {item + 1} of "{name}" {cause or "cannot be " + shown(problem["input"])}')
        if cause == _EMPTY or problem["type"] in ("missing", "too_short"):
            raise self.missing(name)
        raise self.error(f'"{name}" {cause or "cannot be " + shown(problem["input"])}')

    def each(self, name: str, called: str) -> list["Row"]:
        """The objects that a field lists, each with its own place."""
        if not isinstance(items := self.fields.get(name), list):
            raise self.error(f'"{name}" must be a list, not {shown(items)}')
        return [Row(f"{self.where}, {called} {number}", item) for number, item in enumerate(items, start=1)]

    def missing(self, name: str) -> InputError:
        return self.error(f'"{name}" {_EMPTY}; this line has: {", ".join(self.fields) or "nothing"}')


@dataclass(frozen=True)
class Columns:
    """What a table must have, and the user's own names for its columns."""

    needed: tuple[tuple[str, ...], ...]  # one name out of each
    theirs: Mapping[str, str] | None = None  # by our name; None: the command has no --column
    met: set[str] = field(default_factory=set)  # those of our names whose column some file had

    def renamed(self, fields: dict[str, Any]) -> dict[str, Any]:
        present = {ours: name for ours, name in (self.theirs or {}).items() if name in fields}
        if not present:
            return fields
        self.met.update(present)
        outranking = {"answers"} if "answer" in present else set()
        others = {name: value for name, value in fields.items() if name not in {*present.values(), *outranking}}
        return others | {ours: fields[name] for ours, name in present.items()}

    def found_in(self, header: Iterable[Any]) -> bool:
        names = self.renamed({field_name(cell): cell for cell in header if isinstance(cell, str) and len(cell) < 200})
        return all(any(name in names for name in choices) for choices in self.needed)

    @property
    def wanted(self) -> str:
        return " and ".join(f'"{names[0]}"' for names in self.needed)

    @property
    def advice(self) -> str:
        options = " or ".join(f"--column {names[0]}=NAME" for names in self.needed)
        return "rename your columns" + f", or map them with {options}" * (self.theirs is not None)


class NoColumns(InputError):
    """The file holds no table with the columns that are needed."""


def field_name(typed: str) -> str:
    return re.sub(r"[\s-]+", "_", plain(typed).strip(" \t\ufeff").lower())


def fields_of(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = key if key.isascii() and key.isidentifier() and key.islower() else field_name(key)
        if name in fields:
            raise ValueError(f'"{name}" is given twice')
        fields[name] = plain(value)
    return fields


def shown(value: Any) -> str:
    return json.dumps(value, default=str)[:60]
