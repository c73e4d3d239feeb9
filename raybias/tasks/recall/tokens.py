"""A tokenized corpus, stored as flat arrays that workers memory-map."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from raybias.io.destinations import new_folder
from raybias.io.storage import read_stored, write_json

FORMAT = 1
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
    documents: Ragged  # each document's rows of `sentences`, and after them each paraphrase's
    questions: Ragged  # training questions only
    answers: Ragged
    val_prompts: Ragged  # an empty row is a question too long to ask
    test_prompts: Ragged
    vocabulary: np.ndarray  # the tokenizer's id for each of ours
    ordinary: np.ndarray  # the ids that noise may draw
    document_end: int
    answer_end: int
    max_tokens: int
    longest_answer: int
    cut_vocabulary: bool
    # Tokens that were stored without these still serve every recipe that they could then.
    versions: Ragged = field(default_factory=lambda: Ragged.of([]))  # each document's rows of `documents`
    question_groups: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))  # 0: unlocated
    quizzes: Ragged = field(default_factory=lambda: Ragged.of([]))  # each document's rows of the next two
    quiz_questions: Ragged = field(default_factory=lambda: Ragged.of([]))
    quiz_answers: Ragged = field(default_factory=lambda: Ragged.of([]))

    def save(self, folder: Path) -> None:
        scalars: dict[str, Any] = {"format": FORMAT}
        with new_folder(folder) as scratch:
            for name, value in vars(self).items():
                if isinstance(value, Ragged):
                    np.save(scratch / f"{name}.offsets.npy", value.offsets)
                    value = value.values
                if isinstance(value, np.ndarray):
                    np.save(scratch / f"{name}.npy", value)
                else:
                    scalars[name] = value
            write_json(scratch / _MANIFEST, scalars)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> np.ndarray:
            # A plain view of the mapping: slicing a `np.memmap` is several times slower.
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        values = read_stored(folder / _MANIFEST, FORMAT)
        for kept in fields(cls):
            if kept.default_factory is not MISSING and not (folder / f"{kept.name}.npy").is_file():
                continue
            if kept.type is Ragged:
                values[kept.name] = Ragged(mapped(kept.name), mapped(f"{kept.name}.offsets"))
            elif kept.type is np.ndarray:
                values[kept.name] = mapped(kept.name)
        return cls(**{kept.name: values[kept.name] for kept in fields(cls) if kept.name in values})
