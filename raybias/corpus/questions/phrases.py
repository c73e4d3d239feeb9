"""Finds the phrases of a sentence that a question could ask for."""

from collections.abc import Collection

import regex

from raybias.corpus.text.words import occurrences, subjects, words

_PART = r"[\p{Lu}\d](?:(?:[\w.'\u2019:/%-]|(?<=\d),(?=\d))*[\w%])?(?:(?<=\b\p{Lu})\.)?"
# Names and numbers, with those that follow in a list or a date.
NAME = regex.compile(rf"(?<![\w-]){_PART}(?:(?:,? and |, | & | (?:d[aei]|del|v[ao]n|bin) | ){_PART})*")
_WORD_OR_MARK = regex.compile(r"\w+(?:[-'\u2019.]\w+)*|\S")
_LONGEST = 4  # words of a phrase that is no name
_FEWEST, _WORDS_TO_A_PHRASE = 3, 6


def without_names(names: list[str], sentence: str) -> str:
    """A semicolon stands where each name was."""
    for name in names:
        for start in reversed(occurrences(name, sentence)):
            sentence = f"{sentence[:start]};{sentence[start + len(name) :]}"
    return sentence


def phrases(sentence: str, title: str, stop_words: Collection[str]) -> list[str]:
    """Names and numbers first, then the longest runs of other words. A longer sentence gives more."""
    text = " ".join(sentence.split())
    if (name := subjects(title)[:1]) and name[0] != name[0].lower():
        text = without_names(name, text)
    # A lone first word has its capital from its place.
    names = [found for found in NAME.finditer(text) if found.start() or " " in found[0] or found[0][0].isdigit()]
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
