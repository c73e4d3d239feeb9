"""Headings and paragraphs, and how they are found in plain text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from raybias.corpus.reading.row import plain
from raybias.corpus.sentences import looks_like_heading, starts_item
from raybias.corpus.words import CJK

_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
_WRAPPED_CJK = re.compile(rf"(?<=[{CJK}\u3001\u3002])\n(?=[{CJK}])")


@dataclass(frozen=True)
class Block:
    place: str  # what follows the file's name to say where it is: ":12", or ", page 3"
    text: str
    level: int = 0  # of a heading, from 1; 0 is a paragraph


def tidied(blocks: Iterable[Block]) -> list[Block]:
    """Each on one line, without those that hold no text."""
    texts = ((block, _INVISIBLE.sub("", _WRAPPED_CJK.sub("", plain(block.text))).split()) for block in blocks)
    return [Block(block.place, " ".join(words), block.level) for block, words in texts if words]


def text_blocks(text: str) -> Iterator[Block]:
    """A heading is underlined, begins with `#`, or is a short line that starts a paragraph and no sentence."""
    numbered = [(f":{number}", line.strip()) for number, line in enumerate(text.split("\n"), start=1)]
    paragraphs = [list(lines) for filled, lines in groupby(numbered, lambda line: bool(line[1])) if filled]
    for number, lines in enumerate(paragraphs, start=1):
        pending: list[tuple[str, str]] = []
        for (place, line), (_, after) in zip(lines, [*lines[1:], ("", "")], strict=True):
            if _is_rule(line):
                continue
            level = _level(line, after, may_be_bare=not pending and (bool(after) or number < len(paragraphs)))
            if pending and (level or starts_item(line, pending[-1][1])):
                yield _joined(pending)
                pending = []
            if level:
                yield Block(place, re.sub(r"^#+ | #+$", "", line), level)
            else:
                pending.append((place, line))
        if pending:
            yield _joined(pending)


def _level(line: str, after: str, may_be_bare: bool) -> int:
    if marks := re.match(r"(#{1,6}) ", line):
        return len(marks[1])
    if _is_rule(after) and len(line) < 100 and not line.endswith("."):
        return 1 if after[0] == "=" else 2
    return 3 if may_be_bare and looks_like_heading(line, after) else 0


def _is_rule(line: str) -> bool:
    return bool(re.fullmatch(r"([=\-~*_])\1{2,}", line))


def _joined(lines: list[tuple[str, str]]) -> Block:
    return Block(lines[0][0], "\n".join(line for _, line in lines))
