"""What a corpus holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from raybias.corpus.tally import Tally, position_group

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Span = tuple[int, int]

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

    @property
    def splitting(self) -> dict[str, Any]:
        return {"language": self.language, "pipeline": self.pipeline}

    @property
    def fingerprint(self) -> str:
        return str(self._summary["fingerprint"])

    @property
    def extractive(self) -> bool:
        return any(question.span for question in self.questions)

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
