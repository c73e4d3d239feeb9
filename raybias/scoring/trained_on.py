"""The questions that an exported model was trained on, so that none of them counts toward its score."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from raybias.corpus.records import Corpus, Question
from raybias.errors import InputError
from raybias.io.hub import EXPORTED_FILES, ModelSource
from raybias.io.storage import read_stored, write_json

FORMAT = 1
_FILE = "trained_on.json"


@dataclass(frozen=True)
class TrainedOn:
    """Holds digests, so that sharing a model does not list its questions."""

    digests: frozenset[str] = frozenset()
    quizzed: bool = False  # it also saw questions of its recipe's own making, about every document
    card: str = ""  # of an export that has no digests, which names its corpus and says if it was refitted

    def adding(self, corpus: Corpus, reader: bool, refitted: bool, quizzed: bool) -> Self:
        """After more training. A reader's question is known by its paragraph too."""
        digests = _digests(corpus, corpus.questions, with_text=reader)
        training = {digest for digest, q in zip(digests, corpus.questions, strict=True) if q.split == "train"}
        held_out = {digest for digest, q in zip(digests, corpus.questions, strict=True) if q.split != "train"}
        # From memory, a training question that repeats a held-out one is not trained on.
        seen = training | held_out if refitted else training if reader else training - held_out
        return type(self)(self.digests | seen, self.quizzed or quizzed)

    def can_tell(self, corpus: Corpus) -> bool:
        return not self.card or f"with the fingerprint {corpus.fingerprint}." in self.card

    def unseen(self, corpus: Corpus, questions: Sequence[Question]) -> list[Question]:
        if self.card and self.can_tell(corpus):
            refitted = "These scores are not of these weights" in self.card
            return [question for question in questions if question.split != "train" and not refitted]
        if not self.digests:
            return list(questions)
        known = zip(_digests(corpus, questions, False), _digests(corpus, questions, True), strict=True)
        return [question for question, both in zip(questions, known, strict=True) if self.digests.isdisjoint(both)]

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, {"format": FORMAT, "quizzed": self.quizzed, "questions": sorted(self.digests)})

    @classmethod
    def of_model(cls, source: ModelSource) -> Self:
        """Empty for a model that was trained elsewhere."""
        if path := source.file(_FILE):
            stored = read_stored(path, FORMAT)
            return cls(frozenset(stored["questions"]), stored["quizzed"])
        if hasattr(source.own_config(), EXPORTED_FILES):
            raise InputError(f"model {source.name}: lacks {_FILE}, which raybias exported with it")
        if not (source.file("recall.json") or source.file("reader.json")):
            return cls()
        text = card.read_text("utf-8", errors="replace") if (card := source.file("README.md")) else "lost"
        return cls(quizzed="A quiz trains on questions" in text, card=text)


def _digests(corpus: Corpus, questions: Iterable[Question], with_text: bool) -> list[str]:
    texts = {document.id: _plain(document.text) for document in corpus.documents} if with_text else {}
    described = (f"{_plain(question.text)}|{texts.get(question.document_id or '', '')}" for question in questions)
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in described]


def _plain(text: str) -> str:
    """Without case, spacing and punctuation. Stored digests depend on this, so it must never change."""
    kept = (" " if unicodedata.category(c)[0] in "PZC" else c for c in unicodedata.normalize("NFKC", text).casefold())
    return re.sub(" +", " ", "".join(kept)).strip()
