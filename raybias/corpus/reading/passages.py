"""Cuts a file of prose into passages, at its headings and then at its paragraphs."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from raybias.corpus.reading.blocks import Block, text_blocks, tidied
from raybias.corpus.reading.markup import docx_blocks, html_blocks, markdown_blocks
from raybias.corpus.reading.pdf import pdf_blocks
from raybias.corpus.reading.row import check_length
from raybias.corpus.records import UNDER
from raybias.corpus.sentences import Splitter
from raybias.corpus.text_files import read_text, suffix_of
from raybias.corpus.words import words
from raybias.errors import InputError

MAX_PROSE_BYTES = 200 * 1024**2
PROSE_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".docx", ".pdf")


@dataclass(frozen=True)
class Passage:
    title: str
    text: str
    place: str


def read_blocks(path: Path, note: Callable[[str], None]) -> list[Block]:
    if path.is_file() and path.stat().st_size > MAX_PROSE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_PROSE_BYTES // 1024**2} MiB for a file of prose")
    suffix = suffix_of(path)
    if suffix == ".pdf":
        blocks = pdf_blocks(path, note)
    elif suffix == ".txt":
        blocks = list(text_blocks(read_text(path)))
    else:
        blocks = {".docx": docx_blocks, ".html": html_blocks, ".htm": html_blocks}.get(suffix, markdown_blocks)(path)
    for block in blocks:
        check_length(f"{path}{block.place}", len(block.text))
    return tidied(blocks)


def cut(blocks: list[Block], name: str, most_words: int, splitter: Splitter) -> list[Passage]:
    """A file that fits one passage stays whole. No text is left out: a heading is in a title, or a sentence."""
    if all(block.level for block in blocks):
        blocks = [replace(block, level=0) for block in blocks]
    if sum(_size(block.text) for block in blocks) <= most_words:
        blocks = [*blocks[:1], *(replace(block, level=0) for block in blocks[1:])]
    passages = []
    for headings, paragraphs in _sections(blocks):
        title = UNDER.join([name, *(heading for heading in headings if words(heading) != words(Path(name).name))])
        pieces = [piece for block in paragraphs for piece in _within(block, most_words, splitter, title)]
        passages += [Passage(title, _text(group), group[0].place) for group in _groups(pieces, most_words)]
    seen: dict[str, int] = {}
    for number, passage in enumerate(passages):
        seen[passage.title] = turn = seen.get(passage.title, 0) + 1
        if turn > 1:
            passages[number] = replace(passage, title=f"{passage.title} ({turn})")
    return passages


def _size(text: str) -> int:
    return len(words(text))


def _sections(blocks: list[Block]) -> Iterator[tuple[list[str], list[Block]]]:
    above: list[Block] = []
    paragraphs: list[Block] = []
    for block, after in zip_longest(blocks, blocks[1:]):
        heads_something = block.level and after and not 0 < after.level <= block.level
        if block.level and paragraphs and after:
            yield [heading.text for heading in above], paragraphs
            paragraphs = []
        if block.level and after:
            above = [heading for heading in above if heading.level < block.level]
        if heads_something:
            above.append(block)
        elif block.level and after and not above and block is blocks[0]:
            above.append(replace(block, level=0))  # a first line, followed by a heading like it, names the whole
        else:
            paragraphs.append(block)
    if paragraphs:
        yield [heading.text for heading in above], paragraphs


def _within(block: Block, most_words: int, splitter: Splitter, title: str) -> list[Block]:
    """A paragraph that is too long for one passage, in runs of whole sentences."""
    if _size(block.text) <= most_words:
        return [block]
    sentences = [Block(block.place, block.text[start:end]) for start, end in splitter.spans(block.text, title)]
    gap = " " if re.search(r"[.!?] ", block.text) else ""
    return [Block(block.place, gap.join(s.text for s in group)) for group in _groups(sentences, most_words)]


def _groups(blocks: list[Block], most_words: int) -> list[list[Block]]:
    """Of about equal size, so that no passage is a stub."""
    sizes = [_size(block.text) for block in blocks]
    even = sum(sizes) / max(1, math.ceil(sum(sizes) / most_words))
    groups: list[list[Block]] = [[]]
    filled = 0
    for block, size in zip(blocks, sizes, strict=True):
        if filled and (filled + size > most_words or filled >= even):
            groups.append([])
            filled = 0
        groups[-1].append(block)
        filled += size
    return groups


def _text(blocks: list[Block]) -> str:
    return "\n\n".join(block.text for block in blocks)
