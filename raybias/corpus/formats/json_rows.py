"""Reads JSON Lines, a JSON list of objects, or one object that wraps such a list."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from raybias.corpus.formats.row import Columns, Row, fields_of
from raybias.errors import InputError
from raybias.io.text_files import check_length, read_start, read_text, suffix_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines")

# Numbers stay as typed (1.10 is not 1.1); NaN is how pandas writes an empty cell.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=fields_of)
# Files joined with `cat` carry a byte order mark at the start of each part.
_SPACE = re.compile(r"[\s\ufeff]*")
_JSON_START = re.compile(r"\s*(?:[\[{]|\Z)")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class JsonObject(BaseModel):
    """The base of what `json_entries` are parsed into. Null and NaN count as absent, and other fields are ignored."""

    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _without_gaps(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None and not is_nan(value)}


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


class Cursor:
    """A place in a text that only moves on, and knows its line."""

    def __init__(self, path: Path, decoder: json.JSONDecoder = _DECODER, encoding: str | None = None) -> None:
        if suffix_of(path) not in JSON_SUFFIXES and path.is_file() and not _JSON_START.match(read_start(path)):
            kind = f"is a {suffix_of(path)} file" if suffix_of(path) else "has no suffix to name its format"
            raise InputError(f"{path}: {kind}, and does not hold JSON")
        self.path, self.text, self._decoder = path, read_text(path, encoding), decoder
        self.offset, self.line = 0, 1
        self.move(0)

    @property
    def next(self) -> str:
        return self.text[self.offset : self.offset + 1]

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"

    def move(self, to: int) -> None:
        to = _SPACE.match(self.text, to).end()  # type: ignore[union-attr]
        self.line += self.text.count("\n", self.offset, to)
        self.offset = to

    def value(self) -> Any:
        start = self.offset
        try:
            value, end = self._decoder.raw_decode(self.text, start)
            if _SURROGATE.search(self.text, start, end):
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            raise self._broken(error) from None
        except UnicodeEncodeError:
            raise InputError(f"{self.where}: holds half of a surrogate pair, which is not a character") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.where}: {error}") from None
        self.length = end - start
        self.move(end)
        return value

    def _broken(self, error: json.JSONDecodeError) -> InputError:
        # A line that was cut short is found out only on the next.
        if not self.text[error.pos - error.colno + 1 : error.pos].strip() and error.lineno > self.line:
            before = self.text[self.offset : error.pos].rstrip()
            error = json.JSONDecodeError(error.msg, self.text, self.offset + len(before))
        return InputError(f"{self.path}:{error.lineno}: broken JSON at column {error.colno}: {error.msg}")


def json_rows(path: Path, columns: Columns, encoding: str | None = None) -> Iterator[Row]:
    cursor = Cursor(path, encoding=encoding)
    while cursor.next:
        for where, value in _listed(cursor) if cursor.next == "[" else _unwrapped(cursor, columns):
            yield Row(where, value)


def json_entries(path: Path) -> Iterator[Row]:
    """Each object of a JSON or JSON Lines file, or each row of a Parquet file, with names and values untouched."""
    if suffix_of(path) == ".parquet":
        from raybias.corpus.formats.typed_rows import parquet_records

        yield from (Row(f"{path}, row {number}", row) for number, row in enumerate(parquet_records(path), start=1))
        return
    cursor = Cursor(path, json.JSONDecoder(object_pairs_hook=_without_repeats))
    if not cursor.next:
        raise InputError(f"{path}: is empty")
    while cursor.next:
        where, value = cursor.where, cursor.value()
        if isinstance(value, list):
            yield from (Row(f"{where}, item {number}", item) for number, item in enumerate(value, start=1))
        else:
            yield Row(where, value)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields and fields[key] != value:
            raise ValueError(f'"{key}" is given twice')
        fields[key] = value
    return fields


def _listed(cursor: Cursor) -> Iterator[tuple[str, Any]]:
    cursor.move(cursor.offset + 1)
    while cursor.next != "]":
        where, value = cursor.where, cursor.value()
        check_length(where, cursor.length)
        yield where, value
        if cursor.next == ",":
            cursor.move(cursor.offset + 1)
        elif cursor.next != "]":
            raise InputError(f"{cursor.where}: broken JSON: expected a comma or the end of the list")
    cursor.move(cursor.offset + 1)


def _unwrapped(cursor: Cursor, columns: Columns) -> Iterator[tuple[str, Any]]:
    first, where, value = cursor.line == 1, cursor.where, cursor.value()
    lists = {}
    if first and isinstance(value, dict) and not columns.found_in(value):
        lists = {k: v for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
        lists = {key: rows for key, rows in lists.items() if columns.found_in(rows[0])}
    if not lists:
        check_length(where, cursor.length)
        yield where, value
    for key, rows in lists.items():
        for number, row in enumerate(rows, start=1):
            where = f'{cursor.path}, item {number} of "{key}"'
            check_length(where, len(json.dumps(row, ensure_ascii=False)))
            yield where, row
