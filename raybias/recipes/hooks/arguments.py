"""What a recipe's hooks are given, and what they return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from raybias.corpus.mapper import Mapper
from raybias.corpus.records import Document, Question, join_sentences
from raybias.io.hub import ModelSource
from raybias.modeling.piece import Piece
from raybias.modeling.prompts import Prompts
from raybias.recipes.hooks.training_data import TrainingData
from raybias.strict import Settings

if TYPE_CHECKING:
    import torch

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
    extra: Mapping[str, Any] = field(default_factory=dict)  # anything for a later `text` or `stored_arrays` hook

    @property
    def document(self) -> Document:
        """As it stands now."""
        if list(self.sentences) == self.stored.sentences:
            return replace(self.stored, title=self.title)
        text, spans = join_sentences(list(self.sentences))
        return replace(self.stored, title=self.title, text=text, spans=spans)


@dataclass(frozen=True)
class TextContext:
    """What the hooks `text` and `stored_arrays` may know beside the documents."""

    split: Callable[[str, str], list[str]]  # a text and its title into sentences, in the corpus's language
    note: Callable[[str], None]  # tells the user something
    questions: Sequence[Question]  # those that are trained on, in the order of their numbers
    unanswerable: Sequence[str]  # training questions that have no answer
    is_held_out: Callable[[str], bool]  # whether a question repeats one of val or test
    position_group: Callable[[int | None], str | None]  # as scores are grouped
    moved: Callable[[DocumentText, int], int]  # the position at which a sentence is trained, after `encoding.swap`
    prompts: Prompts  # tokenizes: `sentence`, `question`, `answer` and `marker`
    max_tokens: int
    chat_template: bool
    model: ModelSource | None  # the one to be trained
    mapper: Mapper = map  # spreads a heavy stage over the workers


class Sentence(np.ndarray):
    """A sentence's token ids. It keeps its `position` in the document, from 1, however it is moved or sliced."""

    position: int

    def __array_finalize__(self, original: object) -> None:
        self.position = getattr(original, "position", 0)


@dataclass(frozen=True)
class Visit:
    """One occasion on which a document or a training question is trained on."""

    rng: np.random.Generator  # the only randomness that keeps a run repeatable and resumable
    progress: float  # the share of training that is done, from 0 to below 1
    ordinary_tokens: np.ndarray  # every id that is not a special token
    kind: Kind = "document"
    number: int = 0  # of the document, or of the training question
    data: TrainingData = field(default=None, repr=False)  # type: ignore[assignment]
    token_positions: np.ndarray | None = None  # in `corrupt`: the position of each token's sentence

    @property
    def title(self) -> str:
        """Of the document, or of the one that the question is about. Empty if the question names none."""
        return "" if self._document < 0 else self.decode(self.data.titles[self._document][self.data.title_start :])

    @property
    def sentences(self) -> list[str]:
        """In the document's own order, so the one at position p is `sentences[p - 1]`."""
        return [] if self._document < 0 else list(map(self.decode, self.data.sentences(self._document)))

    @property
    def quiz(self) -> Sequence[Piece]:
        """The questions that a `text` hook has kept with that document."""
        return () if self._document < 0 else self.data.quiz(self._document)

    def encode(self, text: str) -> np.ndarray:
        """Token ids for plain text, as it would follow other text."""
        return self.data.encode(text, "sentence")

    def ask(self, question: str) -> np.ndarray:
        """Token ids for a prompt that puts this question, as val and test questions are put."""
        return self.data.encode(question, "question")

    def reply(self, answer: str) -> np.ndarray:
        """Token ids for an answer to such a prompt, with its end token."""
        return self.data.encode(answer, "answer")

    def decode(self, tokens: np.ndarray) -> str:
        return self.data.decode(tokens)

    @property
    def _document(self) -> int:
        return self.number if self.kind == "document" else int(self.data.question_documents[self.number])


@dataclass(frozen=True)
class Phase:
    length: float  # its share of all samples
    question_share: float  # of its own samples
    documents: Pool = "all"  # that it visits: those of the training questions, or those of val and test


