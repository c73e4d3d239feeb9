"""What a corpus holds, and the counts and fingerprint that sum it up."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Span = tuple[int, int]

LAST_GROUP = 6
NO_ANSWER = ("",)  # the answers of an unanswerable question
UNDER = " \u203a "  # in a passage's title, between its file and its headings


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    title: str
    text: str
    spans: tuple[Span, ...]  # each sentence's start and end in `text`
    split: Split  # the split of its questions; every document is trained on
    source: str | None = None  # where a passage begins in its file, or an article's address
    paraphrases: tuple[str, ...] = ()

    @property
    def sentences(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    def position_at(self, offset: int) -> int:
        """The number, from 1, of the sentence that holds or follows this character."""
        return min(len(self.spans), 1 + sum(end <= offset for _, end in self.spans))


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    document_id: str | None
    text: str
    answers: tuple[str, ...]  # the first is trained on; the best match is scored
    position: int | None  # the sentence that holds the answer, from 1; None when unlocated
    located_by: str | None  # "given", "answer_text", "similarity", "generator", "offset" or "repaired"
    split: Split
    generator: str | None = None  # what wrote it; None: it came with the user's files
    span: Span | None = None  # of the first answer in its document's text, where a SQuAD-style file gave it

    @property
    def answerable(self) -> bool:
        return self.answers != NO_ANSWER


@dataclass(frozen=True)
class Corpus:
    documents: tuple[Document, ...]
    questions: tuple[Question, ...]
    synthetic: bool = False
    language: str = "en"  # with `pipeline`, how its sentences were split, and how further text must be
    pipeline: str | None = None
    published: bool = False  # imported with --published

    @property
    def splitting(self) -> dict[str, Any]:
        return {"language": self.language, "pipeline": self.pipeline}

    @property
    def fingerprint(self) -> str:
        return str(self._summary["fingerprint"])

    @property
    def extractive(self) -> bool:
        return any(question.span for question in self.questions)

    @cached_property
    def has_unanswerable(self) -> bool:
        """As SQuAD 2.0 has, and 1.1 and MRQA have not."""
        return not all(question.answerable for question in self.questions)

    @property
    def quizzes_on_held_out(self) -> bool:
        """Whether written training questions ask about the documents of val questions, as those of `teach` do."""
        held_out = {question.document_id for question in self.questions_in("val")} - {None}
        return any(q.generator and q.document_id in held_out for q in self.questions_in("train"))

    @property
    def is_users_own(self) -> bool:
        """Whether no published benchmark's rule of scoring applies."""
        return not (self.synthetic or self.published or self.extractive)

    def questions_in(self, split: Split) -> list[Question]:
        return [question for question in self.questions if question.split == split]

    def group_of(self, position: int | None) -> str | None:
        return None if position is None else position_group(position, self.synthetic)

    def summary(self) -> dict[str, Any]:
        return dict(self._summary)

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return Tally().add_documents(self.documents).add_questions(self.questions).summary(self.synthetic)


def join_sentences(sentences: list[str]) -> tuple[str, tuple[Span, ...]]:
    """The text of sentences that came already split, and their spans in it."""
    spans, start = [], 0
    for sentence in sentences:
        spans.append((start, start + len(sentence)))
        start += len(sentence) + 1
    return " ".join(sentences), tuple(spans)


def position_group(position: int, synthetic: bool) -> str:
    """Each position apart in a synthetic corpus, else 1 to 5 and `6+`."""
    return str(position) if synthetic or position < LAST_GROUP else f"{LAST_GROUP}+"


@dataclass
class Tally:
    """Counts that add up over a corpus's parts, so that nobody need hold the whole."""

    documents: Counter[str] = field(default_factory=Counter)  # by split
    lengths: Counter[int] = field(default_factory=Counter)  # documents by their number of sentences
    questions: Counter[tuple[str, int | None, str | None, str | None]] = field(default_factory=Counter)
    without_document: int = 0
    unanswerable: int = 0
    paraphrases: int = 0
    digest: int = 0  # of all that training and scoring depend on; each row's holds its number

    def add_documents(self, documents: Iterable[Document], first: int = 0) -> Self:
        for number, d in enumerate(documents, first):
            self.documents[d.split] += 1
            self.lengths[len(d.spans)] += 1
            self.paraphrases += len(d.paraphrases)
            self.digest += _hashed(number, d.id, d.title, d.sentences, d.split, d.paraphrases)
        return self

    def add_questions(self, questions: Iterable[Question], first: int = 0) -> Self:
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
            "by_split": {s: {"documents": self.documents[s], "questions": splits[s]} for s in SPLITS},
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
