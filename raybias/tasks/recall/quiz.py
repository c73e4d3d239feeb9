"""Writes the recipe `quiz`: keyword questions on a document's names and numbers, from its text alone.

"It was directed by Oliver Park." under the title `The Offering` gives `directed by "The Offering"?`, among others.
"""

import random
from bisect import bisect_left
from collections.abc import Iterator

import regex

from raybias.corpus.records import Document
from raybias.corpus.words import occurrences, subjects

WORDINGS = 12  # of each question, so that only the subject and the gist of the cue predict its answer
_REACH = 7  # words from an answer that a cue may draw on
_NEAR, _KEEP_NEAR, _KEEP_FAR = 3, 0.7, 0.3
_QUOTED = 0.75
_PART = r"[\p{Lu}\d](?:(?:[\w.'\u2019:/%-]|(?<=\d),(?=\d))*[\w%])?(?:(?<=\b\p{Lu})\.)?"
# Names and numbers, with those that follow in a list or a date.
_ANSWER = regex.compile(rf"(?<![\w-]){_PART}(?:(?:,? and |, | & | (?:d[aei]|del|v[ao]n|bin) | ){_PART})*")
_OPENER = regex.compile(r"^\W*(\p{Lu}\p{Ll}+)\b(?=([ ,]+\p{Lu})?)")
_CUE = regex.compile(r"(?<![\w'\u2019])[^\W\p{Lu}]\w*")


def quiz_on(document: Document) -> Iterator[tuple[str, str]]:
    """Questions and their answers, `WORDINGS` to an answer. The same text always gives the same ones."""
    names = subjects(document.title)
    subject, draw = ", ".join(names), random.Random(f"quiz {document.title}")
    plain_words = set(_CUE.findall(document.text))
    for sentence in document.sentences:
        text = _opened_plainly(_without(names, " ".join(sentence.split())), plain_words)
        cues, starts = _CUE.findall(text), [cue.start() for cue in _CUE.finditer(text)]
        for answer in _ANSWER.finditer(text):
            first, after = bisect_left(starts, answer.start()), bisect_left(starts, answer.end())
            before = cues[max(first - _REACH, 0) : first]
            nearest_first = before[::-1] or cues[after : after + _REACH]
            for _ in range(WORDINGS if nearest_first else 0):
                cue = _some_of(nearest_first, draw)[:: -1 if before else 1]
                at = len(cue) if draw.random() < 0.5 else draw.randint(0, len(cue))
                cue.insert(at, f'"{subject}"' if draw.random() < _QUOTED else subject)
                yield f"{' '.join(cue).strip()}?", answer[0]


def _opened_plainly(sentence: str, plain_words: set[str]) -> str:
    """A first word counts as a name only if another follows, and the document never has it in lower case."""
    opener = _OPENER.match(sentence)
    if not opener or (opener[2] and opener[1].lower() not in plain_words):
        return sentence
    return opener[0].lower() + sentence[opener.end() :]


def _without(names: list[str], sentence: str) -> str:
    for name in names:
        for start in reversed(occurrences(name, sentence)):
            sentence = f"{sentence[:start]};{sentence[start + len(name) :]}"
    return sentence


def _some_of(nearest_first: list[str], draw: random.Random) -> list[str]:
    kept = [word for n, word in enumerate(nearest_first) if draw.random() < (_KEEP_NEAR if n < _NEAR else _KEEP_FAR)]
    return kept or nearest_first[:1]
