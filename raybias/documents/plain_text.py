"""Finds the headings, lists and tables of plain text, and reads a wiki's table of properties."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from raybias.documents.blocks import NOTION_PATH, Block, ProseFile
from raybias.documents.lines import looks_like_heading, starts_item
from raybias.documents.table_rows import Cell, row_blocks, with_typed_tables

Line = tuple[str, str]  # its place, and its text
_FRAME = re.compile(r"(?m)^ *([*#])\1{9,} *\n(?: *\1.*\1 *\n)+")  # of stars, around a notice


def text_blocks(file: ProseFile) -> Iterator[Block]:
    """A heading is underlined, begins with `#`, or is a short line that starts a paragraph and no sentence."""
    text = _FRAME.sub(lambda frame: re.sub(r"(?m)^[ \t]*\S|\S *$", "", frame[0]), file.text())
    numbered = [(f":{number}", line) for number, line in enumerate(text.split("\n"), start=1)]
    paragraphs = [list(lines) for filled, lines in groupby(numbered, lambda line: bool(line[1].strip())) if filled]
    for number, lines in enumerate(paragraphs, start=1):
        typed = with_typed_tables(Block(*line) for line in lines)
        for is_table, run in groupby(typed, lambda block: block.kind == "row"):
            own = list(run)
            yield from own if is_table else _prose([(b.place, b.text) for b in own], number == len(paragraphs))


def database_blocks(file: ProseFile) -> Iterator[Block]:
    """The CSV that Notion writes for a database, whose rows are facts and not documents."""
    rows = csv.reader(io.StringIO(NOTION_PATH.sub("", file.text())))
    found = [([Cell(cell.strip(), not n) for cell in row], f":{rows.line_num}") for n, row in enumerate(rows)]
    return row_blocks([row for row, _ in found], [place for _, place in found])


def _prose(lines: list[Line], is_last: bool) -> Iterator[Block]:
    lines = [(place, line.strip()) for place, line in lines]
    pending: list[Line] = []
    for (place, line), (_, after) in pairwise([*lines, ("", "")]):
        if _is_rule(line):
            continue
        level = _level(line, after, may_be_bare=not pending and (bool(after) or not is_last))
        if pending and (level or starts_item(line, pending[-1][1])):
            yield _joined(pending)
            pending = []
        if level:
            yield Block(place, re.sub(r"^#+ | #+$", "", line), "heading", level)
        else:
            pending.append((place, line))
    if pending:
        yield _joined(pending)


def _level(line: str, after: str, may_be_bare: bool) -> int:
    if marks := re.match(r"(#{1,6}) ", line):
        return len(marks[1])
    if _is_rule(after) and len(line) < 100 and not line.endswith("."):
        return 1 if after[0] == "=" else 2
    is_capitals = line.isupper() and len(line) < 80 and line[-1].isalpha() and not after
    return 3 if may_be_bare and (is_capitals or looks_like_heading(line, after)) else 0


def _is_rule(line: str) -> bool:
    return bool(re.fullmatch(r"([=\-~*_])\1{2,}", line))


def _joined(lines: list[Line]) -> Block:
    return Block(lines[0][0], "\n".join(line for _, line in lines))
