"""A corpus's counts and fingerprint, as a sum over its parts, so that nobody need hold the whole."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from raybias.corpus.records import Document, Question

LAST_GROUP = 6


def position_group(position: int, synthetic: bool) -> str:
    """Each position apart in a synthetic corpus, else 1 to 5 and `6+`."""
    return str(position) if synthetic or position < LAST_GROUP else f"{LAST_GROUP}+"


@dataclass
class Tally:
    documents: Counter[str] = field(default_factory=Counter)  # by split
    lengths: Counter[int] = field(default_factory=Counter)  # documents by their number of sentences
    questions: Counter[tuple[str, int | None, str | None, str | None]] = field(default_factory=Counter)
    without_document: int = 0
    unanswerable: int = 0
    paraphrases: int = 0
    digest: int = 0  # of all that training and scoring depend on; each row's holds its number

    def add_documents(self, documents: Iterable["Document"], first: int = 0) -> Self:
        for number, d in enumerate(documents, first):
            self.documents[d.split] += 1
            self.lengths[len(d.spans)] += 1
            self.paraphrases += len(d.paraphrases)
            self.digest += _hashed(number, d.id, d.title, d.sentences, d.split, d.paraphrases)
        return self

    def add_questions(self, questions: Iterable["Question"], first: int = 0) -> Self:
        for number, q in enumerate(questions, first):
            self.questions[q.split, q.position, q.located_by, q.generator] += 1
            self.without_document += q.document_id is None
            self.digest += _hashed(number, q.id, q.document_id, q.text, q.answers, q.position, q.split, *q.span or ())
            self.unanswerable += not q.answerable
        return self

    def add(self, other: Self) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def summary(self, synthetic: bool) -> dict[str, Any]:
        splits, positions, located_by, generators = (self._questions_by(part) for part in range(4))
        unlocated = positions.pop(None, 0)
        groups: Counter[str] = Counter()
        for position in sorted(positions):
            groups[position_group(position, synthetic)] += positions[position]
        return {
            "documents": self.documents.total(),
            "sentences": sum(length * count for length, count in self.lengths.items()),
            "questions": self.questions.total(),
            "unlocated": unlocated - self.unanswerable,
            "unanswerable": self.unanswerable,
            "without_document": self.without_document,
            "paraphrases": self.paraphrases,
            "by_position": dict(groups),
            "skew": self._skew(),
            "by_length": {str(length): self.lengths[length] for length in sorted(self.lengths)},
            "by_split": {s: {"documents": self.documents[s], "questions": splits[s]} for s in ("train", "val", "test")},
            "by_located_by": {name: located_by[name] for name in sorted(filter(None, located_by))},
            "by_generator": {name: generators[name] for name in sorted(filter(None, generators))},
            "synthetic": synthetic,
            "fingerprint": f"{_hashed(synthetic, self.digest):064x}"[:16],
        }

    def _skew(self) -> dict[str, float] | None:
        """The percentage of located training questions on a first sentence, and of sentences that are first."""
        located = Counter[bool]()
        for (split, position, _, _), count in self.questions.items():
            if split == "train" and position:
                located[position == 1] += count
        sentences = sum(length * count for length, count in self.lengths.items())
        if not (located and sentences):
            return None
        return {"first": 100 * located[True] / located.total(), "even": 100 * self.lengths.total() / sentences}

    def _questions_by(self, part: int) -> Counter[Any]:
        counts: Counter[Any] = Counter()
        for key, count in self.questions.items():
            counts[key[part]] += count
        return counts


def _hashed(*values: Any) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(values).encode()).digest())
