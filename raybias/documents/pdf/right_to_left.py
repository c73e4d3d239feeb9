"""Turns Arabic and Hebrew from the order in which a page shows them to the order in which they are read."""

import regex

from raybias.documents.blocks import LEVEL, LOWERED, RAISED

RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")

_R, _L = RIGHT_TO_LEFT.pattern, r"\p{Bidi_Class=L}"
_NUMBER = r"[$\u20ac\u00a3\u20aa]?\d++(?:[.,:/-]\d++)*+%?"
# Each is read from the left within a line that is read from the right.
_EMBEDDED = regex.compile(rf"[{RAISED}{LOWERED}][^{LEVEL}]*{LEVEL}|{_L}(?:[^{_R[1:-1]}]*[{_L}\d])?|{_NUMBER}|\X")
_QUOTED = regex.compile(rf"{_R}(?:[^{_L}]*{_R})?\p{{M}}*")
_BRACKETS = {"(": "()", ")": "()", "[": "[]", "]": "[]"}


def reads_leftward(text: str) -> bool:
    return not text.isascii() and len(RIGHT_TO_LEFT.findall(text)) > len(regex.findall(_L, text)) / 2


def as_read(shown: str) -> str:
    """`shown` has the line's letters from left to right."""
    return _reversed(shown) if reads_leftward(shown) else _QUOTED.sub(lambda part: _reversed(part[0]), shown)


def _reversed(shown: str) -> str:
    """Files differ in whether they store a bracket mirrored, so its place in its word decides."""
    text = "".join(reversed(_EMBEDDED.findall(shown)))
    text = regex.sub(r"(?<!\S)[()\[\]](?=\w)", lambda bracket: _BRACKETS[bracket[0]][0], text)
    return regex.sub(r"(?<=\S)[()\[\]](?!\w)", lambda bracket: _BRACKETS[bracket[0]][1], text)
