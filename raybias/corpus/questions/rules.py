"""What makes a question unfit for measuring recall."""

import re

from raybias.corpus.text.words import spaced, subjects
from raybias.documents.lines import words

_ARTICLES = {"a", "an", "the"}
_UNNAMED = "not about the subject"
_FROM_THE_SENTENCE = 0.8  # the least share of an answer's words


def content_words(text: str) -> set[str]:
    return set(words(text)) - _ARTICLES


def share_in(answer: str, sentence: str) -> float:
    own = content_words(answer)
    return len(own & content_words(sentence)) / len(own) if own else 0.0


def flaws(question: str, answer: str, sentence: str, title: str) -> dict[str, bool]:
    """The three conditions of Saito et al. 2025, and a fourth that a small model often breaks."""
    # Also without a file's folders and a heading's number, which no question would repeat.
    bare = [re.sub(r"^(.*/)?(\d[\d.]*[ _-])?", "", subject).replace("_", " ") for subject in subjects(title)]
    names = [name for name in map(content_words, [title, *subjects(title), *bare]) if name] or [set()]
    asked = content_words(question)
    # Korean and others join a particle to a name.
    asked |= {word[:end] for word in asked if not word.isascii() for end in range(2, len(word))}
    return {
        _UNNAMED: not any(name <= asked for name in names),
        "not answered by its sentence": share_in(answer, sentence) < _FROM_THE_SENTENCE,
        "answered by the subject's name": content_words(answer) in names,
        "giving away its answer": spaced(answer) in spaced(question),
    }


def first_flaw(question: str, answer: str, sentence: str, title: str) -> str | None:
    """People seldom name the title in a question on their own documents, so that alone rejects none."""
    found = flaws(question, answer, sentence, title)
    return next((flaw for flaw, has in found.items() if has and flaw != _UNNAMED), None)
