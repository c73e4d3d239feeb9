"""A tokenized corpus, stored as flat arrays that workers memory-map."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from raybias.storage import new_folder, read_stored, write_json

FORMAT = 1
_MANIFEST = "tokens.json"


@dataclass(frozen=True)
class Ragged:
    """Rows of unequal length."""

    values: np.ndarray
    offsets: np.ndarray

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
    documents: Ragged  # each document's rows of `sentences`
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

    def save(self, folder: Path) -> None:
        scalars: dict[str, Any] = {"format": FORMAT}
        with new_folder(folder) as scratch:
            for field in fields(self):
                value = getattr(self, field.name)
                if isinstance(value, Ragged):
                    np.save(scratch / f"{field.name}.offsets.npy", value.offsets)
                    value = value.values
                if isinstance(value, np.ndarray):
                    np.save(scratch / f"{field.name}.npy", value)
                else:
                    scalars[field.name] = value
            write_json(scratch / _MANIFEST, scalars)

    @classmethod
    def load(cls, folder: Path) -> Self:
        def mapped(name: str) -> np.ndarray:
            # A plain view of the mapping: slicing a `np.memmap` is several times slower.
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        values = read_stored(folder / _MANIFEST, FORMAT)
        for field in fields(cls):
            if field.type is Ragged:
                values[field.name] = Ragged(mapped(field.name), mapped(f"{field.name}.offsets"))
            elif field.type is np.ndarray:
                values[field.name] = mapped(field.name)
        return cls(**{field.name: values[field.name] for field in fields(cls)})
