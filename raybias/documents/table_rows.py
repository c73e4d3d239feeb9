"""Writes each row of a document's table as one line that names its columns: `Boat: Ketch | Seats: 6`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from raybias.documents.blocks import Block

_YEAR = re.compile(r"(19|20)\d\d")
# In a table of two columns, these head the second. Any other word may as well be the first of a list of properties.
_COLUMN_NAME = re.compile(
    r"(?i)(\w+ )?(action|address|answer|comments?|contact|date|definition|description|details?|function|location"
    r"|meaning|name|notes?|owner|purpose|responsible|role|status|type|value)"
)


@dataclass(frozen=True, eq=False)
class Cell:
    """A merged cell is the same object at every place that it covers."""

    text: str
    header: bool = False  # the file marks it so
    bold: bool = False


def with_typed_tables(blocks: Iterable[Block]) -> Iterator[Block]:
    """Two or more lines in a row that tabs cut into equally many cells are a table."""
    run: list[tuple[Block, list[str]]] = []
    for block in (*blocks, Block("", "")):
        lines = block.text.split("\n")
        for line in [replace(block, text=text) for text in lines] if all("\t" in text for text in lines) else [block]:
            cells = _typed_cells(line, len(run[0][1]) if run else 0)
            if run and len(cells) != len(run[0][1]):
                grid = [[Cell(text, bold=row.bold) for text in own] for row, own in run]
                yield from row_blocks(grid, [row.place for row, _ in run]) if run[1:] else [run[0][0]]
                run = []
            if cells:
                run.append((line, cells))
            elif line.text:
                yield line


def _typed_cells(line: Block, width: int) -> list[str]:
    """None, if tabs only indent the line or follow a label. Tabs in a row align a cell, unless one is missing."""
    cells = [cell.strip() for cell in line.text.split("\t")]
    filled = [*filter(None, cells)]
    is_item = len(filled) == 2 and re.match(r"(\S{1,3}[.)]|\W|.*:)\t|[\d.]+\t(\S+ ){4}|.{300}", "\t".join(filled))
    if line.kind != "paragraph" or len(filled) < 2 or is_item or "\n" in line.text:
        return []
    has_corner = not width and not cells[0] and not re.search(r"\t\t", line.text)
    return cells if has_corner or (len(filled) < width == len(cells)) else filled


def row_blocks(grid: Sequence[Sequence[Cell]], places: Sequence[str]) -> Iterator[Block]:
    filled = [(row, place) for row, place in zip(grid, places, strict=True) if any(cell.text for cell in row)]
    while filled and _is_title(filled[0][0]):
        row, place = filled.pop(0)
        yield Block(place, row[0].text, "row")
    rows = [row for row, _ in filled]
    depth = _header_depth(rows)
    names = [
        " ".join(cell.text for cell in dict.fromkeys(row[n] for row in rows[:depth] if n < len(row))).strip(" :")
        for n in range(max(map(len, rows), default=0))
    ]
    folds = (n for n in range(2, len(names)) if all(names) and names == names[:n] * (len(names) // n))
    if width := next(folds, 0):  # a long table that is cut in parts, which stand side by side
        for start in range(0, len(names), width):
            part = [[Cell(name, True) for name in names[:width]], *(row[start : start + width] for row in rows[depth:])]
            yield from row_blocks(part, [place for _, place in filled[depth - 1 :]])
        return
    used = set()
    for row, place in filled[depth:]:
        columns: dict[Cell, list[str]] = {}
        for name, cell in zip([""] * len(row) if _is_title(row) else names, row, strict=False):
            if cell.text:
                columns.setdefault(cell, []).append(name)
                used.add(name)
        labels = [", ".join(filter(None, dict.fromkeys(own))) for own in columns.values()]
        cells = (f"{label}: {cell.text}" if label else cell.text for label, cell in zip(labels, columns, strict=True))
        yield Block(place, " | ".join(cells), "row")
    if empty := [name for name in names if name and name not in used]:  # as in a form that is not filled in
        yield Block(filled[0][1], " | ".join(empty), "row")


def _is_title(row: Sequence[Cell]) -> bool:
    return len(row) > 1 and len(set(row)) == 1


def _header_depth(rows: Sequence[Sequence[Cell]]) -> int:
    """How many rows name the columns: those so marked, or else a first row that differs from the rest."""
    if len(rows) < 2:
        return 0
    marked = (all(cell.header or not cell.text for cell in row) and not _is_title(row) for row in rows)
    depth = next((number for number, is_header in enumerate(marked) if not is_header), 1)
    depth = depth or int(_looks_like_header(rows[0], rows[1:]))
    # A header that spans rows has a second tier beside it.
    while 0 < depth < len(rows) - 1 and any(cell.text for cell in set(rows[depth - 1]) & set(rows[depth])):
        depth += 1
    return depth


def _looks_like_header(first: Sequence[Cell], rest: Sequence[Sequence[Cell]]) -> bool:
    if all(cell.bold or not cell.text for cell in first):
        return not all(cell.bold or not cell.text for cell in rest[-1]) or len(rest) > 1
    if first[0].header or first[0].bold or not all(cell.text for cell in first[1:]):
        return False  # its rows have headers, and its columns none
    columns = [[row[n].text for row in rest if n < len(row) and row[n].text] for n in range(len(first))]
    if not all(map(_may_name, first, columns)):
        return False
    if any(cell.text in column and cell not in rest[0] for cell, column in zip(first, columns, strict=True)):
        return False
    return len(first) > 2 or any(map(_holds_numbers, columns)) or bool(_COLUMN_NAME.fullmatch(first[-1].text))


def _may_name(cell: Cell, column: list[str]) -> bool:
    """A few words, or a year or a longer phrase above numbers."""
    if _YEAR.fullmatch(cell.text):
        return _holds_numbers(column) and not any(map(_YEAR.fullmatch, column))
    is_data = re.search(r"^\W*\d|:$|(\w{5}|\s.+\s.+)\.$", cell.text)  # "Part No." is no sentence
    return not is_data and len(cell.text.split()) <= (10 if _holds_numbers(column) else 4)


def _holds_numbers(column: list[str]) -> bool:
    return len(column) > 1 and all(re.match(r"([A-Z]{3})?\W*\d", text) for text in column)
