"""Gets a PDF page's text from PDFium, as pieces of lines with their place and their type."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from raybias.documents.blocks import LEVEL, LOWERED, RAISED, ProseFile
from raybias.documents.pdf.right_to_left import RIGHT_TO_LEFT, as_read

_GAP = 0.8  # of the font's size: a wider space may lie between two columns
_EDGE = 30  # points
_MONOSPACED = re.compile(r"(?i)mono(?!type)|courier|consol|menlo|tt\d|monl|typewriter|txtt")
_BOLD = re.compile(r"(?i)bold|black|demi|-medi|bx\d|cmb\d")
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


class _Style(NamedTuple):
    size: float
    angle: int  # degrees
    bold: bool
    monospaced: bool
    pale: bool
    invisible: bool


class _Letter(NamedTuple):
    text: str  # with the space before it
    left: float
    right: float
    y: float
    style: _Style
    unnamed: bool  # its font does not say which letter it is


def page_pieces(page: Any, number: int, file: ProseFile) -> list[Piece]:
    letters, (_, foot, _, top) = list(_letters(page)), page.get_bbox()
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


def _letters(page: Any) -> Iterator[_Letter]:
    text_page, box, x, y = page.get_textpage(), pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    raw, styles, space = text_page.raw, {}, ""
    for index in range(text_page.count_chars()):
        code = pdfium.FPDFText_GetUnicode(raw, index)
        text = "-" if code in (2, 0xAD, 0xFFFE) else chr(min(code, 0x10FFFF))  # 2 is a hyphen at a line's end
        unnamed = pdfium.FPDFText_HasUnicodeMapError(raw, index) == 1
        if text == " " or (text.isspace() and not unnamed):
            space = " " if text == " " else space or "\n"
            continue
        source = pdfium.FPDFText_GetTextObject(raw, index)
        if (key := bytes(source)) not in styles:
            styles[key] = _style(raw, index, source)
        style = styles[key]
        pdfium.FPDFText_GetLooseCharBox(raw, index, box)
        pdfium.FPDFText_GetCharOrigin(raw, index, x, y)
        if "0" <= text <= "9" and not style.angle and _is_drawn_raised(text_page, index, y.value, style.size):
            y.value, style = y.value + 0.35 * style.size, style._replace(size=round(0.65 * style.size, 1))
        turned = {90: (box.bottom, box.top, -x.value), 180: (-box.right, -box.left, -y.value)}
        turned[270] = (-box.top, -box.bottom, x.value)
        yield _Letter(space + text, *turned.get(style.angle, (box.left, box.right, y.value)), style, unnamed)
        space = ""


def _is_drawn_raised(text_page: Any, index: int, baseline: float, size: float) -> bool:
    """A font may have raised digits of its own, which the file sets on the line and names as ordinary ones."""
    _, bottom, _, top = text_page.get_charbox(index)
    return baseline + 0.2 * size < bottom < top < baseline + size


def _style(text_page: Any, index: int, source: Any) -> _Style:
    matrix, name, flags = pdfium.FS_MATRIX(), ctypes.create_string_buffer(256), ctypes.c_int()
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    pdfium.FPDFText_GetFontInfo(text_page, index, name, len(name), flags)
    colour = [ctypes.c_uint(0), ctypes.c_uint(0), ctypes.c_uint(0), ctypes.c_uint(255)]
    pdfium.FPDFText_GetFillColor(text_page, index, *colour)
    font, size = name.value.decode("latin-1"), pdfium.FPDFText_GetFontSize(text_page, index)
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    if (size := abs(size) * scale) < 2:  # a bitmap font has a scale of its own
        box = pdfium.FS_RECTF()
        pdfium.FPDFText_GetLooseCharBox(text_page, index, box)
        size = max(size, box.top - box.bottom, 0.1)
    return _Style(
        size=round(size, 1),
        angle=round(math.degrees(math.atan2(matrix.b, matrix.a)) / 5) * 5 % 360,
        bold=bool(_BOLD.search(font)),
        monospaced=bool(_MONOSPACED.search(font)),
        pale=colour[3].value < 200 or 380 < sum(part.value for part in colour[:3]) < 750,
        invisible=pdfium.FPDFTextObj_GetTextRenderMode(source) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE,
    )


def _as_shown(line: list[_Letter]) -> list[_Letter]:
    """From left to right. PDFium's order of Arabic and Hebrew depends on the program that wrote the file."""
    if not RIGHT_TO_LEFT.search(_text(line)):
        return line
    numbered = list(zip(accumulate(len(letter.text) > 1 for letter in line), line, strict=True))  # by word

    def place(letter: _Letter) -> tuple[float, int]:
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


def _runs(letters: Iterator[_Letter]) -> Iterator[list[_Letter]]:
    run: list[_Letter] = []
    right = 0.0
    for letter in letters:
        if run:
            last, size = run[-1], max(letter.style.size, run[-1].style.size)
            same_line = abs(letter.y - last.y) < 0.65 * size and 3 * min(letter.style.size, last.style.size) > size
            shift = abs(letter.left - last.left) + abs(letter.y - last.y)
            if letter.text[-1] == last.text[-1] and 0 < shift < 0.6 * (last.right - last.left):
                continue  # printed twice, to look bold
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


def _not_struck(run: list[_Letter], strokes: dict[int, list[tuple[float, float]]], file: ProseFile) -> list[_Letter]:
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


def _readable(run: list[_Letter], file: ProseFile) -> list[_Letter]:
    """For a letter without a name PDFium gives its code, which in old TeX fonts is its ASCII and in others is not."""
    if not (unnamed := _text([letter for letter in run if letter.unnamed])):
        return run
    if sum("a" <= code <= "z" or code in " .,0123456789" for code in unnamed) > 0.6 * len(unnamed):
        return [one._replace(text=one.text[:-1] + _TEX_CODES.get(one.text[-1], one.text[-1])) for one in run]
    if len(unnamed) > 3:
        file.left_out["in a font that does not name its letters"] += 1 + len(unnamed) // 6
    shown = [one._replace(text=" " * (one.text[0] == " ") + "\ufffd") if one.unnamed else one for one in run]
    return [] if all(letter.unnamed for letter in run) else shown


def _piece(run: list[_Letter], page: int) -> Piece:
    sizes = Counter(letter.style.size for letter in run)
    size = max(size for size, count in sizes.items() if 5 * count >= max(sizes.values()))
    y = Counter(round(letter.y, 1) for letter in run if letter.style.size == size).most_common(1)[0][0]

    def script(letter: _Letter) -> str:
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


def _text(letters: list[_Letter]) -> str:
    return "".join(letter.text for letter in letters)
