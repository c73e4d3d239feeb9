"""A tokenized corpus, stored as flat arrays that workers memory-map."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from raybias.io.storage import read_stored, write_json
from raybias.tasks.recall.hook_arguments import AnswerFormat

FORMAT = 2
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
    """Ids are the model's rows: with a cut vocabulary, places in `vocabulary`."""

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
    ordinary: np.ndarray  # the ids that noise may draw
    document_end: int
    answer_end: int
    max_tokens: int
    longest_answer: int
    cut_vocabulary: bool
    question_documents: np.ndarray  # the document of each training question; -1 for none
    answer_format: AnswerFormat
    asks_about_held_out: bool  # a recipe wrote questions on val or test documents

    def save(self, folder: Path) -> None:
        scalars: dict[str, Any] = {"format": FORMAT}
        for name, value in vars(self).items():
            if isinstance(value, Ragged):
                np.save(folder / f"{name}.offsets.npy", value.offsets)
                value = value.values
            if isinstance(value, np.ndarray):
                np.save(folder / f"{name}.npy", value)
            else:
                scalars[name] = value.model_dump() if isinstance(value, AnswerFormat) else value
        write_json(folder / _MANIFEST, scalars)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> np.ndarray:
            # A plain view of the mapping: slicing a `np.memmap` is several times slower.
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        values = read_stored(folder / _MANIFEST, FORMAT)
        if values.pop("format") == 1:  # whose recipes had no hook that reads or sets these
            values |= {"question_documents": np.zeros(0), "answer_format": {}, "asks_about_held_out": False}
        for kept in fields(cls):
            if kept.name not in values:
                array = mapped(kept.name)
                values[kept.name] = Ragged(array, mapped(f"{kept.name}.offsets")) if kept.type is Ragged else array
        values["answer_format"] = AnswerFormat(**values["answer_format"])
        return cls(**values)
