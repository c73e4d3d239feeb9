"""Reads a table in any format."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from raybias.corpus.formats.grids import ROWS_ABOVE_HEADER, csv_rows
from raybias.corpus.formats.json_rows import JSON_SUFFIXES, json_rows
from raybias.corpus.formats.row import Columns, NoColumns, Row
from raybias.corpus.formats.typed_rows import HUB, hub_rows, parquet_rows
from raybias.corpus.formats.workbooks import xlsx_rows
from raybias.errors import InputError
from raybias.io.text_files import suffix_of

_NO_INPUT = re.compile(r"(?i)\s*|\W*no ?input\W*")  # as Alpaca's own data spells an empty one
_DELIMITED = (".csv", ".tsv", ".tab")
TABLE_SUFFIXES = (*JSON_SUFFIXES, *_DELIMITED, ".xlsx", ".parquet")
OLD_FORMATS = {".xls": ".xlsx", ".ods": ".xlsx", ".doc": ".docx", ".odt": ".docx", ".rtf": ".docx"}

Source = Path | str  # a file, or a hub dataset


def is_on_hub(source: Source) -> bool:
    return str(source).startswith(HUB)


def read_rows(
    source: Source, columns: Columns, note: Callable[[str], None], encoding: str | None = None
) -> Iterator[Row]:
    rows = hub_rows(str(source)) if is_on_hub(source) else _file_rows(Path(source), columns, note, encoding)
    if not (top := list(islice(rows, ROWS_ABOVE_HEADER))):
        raise NoColumns(f"{source}: is empty")
    if not any(columns.found_in(row.fields) for row in top):
        has = ", ".join(top[0].fields)[:100] or "nothing"
        raise NoColumns(f"{top[0].where}: lacks one of {columns.wanted}; {columns.advice}. It has: {has}")
    for row in chain(top, rows):
        # Alpaca's layout cuts a question in two.
        rest = row.fields.get("input")
        for name in ("instruction", "prompt") if isinstance(rest, str) and not _NO_INPUT.fullmatch(rest) else ():
            if isinstance(row.fields.get(name), str):
                row.fields[name] = f"{row.fields[name].strip()}\n{str(rest).strip()}"
        yield Row(row.where, columns.renamed(row.fields), row.printed) if columns.theirs else row


def _file_rows(path: Path, columns: Columns, note: Callable[[str], None], encoding: str | None) -> Iterator[Row]:
    suffix = suffix_of(path)
    if suffix in OLD_FORMATS:
        raise InputError(f"{path}: {suffix} files cannot be read; save it as {OLD_FORMATS[suffix]}")
    if suffix not in ("", ".txt", *TABLE_SUFFIXES) and path.is_file():
        raise InputError(f"{path}: {suffix} files cannot be read as a table; these can: {', '.join(TABLE_SUFFIXES)}")
    if suffix == ".xlsx":
        return xlsx_rows(path, columns, note)
    if suffix == ".parquet":
        return parquet_rows(path)
    # Excel calls its tab-separated export .txt.
    return csv_rows(path, columns, encoding) if suffix in (*_DELIMITED, ".txt") else json_rows(path, columns, encoding)
