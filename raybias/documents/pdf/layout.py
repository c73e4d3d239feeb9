"""Puts a PDF's pieces of text in reading order, without watermarks, running heads and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby, pairwise, takewhile
from statistics import median

from raybias.documents.blocks import LEVEL, RAISED, SENTENCE_END, ProseFile
from raybias.documents.lines import words
from raybias.documents.pdf.right_to_left import reads_leftward
from raybias.documents.pdf.text import Piece

Line = list[Piece]  # the pieces on one baseline

_PAGE_NUMBER = re.compile(
    r"(?i)[-\u2013\u2014 ]*((?:page|seite|p[aá]gina|strona) )?(\d{1,4}|[ivxl]{1,6})"
    r"( ?(of|von|de|sur|di|van|z|/) ?\d+)?[-\u2013\u2014 ]*"
)
_SUPERIOR = "\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_FROM_SUPERIOR = str.maketrans(_SUPERIOR, "0123456789")
_STAMP = re.compile(r"(?i)(?:(?:draft|confidential|copy|sample|specimen|do not|internal|entwurf|vertraulich) ?)+")
# A line that is cut in mid-sentence. The next may begin with a capital all the same, as German nouns do.
UNFINISHED = re.compile(r"(?:\w[,-]|\b(?:the|of|and|d(?:e[mnrs]|ie|as)|und|mit|vo[mn]|zu[mr]|im|eine?[mnr]?))$")
_FOOTNOTE = re.compile(rf"({RAISED})?[\[(]?(\d{{1,3}}|[*\u2020\u2021\u00a7]+|(?<={RAISED})[a-z])(?!\d|\.\d)")


def body_size(pages: list[list[Piece]]) -> float:
    used: Counter[float] = Counter()
    for piece in chain(*pages):
        used[piece.size] += len(piece.text) // (1 + 2 * piece.monospaced)
    return max(used, key=lambda size: used[size])


def body_lines(pages: list[list[Piece]], body: float, file: ProseFile) -> list[list[Line]]:
    """Each page's."""
    pages = _without_running_heads(_without_watermarks(pages, body, file), body, file)
    lines = [_without_footnotes(_in_reading_order(page), body, file) for page in pages]
    for page, after in pairwise(lines):
        _move_small_print(page, after, body)
    return lines


def _move_small_print(page: list[Line], after: list[Line], body: float) -> None:
    """From amid a sentence that goes on over the page, to the next line that ends one."""
    small = len([*takewhile(lambda line: line[0].size < 0.93 * body and not line[0].monospaced, reversed(page))])
    if (
        0 < small < len(page)
        and after
        and after[0][0].size == body
        and not SENTENCE_END.match(text_of(page[-small - 1]))
    ):
        end = next((n for n, line in enumerate(after, start=1) if SENTENCE_END.match(text_of(line))), 0)
        if end and text_of(after[0])[:1].islower():
            after[end:end] = page[-small:]
            del page[-small:]


def text_of(line: Line) -> str:
    return " ".join(piece.text for piece in line)


def _rows(pieces: list[Piece]) -> list[Line]:
    """Across all columns, from the top down."""
    return [sorted(row, key=lambda piece: piece.left) for row in _lines(sorted(pieces, key=lambda piece: -piece.y))]


def _lines(pieces: list[Piece]) -> list[Line]:
    lines: list[Line] = []
    for piece in pieces:
        if lines and piece.shares_a_line(lines[-1][0]):
            lines[-1].append(piece)
        else:
            lines.append([piece])
    return lines


def _without_watermarks(pages: list[list[Piece]], body: float, file: ProseFile) -> list[list[Piece]]:
    """A level watermark is large, and lies amid other text or is pale on every page. A slanted one is gone by now."""
    repeats = Counter((piece.text, round(piece.y)) for piece in chain(*pages) if piece.pale)

    def is_kept(piece: Piece, page: list[Piece]) -> bool:
        if piece.size < 2 * body or len(piece.text) < 3:
            return True
        under = (p for p in page if p.size < piece.size / 2 and p.overlap(piece) > piece.size)
        everywhere = repeats[piece.text, round(piece.y)] >= max(0.8 * len(pages), 1 + (piece.size <= 3 * body))
        sides = {other.y > piece.y for other in page if other.size == body}
        if (
            everywhere
            or (_STAMP.fullmatch(piece.text) and (piece.pale or piece.text.isupper()))
            or (piece.size > 5 * body and len(sides) == 2)
            or any(0 < other.y - piece.y < 0.6 * piece.size for other in under)
        ):
            file.leave_out("in watermarks and turned text", piece.text)
            return False
        return True

    return [[piece for piece in page if is_kept(piece, page)] for page in pages]


