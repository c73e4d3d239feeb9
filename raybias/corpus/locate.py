"""Finds the sentence that holds an answer: by its text where that is unambiguous, else by similarity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raybias.corpus.similarity import embed, without_title
from raybias.corpus.words import spaced

# Cosines, chosen on SQuAD's training articles for the default encoder.
LEAST_SIMILARITY = 0.25  # of a sentence that does not hold the answer's text
LEAST_LEAD = 0.02  # over the next sentence
_UNQUOTED = ("  ", " yes ", " no ", " true ", " false ")  # answers whose words say nothing of their place


@dataclass(frozen=True)
class Query:
    title: str
    sentences: Sequence[str]
    question: str
    answers: Sequence[str]


Found = tuple[int, str] | tuple[None, None]  # a position, and how it was located


def positions_holding(haystacks: Sequence[str], answers: Sequence[str]) -> list[int]:
    """The `spaced` sentences that hold the words of the first answer that any holds."""
    for needle in map(spaced, answers):
        if needle not in _UNQUOTED and (found := [k for k, text in enumerate(haystacks, start=1) if needle in text]):
            return found
    return []


def locate_answer(sentences: Sequence[str], answers: Sequence[str]) -> int | None:
    """Taking the first of several matches would lean every table toward position 1, the very effect measured."""
    found = positions_holding([spaced(sentence) for sentence in sentences], answers)
    return found[0] if len(found) == 1 else None


def locate(queries: Sequence[Query], encoder: str | None) -> list[Found]:
    haystacks: dict[int, list[str]] = {}
    holding = []
    for query in queries:
        if id(query.sentences) not in haystacks:  # a document's questions share its list
            haystacks[id(query.sentences)] = [spaced(sentence) for sentence in query.sentences]
        holding.append(positions_holding(haystacks[id(query.sentences)], query.answers))
    found: list[Found] = [(among[0], "answer_text") if len(among) == 1 else (None, None) for among in holding]
    if encoder and (open_ := [number for number, among in enumerate(holding) if len(among) != 1]):
        nearest = by_similarity([queries[n] for n in open_], [holding[n] for n in open_], encoder)
        for number, position in zip(open_, nearest, strict=True):
            found[number] = (position, "similarity") if position else (None, None)
    return found


def by_similarity(queries: Sequence[Query], holding: Sequence[Sequence[int]], encoder: str) -> list[int | None]:
    """Chooses among the sentences that hold each answer, or among all where none does."""
    choices = [among or range(1, len(q.sentences) + 1) for q, among in zip(queries, holding, strict=True)]
    asked = embed(encoder, [without_title(f"{q.question} {q.answers[0]}", q.title) for q in queries])
    texts = [[without_title(q.sentences[k - 1], q.title) for k in ks] for q, ks in zip(queries, choices, strict=True)]
    rows = np.split(embed(encoder, [text for own in texts for text in own]), np.cumsum(list(map(len, texts)))[:-1])
    nearest: list[int | None] = []
    for vector, sentences, positions, among in zip(asked, rows, choices, holding, strict=True):
        cosines = sentences @ vector
        second, best = np.sort(np.append(cosines, -1))[-2:]
        sure = best - second >= LEAST_LEAD and (among or best >= LEAST_SIMILARITY)
        nearest.append(positions[int(cosines.argmax())] if sure else None)
    return nearest
