"""Cuts a document's text into sentences with spaCy, and mends the cuts that a reader would not make."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from raybias.corpus.records import Span
from raybias.corpus.words import CJK, subjects
from raybias.errors import InputError, one_line

LIST_MARK = re.compile(r"[ \t]*(?:[-*+\u2013]\s|[\u2022\u25e6\u25aa\u30fb]\s?|\(?\d{1,2}[.)]\s|\(?[a-z]\)\s)")
_OPENING_MARKS = re.compile(r"(?<=\s)[\"'(\[\u201c\u2018\u00ab\u00bf\u00a1]+$")
# Not inside a quotation that goes on, as in 「はい。」と言った。
_CJK_STOP = re.compile("[\u3002\uff01\uff1f\uff61]++[\u300d\u300f\u201d\u2019\uff09)]*+(?!(?<=\u300d)\u3068)")
_CJK_MARKS = re.compile("[\u3002\uff01\uff1f\uff61][\u300d\u300f\u201d\u2019\uff09)]*\\s*$")
_ALWAYS_GOES_ON = (
    "Adm|Capt|Cmdr|Col|Cpl|Det|Dr|Fr|Gen|Gov|Hon|Insp|Lt|Maj|Mr|Mrs|Ms|Mt|Mx|Pres|Prof|Pvt|Rep|Rev|Sen|Sgt|Supt"
    r"|[Aa]pprox|[Cc]f|[Ii]ncl|[Ee]xcl|vs|viz|e\.g|i\.e|transl|a\.k\.a|z\.B|bzw|ca"
    r"|(?<=[,;] )lit|(?<=\()lit|lit(?=\.\s*['\"])"  # "literally", and not a fire
)
_GOES_ON_WITH_A_NUMBER = "Art|Ch|Eq|Ext|Fig|Figs|No|Nos|Nr|Op|Para|Pt|Ref|Sec|Tel|Vol|c|max|min|p|pp|Sept"
_MAY_END = "al|Assn|Ave|Blvd|Co|Corp|Dept|etc|ft|hr|hrs|Inc|Jr|lb|Ltd|min|oz|Rd|Sr|St|Univ"
_ABBREVIATION = re.compile(
    rf"(?<![\w.'\u2019\u00b0])(?:(?P<always>{_ALWAYS_GOES_ON})\.\s*"
    rf"|(?i:{_GOES_ON_WITH_A_NUMBER})\.\s*(?=\d)"
    rf"|(?:(?i:{_MAY_END})\.|(?:[^\W\d]{{1,2}}\.){{2,}})[\s,;)]*(?=[a-z\d(])"
    r"|(?:(?P<initial>[^\W\d_])\.\s*)+)"
)
# After an initial or an abbreviation, as in "World War I. He", only the next word shows that a sentence has ended.
_OPENER = re.compile(
    r"(?<=\w\.)\s+(?=(?:After|Although|He|Her|His|However|In|It|Its|She|The|Their|Then|There|These|They|This|We) )"
)
_EXCLAIMED_NAME = re.compile(r"[A-Z]\w*[!?][\"')\u201d]*,?\s+(?=[a-z])")
_NEED_A_DICTIONARY = ("ja", "ko", "th", "vi", "zh")  # to find words, which sentences do not need


@dataclass(frozen=True)
class Splitter:
    language: str = "en"
    pipeline: str | None = None  # an installed spaCy pipeline; None: the language's rules, with no download

    @property
    def nlp(self) -> Any:
        return _load(self.language, self.pipeline)

    def spans(self, text: str, title: str) -> tuple[Span, ...]:
        """Spans that cover all of the text but its white space."""
        starts: set[int] = set()
        for start, end in pairwise([0, *_line_breaks(text), len(text)]):
            starts |= {start + offset for offset in self._starts(text[start:end], title)}
        return spans_between(text, starts)

    def _starts(self, text: str, title: str) -> set[int]:
        found = {_with_opening_marks(text, sentence.start_char) for sentence in self.nlp(text).sents}
        if not text.isascii():
            found = {start for start in found if not _CJK_MARKS.search(text, max(0, start - 4), start)}
            found |= {stop.end() for stop in _CJK_STOP.finditer(text)}
        openers = {opener.end() for opener in _OPENER.finditer(text)}
        closed: set[int] = set()  # offsets at which no sentence starts
        for subject in subjects(title):
            for mention in re.finditer(re.escape(subject), text):
                # A title may end in a full stop, and its sentence go on.
                goes_on = text[mention.end() + 1 : mention.end() + 2].islower()
                closed.update(range(mention.start() + 1, mention.end() + 2 * goes_on))
        for short in filter(None, [LIST_MARK.match(text), *_EXCLAIMED_NAME.finditer(text)]):
            closed.update(range(short.start() + 1, short.end() + 1))
        for short in _ABBREVIATION.finditer(text):
            if not (short["initial"] or "A").islower():
                closed.update(
                    range(short.start() + 1, short.end() + bool(short["always"] or short.end() not in openers))
                )
        return {0} | ((found | openers) - closed)


def spans_between(text: str, starts: set[int]) -> tuple[Span, ...]:
    spans = []
    for start, end in pairwise([*sorted(starts), len(text)]):
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return tuple(spans)


def starts_item(line: str, before: str) -> bool:
    """A wrapped sentence too may have its last number at the start of a line."""
    mark = LIST_MARK.match(line)
    wrapped = (
        mark and re.match(r"\s*(?!1\.)\d+\.", line) and before.rpartition(" ")[2] in {*_JOINING_WORDS, "was", "were"}
    )
    return bool(mark and not wrapped)


def looks_like_heading(line: str, after: str) -> bool:
    """Too short to have been wrapped, and neither a whole sentence nor the start of one that the next line ends."""
    short = len(line) < (20 if re.search(f"[{CJK}]", line) else 50) and len(line.split()) <= 8
    unfinished = not re.search("[.!?:;,\u3002\uff01\uff1f\u3001][\"')\u201d\u300d]*$", line)
    last = line.rpartition(" ")[2]
    dangling = after and (after[0].islower() or last in _JOINING_WORDS)
    return short and unfinished and not dangling and not line[0].islower() and not re.match(r"[-*+\u2022]", line)


_JOINING_WORDS = {"a", "an", "and", "as", "at", "by", "for", "from", "in", "is", "of", "on", "or", "the", "to", "with"}


def _line_breaks(text: str) -> Iterator[int]:
    """The starts of the lines that begin a sentence whatever stands before them. A wrapped line does not."""
    lines = text.split("\n")
    offset, fresh = 0, True  # `fresh`: the line before begins a paragraph or a sentence
    for raw, following in pairwise(lines):
        offset += len(raw) + 1
        line, after = raw.strip(), following.strip()
        heading = line.startswith("#") or (fresh and line and looks_like_heading(line, after))
        breaks = bool(not line or heading or after.startswith("#") or starts_item(following, line))
        if breaks:
            yield offset
        fresh = breaks or line.endswith((".", "!", "?", "\u3002"))


def _with_opening_marks(text: str, start: int) -> int:
    """spaCy 3.8's sentencizer leaves an opening quote or bracket with the sentence before."""
    marks = _OPENING_MARKS.search(text, max(0, start - 4), start)
    return marks.start() if marks else start


@cache
def _load(language: str, pipeline: str | None) -> Any:
    import spacy

    try:
        nlp = spacy.load(pipeline) if pipeline else spacy.blank("xx" if language in _NEED_A_DICTIONARY else language)
    except (OSError, ImportError, ValueError) as error:
        if pipeline:
            raise InputError(f"--pipeline {pipeline}: is not installed: python -m spacy download {pipeline}") from None
        cause = "" if "E048" in str(error) else f" ({one_line(error)})"
        raise InputError(f"--language {language}: expected a code that spaCy knows, such as en or de{cause}") from None
    if not {"parser", "senter", "sentencizer"} & set(nlp.pipe_names):
        nlp.add_pipe("sentencizer")
    return nlp
