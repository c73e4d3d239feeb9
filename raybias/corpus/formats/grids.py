"""Reads CSV and TSV, and finds the header of any grid of cells, which may stand below a title."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from raybias.corpus.formats.row import Columns, NoColumns, Row, Unreadable, fields_of
from raybias.errors import InputError
from raybias.io.text_files import MAX_LINE_CHARACTERS, check_length, read_text

ROWS_ABOVE_HEADER = 50


class Uncomputed(Unreadable):
    """A formula whose value is not in the file."""


Line = tuple[str, Sequence[Any]]  # where it is, and its cells


def csv_rows(path: Path, columns: Columns, encoding: str | None = None) -> Iterator[Row]:
    """The delimiter is the one that makes a header appear, whatever the file's name says."""
    text = read_text(path, encoding)
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    top = [match[0] for match in islice(re.finditer(r"[^\n]+", text), ROWS_ABOVE_HEADER)]
    for line in top:
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                if columns.found_in(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))):
                    return below_header(_csv_lines(path, text, delimiter, _quoting(text, delimiter)), columns, True)
    raise no_header(path, columns, top[0] if top else "")


def no_header(path: Path, columns: Columns, first: str) -> InputError:
    return NoColumns(f"{path}:1: no header row names {columns.wanted}; {columns.advice}. It begins: {first[:100]}")


def below_header(lines: Iterable[Line], columns: Columns, delimited: bool = False) -> Iterator[Row]:
    header: Sequence[Any] = ()
    names: dict[int, str] = {}  # by column
    fresh = False  # no row has followed the header yet
    for where, cells in lines:
        filled = [n for n, cell in enumerate(cells) if cell is not None and (cell != "" and str(cell).strip())]
        if (not header or _restates(cells, header, fresh)) and columns.found_in(cells):
            header, fresh = cells, True
            refuse_formulas(where, header)
            names = {n: name for n, name in enumerate(header) if _is_name(name)}
        elif header and filled:
            fresh = False
            width = 1 + max(names)
            if delimited and filled[-1] >= width:
                raise InputError(f"{where}: has {filled[-1] + 1} cells under a header of {width}; quote its text")
            check_length(where, sum(len(str(cells[n])) for n in filled))
            named = [(name, cells[n] if n in filled else None) for n, name in names.items()]
            try:
                yield Row(where, fields_of(named), printed=True)
            except ValueError as error:
                raise InputError(f"{where}: in its header, {error}") from None


def _restates(cells: Sequence[Any], header: Sequence[Any], fresh: bool) -> bool:
    """Joined files repeat their header, perhaps in another order. A header of two rows shares its merged cells."""
    if fresh and sum(_is_name(cell) and cell == name for cell, name in zip(cells, header, strict=False)) > 1:
        return True
    own, first = ({cell.strip(" \ufeff").lower() for cell in row if _is_name(cell)} for row in (cells, header))
    return own == first


def refuse_formulas(where: str, header: Sequence[Any]) -> None:
    """A header that cannot be read may name any column."""
    for cell in header:
        if isinstance(cell, Uncomputed):
            raise InputError(f"{where}: a column's name {cell.cause}")


def _is_name(cell: Any) -> bool:
    return isinstance(cell, str) and bool(cell.strip())


def _reader(text: str, delimiter: str, quoting: Any) -> Any:
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)


def _quoting(text: str, delimiter: str) -> Any:
    """Spreadsheets quote a TSV's cells and scripts do not.

    A script's file shows by a cell that goes on after a quote, or by quotes that would swallow whole rows.
    """
    if delimiter != "\t" or '"' not in text:
        return csv.QUOTE_MINIMAL
    lines = text.split("\n")
    reader, start = _reader(text, delimiter, csv.QUOTE_MINIMAL), 0
    joined = []  # the lines of each row that has several
    try:
        for _ in reader:
            joined += [lines[start : reader.line_num]] * (reader.line_num > start + 1)
            start = reader.line_num
    except csv.Error as error:
        if "expected after" in str(error):
            return csv.QUOTE_NONE
        joined.append(lines[start:])

    def are_rows(own: list[str]) -> bool:
        filled = [line.strip() for line in own if line.strip()]
        return len(filled) > 1 and all("\t" in line for line in filled)

    return csv.QUOTE_NONE if joined and all(map(are_rows, joined)) else csv.QUOTE_MINIMAL


def _csv_lines(path: Path, text: str, delimiter: str, quoting: Any) -> Iterator[Line]:
    reader, start = _reader(text, delimiter, quoting), 1
    try:
        for cells in reader:
            yield f"{path}:{start}", cells
            start = reader.line_num + 1
    except csv.Error as error:
        cause = "a quote is never closed" if "end of data" in str(error) else str(error)
        raise InputError(f"{path}:{start}: broken CSV: {cause}") from None
