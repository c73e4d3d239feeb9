"""One row of any table, which knows its file and line for error messages."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from raybias.errors import InputError

MAX_ROW_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text cannot be known. It is an error only if its column is used."""

    cause: str


@dataclass(slots=True)
class Placed:
    where: str  # "file:line"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")


@dataclass(slots=True)
class Row(Placed):
    fields: dict[str, Any]  # by `field_name`; numbers as the text that was typed

    def get(self, *names: str) -> Any:
        """The first of these fields that is present and not null."""
        for name in names:
            if (value := self.fields.get(name)) is not None:
                return value
        return None

    def optional_text(self, *names: str) -> str | None:
        value = self.get(*names)
        if isinstance(value, Unreadable):
            raise self.error(f'"{names[0]}" {value.cause}')
        if value is not None and not isinstance(value, str):
            raise self.error(f'"{names[0]}" must be text, not {json.dumps(value, default=str)[:60]}')
        return (value or "").strip() or None

    def text(self, *names: str) -> str:
        value = self.optional_text(*names)
        if value is None:
            raise self.missing(names[0])
        return value

    def missing(self, name: str) -> InputError:
        return self.error(f'"{name}" is missing or empty; this line has: {", ".join(self.fields) or "nothing"}')


@dataclass(frozen=True)
class Columns:
    """What a table must have, and the user's own names for its columns."""

    needed: tuple[tuple[str, ...], ...]  # one name out of each
    theirs: Mapping[str, str] = field(default_factory=dict)  # by our name
    met: set[str] = field(default_factory=set)  # those of our names whose column some file had

    def renamed(self, fields: dict[str, Any]) -> dict[str, Any]:
        present = {ours: name for ours, name in self.theirs.items() if name in fields}
        if not present:
            return fields
        self.met.update(present)
        outranking = {"answers"} if "answer" in present else set()
        others = {name: value for name, value in fields.items() if name not in {*present.values(), *outranking}}
        return others | {ours: fields[name] for ours, name in present.items()}

    def found_in(self, header: Iterable[Any]) -> bool:
        names = self.renamed({field_name(cell): cell for cell in header if isinstance(cell, str) and len(cell) < 200})
        return all(any(name in names for name in choices) for choices in self.needed)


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


def plain(value: Any) -> Any:
    """Text that looks the same must be the same, or a right answer would fail to match."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).replace("\u00a0", " ").replace("\r\n", "\n").replace("\r", "\n")
    return [plain(item) for item in value] if isinstance(value, list) else value


def check_length(where: str, characters: int) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise InputError(f"{where}: the line is longer than the limit of {MAX_ROW_CHARACTERS:,} characters")
