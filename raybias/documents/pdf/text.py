"""Joins a PDF page's letters into pieces of lines with their place and their type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from typing import Any

import pypdfium2.raw as pdfium

from raybias.documents.blocks import LEVEL, LOWERED, RAISED, ProseFile
from raybias.documents.pdf.forms import filled_in
from raybias.documents.pdf.letters import Letter, shown_letters
from raybias.documents.pdf.right_to_left import RIGHT_TO_LEFT, as_read

_GAP = 0.8  # of the font's size: a wider space may lie between two columns
_EDGE = 30  # points
_PRESENTATION_FORM = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")
_ACCENTS = dict(
    zip("\u00b4\u00a8\u02c6\u02dc\u02c7\u02da\u00b8", "\u0301\u0308\u0302\u0303\u030c\u030a\u0327", strict=True)
)
# What TeX's bitmap fonts have at these codes, which they do not name.
_TEX_CODES = dict(zip("\x0b\x0c\x0d\x0e\x0f\x1b\x1c\x1d\x1e\x1f", ("ff", "fi", "fl", "ffi", "ffl") * 2, strict=True))


@dataclass(frozen=True, slots=True)
class Piece:
    """Text on one baseline, without a wide gap. Points, from the page's lower left as the text is read."""

    page: int
    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool = False
    monospaced: bool = False
    pale: bool = False
    at_the_edge: bool = False  # the page's top or foot, where a browser prints its date and address

    def shares_a_line(self, other: "Piece") -> bool:
        return abs(self.y - other.y) < 0.5 * min(self.size, other.size)

    def overlap(self, other: "Piece") -> float:
        """Across the page. Below zero, it is the gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)


def page_pieces(page: Any, number: int, file: ProseFile) -> list[Piece]:
    letters, (_, foot, _, top) = filled_in(list(shown_letters(page, file)), page), page.get_bbox()
    if RIGHT_TO_LEFT.search(_text(letters)):
        letters = [one for _, line in groupby(letters, lambda one: round(one.y / 4)) for one in _as_shown(list(line))]
    # A scan's recognised text is all invisible, and a landscape table is all turned.
    usual = Counter((letter.style.angle, letter.style.invisible) for letter in letters if letter.style.angle % 90 == 0)
    angle, invisible = max(usual, key=lambda key: usual[key], default=(0, False))
    strokes, pieces = _strokes(page) if not angle else {}, []
    for is_upright, same in groupby(letters, lambda letter: abs(letter.style.angle - angle) < 10):
        if not is_upright:
            file.leave_out("in watermarks and turned text", _text(list(same)))
        for run in _runs(same) if is_upright else ():
            if run[0].style.invisible and not invisible:
                file.leave_out("hidden", _text(run))
            elif kept := _readable(_not_struck(run, strokes, file), file):
                at_the_edge = not angle and not foot + _EDGE < kept[0].y < top - _EDGE
                pieces.append(replace(_piece(kept, number), at_the_edge=at_the_edge))
    return _without_shadows(pieces)


def _as_shown(line: list[Letter]) -> list[Letter]:
    """From left to right. PDFium's order of Arabic and Hebrew depends on the program that wrote the file."""
    if not RIGHT_TO_LEFT.search(_text(line)):
        return line
    numbered = list(zip(accumulate(len(letter.text) > 1 for letter in line), line, strict=True))  # by word

    def place(letter: Letter) -> tuple[float, int]:
        own = letter.text[-1]
        if unicodedata.combining(own):  # a vowel sign follows the letter that it stands on
            bases = (one for one in line if not unicodedata.combining(one.text[-1]))
            return min(
                (one.left + one.right for one in bases), key=lambda x: abs(x - letter.left - letter.right), default=0
            ), 2
        return letter.left + letter.right, own == "\u0644"  # a ligature's letters share a place, and lam is read first

    numbered.sort(key=lambda pair: place(pair[1]))
    shown, right, before = [], numbered[0][1].left, 0
    for word, letter in numbered:
        is_spaced = letter.left - right > letter.style.size * (0.28 if word == before else 0.12)
        shown.append(letter._replace(text=" " * is_spaced + letter.text[-1]))
        right, before = max(right, letter.right), word
    return shown


def _runs(letters: Iterator[Letter]) -> Iterator[list[Letter]]:
    run: list[Letter] = []
    right = 0.0
    for letter in letters:
        if run:
            last, size = run[-1], max(letter.style.size, run[-1].style.size)
            same_line = abs(letter.y - last.y) < 0.65 * size and 3 * min(letter.style.size, last.style.size) > size
            shift = abs(letter.left - last.left) + abs(letter.y - last.y)
            # Printed twice, to look bold. An italic f reaches far over the next, but no letter is this narrow.
            if letter.text[-1] == last.text[-1] and 0 < shift < 0.14 * size and not letter.style.typed:
                continue
            apart = letter.left - right > _GAP * size or letter.left < last.left - 2 * size
            if not same_line or apart or letter.style.invisible != last.style.invisible:
                yield run
                run = []
            elif letter.text[0] == "\n":  # PDFium starts a line at raised or lowered text
                letter = letter._replace(text=" " * (letter.left - last.right > 0.15 * size) + letter.text[1:])
        right = max(right, letter.right) if run else letter.right
        run.append(letter)
    yield from filter(None, [run])


