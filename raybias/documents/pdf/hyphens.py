"""Joins lines, and decides whether a hyphen at a line's end belongs to its word."""

import re
from collections.abc import Iterable
from functools import cache

from spellchecker import SpellChecker

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"(?<![\w-])([\w-]*\w)[-\u2010]\n(?=(\w[\w-]*))")
_BROKEN_ADDRESS = re.compile(r"(?<!\S)(\S*://\S*[/.=_?&-]|\(?https?:|/\S+/)\n(?=\S*[/=_]|\w+\.\w)")


class Hyphens:
    def __init__(self, lines: Iterable[str]) -> None:
        self._written = {word.lower() for line in lines for word in _WORD.findall(line)}
        self._is_english = {"the", "and"} & self._written or not {"der", "die", "de", "la", "il"} & self._written

    def joined(self, lines: Iterable[str]) -> str:
        text = _BROKEN_ADDRESS.sub(r"\1", "\n".join(lines))
        return _BROKEN.sub(lambda found: found[1] + self._between(found[1], found[2]), text)

    def _between(self, start: str, end: str) -> str:
        """The document's own spelling elsewhere decides, and then an English dictionary."""
        first, second = start.rpartition("-")[2].lower(), end.partition("-")[0].lower()
        if f"{start}-{end}".lower() in self._written or not (first + second).isalpha():
            return "-"
        if first + second in self._written:
            return ""
        if second in ("and", "or", "und", "oder") and "-" not in end and first + second not in _english():
            return "- "  # as in "pre- and post-war"
        if end[0].isupper() and not start.isupper():
            return "-"
        two_words = (
            self._is_english and first in _english() and second in _english() and min(len(first), len(second)) > 1
        )
        return "-" if (two_words or "-" in start + end) and first + second not in _english() else ""


@cache
def _english() -> SpellChecker:
    return SpellChecker("en")
