"""Cuts a document's text into sentences with spaCy."""

import re
from functools import cache
from itertools import pairwise
from typing import Any

from raybias.corpus.records import Span

_OPENING_MARKS = re.compile(r"(?<=\s)[\"'(\[\u201c\u2018\u00ab\u00bf\u00a1]+$")


def sentence_spans(text: str, title: str) -> tuple[Span, ...]:
    """Spans that cover all of the text but its white space. None starts inside a mention of the title."""
    mentions = [match.span() for match in re.finditer(re.escape(short_title(title)), text)]
    starts = {0}
    for sentence in _sentencizer()(text).sents:
        start = _with_opening_marks(text, sentence.start_char)
        # A title may end in a full stop, and its sentence go on.
        goes_on = text[start : start + 1].islower()
        if not any(first < start < last + 2 * goes_on for first, last in mentions):
            starts.add(start)
    spans = []
    for start, end in pairwise([*sorted(starts), len(text)]):
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return tuple(spans)


def short_title(title: str) -> str:
    """The title as running text writes it: `Rustin (film)` is `Rustin`."""
    return re.sub(r"\s\([^()]*\)$", "", title)


def _with_opening_marks(text: str, start: int) -> int:
    """spaCy 3.8's sentencizer leaves an opening quote or bracket with the sentence before."""
    marks = _OPENING_MARKS.search(text, max(0, start - 4), start)
    return marks.start() if marks else start


@cache
def _sentencizer() -> Any:
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer")
    return pipeline
