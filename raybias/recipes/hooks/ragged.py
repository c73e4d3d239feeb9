"""Rows of unequal length, held in flat arrays that workers can memory-map."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """`ragged[n]` is an array, or a further `Ragged` where the rows are groups of rows."""

    values: Any  # an array, or a `Ragged`
    offsets: np.ndarray

    def __post_init__(self) -> None:
        if isinstance(self.values, np.ndarray):
            self.values.setflags(write=False)  # recipes are handed views of it

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        return cls(np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum([0, *map(len, rows)]))

    @classmethod
    def of_groups(cls, groups: Sequence[Sequence[Sequence[int]]]) -> Self:
        return cls(cls.of(list(chain.from_iterable(groups))), np.cumsum([0, *map(len, groups)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Any:
        start, end = self.offsets[row], self.offsets[row + 1]
        if isinstance(self.values, Ragged):
            return Ragged(self.values.values, self.values.offsets[start : end + 1])
        return self.values[start:end]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    @property
    def flat(self) -> np.ndarray:
        """All its numbers."""
        return self.values.flat if isinstance(self.values, Ragged) else self.values

    def with_flat(self, flat: np.ndarray) -> Self:
        return type(self)(self.values.with_flat(flat) if isinstance(self.values, Ragged) else flat, self.offsets)


class TokenRows(Ragged):
    """Rows of the tokenizer's ids. A cut vocabulary keeps these tokens, and they come back as the model's rows."""


# What a recipe keeps from before training. A name that ends in `.json` holds a dict, and goes with an exported model.
Stored = Mapping[str, Any]