def _without_running_heads(pages: list[list[Piece]], body: float, file: ProseFile) -> list[list[Piece]]:
    """They stand apart at a page's top or foot, at a height where most lines come again on another page."""
    rows = [_rows(page) for page in pages]
    edges = [row for own in rows for row in {id(r): r for r in (*_set_apart(own), *_set_apart(own[::-1]))}.values()]
    seen = Counter(shape for row in edges for shape in _shapes(row))
    everywhere = {id(row) for row in edges if any(seen[shape] == len(pages) > 1 for shape in _shapes(row))}
    edges = [row for row in edges if max(p.size for p in row) < (1.6 if id(row) in everywhere else 1.25) * body]
    again = {id(row) for row in edges if any(seen[shape] > 1 for shape in _shapes(row))}
    all_at = Counter(round(row[0].y) for row in chain(*rows))
    again_at = Counter(round(row[0].y) for row in edges if id(row) in again)
    outermost = {id(row) for own in rows for row in own[:1] + own[-1:]}
    running = set()
    for row in edges:
        y, text = round(row[0].y), text_of(row)
        is_body = row[0].size >= body and SENTENCE_END.match(text) and again_at[y] < max(3, len(pages) / 2)
        # A chapter of one page has its head only once, where the others have theirs.
        in_their_place = id(row) in outermost and again_at[y] > max(2, len(pages) / 4)
        repeats = 2 * again_at[y] > all_at[y] and (id(row) in again or in_their_place)
        number = _PAGE_NUMBER.fullmatch(text) if id(row) in outermost else None
        is_number = number and (number[1] or not number[2].isdecimal() or int(number[2]) <= len(pages))
        in_margin = id(row) in outermost and row[0].at_the_edge and row[0].size < body
        if (repeats and (not is_body or (id(row) in everywhere and id(row) in outermost))) or is_number or in_margin:
            file.leave_out("in running heads and page numbers", text)
            running |= set(row)
    return [[piece for piece in page if piece not in running] for page in pages]


def _set_apart(rows: list[Line]) -> list[Line]:
    """The first few rows, as far as a gap or a change of size follows them."""
    apart = [
        abs(row[0].y - after[0].y) > 1.7 * min(row[0].size, after[0].size) or row[0].size < after[0].size
        for row, after in pairwise(rows[:4])
    ]
    return rows[: max((n for n, is_apart in enumerate(apart, start=1) if is_apart), default=len(rows) == 1)]


def _shapes(row: Line) -> set[tuple[int, str]]:
    """Its text, and the same with each number counted from the page's own, as a page number is."""
    text, y = text_of(row), round(row[0].y)
    if len(row) == 1 and not SENTENCE_END.match(text) and not row[0].bold:  # a title, before its chapter's name
        text = re.sub(r"^(\w+(?: \w+)+) [\u2013\u2014|\u00b7] \D+$", r"\1", text)
    numbers = re.finditer(r"\d{1,5}", text[:200])
    return {(y, text), *((y, f"{text[: n.start()]}#{int(n[0]) - row[0].page}#{text[n.end() :]}") for n in numbers)}


