"""Gets from PDFium the letters that a page shows, with their places and their type."""

import ctypes
import math
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from raybias.documents.blocks import BLACKED_OUT, ProseFile
from raybias.documents.pdf.picture import Picture

_SMALLEST = 1.5  # points
_DARK = 50  # of 255
_MONOSPACED = re.compile(r"(?i)mono(?!type)|courier|consol|menlo|tt\d|monl|typewriter|txtt")
_BOLD = re.compile(r"(?i)bold|black|demi|-medi|bx\d|cmb\d")


class Style(NamedTuple):
    size: float
    angle: int  # degrees
    bold: bool = False
    monospaced: bool = False
    pale: bool = False
    invisible: bool = False  # by its mode, as a scan's recognised text is
    embedded: bool = False
    typed: bool = False  # into a form


class Letter(NamedTuple):
    text: str  # with the space before it
    left: float
    right: float
    y: float
    style: Style
    unnamed: bool = False  # its font does not say which letter it is


def shown_letters(page: Any, file: ProseFile) -> Iterator[Letter]:
    """A black bar is one letter. A word stays whole if only a little of it is cut off."""
    by_cover = groupby(_letters(page), lambda pair: None if pair[1] is None else pair[1] < _DARK)
    runs = [(is_dark, [letter for letter, _ in same]) for is_dark, same in by_cover]
    for (is_dark, letters), (_, after) in pairwise([*runs, (None, [])]):
        is_word = (letters[0].text[1:] or letters is runs[0][1]) and (not after or not after[0].text[0].isalnum())
        least = 1 if is_word and letters[0].text[-1].isdigit() else 2 if is_word or is_dark else 5
        if is_dark is None or len(letters) < least:
            yield from letters
            continue
        file.leave_out("hidden", "".join(letter.text for letter in letters))
        for _, line in groupby(letters, lambda letter: round(letter.y)) if is_dark else ():
            first, *rest = line
            yield first._replace(text=first.text[:-1] + BLACKED_OUT, right=(rest or [first])[-1].right, unnamed=False)


def _letters(page: Any) -> Iterator[tuple[Letter, int | None]]:
    """Each with the shade that shows in its place, if it is not seen."""
    picture = Picture(page)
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
        box.left = box.left if style.angle else max(box.left, min(x.value, box.right))  # less what it overhangs
        turned = {90: (box.bottom, box.top, -x.value), 180: (-box.right, -box.left, -y.value)}
        turned[270] = (-box.top, -box.bottom, x.value)
        # Whether a font that the file lacks can be drawn depends on the machine.
        is_drawn = (style.embedded or (text < "\u0250" and not unnamed)) and not style.invisible
        cover = 255 if style.size < _SMALLEST else picture.cover(*text_page.get_charbox(index)) if is_drawn else None
        yield Letter(space + text, *turned.get(style.angle, (box.left, box.right, y.value)), style, unnamed), cover
        space = ""


def _is_drawn_raised(text_page: Any, index: int, baseline: float, size: float) -> bool:
    """A font may have raised digits of its own, which the file sets on the line and names as ordinary ones."""
    _, bottom, _, top = text_page.get_charbox(index)
    return baseline + 0.2 * size < bottom < top < baseline + size


def _style(text_page: Any, index: int, source: Any) -> Style:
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
    return Style(
        size=round(size, 1),
        angle=round(math.degrees(math.atan2(matrix.b, matrix.a)) / 5) * 5 % 360,
        bold=bool(_BOLD.search(font)),
        monospaced=bool(_MONOSPACED.search(font)),
        pale=colour[3].value < 200 or 380 < sum(part.value for part in colour[:3]) < 750,
        invisible=pdfium.FPDFTextObj_GetTextRenderMode(source) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE,
        embedded=pdfium.FPDFFont_GetIsEmbedded(pdfium.FPDFTextObj_GetFont(source)) == 1,
    )
