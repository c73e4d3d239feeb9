"""Decides which document or question fills each slot of each step's batch."""

import math
from dataclasses import dataclass
from typing import Literal

from raybias.training.order import item_at

Kind = Literal["document", "question"]

_UNION, _DOCUMENTS, _QUESTIONS = 1, 2, 3


@dataclass(frozen=True)
class Mixture:
    documents: int
    questions: int
    batch_size: int
    question_share: float | None  # None: documents and questions form one pool
    seed: int

    def draw(self, step: int, slot: int) -> tuple[Kind, int]:
        before = step * self.batch_size
        if self.question_share is None:
            item = self._item(_UNION, self.documents + self.questions, before + slot)
            return ("document", item) if item < self.documents else ("question", item - self.documents)
        # Rounding the running total keeps the share exact when it does not divide the batch.
        questions_before = math.floor(before * self.question_share)
        questions_now = math.floor((before + self.batch_size) * self.question_share) - questions_before
        if slot < questions_now:
            return "question", self._item(_QUESTIONS, self.questions, questions_before + slot)
        return "document", self._item(_DOCUMENTS, self.documents, before - questions_before + slot - questions_now)

    def _item(self, pool: int, size: int, visit: int) -> int:
        return item_at(self.seed, pool, size, visit)
