"""Decides which document or question fills each slot of each step's batch."""

import math
from dataclasses import dataclass
from typing import Literal

from raybias.tasks.recall.settings import Order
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
    order: Order = "mixed"
    steps: int = 1  # of the whole run, which the phases of any other order divide

    def draw(self, step: int, slot: int) -> tuple[Kind, int]:
        before = step * self.batch_size
        if self.order != "mixed":
            return self._in_phases(before + slot)
        if self.question_share is None:
            item = self._item(_UNION, self.documents + self.questions, before + slot)
            return ("document", item) if item < self.documents else ("question", item - self.documents)
        # Rounding the running total keeps the share exact when it does not divide the batch.
        questions_before = math.floor(before * self.question_share)
        questions_now = math.floor((before + self.batch_size) * self.question_share) - questions_before
        if slot < questions_now:
            return "question", self._item(_QUESTIONS, self.questions, questions_before + slot)
        return "document", self._item(_DOCUMENTS, self.documents, before - questions_before + slot - questions_now)

    def _in_phases(self, visit: int) -> tuple[Kind, int]:
        """As many of each kind as a mixed run sees."""
        share = self.question_share
        total = self.steps * self.batch_size
        asked = round(total * (self.questions / (self.questions + self.documents) if share is None else share))
        start = 0 if self.order == "questions_first" else total - asked
        if start <= visit < start + asked:
            return "question", self._item(_QUESTIONS, self.questions, visit - start)
        return "document", self._item(_DOCUMENTS, self.documents, visit if visit < start else visit - asked)

    def _item(self, pool: int, size: int, visit: int) -> int:
        return item_at(self.seed, pool, size, visit)
