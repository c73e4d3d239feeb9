"""Compares texts by their words."""

import re
from collections.abc import Iterable

import regex

from raybias.corpus.records import UNDER
from raybias.documents.lines import CJK, words

CHARACTERS_PER_TOKEN = 4  # for estimates, where there is no tokenizer


def spaced(text: str) -> str:
    """In this form one text holds another's words, in order, just when it holds the other."""
    return f" {' '.join(words(text))} "


def occurrences(phrase: str, text: str) -> list[int]:
    """Where the phrase starts, other than inside a longer word."""
    inside = rf"(?<=[^\W{CJK}])(?=[^\W{CJK}])"
    pattern = rf"(?!{inside}){regex.escape(phrase)}(?!{inside})"
    return [found.start() for found in regex.finditer(pattern, text, overlapped=True)]


def short_title(title: str) -> str:
    """The title as running text writes it: `Rustin (film)` is `Rustin`."""
    return re.sub(r"\s\([^()]*\)$", "", title)


def subjects(title: str) -> list[str]:
    """What a text may call a document, from the most general: its title, or each part of a passage's."""
    return [part for part in map(short_title, title.split(UNDER)) if part.strip()]


class TitleIndex:
    """Looks up which document's title a question's text contains."""

    def __init__(self, titles: Iterable[tuple[str, str]]) -> None:
        self._documents: dict[tuple[str, ...], set[str]] = {}
        for document_id, title in titles:
            for form in (title, short_title(title)):
                self._documents.setdefault(words(form), set()).add(document_id)
        self._longest = max(map(len, self._documents), default=0)

    def mentioned_in(self, question: str) -> str | None:
        """The document with the longest title in the question, unless several tie."""
        asked = words(question)
        for length in range(min(self._longest, len(asked)), 0, -1):
            found: set[str] = set()
            for start in range(len(asked) - length + 1):
                found |= self._documents.get(asked[start : start + length], set())
            if found:
                return found.pop() if len(found) == 1 else None
        return None
