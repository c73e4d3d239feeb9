"""Finds the phrases of a sentence that a question could ask for."""

from collections.abc import Collection

import regex

from raybias.corpus.text.names import names_of, without_names
from raybias.corpus.text.words import subjects
from raybias.documents.lines import words

_WORD_OR_MARK = regex.compile(r"\w+(?:[-'\u2019.]\w+)*|\S")
_LONGEST = 4  # words of a phrase that is no name
_FEWEST, _WORDS_TO_A_PHRASE = 3, 6


def phrases(sentence: str, title: str, stop_words: Collection[str]) -> list[str]:
    """Names and numbers first, then the longest runs of other words. A longer sentence gives more."""
    text = " ".join(sentence.split())
    if (name := subjects(title)[:1]) and name[0] != name[0].lower():
        text = without_names(name, text)
    names = names_of(text)
    named = {place for found in names for place in range(*found.span())}
    runs: list[list[str]] = [[]]
    for word in _WORD_OR_MARK.finditer(text):
        if word[0][0].isalnum() and word.start() not in named and word[0].lower() not in stop_words:
            runs[-1].append(word[0])
        else:
            runs.append([])
    others = sorted((" ".join(run[:_LONGEST]) for run in reversed(runs) if run), key=lambda run: -run.count(" "))
    found = [name[0] for name in names if name[0].lower() not in stop_words] + others
    return list(dict.fromkeys(found))[: most_phrases(sentence)]


def most_phrases(sentence: str) -> int:
    return max(_FEWEST, len(words(sentence)) // _WORDS_TO_A_PHRASE + 1)
