"""Finds the sentence that holds an answer: by its text where that is unambiguous, else by similarity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raybias.corpus.text.embeddings import embed, is_e5, without_title
from raybias.corpus.text.words import spaced

_UNQUOTED = ("  ", " yes ", " no ", " true ", " false ")  # answers whose words say nothing of their place


@dataclass(frozen=True)
class Thresholds:
    """The least cosines at which an answer is located by similarity."""

    similarity: float  # of a sentence that does not hold the answer's text
    lead: float  # over the next sentence
    anywhere: float  # in place of `similarity`, when the whole corpus is searched
    lag: float  # there, the most by which a sentence that holds the answer may trail the nearest of all


# The first two were chosen on SQuAD's training articles, by benchmarks/locator.py.
# E5's cosines all lie between about 0.7 and 1.
THRESHOLDS = Thresholds(similarity=0.25, lead=0.02, anywhere=0.45, lag=0.2)
E5_THRESHOLDS = Thresholds(similarity=0.77, lead=0.008, anywhere=0.83, lag=0.05)


def thresholds_for(encoder: str) -> Thresholds:
    return E5_THRESHOLDS if is_e5(encoder) else THRESHOLDS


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


def locate(queries: Sequence[Query], encoder: str | None) -> list[Found]:
    """Taking the first of several matches would lean every table toward position 1, the very effect measured."""
    haystacks: dict[int, list[str]] = {}
    holding = []
    for query in queries:
        if id(query.sentences) not in haystacks:  # a document's questions share its list
            haystacks[id(query.sentences)] = [spaced(sentence) for sentence in query.sentences]
        holding.append(positions_holding(haystacks[id(query.sentences)], query.answers))
    found: list[Found] = [(among[0], "answer_text") if len(among) == 1 else (None, None) for among in holding]
    if encoder and (open_ := [number for number, among in enumerate(holding) if len(among) != 1]):
        chosen = by_similarity([queries[n] for n in open_], [holding[n] for n in open_], encoder)
        for number, position in zip(open_, chosen, strict=True):
            found[number] = (position, "similarity") if position else (None, None)
    return found


def by_similarity(queries: Sequence[Query], holding: Sequence[Sequence[int]], encoder: str) -> list[int | None]:
    """Chooses among the sentences that hold each answer, or among all where none does."""
    least = thresholds_for(encoder)
    return [
        position if lead >= least.lead and (among or cosine >= least.similarity) else None
        for (position, cosine, lead), among in zip(nearest(queries, holding, encoder), holding, strict=True)
    ]


def nearest(queries: Sequence[Query], holding: Sequence[Sequence[int]], encoder: str) -> list[tuple[int, float, float]]:
    """For each query, the nearest sentence's position, its cosine, and its lead over the next."""
    choices = [among or range(1, len(q.sentences) + 1) for q, among in zip(queries, holding, strict=True)]
    asked = embed(encoder, [without_title(f"{q.question} {q.answers[0]}", q.title) for q in queries])
    texts = [[without_title(q.sentences[k - 1], q.title) for k in ks] for q, ks in zip(queries, choices, strict=True)]
    rows = embed(encoder, [text for own in texts for text in own], as_documents=True)
    found = []
    for vector, sentences, positions in zip(
        asked, np.split(rows, np.cumsum(list(map(len, texts)))[:-1]), choices, strict=True
    ):
        cosines = sentences @ vector
        second, best = np.sort(np.append(cosines, -1))[-2:]
        found.append((positions[int(cosines.argmax())], float(best), float(best - second)))
    return found
