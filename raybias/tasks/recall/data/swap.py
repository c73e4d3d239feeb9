"""Trades each document's first sentence with a later one, which shows the effect of position apart from content."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from raybias.corpus.records import Corpus, join_sentences

T = TypeVar("T")


def swapped_sentences(sentences: Sequence[T], k: int) -> list[T]:
    """The first trades places with the k-th, or with the last of a shorter document."""
    moved, other = list(sentences), min(k, len(sentences)) - 1
    moved[0], moved[other] = moved[other], moved[0]
    return moved


def swapped(corpus: Corpus, k: int) -> Corpus:
    """Questions follow their sentences."""
    if k == 1:
        return corpus
    documents, questions = [], []
    for document in corpus.documents:
        text, spans = join_sentences(swapped_sentences(document.sentences, k))
        documents.append(replace(document, text=text, spans=spans))
    partners = {document.id: min(k, len(document.spans)) for document in corpus.documents}
    for question in corpus.questions:
        # Where the sentence of a question with no document went, nobody knows.
        partner = partners.get(question.document_id or "")
        moves = {1: partner, partner: 1}
        position = moves.get(question.position, question.position) if partner else None
        questions.append(replace(question, position=position, span=None))
    return replace(corpus, documents=tuple(documents), questions=tuple(questions))
