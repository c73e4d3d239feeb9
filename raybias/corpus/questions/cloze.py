"""Makes a question of a sentence by blanking out a name, a number or its last words. Needs no model."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa

from raybias.corpus.mapper import Mapper, map_documents
from raybias.corpus.questions.rules import first_flaw
from raybias.corpus.records import Document, Span
from raybias.corpus.text.names import names_of
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.words import spaced, subjects
from raybias.documents.lines import CJK, LIST_MARK, words
from raybias.io.storage import Location

GENERATOR = "cloze"
BLANK = "____"
_CLOZES = pa.schema({"question": pa.string(), "answer": pa.string(), "why_none": pa.string()})
_FEWEST_WORDS = 4
_LONGEST_ANSWER = 6  # words
_NUMBER = re.compile(r"(?<![\w.,:-])[$\u20ac\u00a3]?\d+(?:[.,:/-]\d+)*(?:st|nd|rd|th|%)?(?![A-Za-z\d-])")


def clozes(
    splitter: Splitter, documents: Sequence[Document], mapper: Mapper = map, stored: Location | None = None
) -> list[tuple[str, str] | str]:
    """The result of `cloze` for each sentence, in order. `stored` is the corpus that holds the documents, if any."""
    rows = map_documents(mapper, partial(_cloze_table, splitter), documents, stored)
    return [row["why_none"] or (row["question"], row["answer"]) for row in rows]


def _cloze_table(splitter: Splitter, documents: pa.Table) -> pa.Table:
    written = (
        cloze(splitter, document["title"], document["text"][start:end])
        for document in documents.select(["title", "text", "spans"]).to_pylist()
        for start, end in document["spans"]
    )
    rows = [{"why_none": one} if isinstance(one, str) else {"question": one[0], "answer": one[1]} for one in written]
    return pa.Table.from_pylist(rows, _CLOZES)


def cloze(splitter: Splitter, title: str, sentence: str) -> tuple[str, str] | str:
    """A question and its answer, or why there is none."""
    mark = LIST_MARK.match(sentence)
    text = " ".join(sentence[mark.end() if mark else 0 :].split())
    if len(words(text)) < _FEWEST_WORDS:
        return "too short"
    for start, end in _candidates(splitter.nlp(text)):
        answer = text[start:end]
        question = f"{', '.join(subjects(title))}: {text[:start]}{BLANK}{text[end:]}"
        unspaced = re.search(f"[{CJK}]", answer)
        fits = len(words(answer)) <= _LONGEST_ANSWER * (2 if unspaced else 1) and spaced(answer) != spaced(text)
        if fits and not first_flaw(question, answer, text, title):
            return question, answer
    return "with nothing to blank out"


def _candidates(parsed: Any) -> Iterator[Span]:
    """Best first; and the later first, since a sentence's news tends to come after its topic."""
    yield from ((entity.start_char, entity.end_char) for entity in reversed(parsed.ents))
    yield from reversed([number.span() for number in _NUMBER.finditer(parsed.text)])
    yield from (name.span() for name in reversed(names_of(parsed.text)) if not parsed.vocab[name[0]].is_stop)
    yield from _runs(parsed, lambda token: token.like_num and token.lower_ != "one")
    yield from _runs(parsed, lambda token: token.text[0].isalpha() and not token.is_stop, most=2)
    # A script without spaces has no tokens here, but its loan words and compounds stand out.
    yield from reversed([run.span() for run in re.finditer("[\u30a1-\u30ff]{2,}|[\u3400-\u9fff]{2,4}", parsed.text)])


def _runs(parsed: Any, belongs: Any, most: int = _LONGEST_ANSWER) -> list[Span]:
    """Of whole words, from the last. A hyphen or a full stop inside a name does not end it."""
    text, spans = parsed.text, []
    for inside, tokens in groupby(parsed, lambda token: bool(belongs(token))):
        run = list(tokens)[-most:]
        start, end = run[0].idx, run[-1].idx + len(run[-1])
        if inside:
            start -= len(re.search(r"(?:\w+-)*$", text[max(0, start - 60) : start])[0])  # type: ignore[index]
            end += len(re.match(r"(?:-\w+)*", text[end:])[0])  # type: ignore[index]
            spans.append((start, end))
    return spans[::-1]
