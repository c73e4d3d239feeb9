"""The form that every reader of prose produces: headings, paragraphs, numbered items, table rows and code."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import regex

from raybias.documents.lines import CJK, words
from raybias.io.text_files import check_length, plain, read_text

Kind = Literal["heading", "paragraph", "numbered", "row", "code"]
Reason = Literal[
    "struck or deleted",
    "hidden",
    "in comments and metadata",
    "in footnotes and their marks",
    "in running heads and page numbers",
    "in watermarks and turned text",
    "in navigation",
    "in the labels of boxes",
    "in speaker notes",
    "in charts and diagrams",
    "in directives that include or generate text",
    "in a font that does not name its letters",
]

# Readers put these around raised and lowered text, whose meaning depends on what stands before it.
RAISED, LOWERED, LEVEL = "\ufdd0", "\ufdd1", "\ufdd2"
BOXES = "\u2610\u2612"  # a tick box, by whether it is ticked
BLACKED_OUT = "\u2588"
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$", regex.REVERSE)
NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,3}(?:[,\u2013-] ?\d{1,3})*|[a-z]|[ivx]{1,5}|[*\u2020\u2021\u00a7]+)[\])]?")
MONOSPACED = re.compile("Courier|Consol|Menlo|Mono$")  # the name of a font in an Office file
NOTION_PATH = re.compile(r" \([^\s()]*[0-9a-f]{32}(?:\.md|\.csv|\?pvs=\d+)\)")  # after a related page's name

_SCRIPT = re.compile(f"([{RAISED}{LOWERED}])([^{RAISED}{LOWERED}{LEVEL}]*){LEVEL}")
_CONTINUED = regex.compile(rf"{LEVEL}(?<=([{RAISED}{LOWERED}])[^{RAISED}{LOWERED}{LEVEL}]*.)\1")  # 1 and 2 of 10^12
_FRACTION = re.compile(rf"{RAISED}(\d+){LEVEL}[/\u2044]{LOWERED}(\d+){LEVEL}")
_ON_THE_LINE = re.compile(r"\d(?:st|nd|rd|th|er|re|ème)|.?(?:[\u00ae\u2122\u00a9\u00b0]|TM)")
_INVISIBLE = re.compile(f"\x1b\\[[0-9;]*[A-Za-z]|[\u00ad\u200b\u2060\ufeff\x00-\x08\x0e-\x1b{RAISED}{LOWERED}{LEVEL}]")
_WRAPPED_CJK = re.compile(rf"(?<=[{CJK}\u3001\u3002\uff0c])\n(?=[{CJK}])")
_PROPERTY = regex.compile(r"\p{Lu}[\w /()-]{0,30}: \S")
_LONG_PARAGRAPH = 10_000  # characters


@dataclass(frozen=True, slots=True)
class Block:
    place: str  # what follows the file's name to say where it is: ":12", or ", page 3"
    text: str  # a numbered item's first word is its number
    kind: Kind = "paragraph"
    level: int = 0  # of a heading, from 1
    bold: bool = False


@dataclass(frozen=True)
class ProseFile:
    """A file that is being read, and the count of the words that its reader leaves out."""

    path: Path
    encoding: str = "utf-8"
    note: Callable[[str], None] = print
    left_out: Counter[Reason] = field(default_factory=Counter)

    def text(self) -> str:
        text = read_text(self.path, self.encoding)
        for number, line in enumerate(text.split("\n"), start=1):  # before a parser spends minutes on it
            check_length(f"{self.path}:{number}", len(line) * (";base64," not in line))  # a picture is no text
        return text

    def leave_out(self, reason: Reason, text: str) -> None:
        if count := len(words(text)):
            self.left_out[reason] += count


def tidied(blocks: Iterable[Block], file: ProseFile) -> Iterator[Block]:
    """The blocks that hold text, each but code on one line."""
    for block in blocks:
        text = plain(_INVISIBLE.sub("", _with_scripts(block.text, file))).replace("\u2011", "-")
        lines = [line.rstrip() for line in text.split("\n")]
        check_length(f"{file.path}{block.place}", max(map(len, lines)))
        if block.kind == "code":
            texts = [textwrap.dedent("\n".join(lines)).strip("\n")]
        else:
            parts = _paragraphs([line.strip() for line in lines])
            texts = [" ".join(_WRAPPED_CJK.sub("", part).split()) for part in parts]
        yield from (replace(block, text=text) for text in texts if text.strip(f"{BOXES}{BLACKED_OUT} "))


def grouped(text: str) -> str:
    """An exponent, an index or a side of a fraction, in brackets unless it is one number or word."""
    return text if re.fullmatch(r"[-+\u2212]?(\d+(\.\d+)?|[^\W\d]+)|\d*[-+\u2212]|.|\([^()]*\)", text) else f"({text})"


def _with_scripts(text: str, file: ProseFile) -> str:
    """Spells a power as 10^4 and an index as x_i. 2nd and H2O stay as people type them."""

    def spelled(script: re.Match[str]) -> str:
        own, before = script[2].strip(), script.string[max(0, script.start() - 1) : script.start()]
        space = " " * script[2][-1:].isspace()
        if not own or _ON_THE_LINE.fullmatch(before + own):
            return script[2]
        if script[1] == LOWERED:
            return (own if own.isdecimal() and (before.isalpha() or before == ")") else f"_{grouped(own)}") + space
        if NOTE_MARK.fullmatch(own) and (own[0] in "[\u2020\u2021" or (before and before in '.,;:!?"\u201d\u3002')):
            file.leave_out("in footnotes and their marks", own)
            return space
        runs_on = script.string[script.end() : script.end() + 1].isalnum() and before.strip() and not space
        return f"^({own})" if runs_on else f"^{grouped(own)}{space}"

    text, found = _FRACTION.sub(r" \1/\2", _CONTINUED.sub("", text)), 1
    while found:  # from the innermost outward
        text, found = _SCRIPT.subn(spelled, text)
    return text


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """Cuts a very long run of lines where a sentence ends. The lines of a list, or of properties, stand alone."""
    start = size = 0
    for end, line in enumerate(lines, start=1):
        size += len(line)
        if end == len(lines) or size > _LONG_PARAGRAPH * (1 if SENTENCE_END.match(line) else 10):
            text = "\n".join(lines[start:end])
            stops = len(regex.findall(r"\p{Sentence_Terminal}(?![\da-zA-Z])", text))
            is_list = end - start > 20 * (stops + 1) or all(map(_PROPERTY.match, filter(None, lines[start:end])))
            yield from lines[start:end] if is_list else [text]
            start, size = end, 0