def _in_reading_order(pieces: list[Piece]) -> list[Line]:
    """Column by column where prose stands in columns. Other text that stands side by side keeps its stored order."""
    rows = _rows(pieces)
    for edge, count in Counter(round(piece.left) for piece in pieces if len(words(piece.text)) > 2).most_common(6):
        gutter = edge - 3
        for crossed, same in groupby(rows, lambda row: any(piece.left < gutter < piece.right for piece in row)):  # noqa: B023
            band = [] if crossed or count < 2 else list(same)
            while band and band[-1][0].size > 1.1 * band[len(band) // 2][0].size:  # the heading of what follows
                band.pop()
            lefts = [next(p for p in reversed(row) if p.left < gutter) for row in band if row[0].left < gutter]
            rights = [next(p for p in row if p.left >= gutter) for row in band if row[-1].left >= gutter]
            if _is_prose(lefts) and _is_prose(rights):
                inside, top = set(chain(*band)), band[0][0].y
                sides = [[p for p in pieces if p in inside and (p.left < gutter) == left] for left in (True, False)]
                above, below = ([p for p in pieces if p not in inside and (p.y > top) == up] for up in (True, False))
                parts = [above, *sides[:: -1 if reads_leftward(text_of(rights)) else 1], below]
                return [line for part in parts for line in _in_reading_order(part)]
    lines = _lines(pieces)
    if len(lines) == len(rows) or (_is_grid(rows) and not _stores_two_tables(lines)):
        lines = rows
    return [sorted(line, key=lambda piece: piece.left, reverse=reads_leftward(text_of(line))) for line in lines]


def _stores_two_tables(lines: list[Line]) -> bool:
    """Several rows of cells, and then several more that begin higher up, to the right of them."""
    rows = [sorted(line, key=lambda piece: piece.left) for line in lines if line[1:]]
    for n in range(2, len(rows) - 1):
        lefts, rights = rows[n - 2 : n], rows[n : n + 2]
        is_beside = max(row[-1].right for row in lefts) < min(row[0].left for row in rights)
        goes_down = all(a[0].y > b[0].y and len(a) == len(b) for a, b in (lefts, rights))
        if is_beside and goes_down and rights[0][0].y > lefts[1][0].y and names_rows([row[0] for row in rights]):
            return True
    return False


def names_rows(column: Sequence[Piece]) -> bool:
    """As the first column of a table does, and not one of figures or bullets that a table goes on with."""
    return all(re.search(r"[^\W\d]|\d:\d", cell.text) for cell in column)


def _is_grid(rows: list[Line]) -> bool:
    """A table of short cells, which may be stored column by column, and not one amid columns of prose."""
    sizes = {piece: len(words(piece.text)) for row in rows if row[1:] for piece in row}
    long = [[piece for piece in row if sizes.get(piece, 0) > 2 and not piece.monospaced] for row in rows]
    side_by_side = [row[0] for row in long if row[1:] and sum(map(str.isalpha, row[0].text)) > 20]
    return median(sizes.values() or [0]) < 3 and not (len(side_by_side) > 2 and _is_prose(side_by_side))


def _is_prose(lines: list[Piece]) -> bool:
    """Long lines, many of which go on with the sentence of the line above, as a table's cells do not."""
    if len(lines) < 2 or median(len(words(line.text)) + (len(line.text) > 24) for line in lines) < 4:
        return False
    wrapped = [(a.text, b.text[0]) for a, b in pairwise(lines) if not a.monospaced]
    goes_on = sum(next_.isalpha() and (not next_.isupper() or bool(UNFINISHED.search(a))) for a, next_ in wrapped)
    return goes_on > 0.2 * len(lines)


def _without_footnotes(lines: list[Line], body: float, file: ProseFile) -> list[Line]:
    """A footnote is small, has only small text below it, and opens with a mark that is raised there or above."""
    kept: list[Line] = []
    marks, in_note = [], False
    for line in lines:
        first, text = line[0], text_of(line)
        small = max(piece.size for piece in line) < 0.93 * body
        if small and (mark := _FOOTNOTE.match(text.translate(_FROM_SUPERIOR))):
            called = mark[1] or text[0] in _SUPERIOR or re.match(r"\d+[A-Z][a-z]", text)
            called = called or any(re.search(_call(mark[2]), text_of(other)) for other in kept)
            below = (p for p in chain(*lines) if p.y < first.y and p.overlap(first) > 0 and p.size >= 0.93 * body)
            if called and not any(below):
                marks.append(mark[2])
                in_note = True
        if in_note := in_note and small:
            file.leave_out("in footnotes and their marks", text.replace(LEVEL, " "))
        else:
            kept.append(line)
    for own in marks:
        calls = [
            (line, n, found) for line in kept for n, p in enumerate(line) for found in re.finditer(_call(own), p.text)
        ]
        if calls:  # after a word or a stop, rather than the power in 10^2 or m^2
            line, n, call = max(calls, key=lambda c: bool(re.search(r"(\D{3}|\W)$", c[2].string[: c[2].start()])))
            line[n] = replace(line[n], text=call.string[: call.start()] + call.string[call.end() :])
            file.leave_out("in footnotes and their marks", own)
    return [line for line in kept if text_of(line).strip()]


def _call(mark: str) -> str:
    """The mark as the text has it: set raised, in characters that are raised by themselves, or typed onto a word."""
    typed = re.escape(mark.translate(str.maketrans("0123456789", _SUPERIOR)))
    own = re.escape(mark)
    attached = rf"|(?<=\S){typed}|(?<=[a-z]{{2}}[.,;])(?:{own}|\({own}\))(?!\S)|(?<=\S)\[{own}\](?![\w.\[]\w)"
    return rf" ?{RAISED}[\[(]?{own}[\])]?{LEVEL}" + ("" if mark.isalpha() else attached)
