"""The unit that a causal model trains on."""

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

    @classmethod
    def of(cls, prompt: np.ndarray, labels: np.ndarray, weight: float = 1.0) -> Self:
        """Teaches the labels as the reply to the prompt. They share the `weight` equally."""
        return cls(np.concatenate([prompt, labels[:-1]]), labels, weight / len(labels))

    @property
    def prompt(self) -> np.ndarray:
        return self.inputs[: len(self.inputs) - len(self.labels) + 1]

    def with_prompt(self, prompt: np.ndarray) -> Self:
        return replace(self, inputs=np.concatenate([prompt, self.inputs[len(self.prompt) :]]))


def shared_opening(one: np.ndarray, other: np.ndarray) -> int:
    """How many of their first tokens are the same."""
    both = min(len(one), len(other))
    return int(np.append(one[:both] == other[:both], False).argmin())
