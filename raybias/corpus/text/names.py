"""Finds the names and numbers of a sentence, which are what a question most often asks for."""

import regex

from raybias.corpus.text.words import occurrences

_PART = r"[\p{Lu}\d](?:(?:[\w.'\u2019:/%-]|(?<=\d),(?=\d))*[\w%])?(?:(?<=\b\p{Lu})\.)?"
# With those that follow in a list or a date.
_NAME = regex.compile(rf"(?<![\w-]){_PART}(?:(?:,? and |, | & | (?:d[aei]|del|v[ao]n|bin) | ){_PART})*")


def names_of(sentence: str) -> list[regex.Match]:
    """A lone first word has its capital from its place, and is no name."""
    return [found for found in _NAME.finditer(sentence) if found.start() or " " in found[0] or found[0][0].isdigit()]


def without_names(names: list[str], sentence: str) -> str:
    """A semicolon stands where each name was."""
    for name in names:
        for start in reversed(occurrences(name, sentence)):
            sentence = f"{sentence[:start]};{sentence[start + len(name) :]}"
    return sentence
