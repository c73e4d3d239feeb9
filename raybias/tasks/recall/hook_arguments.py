"""What a recipe's hooks are given, and what they return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from raybias.corpus.mapper import Mapper
from raybias.corpus.records import Document, Question, join_sentences
from raybias.modeling.piece import Piece
from raybias.strict import Settings

if TYPE_CHECKING:
    import torch

    from raybias.tasks.recall.training_data import TrainingData

Kind = Literal["document", "question"]
Pool = Literal["all", "train", "held_out"]


@dataclass(frozen=True)
class DocumentText:
    """A document for the `text` hook, to change with `dataclasses.replace`. No val or test question is in it."""

    stored: Document = field(repr=False)  # as the corpus holds it
    title: str
    sentences: Sequence[str]
    versions: Sequence[Sequence[str]] = ()  # other wordings, as sentences; a visit draws the document or one of these
    questions: Sequence[tuple[str, str]] = ()  # with their answers; they join the training questions
    quiz: Sequence[tuple[str, str]] = ()  # the same, but kept for the `sample` hook, as `visit.quiz`
    other_titles: Sequence[str] = ()  # a visit draws the title or one of these
    requests: Sequence[tuple[str, int]] = ()  # questions that lead to a sentence, with its position

    @property
    def document(self) -> Document:
        """As it stands now."""
        if list(self.sentences) == self.stored.sentences:
            return replace(self.stored, title=self.title)
        text, spans = join_sentences(list(self.sentences))
        return replace(self.stored, title=self.title, text=text, spans=spans)


@dataclass(frozen=True)
class TextContext:
    split: Callable[[str, str], list[str]]  # a text and its title into sentences, in the corpus's language
    note: Callable[[str], None]  # tells the user something
    questions: Sequence[Question] = ()  # those that are trained on
    mapper: Mapper = map  # spreads a heavy stage over the workers


@dataclass(frozen=True)
class Visit:
    """One occasion on which a document or a training question is trained on."""

    rng: np.random.Generator  # the only randomness that keeps a run repeatable and resumable
    progress: float  # the share of training that is done, from 0 to below 1
    ordinary_tokens: np.ndarray  # every id that is not a special token
    kind: Kind = "document"
    number: int = 0  # of the document, or of the training question
    data: "TrainingData" = field(default=None, repr=False)  # type: ignore[assignment]

    @property
    def title(self) -> str:
        """Of the document, or of the one that the question is about. Empty if the question names none."""
        return self.data.title(self._document)

    @property
    def sentences(self) -> list[str]:
        return self.data.sentences(self._document)

    @property
    def quiz(self) -> Sequence[Piece]:
        """The questions that a `text` hook has kept with that document."""
        return self.data.quiz(self._document)

    def encode(self, text: str) -> np.ndarray:
        """Token ids for plain text, as it would follow other text."""
        return self.data.encode(text, "sentence")

    def ask(self, question: str) -> np.ndarray:
        """Token ids for a prompt that puts this question, as val and test questions are put."""
        return self.data.encode(question, "question")

    def decode(self, tokens: np.ndarray) -> str:
        return self.data.decode(tokens)

    @property
    def _document(self) -> int | None:
        return self.number if self.kind == "document" else self.data.document_of(self.number)


@dataclass(frozen=True)
class Phase:
    length: float  # its share of all samples
    question_share: float  # of its own samples
    documents: Pool = "all"  # that it visits: those of the training questions, or those of val and test


@dataclass(frozen=True)
class Labels:
    """The labels of one micro-batch. Each tensor has a row for each."""

    ids: "torch.Tensor"
    weights: "torch.Tensor"
    places: "torch.Tensor"  # how many labels of its piece come before it
    is_question: "torch.Tensor"  # whether its sample is a visit to a question
    progress: float  # the share of training that is done
    logits: "torch.Tensor | None" = None  # (labels, vocabulary), for a part that sets `needs_logits`


class AnswerFormat(Settings):
    """How a question is put and its answer read. It is plain data, so an exported model needs no recipe's code."""

    prompt: str = Field("{question}", pattern=r"\{question\}")
    after: str = ""  # the answer is what follows the last such marker in the reply
    extra_tokens: int = Field(0, ge=0)  # that a reply may have before its answer
    recites: bool = False  # a reply begins with text of a document
    titled: bool = True  # and before that text stand a keyword, a space, its title and a line break
    reader: str | None = None  # an extractive model that takes the answer from that text

    def answer_in(self, reply: str) -> str:
        return reply.rpartition(self.after)[2].strip() if self.after else reply

    def recitation_in(self, reply: str) -> tuple[str, str]:
        """The title and the text that a reply recites. Both are empty if it recites nothing."""
        if self.after and self.after not in reply:
            return "", ""
        recited = reply.rpartition(self.after)[0] if self.after else reply
        title, _, text = recited.partition("\n") if self.titled else ("", "", recited)
        return (title.strip().partition(" ")[2].strip(), text.strip()) if self.recites and text.strip() else ("", "")
