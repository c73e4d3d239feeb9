"""Reads a PDF, whose headings, paragraphs, tables and code show only in how its lines are set."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from statistics import median

import pypdfium2

from raybias.documents.blocks import SENTENCE_END, Block, ProseFile, Reason
from raybias.documents.lines import starts_item
from raybias.documents.outline import CONTENTS
from raybias.documents.pdf.hyphens import Hyphens
from raybias.documents.pdf.layout import UNFINISHED, Line, body_lines, body_size, names_rows, text_of
from raybias.documents.pdf.text import Piece, page_pieces
from raybias.documents.table_rows import Cell, row_blocks
from raybias.errors import InputError
from raybias.io.text_files import read_bytes

_LARGER = 1.12  # than the body, for a heading
_BETWEEN_CELLS = 1.2  # of the font's size
_BULLET = re.compile("[\u2022\u25e6\u25aa\u25cf\u25cb\u25a0\u2023\u2219\ue000-\uf8ff\ufffd] *")
_NUMBER = re.compile(r"\(?(\d{1,3}(\.\d{1,3})*|[a-zA-Z]|[ivx]{1,4})[.)]|\d{1,2}(\.\d{1,2})+|[-*\u2013]|\[\w+\]")
_LEADER = re.compile(r"(?<![. ]) ?(?:\. ?){5,}+ *(?:[\divx]+,? ?)+$")
_UNNAMED: Reason = "in a font that does not name its letters"


def pdf_blocks(file: ProseFile) -> Iterator[Block]:
    pages = _pages(file)
    body, lines = body_size(pages), []
    for page in body_lines(pages, body, file):
        is_contents = _lists_pages(page, len(pages))
        for line in page:
            is_entry = _LEADER.search(text_of(line)) or (line[1:] and line[-1].text.isdecimal())
            if is_contents and (is_entry or CONTENTS.fullmatch(text_of(line))):
                file.leave_out("in navigation", text_of(line))
            else:
                lines.append(_cells(line))
    return _Typeset.of(lines, body).blocks(lines)


def _pages(file: ProseFile) -> list[list[Piece]]:
    pages, unreadable, blank = [], [], []
    with closing(pypdfium2.PdfDocument(read_bytes(file.path))) as document:
        document.init_forms()
        for number, page in enumerate(document, start=1):
            before = file.left_out[_UNNAMED]
            pages.append(page_pieces(page, number, file))
            if file.left_out[_UNNAMED] > before:
                unreadable.append(number)
            elif not pages[-1] and any(page.get_objects()):
                blank.append(number)
            page.close()
    if not any(pages):
        cause = "its fonts do not say what their letters are" if unreadable else "holds no text, as a scan does not"
        raise InputError(f"{file.path}: {cause}; run OCR on it first")
    for numbers, what in ((blank, "no text; a scanned page needs OCR"), (unreadable, f"text {_UNNAMED}; OCR reads it")):
        if numbers:
            file.note(
                f"{file.path}: page(s) {', '.join(map(str, numbers[:20]))}{', ...' * (len(numbers) > 20)} hold {what}"
            )
    return pages


def _lists_pages(lines: list[Line], pages: int) -> bool:
    """A table of contents or an index has dots that lead to page numbers. A price list has them too."""
    numbers = [
        int(n) for line in lines if (found := _LEADER.search(text_of(line))) for n in re.findall(r"\d+", found[0])
    ]
    if any(CONTENTS.fullmatch(text_of(line)) for line in lines):  # then the dots may be missing, or the pages
        numbers = numbers or [int(line[-1].text) for line in lines if line[1:] and line[-1].text.isdecimal()]
        if pages > 1 and numbers[1:] and numbers == sorted(numbers):
            return True
    return bool(numbers) and max(numbers) <= pages


def _cells(line: Line) -> Line:
    """Joins the pieces that only a wide space, or a hanging bullet or number, sets apart."""
    cells = line[:1]
    for piece in line[1:]:
        last = cells[-1]
        hangs = len(cells) == 1 and (
            _BULLET.fullmatch(last.text)
            or (_NUMBER.fullmatch(last.text) and len(line) == 2 and not piece.text[0].isdigit())
        )
        if hangs or -piece.overlap(last) < _BETWEEN_CELLS * piece.size:
            longer = max(last, piece, key=lambda one: len(one.text))
            cells[-1] = replace(
                longer,
                text=f"{last.text} {piece.text}",
                left=min(last.left, piece.left),
                right=max(last.right, piece.right),
            )
        else:
            cells.append(piece)
    return cells


def _gutter(lines: list[Line]) -> float | None:
    """Between two tables that stand side by side: under the second of two titles, or in a wide gap in the middle."""
    full = [line for line in lines if len(line) == max(map(len, lines))]
    columns = list(zip(*full, strict=True))
    edges = [(min(cell.left for cell in column), max(cell.right for cell in column)) for column in columns]
    gaps = [after[0] - before[1] for before, after in pairwise(edges)]
    steps = [after[0] - before[0] for before, after in pairwise(edges)]
    for n in range(1, len(gaps) - 1):
        starts = (edges[0][0], edges[n + 1][0])
        is_titled = len(lines[0]) == 2 and all(abs(a.left - b) < a.size for a, b in zip(lines[0], starts, strict=True))
        is_wide = all(gaps[n] > 2 * gaps[k] and steps[n] > 1.5 * steps[k] for k in range(len(gaps)) if k != n)
        if full[1:] and names_rows(columns[n + 1]) and (is_titled or (is_wide and 2 * (n + 1) == len(edges))):
            return edges[n + 1][0] - gaps[n] / 2
    return None


@dataclass(frozen=True)
class _Typeset:
    """What is usual in a document, against which a line stands out."""

    size: float
    pitch: float  # from one line to the next, in units of the font's size
    full: float  # a line with fewer characters was not wrapped
    headings: list[float]  # their sizes, from the largest
    typed: bool  # all in a typewriter's font, which then is no sign of code
    hyphens: Hyphens

    @classmethod
    def of(cls, lines: list[Line], size: float) -> "_Typeset":
        firsts = [line[0] for line in lines]
        wrapped = [(a, b) for a, b in pairwise(firsts) if a.size == b.size == size and b.text[:1].islower()]
        pitches = Counter(round((a.y - b.y) / size, 1) for a, b in wrapped if a.page == b.page and a.y > b.y)
        return cls(
            size,
            min(max(pitches, key=lambda pitch: pitches[pitch], default=1.3), 3),
            min(40, 0.7 * median([len(a.text) for a, _ in wrapped] or [60])),
            sorted({piece.size for piece in firsts if piece.size > size * _LARGER}, reverse=True),
            sum(piece.monospaced for piece in firsts) > 0.9 * len(firsts),
            Hyphens(map(text_of, lines)),
        )

    def blocks(self, lines: list[Line]) -> Iterator[Block]:
        start = 0
        while start < len(lines):
            end = self._table_end(lines, start)
            if end > start:
                yield from self._table(lines[start:end])
            else:
                end = start + 1
                while end < len(lines) and self._goes_on(lines, start, end):
                    end += 1
                yield self._block(lines[start:end])
            start = end

    def _is_code(self, line: Line) -> bool:
        return not self.typed and line[0].size <= self.size * _LARGER and all(piece.monospaced for piece in line)

    def _is_next(self, above: Piece, below: Piece, slack: float = 1.25) -> bool:
        return above.page == below.page and 0 < above.y - below.y < slack * self.pitch * max(above.size, below.size)

    def _goes_on(self, lines: list[Line], start: int, number: int) -> bool:
        above, below = lines[number - 1][0], lines[number][0]
        before, text = text_of(lines[number - 1]), text_of(lines[number])
        is_next, turns = self._is_next(above, below), below.page > above.page or below.y > above.y
        if self._is_code(lines[start]):
            return self._is_code(lines[number]) and (turns or self._is_next(above, below, 2.3))
        if abs(above.size - below.size) > 0.11 * above.size and not self._is_code(lines[number]):
            return False
        if above.size > self.size * _LARGER and not self._is_code(lines[number]):
            return is_next and not re.match(r"\d+\.", text)
        if _BULLET.match(text) or starts_item(text, before) or self._table_end(lines, number) > number:
            return False
        is_full, ends = len(before) > self.full, SENTENCE_END.match(before) or before.endswith(":")
        if self._is_code(lines[number]):  # a long name or address may fill a line of a paragraph
            return is_next and is_full and not ends and below.left <= above.left + 1
        if above.bold != below.bold and not text[0].islower() and (above.bold or ends or not is_next):
            return False
        if ends:
            return is_next and len(before) > max(self.full, 0.8 * len(text)) and below.left < above.left + below.size
        if text[0].islower():
            return is_next or is_full or turns
        if is_next and UNFINISHED.search(before) and not before.endswith(","):  # a letter's greeting has a comma
            return True
        return is_full and (is_next or turns)

    def _block(self, lines: list[Line]) -> Block:
        first, place = lines[0][0], f", page {lines[0][0].page}"
        if self._is_code(lines[0]):
            margin = min(line[0].left for line in lines)
            indents = (" " * min(40, round((line[0].left - margin) / (0.6 * first.size))) for line in lines)
            return Block(place, "\n".join(map(str.__add__, indents, map(text_of, lines))), "code")
        text = self.hyphens.joined(map(text_of, lines))
        if bullet := _BULLET.match(text):
            return Block(place, text[bullet.end() :])
        if first.size in self.headings and len(text) < 200 and re.search(r"\w", text):
            return Block(place, text, "heading", self.headings.index(first.size) + 1)
        is_bold = all(piece.bold for line in lines for piece in line) and first.size >= self.size
        if is_bold and len(text) < 80 and not text[0].islower() and not re.search(r"[.,:;!]$", text):
            return Block(place, text, "heading", len(self.headings) + 1)
        return Block(place, text, "numbered" if _NUMBER.fullmatch(text.partition(" ")[0]) else "paragraph", 0, is_bold)

    def _table_end(self, lines: list[Line], start: int) -> int:
        """A table is two or more lines whose gaps line up, and the lines over which their cells wrap."""
        first, end, rows = lines[start], start + 1, 1
        if len(first) < 2 or self._is_code(first):
            return start
        while end < len(lines):
            above, line = lines[end - 1][0], lines[end]
            hits = [[n for n, column in enumerate(first) if cell.overlap(column) > 0] for cell in line]
            hit = [n for own in hits for n in own]
            if any(own[1:] for own in hits) or len(set(hit)) < len(hit) or line[0].size > self.size * _LARGER:
                break
            if hits == [[0]] and SENTENCE_END.match(line[0].text):  # the text goes on below the table
                break
            is_row = (len(line) > 1 and sum(map(bool, hits)) > 1) or len(line) == len(first)
            if not (
                self._is_next(above, line[0], 2.6)
                if is_row
                else abs(above.y - line[0].y) < 1.25 * self.pitch * above.size
            ):
                break
            end, rows = end + 1, rows + is_row
        return end if rows > 1 else start

    def _table(self, lines: list[Line]) -> Iterator[Block]:
        columns = max(lines, key=len)
        if gutter := _gutter(lines):
            sides = ([[p for p in line if (p.left < gutter) == is_left] for line in lines] for is_left in (True, False))
            return chain(*(self.blocks([line for line in side if line]) for side in sides))
        rows: list[list[Line]] = []
        for above, line in pairwise([lines[0], *lines]):
            own = [max(range(len(columns)), key=lambda n: cell.overlap(columns[n])) for cell in line]
            is_close = above[0].y - line[0].y < 1.1 * self.pitch * line[0].size
            wraps = len(line) == 1 or (
                is_close and (0 not in own or (len(line) < len(columns) and line[0].text[0].islower()))
            )
            if not rows or not wraps:
                rows.append([[] for _ in columns])
            for n, cell in zip(own, line, strict=True):
                rows[-1][n].append(cell)
        grid = [
            [Cell(self.hyphens.joined(p.text for p in cell), bold=bool(cell) and cell[0].bold) for cell in row]
            for row in rows
        ]
        return row_blocks(grid, [f", page {lines[0][0].page}"] * len(grid))
