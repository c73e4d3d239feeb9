"""A tokenized corpus, stored as flat arrays that workers memory-map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from raybias.io.storage import read_stored, write_json
from raybias.tasks.recall.conversation import Conversation
from raybias.tasks.recall.hook_arguments import AnswerFormat

FORMAT = 4
_TEXTS = ("titles", "sentences", "questions", "answers", "prompts")  # how the names of fields with token ids end
_MANIFEST = "tokens.json"


@dataclass(frozen=True)
class Ragged:
    """Rows of unequal length."""

    values: np.ndarray
    offsets: np.ndarray

    def __post_init__(self) -> None:
        self.values.setflags(write=False)  # users' recipes are handed views of it

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        return cls(np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]


@dataclass(frozen=True)
class Tokens:
    """Ids are the model's rows. With a cut vocabulary, `vocabulary` comes first, and then the tokenizer's others."""

    titles: Ragged
    sentences: Ragged
    documents: Ragged  # each document's rows of `sentences`, and after them each other version's
    versions: Ragged  # each document's rows of `documents`; empty if none has another version
    questions: Ragged  # training questions only
    answers: Ragged
    question_groups: np.ndarray  # of their positions; 0 for none
    quizzes: Ragged  # each document's rows of the next two; empty if none has a quiz
    quiz_questions: Ragged
    quiz_answers: Ragged
    val_prompts: Ragged  # an empty row is a question too long to ask
    test_prompts: Ragged
    vocabulary: np.ndarray  # the tokenizer's id for each of ours
    ordinary: np.ndarray  # the ids that noise may draw, in the tokenizer's order; a cut leaves out none
    document_end: int
    answer_end: int
    answer_end_with_adapters: int  # they leave the output layer as it is, which may not know a template's end
    max_tokens: int
    longest_answer: int
    cut_vocabulary: bool
    question_documents: np.ndarray  # the document of each training question; -1 for none
    answer_format: AnswerFormat
    asks_about_held_out: bool  # a recipe wrote questions on val or test documents
    held_out: np.ndarray  # whether each document is one of val or test
    question_positions: np.ndarray  # of each training question's answer; 0 for none
    title_choices: Ragged  # each document's rows of `other_titles`; empty if none has any
    other_titles: Ragged
    requests: Ragged  # each document's rows of the next two; empty if none has any
    request_prompts: Ragged
    request_positions: np.ndarray
    title_start: int  # how many start tokens a title has
    answer_marker: np.ndarray  # what stands between a recitation and its answer
    conversation: Conversation = field(default_factory=Conversation)  # for the recipe `chat`

    def highest_id(self) -> int:
        """Of those that the model will read or write."""
        texts = [value.values for name, value in vars(self).items() if name.endswith(_TEXTS)]
        arrays = [*texts, *[self.vocabulary] * self.cut_vocabulary]
        return int(max(self.document_end, self.answer_end, *(array.max(initial=0) for array in arrays)))

    def writable(self) -> np.ndarray:
        """The ordinary ids that can be labels."""
        return self.ordinary[self.ordinary < len(self.vocabulary)]

    def save(self, folder: Path) -> None:
        scalars: dict[str, Any] = {"format": FORMAT}
        for name, value in vars(self).items():
            if isinstance(value, Ragged):
                np.save(folder / f"{name}.offsets.npy", value.offsets)
                value = value.values
            if isinstance(value, np.ndarray):
                np.save(folder / f"{name}.npy", value)
            else:
                scalars[name] = value.model_dump() if isinstance(value, AnswerFormat | Conversation) else value
        write_json(folder / _MANIFEST, scalars)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> np.ndarray:
            # A plain view of the mapping: slicing a `np.memmap` is several times slower.
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        values = read_stored(folder / _MANIFEST, FORMAT)
        stored = values.pop("format")
        values = {"answer_format": {}, "conversation": {}, "asks_about_held_out": False, "title_start": 0, **values}
        values.setdefault("answer_end_with_adapters", values["answer_end"])
        for kept in fields(cls):
            if kept.name in values:
                continue
            if stored < FORMAT and not (folder / f"{kept.name}.npy").is_file():  # no recipe of that time read it
                values[kept.name] = Ragged.of([]) if kept.type is Ragged else np.zeros(0)
            else:
                array = mapped(kept.name)
                values[kept.name] = Ragged(array, mapped(f"{kept.name}.offsets")) if kept.type is Ragged else array
        values["answer_format"] = AnswerFormat(**values["answer_format"])
        values["conversation"] = Conversation(**values["conversation"])
        return cls(**values)
