"""Locates questions that have no document, over every sentence of the corpus."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from raybias.corpus.formats.fields import DocumentRow, QuestionRow
from raybias.corpus.locate.in_document import Found, Thresholds, positions_holding, thresholds_for
from raybias.corpus.text.embeddings import embed
from raybias.corpus.text.words import spaced
from raybias.documents.lines import words
from raybias.errors import first_few

_COSINES_AT_ONCE = 10_000_000


def search_corpus(
    documents: Sequence[DocumentRow], loose: Sequence[QuestionRow], encoder: str | None, note: Callable[[str], None]
) -> list[QuestionRow]:
    """Gives each question the document and position of its sentence, in place, where that is beyond doubt.

    A question that has an index keeps it, and gains a document only if the sentence found stands at that index.
    Those whose answer stands at another are returned.
    """
    elsewhere: list[QuestionRow] = []
    if not loose:
        return elsewhere
    places = [(document, k) for document in documents for k in range(1, len(document.spans or ()) + 1)]
    sentences = [document.text[start:end] for document in documents for start, end in document.spans or ()]
    for question, (number, how) in zip(loose, _search(sentences, loose, encoder), strict=True):
        if number and question.position in (None, places[number - 1][1]):
            question.document, question.position = places[number - 1]
            question.located_by, question.searched = question.located_by or how, True
        elif how == "answer_text":
            elsewhere.append(question)
    if found := sum(question.searched for question in loose):
        note(f"{found:,} question(s) name no document, and are located by a search of all documents")
    if lost := [question.where for question in loose if question.position is None]:
        note(
            f"{len(lost):,} question(s) name no document, and are left unlocated, since no one sentence clearly "
            f"answers them: {first_few(lost)}"
        )
    return elsewhere


def _search(sentences: Sequence[str], asked: Sequence[QuestionRow], encoder: str | None) -> Iterator[Found]:
    holding = _holding(sentences, asked)
    if not (encoder and sentences):
        yield from ((among[0], "answer_text") if len(among) == 1 else (None, None) for among in holding)
        return
    least = thresholds_for(encoder)
    for among, cosines in zip(holding, _cosines(sentences, asked, encoder), strict=True):
        number = _choose(cosines, among, least)
        yield (number, "answer_text" if len(among) == 1 else "similarity") if number else (None, None)


def _holding(sentences: Sequence[str], asked: Sequence[QuestionRow]) -> Iterator[list[int]]:
    """For each question, the sentences, from 1, that hold the first of its answers that any holds."""
    haystacks = [spaced(sentence) for sentence in sentences]
    having: dict[str, list[int]] = {word: [] for q in asked for answer in q.answers for word in words(answer)}
    for number, haystack in enumerate(haystacks, start=1):
        for word in having.keys() & haystack.split():
            having[word].append(number)

    @cache
    def holders(answer: str) -> list[int]:
        rarest = min((having[word] for word in words(answer)), key=len, default=[])
        return [rarest[k - 1] for k in positions_holding([haystacks[number - 1] for number in rarest], [answer])]

    return (next(filter(None, map(holders, question.answers)), []) for question in asked)


def _cosines(sentences: Sequence[str], asked: Sequence[QuestionRow], encoder: str) -> Iterator[np.ndarray]:
    """For each question, its cosine with every sentence. Titles stay in, since they tell documents apart."""
    rows = embed(encoder, sentences, as_documents=True)
    vectors = embed(encoder, [f"{question.text} {question.answers[0]}" for question in asked])
    step = max(1, _COSINES_AT_ONCE // len(rows))
    for start in range(0, len(vectors), step):
        yield from vectors[start : start + step] @ rows.T


def _choose(cosines: np.ndarray, among: Sequence[int], least: Thresholds) -> int | None:
    """The nearest of the sentences that hold the answer, or of all where none does, unless it is in doubt.

    Somewhere in a corpus, an answer such as "5" stands by chance. So a sentence that holds it must also be near.
    """
    own = cosines[np.asarray(among) - 1] if among else cosines
    second, best = np.partition(np.append(own, -1), -2)[-2:]
    floor = max(least.similarity, cosines.max() - least.lag) if among else least.anywhere
    if best < floor or best - second < least.lead:
        return None
    nearest = int(own.argmax())
    return among[nearest] if among else nearest + 1
