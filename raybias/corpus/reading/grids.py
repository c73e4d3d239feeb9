"""Reads CSV, TSV and xlsx, whose header may stand below a title."""

import ast
import csv
import datetime
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from raybias.corpus.reading.row import MAX_ROW_CHARACTERS, Columns, Row, Unreadable, check_length, fields_of
from raybias.corpus.text_files import open_archive, read_text, reading
from raybias.errors import InputError

_ROWS_ABOVE_HEADER = 50
_AS_TEXT = "format its column as text, and type it again"


class _Uncomputed(Unreadable):
    """A formula whose value is not in the file."""


Line = tuple[str, Sequence[Any]]  # where it is, and its cells


def csv_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The delimiter is the one that makes a header appear, whatever the file's name says."""
    text = read_text(path)
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    top = [match[0] for match in islice(re.finditer(r"[^\n]+", text), _ROWS_ABOVE_HEADER)]
    for line in top:
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                if columns.found_in(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))):
                    return _below_header(_csv_lines(path, text, delimiter, _quoting(text, delimiter)), columns, True)
    raise _no_header(path, columns, top[0] if top else "")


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
        if title not in hidden and any(columns.found_in(cells) for _, cells in lines[:_ROWS_ABOVE_HEADER])
    ]
    for title, lines in sheets.items():
        if lines and title not in (*hidden, *headed):
            _refuse_formulas(*lines[0])
    if not headed:
        first = next((cells for lines in sheets.values() for _, cells in lines), ())
        raise _no_header(path, columns, ", ".join(cell for cell in first if isinstance(cell, str)))
    for title, lines in sheets.items():
        if title in headed:
            yield from _below_header(lines, columns)
        elif lines:
            why = "is hidden" if title in hidden else f'has no "{columns.needed[0][0]}" column'
            note(f'{path}: sheet "{title}" {why}, and is not read')


def _no_header(path: Path, columns: Columns, first: str) -> InputError:
    wanted = " and ".join(f'"{names[0]}"' for names in columns.needed)
    example = f"--column {columns.needed[0][0]}=NAME"
    return InputError(f"{path}:1: no header row names {wanted}; map yours with {example}. It begins: {first[:100]}")


def _below_header(lines: Iterable[Line], columns: Columns, delimited: bool = False) -> Iterator[Row]:
    header: Sequence[Any] = ()
    names: dict[int, str] = {}  # by column
    for where, cells in lines:
        filled = [n for n, cell in enumerate(cells) if cell is not None and (cell != "" and str(cell).strip())]
        if not header:
            header = cells if columns.found_in(cells) else ()
            _refuse_formulas(where, header)
            names = {n: name for n, name in enumerate(header) if _is_name(name)}
        elif filled and list(cells) != list(header):  # joined files repeat their header
            width = 1 + max(names)
            if delimited and filled[-1] >= width:
                raise InputError(f"{where}: has {filled[-1] + 1} cells under a header of {width}; quote its text")
            check_length(where, sum(len(str(cells[n])) for n in filled))
            named = [(name, _listed(cells[n]) if n in filled else None) for n, name in names.items()]
            try:
                yield Row(where, fields_of(named))
            except ValueError as error:
                raise InputError(f"{where}: in its header, {error}") from None


def _refuse_formulas(where: str, header: Sequence[Any]) -> None:
    """A header that cannot be read may name any column."""
    for cell in header:
        if isinstance(cell, _Uncomputed):
            raise InputError(f"{where}: a column's name {cell.cause}")


def _listed(cell: Any) -> Any:
    """pandas writes a list into a cell as Python would print it."""
    if isinstance(cell, str) and cell.startswith(("['", '["')):
        with suppress(ValueError, SyntaxError, RecursionError):
            items = ast.literal_eval(cell)
            if isinstance(items, list) and all(isinstance(item, str) and item.encode() for item in items):
                return items
    return cell


def _is_name(cell: Any) -> bool:
    return isinstance(cell, str) and bool(cell.strip())


def _reader(text: str, delimiter: str, quoting: Any) -> Any:
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)


def _quoting(text: str, delimiter: str) -> Any:
    """Spreadsheets quote a TSV's cells and scripts do not. A script's shows by a cell that goes on after a quote."""
    if delimiter == "\t":
        try:
            for _ in _reader(text, delimiter, csv.QUOTE_MINIMAL):
                pass
        except csv.Error as error:
            if "expected after" in str(error):
                return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _csv_lines(path: Path, text: str, delimiter: str, quoting: Any) -> Iterator[Line]:
    reader, start = _reader(text, delimiter, quoting), 1
    try:
        for cells in reader:
            yield f"{path}:{start}", cells
            start = reader.line_num + 1
    except csv.Error as error:
        cause = "a quote is never closed" if "end of data" in str(error) else str(error)
        raise InputError(f"{path}:{start}: broken CSV: {cause}") from None


def _sheet_lines(path: Path, sheet: Any, stale: bool) -> Iterator[Line]:
    sheet.reset_dimensions()  # some writers state a wrong size, and rows beyond it would be lost
    uncomputed = _uncomputed(sheet, stale)
    for number, row in enumerate(sheet.iter_rows(), start=1):
        cells = [uncomputed.get((number, column)) or _shown(cell) for column, cell in enumerate(row, start=1)]
        if any(cell is not None for cell in cells):
            yield f'{path}, sheet "{sheet.title}", row {number}', cells


def _awaits_calculation(archive: ZipFile) -> bool:
    """XlsxWriter stores 0 for every formula, and asks the spreadsheet to calculate them when it opens the file."""
    parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)


def _uncomputed(sheet: Any, stale: bool) -> dict[tuple[int, int], Unreadable]:
    """The formulas with no stored value, by row and column. openpyxl 3.1 gives them as empty cells."""
    from openpyxl.utils import coordinate_to_tuple, get_column_letter

    found: dict[tuple[int, int], Unreadable] = {}
    number = 0
    with sheet._get_source() as source:
        for row in (element for _, element in iterparse(source) if element.tag.endswith("}row")):
            number, column = int(float(row.get("r", number + 1))), 0
            for cell in row:
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if cell.find("{*}f") is None or cell.find("{*}is") is not None:
                    continue
                value = cell.findtext("{*}v")
                if value is None or (cell.get("t") != "str" and (not value or (stale and value == "0"))):
                    found[number, column] = _Uncomputed(
                        f"is a formula with no stored value, in cell {get_column_letter(column)}{number}; "
                        "open the file in a spreadsheet, recalculate it and save it"
                    )
            row.clear()
    return found


def _shown(cell: Any) -> str | Unreadable | None:
    """A cell as the spreadsheet shows it, where that does not depend on the reader's locale."""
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
    if cell.number_format in ("General", "@"):
        if abs(number) >= 10**15:
            return Unreadable(f"has more digits than a spreadsheet keeps ({value}); {_AS_TEXT}")
        return f"{number:f}"
    form = re.fullmatch(r"(#,##)?(0+)(?:\.(0+))?(%)?", cell.number_format)
    if not form:
        return Unreadable(f"is the number {value} in the format {cell.number_format}; {_AS_TEXT}")
    grouped, digits, decimals, percent = form.groups("")
    number = (number * (100 if percent else 1)).quantize(Decimal(1).scaleb(-len(decimals)), ROUND_HALF_UP)
    whole, point, rest = f"{abs(number):{',' * bool(grouped)}f}".partition(".")
    return f"{'-' * (number < 0)}{whole.zfill(len(digits))}{point}{rest}{percent}"
