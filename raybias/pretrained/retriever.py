"""Answers from a search: BM25 and embeddings find sentences, a cross-encoder ranks them, and a reader answers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from raybias.corpus.default_models import ENCODER, RANKER, SEARCH_READER
from raybias.corpus.records import Document
from raybias.corpus.text.embeddings import embed
from raybias.documents.lines import words
from raybias.hardware.devices import best_device
from raybias.io.hub import find_model, load_by_name
from raybias.scoring.predictions import Prediction

MODELS = (ENCODER, RANKER, SEARCH_READER)
_CANDIDATES = 5  # from each of the two searches
_READ = 3  # of the best-ranked sentences, for an assisted answer
_ALIKE = 0.6  # the share of words, in order, that a recalled text has in common with the sentence that it means
# In nats, beside the log-probability of the reader's answer. docs/teach.md says what all these were chosen on.
_FOR_RANK, _FOR_RECALL = 0.5, 0.05  # a model recalls the wrong sentence so often that it only breaks ties
# A question is declined where the reader's log-odds of an answer, the sentence's lead and the ranker's log-odds add up
# to less. The last count only above zero, since the ranker scores an everyday wording as low as a wrong sentence.
_LEAST_SUPPORT = 4.0
# The lead is over each search's last candidate.
_LEAD_IN_NATS = np.array([3.0, 30.0])  # for one unit of BM25, and of cosine
_LEAD_OF_RECALL = 6.0  # where the model recalls the same sentence
_LONGEST_LEAD = 12.0  # past which only the reader can tell an answer from a sentence on the same subject
_FOR_ANOTHER_NAME = 12.0  # taken off, since every model takes a question on Utrecht for one on Rotterdam
_SAME_NAME = 4  # first letters, so that Germany is German
_TINY = 1e-12


class Found(NamedTuple):
    """An answer, with the sentence in which it stands, or both if it runs over two."""

    answer: str
    document: Document
    sentences: Sequence[str]
    log_probability: float  # the reader's
    log_odds: float  # against "no answer"


def names_another(question: str, passage: Document) -> bool:
    """Whether the question has a name that the passage lacks.

    An acronym, such as VPN, is no name. Where every word has a capital, none is.
    """

    def start(word: str) -> str:
        return re.sub(r"\W", "", unicodedata.normalize("NFKD", word.casefold()))[:_SAME_NAME]

    later = re.findall(r"(?<![.?!:] )\b\w{3,}", question.strip().partition(" ")[2])
    capitals = [word for word in later if word[0].isupper()]
    names = [word for word in capitals if not (word.isalpha() and word.isupper())]
    known = set(map(start, words(f"{passage.title} {passage.text}")))
    return len(capitals) < len(later) and any(start(name) not in known for name in names)


def _best(scores: np.ndarray) -> np.ndarray:
    return np.argsort(scores)[..., -_CANDIDATES:]


class Retriever:
    """Each sentence is searched under its title, and read between its neighbours, since it may not name its subject."""

    def __init__(self, documents: Sequence[Document], reader: str = SEARCH_READER) -> None:
        import bm25s
        from sentence_transformers import CrossEncoder

        from raybias.hardware.cpu_linear import speed_up
        from raybias.pretrained.reader.reader import LoadedReader

        self._places = [(document, n) for document in documents for n in range(len(document.spans))]
        self._words = [words(text) for document in documents for text in document.sentences]
        self._titled = [f"{document.title}: {text}" for document in documents for text in document.sentences]
        self._index = bm25s.BM25()
        self._index.index([list(words(text)) for text in self._titled], show_progress=False)
        self._vectors = embed(ENCODER, self._titled, as_documents=True)
        self._ranker = speed_up(load_by_name(CrossEncoder, RANKER, device=best_device()))
        self._reader = LoadedReader(find_model(reader, kind="extractive"), unit="paragraph", force=True)
        self._ranks: dict[tuple[str, int], float] = {}  # by question and sentence, as are the readings
        self._readings: dict[tuple[str, int], Found] = {}

    def answer(self, questions: Sequence[str]) -> list[str]:
        """Plain retrieval: the reader must answer from the best-ranked sentence."""
        ranked = self._ranked(questions, self._search(questions))
        best = [(question, own[0]) for question, own in zip(questions, ranked, strict=True)]
        self._read(best)
        return [self._readings[pair].answer for pair in best]

    def assisted(self, questions: Sequence[str], recalled: Sequence[str]) -> list[Found | None]:
        """Reads several sentences, and the one that a model `recalled` for each question. None: no sentence answers."""
        meant, scores = [self._sentence_like(text) for text in recalled], self._search(questions)
        pairs = [
            [(question, n) for n in dict.fromkeys([*ranked[:_READ], *own])]
            for question, ranked, own in zip(questions, self._ranked(questions, scores), meant, strict=True)
        ]
        self._rank(everything := [pair for own in pairs for pair in own])
        self._read(everything)
        return list(map(self._choose, pairs, meant, scores))

    def assist(self, closed_book: Sequence[Prediction]) -> list[Prediction]:
        """A taught model's predictions with assisted answers in place of its own. A declined one is empty."""
        found = self.assisted([one.question for one in closed_book], [one.recitation or "" for one in closed_book])
        return [one.answered_otherwise(own.answer if own else "") for one, own in zip(closed_book, found, strict=True)]

    def _choose(self, pairs: Sequence[tuple[str, int]], recalled: Sequence[int], scores: np.ndarray) -> Found | None:
        def merit(pair: tuple[str, int]) -> float:
            support = _FOR_RANK * self._ranks[pair] + _FOR_RECALL * (pair[1] in recalled)
            return self._readings[pair].log_probability + support

        question, n = max(pairs, key=merit)
        found = self._readings[question, n]
        return found if found.answer and self._support(question, n, recalled, scores) >= _LEAST_SUPPORT else None

    def _support(self, question: str, n: int, recalled: Sequence[int], scores: np.ndarray) -> float:
        """In nats, for the answer from sentence `n`."""
        found, last_candidates = self._readings[question, n], np.take_along_axis(scores, _best(scores), 1)[:, 0]
        lead = _LEAD_IN_NATS @ (scores[:, n] - last_candidates)
        lead += _LEAD_OF_RECALL * any(self._holds(found, own) for own in recalled)
        support = found.log_odds + min(lead, _LONGEST_LEAD) + max(self._ranks[question, n], 0)
        return float(support - _FOR_ANOTHER_NAME * names_another(question, found.document))

    def _holds(self, found: Found, n: int) -> bool:
        document, number = self._places[n]
        return document.sentences[number] in found.sentences

    def _sentence_like(self, text: str) -> list[int]:
        """One or none. A model may misquote a sentence that it has found."""
        if not (recited := words(text)):
            return []
        nearest = _best(self._by_words(text)).tolist()
        likeness = {n: SequenceMatcher(None, recited, self._words[n]).ratio() for n in nearest}
        return [n for n in [max(likeness, key=likeness.__getitem__)] if likeness[n] >= _ALIKE]

    def _by_words(self, text: str) -> np.ndarray:
        return self._index.get_scores_from_ids(self._index.get_tokens_ids(words(text)))

    def _search(self, questions: Sequence[str]) -> np.ndarray:
        """Scores by question, search and sentence."""
        return np.stack([list(map(self._by_words, questions)), embed(ENCODER, questions) @ self._vectors.T], axis=1)

    def _ranked(self, questions: Sequence[str], scores: np.ndarray) -> list[list[int]]:
        """The sentences that either search finds for each question, the best first."""
        found = [
            [(question, n) for n in np.unique(_best(own)).tolist()]
            for question, own in zip(questions, scores, strict=True)
        ]
        self._rank([pair for own in found for pair in own])
        return [[n for _, n in sorted(own, key=self._ranks.__getitem__, reverse=True)] for own in found]

    def _rank(self, pairs: Sequence[tuple[str, int]]) -> None:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._ranks]:
            scores = self._ranker.predict([(question, self._titled[n]) for question, n in new], show_progress_bar=False)
            self._ranks.update(zip(new, scores.tolist(), strict=True))

    def _read(self, pairs: Sequence[tuple[str, int]]) -> None:
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._readings]
        places = [self._places[n] for _, n in new]
        spans = [(d.spans[max(0, n - 1)][0], d.spans[n : n + 2][-1][1]) for d, n in places]
        texts = [document.text[start:end] for (document, _), (start, end) in zip(places, spans, strict=True)]
        answers = self._reader.answers([(question, text) for (question, _), text in zip(new, texts, strict=True)])
        for pair, (document, _), (start, _), answer in zip(new, places, spans, answers, strict=True):
            begin = start + (answer.start or 0)
            first, last = (document.position_at(begin + offset) for offset in (0, max(0, len(answer.text) - 1)))
            sure, null = (math.log(chance + _TINY) for chance in (answer.confidence, answer.no_answer))
            self._readings[pair] = Found(answer.text, document, document.sentences[first - 1 : last], sure, sure - null)
