"""Mends a document's headings in any format: finds those that are only typed, and takes out a table of contents."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from raybias.documents.blocks import Block, ProseFile
from raybias.documents.lines import words

CONTENTS = re.compile(
    r"(?i)(table of )?contents?:?|on this page|inhalt(sverzeichnis)?|sommaire|table des mati\u00e8res|[i\u00ed]ndice"
    r"|(tabla de )?contenidos?|sum\u00e1rio|inhoud(sopgave)?|spis tre\u015bci|inneh\u00e5ll|\u76ee[\u5f55\u6b21]"
    r"|\u0441\u043e\u0434\u0435\u0440\u0436\u0430\u043d\u0438\u0435|\u043e\u0433\u043b\u0430\u0432\u043b\u0435\u043d\u0438\u0435"
)
_PART = r"(?i:section|article|clause|chapter|part|\u00a7) ?(?:\d+|[IVX]+)\b[.:]?"
_NUMBER = rf"(?:{_PART}|\d\d?(?:\.\d\d?)+\.?|\d\d?\.|[IVX]+\.)(?: [-\u2013\u2014])?"
_END = Block("", "", "heading", 1)
_NUMBERED = re.compile(rf"(?P<title>(?P<number>{_NUMBER}) (?P<name>[^\W\d][^.:!?|]{{2,80}}))(?:\.|\. (?P<rest>.+))?")
_LEAST_WORDS = 30  # in a section, on average, as the steps of a list have not


def mended(blocks: list[Block], file: ProseFile) -> list[Block]:
    return list(_with_typed_headings(list(_without_contents(blocks, file))))


def _without_contents(blocks: list[Block], file: ProseFile) -> Iterator[Block]:
    """An entry is a line that comes again further on. The heading goes too, or it would head all that follows."""
    last = {_entry(block): number for number, block in enumerate(blocks) if len(block.text) < 200}
    in_contents = False
    for number, (block, after) in enumerate(pairwise([*blocks, _END])):
        if len(block.text) < 20 and CONTENTS.fullmatch(block.text):
            is_empty = bool(block.level and after.level)
            in_contents = is_empty or last.get(_entry(after), 0) > number + 1 or "of" in block.text.lower()
        else:
            in_contents = in_contents and last.get(_entry(block), 0) > number
        if in_contents:
            file.leave_out("in navigation", block.text)
        else:
            yield block


def _entry(block: Block) -> tuple[str, ...]:
    return tuple(word for word in words(block.text[:200]) if not word[0].isdigit())


def _with_typed_headings(blocks: list[Block]) -> Iterator[Block]:
    """A licence's "2. Basic Permissions.", or bold lines in place of headings, if each heads a good deal of text."""
    pairs = list(enumerate(pairwise([*blocks, _END])))
    found = {n: own for n, pair in pairs if (own := _numbered_heading(*pair))}
    items = Counter(_depth(mark[0]) for block in blocks if (mark := re.match(f"{_NUMBER} ", block.text)))
    titled = Counter(depth for _, depth, _ in found.values())
    found = {n: own for n, own in found.items() if 2 * titled[own[1]] > items[own[1]]}
    if sum(bool(block.level) for block in blocks) < 3:
        found = {n: (block.text, 1, "") for n, (block, after) in pairs if _is_bold_heading(block, after)} | found
    size, is_under = 0, False
    for number, block in enumerate(blocks if found else ()):
        is_under = number in found or (is_under and not block.level)
        size += len(words(block.text)) * is_under
    above = 0
    for number, block in enumerate(blocks):
        above = block.level or above
        if number in found and len(found) > 1 and size > _LEAST_WORDS * len(found):
            title, depth, rest = found[number]
            yield Block(block.place, title, "heading", above + depth)
            yield from [Block(block.place, rest)] if rest else ()
        else:
            yield block


def _numbered_heading(block: Block, after: Block) -> tuple[str, int, str] | None:
    """Its title, how deep its number is, and any text that runs on from it."""
    if block.kind not in ("paragraph", "numbered") or not (own := _NUMBERED.fullmatch(block.text)):
        return None
    name = own["name"].split()
    is_titled = all(word[0].isupper() or len(word) < 5 for word in name) and name[0][0].isupper() and name[-1][2:]
    is_title = is_titled if own["rest"] else not after.level and (is_titled or block.bold)
    return (own["title"], _depth(own["number"]), own["rest"] or "") if is_title and len(name) <= 10 else None


def _depth(number: str) -> int:
    return len(re.findall(r"\d+", number)) or 1


def _is_bold_heading(block: Block, after: Block) -> bool:
    is_line = block.kind == "paragraph" and len(block.text) < 80 and block.text[-1] not in ".,:;!"
    return is_line and block.bold and not after.bold and not after.level
