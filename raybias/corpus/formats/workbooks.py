"""Reads an xlsx workbook's cells as a spreadsheet shows them."""

import datetime
import re
from collections import defaultdict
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
from raybias.errors import first_few
from raybias.io.text_files import open_archive, reading

_AS_TEXT = "format its column as text, and type it again"
_STRUCK = Unreadable("is struck through; type what holds now, or strike the whole row")

Cell = tuple[int, int]  # its row and column, from 1


def xlsx_rows(path: Path, columns: Columns, note: Callable[[str], None]) -> Iterator[Row]:
    """From every visible sheet that has the header, so one workbook can hold documents and questions."""
    import openpyxl

    with reading(path, "an xlsx workbook"):
        archive = open_archive(path)
        book = openpyxl.load_workbook(archive, read_only=True, data_only=True, rich_text=True)
        stale = _awaits_calculation(ZipFile(archive))
        unread: dict[str, dict[str, list[str]]] = {sheet.title: defaultdict(list) for sheet in book.worksheets}
        sheets = {one.title: list(_sheet_lines(path, one, stale, unread[one.title])) for one in book.worksheets}
    hidden = {sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"}
    headed = [
        title
        for title, lines in sheets.items()
        if title not in hidden and any(columns.found_in(cells) for _, cells in lines[:ROWS_ABOVE_HEADER])
    ]
    for title, lines in sheets.items():
        if lines and title not in (*hidden, *headed):
            refuse_formulas(*lines[0])
    for title in headed or sheets:
        for what, places in unread[title].items():
            note(f'{path}, sheet "{title}": {len(places):,} {what} are not read: {first_few(places)}')
    if not headed:
        first = next((cells for lines in sheets.values() for _, cells in lines), ())
        raise no_header(path, columns, ", ".join(cell for cell in first if isinstance(cell, str)))
    for title, lines in sheets.items():
        if title in headed:
            for row in below_header(lines, columns):
                if not columns.found_in(name for name, cell in row.fields.items() if cell is _STRUCK):
                    yield row
        elif lines:
            why = "is hidden" if title in hidden else f'has no "{columns.needed[0][0]}" column'
            note(f'{path}: sheet "{title}" {why}, and is not read')


def _sheet_lines(path: Path, sheet: Any, stale: bool, unread: dict[str, list[str]]) -> Iterator[Line]:
    """`unread` gains the places of what is hidden or struck."""
    sheet.reset_dimensions()  # some writers state a wrong size, and rows beyond it would be lost
    stored, merged, hidden_rows, hidden_columns = _layout(sheet, stale)
    reaching: dict[int, tuple[int, Any]] = {}  # by column, a merged cell's last row and its value
    for number, row in enumerate(sheet.iter_rows(), start=1):
        cells: dict[int, Any] = {}
        for column, cell in enumerate(row, start=1):
            if cell.value is not None and column in hidden_columns:
                letters = unread["hidden column(s)"]
                letters += {cell.column_letter} - {*letters}
            value, is_struck = _unstruck(stored.get((number, column), cell.value), cell)
            cells[column] = None if column in hidden_columns else _shown(value, cell)
            if is_struck:
                unread["struck cell(s), or their struck parts,"].append(cell.coordinate)
        above = {column: value for column, (last, value) in reaching.items() if number <= last}
        reaching |= {column: (merged[number, column], cells[column]) for column in cells if (number, column) in merged}
        is_filled = any(cell is not None for column, cell in cells.items() if column not in above)
        if is_filled and number in hidden_rows:
            unread["hidden or filtered row(s)"].append(str(number))
        elif is_filled:
            cells |= above
            yield f'{path}, sheet "{sheet.title}", row {number}', [cells.get(n + 1) for n in range(max(cells))]


def _awaits_calculation(archive: ZipFile) -> bool:
    """XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them when it opens the file."""
    parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)


def _layout(sheet: Any, stale: bool) -> tuple[dict[Cell, Any], dict[Cell, int], set[int], set[int]]:
    """What openpyxl 3.1 does not stream: uncomputed formulas and rich text, merged cells, hidden rows and columns."""
    from openpyxl.cell.rich_text import CellRichText
    from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

    found: dict[Cell, Any] = {}
    rows: set[int] = set()
    columns: set[int] = set()
    merged: dict[Cell, int] = {}
    number = 0
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            is_hidden = element.get("hidden") in ("1", "true") or element.get("ht", element.get("width")) == "0"
            if element.tag.endswith("}col") and is_hidden:
                columns.update(range(int(element.attrib["min"]), min(int(element.attrib["max"]), 2**14) + 1))
            if element.tag.endswith("}mergeCell"):
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                merged[top or 1, left or 1] = bottom or 0
            if not element.tag.endswith("}row"):
                continue
            number, column = int(float(element.get("r", number + 1))), 0
            rows.update([number] * is_hidden)
            for cell in element:
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if cell.find("{*}is/{*}r") is not None:
                    found[number, column] = CellRichText.from_tree(cell.find("{*}is"))
                if cell.find("{*}f") is None or cell.find("{*}is") is not None:
                    continue
                value = cell.findtext("{*}v")
                if value is None or (cell.get("t") != "str" and (not value or (stale and value == "0"))):
                    found[number, column] = Uncomputed(
                        f"is a formula with no stored value, in cell {get_column_letter(column)}{number}; "
                        "open the file in a spreadsheet, recalculate it and save it"
                    )
            element.clear()
    return found, merged, rows, columns


def _unstruck(value: Any, cell: Any) -> tuple[Any, bool]:
    """The value without what is struck, and whether any is. A run of text may have its own font."""
    runs = [] if value is None else value if isinstance(value, list) else [value]
    kept = [run for run in runs if not getattr(getattr(run, "font", None) or cell.font, "strike", False)]
    if len(kept) == len(runs):
        return "".join(map(str, runs)) if isinstance(value, list) else value, False
    return re.sub("  +", " ", "".join(map(str, kept))).strip() or _STRUCK, True


def _shown(value: Any, cell: Any) -> str | Unreadable | None:
    """A cell as the spreadsheet shows it. A date is refused, since it seldom looks as it was typed."""
    if isinstance(value, Unreadable):
        return value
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
