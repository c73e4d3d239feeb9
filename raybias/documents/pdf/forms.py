"""Sets what was typed, chosen or ticked in a form among the page's own letters."""

import ctypes
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from raybias.documents.blocks import BOXES
from raybias.documents.pdf.letters import Letter, Style
from raybias.documents.pdf.right_to_left import RIGHT_TO_LEFT, as_read

_TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW


class _Field(NamedTuple):
    top: float
    left: float
    right: float
    bottom: float
    text: str


def filled_in(letters: list[Letter], page: Any) -> list[Letter]:
    for field in sorted(_fields(page), key=lambda field: (-round(field.top / 4), field.left)):
        letters = _with_field(letters, field)
    return letters


def _with_field(letters: list[Letter], field: _Field) -> list[Letter]:
    """It takes the place of the blank or the printed box under it, on the line of its label."""

    def is_level(letter: Letter) -> bool:
        return field.bottom - 0.5 * letter.style.size < letter.y < field.top - 0.2 * letter.style.size

    def is_under(letter: Letter) -> bool:
        is_blank = letter.text[-1] in "_.\u2026" or field.text in BOXES
        return is_blank and field.left - 1 < (letter.left + letter.right) / 2 < field.right + 1 and is_level(letter)

    letters = [letter for letter in letters if not is_under(letter)]
    level = [n for n, letter in enumerate(letters) if is_level(letter)]
    before = max((n for n in level if letters[n].left < field.left), key=lambda n: letters[n].left, default=None)
    after = min((n for n in level if letters[n].left >= field.left), key=lambda n: letters[n].left, default=None)
    higher = (n for n, letter in enumerate(letters) if letter.y > field.bottom)
    above = min(higher, key=lambda n: (letters[n].y, -n), default=-1)
    beside = after if before is None else before
    size = letters[above if beside is None else beside].style.size if letters else 10
    y = max(field.bottom + 2, field.top - 1.1 * size) if beside is None else letters[beside].y
    left = letters[before].right if before is not None and letters[before].text[-1] == ":" else field.left
    right = min(field.right - 1.3 * size, left + 0.5 * size * len(field.text))  # apart from the next field of a grid
    if after is not None and (letters[after].left < field.right + 1.5 * size or field.text in BOXES):
        right, own = letters[after].left, letters[after].text[-1]
        letters[after] = letters[after]._replace(text=own if own in ".,;:)" else f" {own}")
    parts = re.findall(r" ?\S", " " + (as_read(field.text) if RIGHT_TO_LEFT.search(field.text) else field.text))
    style, step = Style(size, 0, typed=True), max(1, right - left) / len(parts)
    place = above + 1 if beside is None else beside + (beside == before)
    typed = [Letter(own, left + n * step, left + (n + 1) * step, y, style) for n, own in enumerate(parts)]
    return [*letters[:place], *typed, *letters[place:]]


def _fields(page: Any) -> Iterator[_Field]:
    for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation, box = pdfium.FPDFPage_GetAnnot(page, number), pdfium.FS_RECTF()
        if not pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN and (text := " ".join(_value(annotation, page).split())):
            pdfium.FPDFAnnot_GetRect(annotation, box)
            yield _Field(max(box.top, box.bottom), box.left, box.right, min(box.top, box.bottom), text)
        pdfium.FPDFPage_CloseAnnot(annotation)


def _value(annotation: Any, page: Any) -> str:
    kind, form = pdfium.FPDFAnnot_GetSubtype(annotation), page.formenv
    if kind == pdfium.FPDF_ANNOT_FREETEXT:  # as a form without fields is filled in
        return _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind != pdfium.FPDF_ANNOT_WIDGET or not form:
        return ""
    field = pdfium.FPDFAnnot_GetFormFieldType(form, annotation)
    if field in _TICKED:
        state = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS")
        return BOXES[state != "Off" if state else bool(pdfium.FPDFAnnot_IsChecked(form, annotation))]
    options = range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
    if chosen := [n for n in options if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, n)]:
        return ", ".join(_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, n) for n in chosen)
    is_secret = pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD
    return "" if is_secret else _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    buffer = ctypes.create_string_buffer(size := max(2, getter(*arguments, None, 0)))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
