"""Reads an xlsx workbook's cells as a spreadsheet shows them."""

import datetime
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from raybias.corpus.formats.grids import ROWS_ABOVE_HEADER, Line, Uncomputed, below_header, no_header, refuse_formulas
from raybias.corpus.formats.number_formats import formatted
from raybias.corpus.formats.row import Columns, Row, Unreadable
from raybias.io.text_files import open_archive, reading

_AS_TEXT = "format its column as text, and type it again"

Cell = tuple[int, int]  # its row and column, from 1


def xlsx_rows(path: Path, columns: Columns, note: Callable[[str], None]) -> Iterator[Row]:
    """From every visible sheet that has the header, so one workbook can hold documents and questions."""
    import openpyxl

    with reading(path, "an xlsx workbook"):
        archive = open_archive(path)
        book = openpyxl.load_workbook(archive, read_only=True, data_only=True)
        stale = _awaits_calculation(ZipFile(archive))
        sheets = {sheet.title: list(_sheet_lines(path, sheet, stale)) for sheet in book.worksheets}
    hidden = {sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"}
    headed = [
        title
        for title, lines in sheets.items()
        if title not in hidden and any(columns.found_in(cells) for _, cells in lines[:ROWS_ABOVE_HEADER])
    ]
    for title, lines in sheets.items():
        if lines and title not in (*hidden, *headed):
            refuse_formulas(*lines[0])
    if not headed:
        first = next((cells for lines in sheets.values() for _, cells in lines), ())
        raise no_header(path, columns, ", ".join(cell for cell in first if isinstance(cell, str)))
    for title, lines in sheets.items():
        if title in headed:
            yield from below_header(lines, columns)
        elif lines:
            why = "is hidden" if title in hidden else f'has no "{columns.needed[0][0]}" column'
            note(f'{path}: sheet "{title}" {why}, and is not read')


def _sheet_lines(path: Path, sheet: Any, stale: bool) -> Iterator[Line]:
    sheet.reset_dimensions()  # some writers state a wrong size, and rows beyond it would be lost
    uncomputed, merged = _layout(sheet, stale)
    reaching: dict[int, tuple[int, Any]] = {}  # by column, a merged cell's last row and its value
    for number, row in enumerate(sheet.iter_rows(), start=1):
        cells = {column: uncomputed.get((number, column)) or _shown(cell) for column, cell in enumerate(row, start=1)}
        above = {column: value for column, (last, value) in reaching.items() if number <= last}
        reaching |= {column: (merged[number, column], cells[column]) for column in cells if (number, column) in merged}
        if any(cell is not None for column, cell in cells.items() if column not in above):
            cells |= above
            yield f'{path}, sheet "{sheet.title}", row {number}', [cells.get(n + 1) for n in range(max(cells))]


def _awaits_calculation(archive: ZipFile) -> bool:
    """XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them when it opens the file."""
    parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)


def _layout(sheet: Any, stale: bool) -> tuple[dict[Cell, Unreadable], dict[Cell, int]]:
    """The formulas with no stored value, and the last row of each merged cell. openpyxl 3.1 streams neither."""
    from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

    found: dict[Cell, Unreadable] = {}
    merged: dict[Cell, int] = {}
    number = 0
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                merged[top or 1, left or 1] = bottom or 0
            if not element.tag.endswith("}row"):
                continue
            number, column = int(float(element.get("r", number + 1))), 0
            for cell in element:
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if cell.find("{*}f") is None or cell.find("{*}is") is not None:
                    continue
                value = cell.findtext("{*}v")
                if value is None or (cell.get("t") != "str" and (not value or (stale and value == "0"))):
                    found[number, column] = Uncomputed(
                        f"is a formula with no stored value, in cell {get_column_letter(column)}{number}; "
                        "open the file in a spreadsheet, recalculate it and save it"
                    )
            element.clear()
    return found, merged


def _shown(cell: Any) -> str | Unreadable | None:
    """A cell as the spreadsheet shows it. A date is refused, since it seldom looks as it was typed."""
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds the error {value}")
    if isinstance(value, str):
        return value.replace("_x000D_", "")
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return Unreadable(f"was turned into a date or time ({value}), which has many spellings; {_AS_TEXT}")
    if value is None or isinstance(value, bool):
        return None if value is None else str(value).upper()
    number = Decimal(f"{value:.15g}")
    if abs(number) >= 10**15 and "E+" not in cell.number_format.upper():
        return Unreadable(f"has more digits than a spreadsheet keeps ({value}); {_AS_TEXT}")
    with suppress(ValueError):
        if text := formatted(number, cell.number_format):
            return text
    return Unreadable(f"is the number {value} in the format {cell.number_format}; {_AS_TEXT}")
