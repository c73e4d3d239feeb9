"""Finds the sentence that holds an answer, and the document that a question mentions."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from raybias.corpus.sentences import short_title

# A number keeps its inner points and commas, so that "5" is not found in "1.5".
_WORD = re.compile(r"\d+(?:[.,]\d+)+|\w+")


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def locate_answer(sentences: Sequence[str], answers: Sequence[str]) -> int | None:
    """The position of the one sentence that holds the answer's words in order.

    An answer found in several sentences stays unlocated: taking the first would lean every
    table toward position 1, which is the very effect being measured.
    """
    haystacks = [f" {' '.join(words(sentence))} " for sentence in sentences]
    for answer in filter(words, answers):
        needle = f" {' '.join(words(answer))} "
        if found := [position for position, text in enumerate(haystacks, start=1) if needle in text]:
            return found[0] if len(found) == 1 else None
    return None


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
