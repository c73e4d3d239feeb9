"""Cuts a document's text into sentences by its lines, and by sentencex's rules or a spaCy pipeline."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import regex

from raybias.corpus.records import Span
from raybias.corpus.text.stops import mended
from raybias.corpus.text.words import subjects
from raybias.documents.lines import LIST_MARK, ends_in_stop, looks_like_heading, starts_item
from raybias.errors import InputError

_NEED_A_DICTIONARY = ("ja", "ko", "th", "vi", "zh")  # for spaCy to find their words
_QUOTE_OR_BRACKET = regex.compile(r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}\"`]|(?<!\w)'|'(?!\w)")
# sentencex 1.0 takes quadratic time on text outside ASCII. A window ends between two words, where no sentence does.
_WINDOW = re.compile(r".{1,4000}(?:(?<=\w\w) (?=\w)|$)|.{4000}")
_LONGEST_WORD = 200  # characters


@dataclass(frozen=True)
class Splitter:
    language: str = "en"
    pipeline: str | None = None  # an installed spaCy pipeline; None: the language's rules, with no download

    @property
    def nlp(self) -> Any:
        """The spaCy pipeline, or else spaCy's tokenizer for the language."""
        return _load(_code(self.language), self.pipeline)

    def spans(self, text: str, title: str) -> tuple[Span, ...]:
        """Spans that cover all of the text but its white space."""
        starts: set[int] = set()
        for start, end in pairwise([0, *_line_breaks(text), len(text)]):
            starts |= {start + offset for offset in self._starts(text[start:end], title)}
        return spans_between(text, starts)

    def _starts(self, text: str, title: str) -> set[int]:
        language = _code(self.language)
        proposed = {s.start_char for s in self.nlp(text).sents} if self.pipeline else _by_rules(text, language)
        starts = mended(text, proposed, language)
        for subject in subjects(title):
            for mention in re.finditer(re.escape(subject), text):
                # A title may end in a full stop, and its sentence go on.
                goes_on = text[mention.end() + 1 : mention.end() + 2].islower()
                starts.difference_update(range(mention.start() + 1, mention.end() + 2 * goes_on))
        if mark := LIST_MARK.match(text):
            starts.difference_update(range(mark.end() + 1))
        return {0} | starts


def spans_between(text: str, starts: set[int]) -> tuple[Span, ...]:
    spans = []
    for start, end in pairwise([*sorted(starts), len(text)]):
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return tuple(spans)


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
        fresh = breaks or ends_in_stop(line)


def _by_rules(text: str, language: str) -> set[int]:
    """sentencex 1.0 cuts nothing between two quotes or brackets, even two inch marks, so it is shown none."""
    import sentencex

    shown = re.sub(r"[\s\ud800-\udfff]", " ", _QUOTE_OR_BRACKET.sub(" ", text))
    cuts: set[int] = set()
    for window in _WINDOW.finditer(shown):
        ends = [window.start()]
        for sentence in filter(None, map(str.strip, sentencex.segment(language, window[0]))):
            ends.append(shown.index(sentence, ends[-1]) + len(sentence))
        cuts.update(ends[1:-1])
    return cuts


@cache
def _code(language: str) -> str:
    """The shortest ISO 639 code: `de` for `deu` and for `de-CH`."""
    code = re.split("[-_]", language.lower())[0]
    if code in ("en", "xx"):  # the default needs no look-up, and xx is spaCy's code for any language
        return code
    import pycountry

    if known := pycountry.languages.get(alpha_2=code) or pycountry.languages.get(alpha_3=code):
        return str(getattr(known, "alpha_2", code))
    raise InputError(f"--language {language}: expected an ISO 639 code, such as en or de")


@cache
def _load(language: str, pipeline: str | None) -> Any:
    import spacy

    try:
        nlp = spacy.load(pipeline) if pipeline else spacy.blank("xx" if language in _NEED_A_DICTIONARY else language)
    except (OSError, ImportError, ValueError):
        if pipeline:
            raise InputError(f"--pipeline {pipeline}: is not installed: python -m spacy download {pipeline}") from None
        nlp = spacy.blank("xx")
    if not {"parser", "senter", "sentencizer"} & set(nlp.pipe_names):
        nlp.add_pipe("sentencizer")
    _keep_long_words_whole(nlp.tokenizer)
    return nlp


def _keep_long_words_whole(tokenizer: Any) -> None:
    """spaCy 3.8 takes time quadratic in a word's length to look for a URL and for affixes in it."""
    if hasattr(tokenizer, "token_match"):
        own = tokenizer.token_match
        tokenizer.token_match = lambda word: len(word) > _LONGEST_WORD or (own and own(word))
