"""Makes up questions that lead to a document, by putting its title and its words into training questions.

`Who directed "Chowk"?` lends `Who directed "Jules"?` to the document `Jules (film)`. Such a request need not make
sense, and has no answer but the document. It teaches a model which words point to which document.
"""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import regex

from raybias.corpus.records import Document, Question
from raybias.corpus.text.titles import written_forms
from raybias.documents.lines import CJK
from raybias.recipes.hooks import DocumentText

REQUESTS = "requests"  # in `DocumentText.extra`: each request, with the position of its sentence
_WORD = regex.compile(rf"([{CJK}]|[^\W{CJK}]+)")
_CLOSING = regex.compile(r"[\s\p{Sentence_Terminal}]+$")
_COMMON_SHARE, _COMMON_COUNT = 0.06, 4  # of the sentences that hold a word, from which it points to none of them
_USUAL_TITLE = 0.7  # how often a title has its commonest form
_MOST_ADDED, _SAME_SENTENCE, _LOWER_CASE = 10, 0.5, 0.15  # words, and two chances for each
_TITLE = 0
_TO_A_QUESTION, _FEWEST_QUESTIONS = 4, 2  # requests to a sentence for each training question on it

# Fixed text, and slots: `_TITLE`, or a number of words to copy from the document.
Pattern = list[str | int]
_PLAIN: list[Pattern] = [[_TITLE, "?"], [_TITLE, " ", 2, "?"], [2, " ", 2, " ", 1, "?"]]


class Example(NamedTuple):
    question: str
    document: Document  # that it is about


def examples_from(questions: Iterable[Question], documents: Sequence[Document]) -> list[Example]:
    by_id = {document.id: document for document in documents}
    return [Example(question.text, by_id[question.document_id]) for question in questions if question.document_id]


def with_requests(documents: Sequence[DocumentText], made: Sequence[Sequence[tuple[str, int]]]) -> list[DocumentText]:
    """Adds these to each document's requests."""
    return [
        replace(one, extra={**one.extra, REQUESTS: [*one.extra.get(REQUESTS, ()), *own]})
        for one, own in zip(documents, made, strict=True)
    ]


class Requests:
    def __init__(
        self, documents: Sequence[Document], questions: Sequence[Example], stop_words: Collection[str] = ()
    ) -> None:
        self._documents = documents
        self._titles = Counter(written_forms(document.title)[0] for document in documents)
        sentences = [sentence for document in documents for sentence in document.sentences]
        holding = Counter(word for sentence in sentences for word in _words(sentence))
        least = max(_COMMON_COUNT, _COMMON_SHARE * len(sentences))
        self._common = {word for word, count in holding.items() if count >= least}.union(stop_words)
        patterns = (self._pattern(*example) for example in questions)
        self._patterns = [pattern for pattern in patterns if any(isinstance(part, int) for part in pattern)] + _PLAIN

    def to_each_sentence(self, questions: Iterable[Question]) -> list[list[tuple[str, int]]]:
        """For each document. A sentence with more training questions gets more requests too."""
        asked, made = Counter((question.document_id, question.position) for question in questions), []
        for document in self._documents:
            counts = [max(_FEWEST_QUESTIONS, asked[document.id, n + 1]) for n in range(len(document.spans))]
            made.append(list(self.to(document, [_TO_A_QUESTION * count for count in counts])))
        return made

    def to(self, document: Document, count: int | Sequence[int]) -> Iterator[tuple[str, int]]:
        """So many in all, or to each sentence, with their sentences' positions. They are the same every time."""
        draw, forms = random.Random(f"requests {document.title} {document.text}"), written_forms(document.title)
        sentences = [_WORD.split(" ".join(sentence.split())) for sentence in document.sentences]
        if isinstance(count, int):
            numbers = draw.choices(range(len(sentences)), [len(pieces) for pieces in sentences], k=count)
        else:
            numbers = [number for number, own in enumerate(count) for _ in range(own)]
        for number in numbers:
            pieces = sentences[number]
            title = forms[0] if draw.random() < _USUAL_TITLE else draw.choice(forms)
            rare = [n for n in range(1, len(pieces), 2) if pieces[n].casefold() not in self._common]
            starts = draw.sample(rare, len(rare))
            filled, pattern = [], draw.choice(self._patterns)
            by_title_alone = all(part == _TITLE or isinstance(part, str) for part in pattern)
            if (by_title_alone and not isinstance(count, int)) or (_TITLE in pattern and not title):
                pattern = _PLAIN[-1]
            for part in pattern:
                if isinstance(part, str):
                    filled.append(part)
                elif part == _TITLE or not rare:
                    filled.append(title)
                else:
                    start = starts.pop() if starts else draw.choice(rare)
                    filled.append("".join(pieces[:-1][start : start + 2 * part - 1]))
            request = "".join(filled)
            if isinstance(count, int) and not (_TITLE in pattern and self._titles[forms[0]] == 1):
                request = self._with_more_words(request, sentences, number, draw)
            yield request, number + 1

    def _with_more_words(self, request: str, sentences: list[list[str]], number: int, draw: random.Random) -> str:
        """Where no title leads to the document, its words must, and a model needs to meet each of them often."""
        body = _CLOSING.sub("", request)
        space = " " if " " in body or not regex.search(f"[{CJK}]", body) else ""
        parts = body.split(space) if space else list(filter(None, _WORD.split(body)))
        for _ in range(draw.randint(0, _MOST_ADDED)):
            source = sentences[number] if draw.random() < _SAME_SENTENCE else draw.choice(sentences)
            if rare := [word for word in source[1::2] if word.casefold() not in self._common]:
                word = draw.choice(rare)
                parts.insert(draw.randint(1, len(parts)), word.lower() if draw.random() < _LOWER_CASE else word)
        return space.join(parts) + request[len(body) :]

    def with_one_known_word(self, questions: Sequence[str]) -> Iterator[str]:
        """Each question that has several rare words, with its last replaced by one of the documents' words.

        "What colour are the walls?" becomes "What colour are the ovens?", which the documents will hardly answer.
        """
        known = sorted(set().union(*(_words(document.text) for document in self._documents)) - self._common)
        for question in questions:
            pieces = _WORD.split(question)
            rare = [n for n in range(1, len(pieces), 2) if pieces[n].casefold() not in self._common]
            if known and any(pieces[n].casefold() not in known for n in rare[:-1]):
                pieces[rare[-1]] = random.Random(question).choice(known)
                yield "".join(pieces)

    def has_words(self, document: Document) -> bool:
        """Whether any word of it is rare enough to lead to it."""
        return bool(_words(document.text) - self._common)

    def _pattern(self, question: str, document: Document) -> Pattern:
        names = "|".join(map(regex.escape, sorted(written_forms(document.title), key=len, reverse=True))) or "(?!)"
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