def _strokes(page: Any) -> dict[int, list[tuple[float, float]]]:
    """The left and right ends of level lines, drawn or added as an annotation, by their height."""
    drawn = (path.get_bounds() for path in page.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1))
    found = [(left, right, (bottom + top) / 2) for left, bottom, right, top in drawn if top - bottom <= 2.5]
    for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation, quad = pdfium.FPDFPage_GetAnnot(page, number), pdfium.FS_QUADPOINTSF()
        if pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_STRIKEOUT:
            for part in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
                pdfium.FPDFAnnot_GetAttachmentPoints(annotation, part, quad)
                found.append((min(quad.x1, quad.x3), max(quad.x2, quad.x3), (quad.y1 + quad.y3) / 2))
        pdfium.FPDFPage_CloseAnnot(annotation)
    strokes: dict[int, list[tuple[float, float]]] = {}
    for left, right, y in found:
        strokes.setdefault(round(y), []).append((left, right))
    return strokes


def _not_struck(run: list[Letter], strokes: dict[int, list[tuple[float, float]]], file: ProseFile) -> list[Letter]:
    """A line that strikes text runs through its middle, and no further than the text does."""
    y, size = max((letter.style.size, letter.y) for letter in run)[::-1]
    near = [
        (left, right)
        for height in range(round(y + 0.2 * size), round(y + 0.55 * size) + 1)
        for left, right in strokes.get(height, ())
        if height <= round(y + 0.45 * size) or right - left > 0.9 * size  # and is no bar over one small letter
    ]
    start, end = min(letter.left for letter in run) - size, max(letter.right for letter in run) + size
    through = [(left, right) for left, right in near if start < left and right < end and right - left > 0.4 * size]
    kept, space = [], ""
    for struck, same in groupby(run, lambda one: any(a < (one.left + one.right) / 2 < b for a, b in through)):
        first, *rest = same
        if struck and min(letter.y for letter in (first, *rest)) < y + 0.1 * size:  # and no numerator over its bar
            file.leave_out("struck or deleted", _text([first, *rest]))
            space = first.text[:-1]
        else:
            kept += [first._replace(text=space + first.text), *rest]
    return kept


def _readable(run: list[Letter], file: ProseFile) -> list[Letter]:
    """For a letter without a name PDFium gives its code, which in old TeX fonts is its ASCII and in others is not."""
    if not (unnamed := _text([letter for letter in run if letter.unnamed])):
        return run
    if sum("a" <= code <= "z" or code in " .,0123456789" for code in unnamed) > 0.6 * len(unnamed):
        return [one._replace(text=one.text[:-1] + _TEX_CODES.get(one.text[-1], one.text[-1])) for one in run]
    if len(unnamed) > 3:
        file.left_out["in a font that does not name its letters"] += 1 + len(unnamed) // 6
    shown = [one._replace(text=" " * (one.text[0] == " ") + "\ufffd") if one.unnamed else one for one in run]
    return [] if all(letter.unnamed for letter in run) else shown


def _piece(run: list[Letter], page: int) -> Piece:
    sizes = Counter(letter.style.size for letter in run)
    size = max(size for size, count in sizes.items() if 5 * count >= max(sizes.values()))
    y = Counter(round(letter.y, 1) for letter in run if letter.style.size == size).most_common(1)[0][0]

    def script(letter: Letter) -> str:
        lift = (letter.y - y) / size * (letter.style.size < 0.9 * size)
        return RAISED if lift > 0.2 else LOWERED if lift < -0.1 else ""

    parts = [(mark, _text(list(same))) for mark, same in groupby(run, script)]
    text = "".join(" " * own.startswith(" ") + mark + own.lstrip() + LEVEL if mark else own for mark, own in parts)
    text = as_read(text) if RIGHT_TO_LEFT.search(text) else text
    text = _PRESENTATION_FORM.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text).strip()
    text = re.sub("\ufffd[\ufffd ]*\ufffd", "\ufffd", text)
    # TeX sets an accent, and then its letter below it.
    text = re.sub(
        r"(?<=[^\W\d])([\u00b4\u00a8\u02c6\u02dc\u02c7\u02da\u00b8])([aeiouncz])", lambda a: a[2] + _ACCENTS[a[1]], text
    )
    styles = [letter.style for letter in run]
    return Piece(
        page,
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"),
        min(letter.left for letter in run),
        max(letter.right for letter in run),
        y,
        size,
        bold=all(style.bold for style in styles),
        monospaced=sum(style.monospaced for style in styles) > 0.9 * len(styles),
        pale=all(style.pale for style in styles),
    )


def _without_shadows(pieces: list[Piece]) -> list[Piece]:
    kept = []
    last: dict[str, Piece] = {}
    for piece in pieces:
        twin = last.get(piece.text)
        if not twin or max(abs(twin.left - piece.left), abs(twin.y - piece.y)) > 0.2 * piece.size:
            kept.append(piece)
        last[piece.text] = piece
    return kept


def _text(letters: list[Letter]) -> str:
    return "".join(letter.text for letter in letters)
