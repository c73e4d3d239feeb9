"""Reads a PDF's text, in which a heading is what is set larger than the body."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from raybias.corpus.reading.blocks import Block
from raybias.corpus.sentences import LIST_MARK
from raybias.corpus.text_files import read_bytes, reading
from raybias.errors import InputError

_LARGER = 1.12  # than the body
_MARGIN = 0.08  # of a page's height, at its top and its foot
_ENDS = re.compile(r"[.!?:\u3002][\"')\u201d\u2019]*$")


@dataclass(frozen=True)
class _Box:
    page: int
    text: str
    size: float
    in_margin: bool
    height: float  # above the page's foot


def pdf_blocks(path: Path, note: Callable[[str], None]) -> list[Block]:
    from pdfminer.high_level import extract_pages
    from pdfminer.layout import LAParams

    with reading(path, "a PDF"):
        layouts = extract_pages(io.BytesIO(read_bytes(path)), laparams=LAParams(all_texts=True))
        pages = [list(_boxes(layout, layout, number)) for number, layout in enumerate(layouts, start=1)]
    boxes = [box for page in pages for box in page]
    if not boxes:
        raise InputError(f"{path}: holds no text, as a scan does not; run OCR on it first")
    if unknown := next((box for box in boxes if re.search(r"(\(cid:\d+\) ?){3}", box.text)), None):
        raise InputError(f"{path}, page {unknown.page}: its font does not say what its letters are; run OCR on it")
    if blank := [str(number) for number, page in enumerate(pages, start=1) if not page]:
        note(f"{path}: page(s) {', '.join(blank)} hold no text; a scanned page needs OCR")
    kept = _without_running_heads(pages)
    if len(kept) < len(boxes):
        note(f"{path}: {len(boxes) - len(kept)} page number(s) and running head(s) are left out")
    return _blocks(kept)


def _boxes(item: Any, page: Any, number: int) -> Iterator[_Box]:
    from pdfminer.layout import LTContainer, LTTextBox

    if not isinstance(item, LTTextBox):
        for child in item if isinstance(item, LTContainer) else ():
            yield from _boxes(child, page, number)
        return
    in_margin = item.y1 < page.height * _MARGIN or item.y0 > page.height * (1 - _MARGIN)
    box = None
    for line in item:
        text = "".join(unicodedata.normalize("NFKC", c) if "\ufb00" <= c <= "\ufb06" else c for c in line.get_text())
        sizes = Counter(round(character.size, 1) for character in line if hasattr(character, "size"))
        if not (text := text.strip()):
            continue
        size = sizes.most_common(1)[0][0]
        if box and size == box.size and not LIST_MARK.match(text):
            box = replace(box, text=_run_on(box.text, text))
        else:
            yield from filter(None, [box])
            box = _Box(number, text, size, in_margin, item.y0)
    yield from filter(None, [box])


def _run_on(text: str, more: str) -> str:
    """A hyphen at a line's end stays, since it may belong to the word."""
    return text + ("" if re.search(r"\w-$", text[-2:]) else "\n") + more


def _without_running_heads(pages: list[list[_Box]]) -> list[_Box]:
    def shape(box: _Box) -> str | None:
        return (box.text if _ENDS.search(box.text) else re.sub(r"\d+", "0", box.text)) if box.in_margin else None

    counts = Counter(shape(box) for page in pages for box in page if box.in_margin)
    kept = []
    for page in filter(None, pages):
        outermost = [extreme(box.height for box in page) for extreme in (min, max)]
        for box in page:
            is_number = box.height in outermost and box.text.isdecimal() and len(box.text) < 5
            kept += [] if is_number or counts[shape(box)] >= max(2, len(pages) / 2) else [box]
    return kept


def _blocks(boxes: list[_Box]) -> list[Block]:
    used: Counter[float] = Counter()
    for box in boxes:
        used[box.size] += len(box.text)
    body = max(used, key=lambda size: used[size], default=0)
    larger = sorted((size for size in used if size > body * _LARGER), reverse=True)
    blocks: list[Block] = []
    for box in boxes:
        level = larger.index(box.size) + 1 if box.size in larger and len(box.text) < 200 else 0
        last = blocks[-1] if blocks and not (level or blocks[-1].level) else None
        # A sentence goes on over a page, a column or a wide line spacing.
        if last and not _ENDS.search(last.text) and not LIST_MARK.match(box.text) and len(last.text) > 40:
            blocks[-1] = replace(last, text=_run_on(last.text, box.text))
        else:
            blocks.append(Block(f", page {box.page}", box.text, level))
    return blocks
