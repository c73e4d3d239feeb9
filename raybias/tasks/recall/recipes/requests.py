"""Makes up questions that lead to a document, by putting its title and its words into training questions.

`Who directed "Chowk"?` lends `Who directed "Jules"?` to the document `Jules (film)`. Such a request need not make
sense, and has no answer but the document. It teaches a model which words point to which document.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from raybias.corpus.records import Document
from raybias.corpus.titles import written_forms
from raybias.corpus.words import CJK

_WORD = regex.compile(rf"([{CJK}]|[^\W{CJK}]+)")
_COMMON_SHARE, _COMMON_COUNT = 0.06, 4  # of the sentences that hold a word, from which it points to none of them
_USUAL_TITLE = 0.7  # how often a title has its commonest form
_TITLE = 0

# Fixed text, and slots: `_TITLE`, or a number of words to copy from the document.
Pattern = list[str | int]
_PLAIN: list[Pattern] = [[_TITLE, "?"], [_TITLE, " ", 2, "?"], [2, " ", 2, " ", 1, "?"]]


class Borrowed(NamedTuple):
    question: str
    document: Document  # that it is about


class Requests:
    def __init__(self, documents: Sequence[Document], questions: Sequence[Borrowed]) -> None:
        sentences = [sentence for document in documents for sentence in document.sentences]
        holding = Counter(word for sentence in sentences for word in _words(sentence))
        least = max(_COMMON_COUNT, _COMMON_SHARE * len(sentences))
        self._common = {word for word, count in holding.items() if count >= least}
        patterns = (self._pattern(*borrowed) for borrowed in questions)
        self._patterns = [pattern for pattern in patterns if any(isinstance(part, int) for part in pattern)] + _PLAIN

    def to(self, document: Document, count: int) -> Iterator[tuple[str, int]]:
        """Each with the position of its sentence. The same document always gets the same ones."""
        draw, forms = random.Random(f"requests {document.title} {document.text}"), written_forms(document.title)
        sentences = [_WORD.split(" ".join(sentence.split())) for sentence in document.sentences]
        for number in draw.choices(range(len(sentences)), [len(pieces) for pieces in sentences], k=count):
            pieces = sentences[number]
            title = forms[0] if draw.random() < _USUAL_TITLE else draw.choice(forms)
            rare = [n for n in range(1, len(pieces), 2) if pieces[n].casefold() not in self._common]
            starts = draw.sample(rare, len(rare))
            filled = []
            for part in draw.choice(self._patterns):
                if isinstance(part, str):
                    filled.append(part)
                elif part == _TITLE or not rare:
                    filled.append(title)
                else:
                    start = starts.pop() if starts else draw.choice(rare)
                    filled.append("".join(pieces[:-1][start : start + 2 * part - 1]))
            yield "".join(filled), number + 1

    def _pattern(self, question: str, document: Document) -> Pattern:
        names = "|".join(map(regex.escape, sorted(written_forms(document.title), key=len, reverse=True)))
        own = _words(document.text) - self._common
        pattern: Pattern = []
        for stretch in regex.split(rf"(?<![^\W{CJK}])(?:{names})(?![^\W{CJK}])", question, flags=regex.IGNORECASE):
            pattern += [*_with_slots(_WORD.split(stretch), own), _TITLE]
        return pattern[:-1]


def _words(text: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(text)}


def _with_slots(pieces: list[str], own: set[str]) -> Iterator[str | int]:
    """Words stand at the odd places of `pieces`. Each run of the document's own becomes one slot."""
    copied = [n % 2 == 1 and piece.casefold() in own for n, piece in enumerate(pieces)]
    inside = [copied[n] or (0 < n < len(pieces) - 1 and copied[n - 1] and copied[n + 1]) for n in range(len(pieces))]
    for is_slot, run in groupby(range(len(pieces)), inside.__getitem__):
        places = list(run)
        yield (len(places) + 1) // 2 if is_slot else "".join(pieces[n] for n in places)
