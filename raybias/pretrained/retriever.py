"""Answers with no training: BM25 and embeddings find texts, a cross-encoder picks one, and a reader answers from it."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from raybias.corpus.default_models import ENCODER, RANKER, READER
from raybias.corpus.records import Document
from raybias.corpus.text.embeddings import embed
from raybias.documents.lines import words
from raybias.hardware.devices import best_device
from raybias.io.hub import find_model, load_by_name

MODELS = (ENCODER, RANKER, READER)
Unit = Literal["sentence", "passage"]
_CANDIDATES = 5  # from each of the two searches


def retrievers_of(documents: Sequence[Document]) -> dict[Unit, "Retriever"]:
    """One for each unit. They share the ranker and the reader."""
    from sentence_transformers import CrossEncoder

    from raybias.pretrained.reader.reader import LoadedReader

    ranker = load_by_name(CrossEncoder, RANKER, device=best_device())
    reader = LoadedReader(find_model(READER, kind="extractive"), unit="paragraph", force=True)
    return {unit: Retriever(documents, unit, ranker, reader) for unit in get_args(Unit)}


class Retriever:
    """Each text is searched under its title, since a sentence may not name its subject."""

    def __init__(self, documents: Sequence[Document], unit: Unit, ranker: Any, reader: Any) -> None:
        import bm25s

        texts = [(d.title, text) for d in documents for text in (d.sentences if unit == "sentence" else [d.text])]
        self._texts, self._titled = [text for _, text in texts], [f"{title}: {text}" for title, text in texts]
        self._index = bm25s.BM25()
        self._index.index([list(words(text)) for text in self._titled], show_progress=False)
        self._vectors = embed(ENCODER, self._titled, as_documents=True)
        self._ranker, self._reader = ranker, reader

    def answer(self, questions: Sequence[str]) -> list[str]:
        count = min(_CANDIDATES, len(self._texts))
        by_words, _ = self._index.retrieve([list(words(q)) for q in questions], k=count, show_progress=False)
        asked = []
        for question, vector, found in zip(questions, embed(ENCODER, questions), by_words, strict=True):
            candidates = np.union1d(found, np.argsort(self._vectors @ vector)[-count:])
            scores = self._ranker.predict([(question, self._titled[n]) for n in candidates], show_progress_bar=False)
            asked.append((question, self._texts[candidates[scores.argmax()]]))
        return self._reader.read(asked)
