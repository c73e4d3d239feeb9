"""What a corpus holds."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Span = tuple[int, int]

LAST_GROUP = 6


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    title: str
    text: str
    spans: tuple[Span, ...]  # each sentence's start and end in `text`
    split: Split  # the split of its questions; every document is trained on

    @property
    def sentences(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    document_id: str | None
    text: str
    answers: tuple[str, ...]  # the first is trained on; the best match is scored
    position: int | None  # the sentence that holds the answer, from 1; None when unlocated
    located_by: str | None  # "given", "answer_text" or "generator"
    split: Split


@dataclass(frozen=True)
class Corpus:
    documents: tuple[Document, ...]
    questions: tuple[Question, ...]
    synthetic: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything that training and scoring depend on."""
        digest = hashlib.sha256(str(self.synthetic).encode())
        for d in self.documents:
            digest.update(json.dumps([d.id, d.title, d.sentences, d.split]).encode())
        for q in self.questions:
            digest.update(json.dumps([q.id, q.document_id, q.text, q.answers, q.position, q.split]).encode())
        return digest.hexdigest()[:16]

    def questions_in(self, split: Split) -> list[Question]:
        return [question for question in self.questions if question.split == split]

    def group_of(self, position: int | None) -> str | None:
        """The position group: each position apart in a synthetic corpus, else 1 to 5 and `6+`."""
        if position is None:
            return None
        return str(position) if self.synthetic or position < LAST_GROUP else f"{LAST_GROUP}+"

    def summary(self) -> dict[str, Any]:
        positions = sorted(q.position for q in self.questions if q.position is not None)
        documents = Counter(document.split for document in self.documents)
        questions = Counter(question.split for question in self.questions)
        return {
            "documents": len(self.documents),
            "sentences": sum(len(document.spans) for document in self.documents),
            "questions": len(self.questions),
            "unlocated": len(self.questions) - len(positions),
            "without_document": sum(question.document_id is None for question in self.questions),
            "by_position": dict(Counter(self.group_of(position) for position in positions)),
            "by_split": {s: {"documents": documents[s], "questions": questions[s]} for s in SPLITS},
            "synthetic": self.synthetic,
            "fingerprint": self.fingerprint,
        }


def join_sentences(sentences: list[str]) -> tuple[str, tuple[Span, ...]]:
    """The text of sentences that came already split, and their spans in it."""
    spans, start = [], 0
    for sentence in sentences:
        spans.append((start, start + len(sentence)))
        start += len(sentence) + 1
    return " ".join(sentences), tuple(spans)
