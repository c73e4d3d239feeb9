"""What the loop needs to know about a task."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import torch

Batch = TypeVar("Batch")


class Task(Protocol[Batch]):
    def batch(self, step: int, slots: Sequence[int]) -> Batch:
        """The samples in these slots of the step's global batch: a pure function of its arguments."""
        ...

    def tokens(self, batch: Batch) -> int:
        """How many real tokens the model reads in this batch."""
        ...

    def loss(self, model: torch.nn.Module, batch: Batch) -> torch.Tensor:
        """The sum, not the mean, of the samples' losses."""
        ...
