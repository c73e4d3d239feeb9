"""Reads JSON Lines, a JSON list of objects, or one object that wraps such a list."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from raybias.corpus.reading.row import Columns, Row, check_length, fields_of
from raybias.corpus.text_files import read_text
from raybias.errors import InputError

# Numbers stay as typed (1.10 is not 1.1); NaN is how pandas writes an empty cell.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=fields_of)
# Files joined with `cat` carry a byte order mark at the start of each part.
_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class Cursor:
    """A place in a text that only moves on, and knows its line."""

    def __init__(self, path: Path, decoder: json.JSONDecoder = _DECODER) -> None:
        self.path, self.text, self._decoder = path, read_text(path), decoder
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


def json_rows(path: Path, columns: Columns) -> Iterator[Row]:
    cursor = Cursor(path)
    while cursor.next:
        for where, value in _listed(cursor) if cursor.next == "[" else _unwrapped(cursor, columns):
            if not isinstance(value, dict):
                raise InputError(f"{where}: expected a JSON object, found {json.dumps(value)[:60]}")
            yield Row(where, value)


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