class Counts(NamedTuple):
    questions: int  # that are trained on
    train_documents: int
    held_out_documents: int


class Phases(list[Phase]):
    """The phases so far, and the `counts` of what they draw from."""

    def __init__(self, phases: Sequence[Phase], counts: Counts) -> None:
        super().__init__(phases)
        self.counts = counts


@dataclass(frozen=True)
class Labels:
    """The labels of one micro-batch. Each tensor has a row for each."""

    ids: "torch.Tensor"
    weights: "torch.Tensor"
    places: "torch.Tensor"  # how many labels of its piece come before it
    is_question: "torch.Tensor"  # whether its sample is a visit to a question
    progress: float  # the share of training that is done
    logits: "torch.Tensor | None" = None  # (labels, vocabulary), for a part that sets `needs_logits`
    positions: "torch.Tensor | None" = None  # of each label's sentence in its document; 0 for none
    head_output: "torch.Tensor | None" = None  # of the part's own `extra_head`


@dataclass(frozen=True)
class TrainedModel:
    """What the hook `extra_scores` measures."""

    reply: Callable[[Sequence[str], int], list[str | None]]  # to these questions, in at most so many tokens
    test_answers: Sequence[str | None]  # its own, without their questions
    data: TrainingData


@dataclass(frozen=True)
class Rules:
    """What a recipe needs and excludes. Typed settings that break a rule are refused, and the search avoids them."""

    excludes: Sequence[str] = ()  # recipes that would do nothing beside it, by switch or by class
    needs: Mapping[str, Any] = field(default_factory=dict)  # values of settings, by dotted key
    mistake: str = ""  # what is wrong with its own fields
    english_only: str = ""  # why it refuses other languages, and what to do
    readers: Sequence[str] = ()  # the extractive models that it uses, which are checked before it starts
    models: Sequence[str] = ()  # any others that it loads. `raybias download` fetches both kinds
    slow_step: str = ""  # of its `text` or `stored_arrays` hook, which a dry run leaves out
    uses_unanswerable: bool = False  # training questions that have no answer
    weighs_labels: bool = False  # in `sample`, and `training.loss_mean` must leave those weights alone
    acts_first: bool = False  # before the user's own recipes, which otherwise come first
    encodes_text: bool = True  # in `sample`, so a cut vocabulary needs a trial run to find those tokens
    length_factor: int = 1  # its longest piece, in multiples of `encoding.max_tokens`
    continues_documents: bool = True  # False: it never trains on a document as plain text under its title
    only_reorders: bool = False  # its `schedule` changes no count, and so no budget
    repeatable: bool | None = None  # whether another sweep may reuse its trial. None: unless it prepares text


AFTER_KEYWORD = ":"


class AnswerFormat(Settings):
    """How a question is put and its answer read. It is plain data, so an exported model needs no recipe's code."""

    prompt: str = Field("{question}", pattern=r"\{question\}")
    after: str = ""  # the answer is what follows the last such marker in the reply
    extra_tokens: int = Field(0, ge=0)  # that a reply may have before its answer
    recites: bool = False  # a reply begins with text of a document
    titled: bool = True  # and before that text stand a keyword, a space, its title and a line break
    keyword: bool = False  # or only a keyword and a colon
    reader: str | None = None  # an extractive model that takes the answer from that text

    def answer_in(self, reply: str) -> str:
        return reply.rpartition(self.after)[2].strip() if self.after else reply

    def recitation_in(self, reply: str) -> tuple[str, str]:
        """The title and the text that a reply recites. Both are empty if it recites nothing."""
        if self.after and self.after not in reply:
            return "", ""
        recited = reply.rpartition(self.after)[0] if self.after else reply
        recited = recited.partition(AFTER_KEYWORD)[2] if self.keyword else recited
        title, _, text = recited.partition("\n") if self.titled else ("", "", recited)
        return (title.strip().partition(" ")[2].strip(), text.strip()) if self.recites and text.strip() else ("", "")
