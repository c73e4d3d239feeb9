"""Cuts a file of prose into passages, at its headings and then at its paragraphs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from raybias.corpus.records import UNDER, Span
from raybias.corpus.text.sentences import Splitter
from raybias.documents.blocks import Block, Kind
from raybias.documents.lines import words

_BETWEEN_BLOCKS = "\n\n"


@dataclass(frozen=True)
class Passage:
    title: str
    text: str
    place: str
    spans: tuple[Span, ...] | None  # None: it is all paragraphs, which the import's workers cut into sentences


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
        passages += [_passage(title, group, splitter) for group in _groups(pieces, most_words)]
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
    """A block that is too long for one passage, in runs of whole sentences, or of whole lines if it is code."""
    if _size(block.text) <= most_words or block.kind == "row":
        return [block]
    if block.kind == "code":
        pieces = block.text.splitlines(keepends=True)
    else:
        starts = [start for start, _ in _sentences(block, splitter, title)]
        pieces = [block.text[start:end] for start, end in zip_longest(starts, starts[1:])]
    runs = _groups([replace(block, text=piece) for piece in pieces], most_words)
    texts = ["".join(piece.text for piece in run).strip("\n").rstrip() for run in runs]
    later: Kind = "code" if block.kind == "code" else "paragraph"
    return [Block(block.place, text, later if n else block.kind) for n, text in enumerate(texts) if text]


def _sentences(block: Block, splitter: Splitter, title: str) -> list[Span]:
    """A heading, a table's row and code are one sentence each. An item's number belongs to its first sentence."""
    if block.kind not in ("paragraph", "numbered"):
        return [(len(block.text) - len(block.text.lstrip()), len(block.text))]
    skipped = block.text.find(" ") + 1 if block.kind == "numbered" else 0
    spans = [(skipped + start, skipped + end) for start, end in splitter.spans(block.text[skipped:], title)]
    return [(0, spans[0][1]), *spans[1:]]


def _passage(title: str, blocks: list[Block], splitter: Splitter) -> Passage:
    text = _BETWEEN_BLOCKS.join(block.text for block in blocks)
    if all(block.kind == "paragraph" for block in blocks):
        return Passage(title, text, blocks[0].place, None)
    spans, offset = [], 0
    for block in blocks:
        spans += [(offset + start, offset + end) for start, end in _sentences(block, splitter, title)]
        offset += len(block.text) + len(_BETWEEN_BLOCKS)
    return Passage(title, text, blocks[0].place, tuple(spans))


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
