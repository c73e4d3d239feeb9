"""The unit that a causal model trains on, and cutting a long document into such pieces with nothing lost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Piece:
    """One unbroken sequence of token ids. A sample is a list of pieces, whose labels together weigh 1."""

    inputs: np.ndarray  # what the model reads
    labels: np.ndarray  # what it must predict after each of the last `len(labels)` inputs
    weight: float | np.ndarray  # of each label
    # In place of each label, a distribution to match: some likely tokens and their probabilities, as (labels, tokens).
    soft_labels: tuple[np.ndarray, np.ndarray] | None = None
    label_positions: np.ndarray | None = None  # of each label's sentence in its document, from 1
    attends: np.ndarray | None = None  # (inputs, inputs): whether each token may look at each earlier one

    @classmethod
    def of(cls, prompt: np.ndarray, labels: np.ndarray, weight: float = 1.0) -> Self:
        """Teaches the labels as the reply to the prompt. They share the `weight` equally."""
        return cls(np.concatenate([prompt, labels[:-1]]), labels, weight / len(labels))

    @property
    def prompt(self) -> np.ndarray:
        return self.inputs[: len(self.inputs) - len(self.labels) + 1]

    @property
    def input_positions(self) -> np.ndarray:
        """Of each input's sentence. The prompt has 0, and so has all of a piece that holds no document."""
        known = np.zeros(len(self.labels), int) if self.label_positions is None else self.label_positions
        return np.concatenate([np.zeros(len(self.prompt), int), known[:-1]])

    def with_prompt(self, prompt: np.ndarray) -> Self:
        """Every token may look at the new prompt."""
        old, attends = len(self.prompt), self.attends
        if attends is not None:
            attends = np.pad(attends[old:, old:], (len(prompt), 0), constant_values=True)
        return replace(self, inputs=np.concatenate([prompt, self.inputs[old:]]), attends=attends)


def shared_opening(one: np.ndarray, other: np.ndarray) -> int:
    """How many of their first tokens are the same."""
    both = min(len(one), len(other))
    return int(np.append(one[:both] == other[:both], False).argmin())


# The number of a sentence among those given, and the start and end of the tokens taken from it.
Part = tuple[int, int, int]


def cut_into_pieces(lengths: Sequence[int], room: int) -> list[list[Part]]:
    """Fills pieces of at most `room` tokens with whole sentences. Only a sentence longer than that is split."""
    pieces: list[list[Part]] = []
    free = 0
    for number, length in enumerate(lengths):
        for start in range(0, length, room):
            end = min(start + room, length)
            if end - start > free:
                pieces.append([])
                free = room
            pieces[-1].append((number, start, end))
            free -= end - start
    return pieces


def positions_in_pieces(lengths: Sequence[int], room: int) -> dict[int, int]:
    """For each sentence's position in the document, its position in the piece where it starts."""
    return {
        number + 1: position
        for piece in cut_into_pieces(lengths, room)
        for position, (number, start, _) in enumerate(piece, start=1)
        if start == 0
    }


def room_for_sentences(max_tokens: int, title_tokens: int) -> int:
    """Every piece carries the title, and the last one the end token."""
    return max_tokens - title_tokens - 1
