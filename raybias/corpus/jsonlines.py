"""Reads JSON Lines as people save it, and keeps each row's file and line for error messages."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raybias.corpus.text_files import read_text
from raybias.errors import InputError

MAX_LINE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Row:
    where: str  # "file:line"
    fields: dict[str, Any]  # keys in lower case; numbers as the text that was typed

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}")

    def get(self, *names: str) -> Any:
        """The first of these fields that is present and not null."""
        return next((self.fields[name] for name in names if self.fields.get(name) is not None), None)

    def optional_text(self, *names: str) -> str | None:
        value = self.get(*names)
        if value is not None and not isinstance(value, str):
            raise self.error(f'"{names[0]}" must be text, not {json.dumps(value)[:60]}')
        return (value or "").strip() or None

    def text(self, *names: str) -> str:
        value = self.optional_text(*names)
        if value is None:
            raise self.missing(names[0])
        return value

    def missing(self, name: str) -> InputError:
        return self.error(f'"{name}" is missing or empty; this line has: {", ".join(self.fields) or "nothing"}')


def read_rows(path: Path) -> Iterator[Row]:
    # Not splitlines(): U+2028 and its kin may stand unescaped inside a JSON string.
    lines = re.split(r"\r\n|\r|\n", read_text(path))
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: is empty")
    for number, line in enumerate(lines, start=1):
        # Files joined with `cat` carry a byte order mark at the start of each part.
        if line := line.lstrip("\ufeff").strip():
            yield _parse(f"{path}:{number}", line)


def _parse(where: str, line: str) -> Row:
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputError(f"{where}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
    if line.startswith("[") or line == "{":
        raise InputError(f"{where}: expected JSON Lines, with one whole object on each line")
    try:
        # Numbers stay as typed (1.10 is not 1.1); NaN is how pandas writes an empty cell.
        value = json.loads(
            line, parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_fields
        )
        json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{where}: broken JSON at column {error.colno}: {error.msg}") from None
    except UnicodeEncodeError:
        raise InputError(f"{where}: holds half of a surrogate pair, which is not a character") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: {error}") from None
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object, found {line[:60]}")
    return Row(where, value)


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = re.sub(r"[\s-]+", "_", key.strip().lower())
        if name in fields:
            raise ValueError(f'"{name}" is given twice')
        fields[name] = _plain(value)
    return fields


def _plain(value: Any) -> Any:
    """Text that looks the same must be the same, or a right answer would fail to match."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).replace("\u00a0", " ")
    return [_plain(item) for item in value] if isinstance(value, list) else value
