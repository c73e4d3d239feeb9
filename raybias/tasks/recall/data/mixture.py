"""Decides which document or question fills each slot of each step's batch."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from raybias.errors import InputError
from raybias.recipes.hooks.arguments import Counts, Kind, Phase, Phases
from raybias.recipes.hooks.part import RecipePart, overriding
from raybias.training.order import item_at
from raybias.training.settings import Training

_UNION, _DOCUMENTS, _QUESTIONS = 1, 2, 3


def phases_of(parts: Sequence[RecipePart], question_share: float, counts: Counts) -> list[Phase]:
    phases = [Phase(1.0, question_share)]
    for part in overriding(parts, "schedule"):
        phases = part.schedule(Phases(phases, counts))
        shares = [share for phase in phases for share in (phase.length, phase.question_share)]
        if not (math.isclose(sum(phase.length for phase in phases), 1) and 0 <= min(shares) <= max(shares) <= 1):
            raise InputError(f"{type(part).__name__}.schedule: lengths must add up to 1, and shares be from 0 to 1")
    return phases


class Mixture:
    """With no `question_share` and no schedule, documents and questions form one pool."""

    def __init__(
        self,
        documents: int,
        questions: int,
        question_share: float | None,
        parts: Sequence[RecipePart],
        training: Training,
        seed: int,
        held_out: Sequence[bool] | np.ndarray = (),
    ) -> None:
        """`held_out` says of each document whether it is one of val or test."""
        self._documents, self._questions, self._batch_size, self._seed = documents, questions, training.batch_size, seed
        self._one_pool = question_share is None and not overriding(parts, "schedule")
        later = np.flatnonzero(held_out)
        pools = {"all": np.arange(documents), "train": np.setdiff1d(np.arange(documents), later), "held_out": later}
        share = questions / (questions + documents) if question_share is None else question_share
        phases = phases_of(parts, share, Counts(questions, len(pools["train"]), len(later)))
        self._pools = [pools[phase.documents] if len(pools[phase.documents]) else pools["all"] for phase in phases]
        self._shares, total = [phase.question_share for phase in phases], training.steps * training.batch_size
        lengths = [round(total * phase.length) for phase in phases]
        # What rounding leaves over goes to documents, so that questions are as many as in a mixed run.
        lengths[self._shares.index(min(self._shares))] += total - sum(lengths)
        self._starts = [0, *accumulate(lengths[:-1])]
        self._asked = [0, *accumulate(math.floor(n * share) for n, share in zip(lengths, self._shares, strict=True))]

    def draw(self, step: int, slot: int) -> tuple[Kind, int]:
        visit = step * self._batch_size + slot
        if self._one_pool:
            item = item_at(self._seed, _UNION, self._documents + self._questions, visit)
            return ("document", item) if item < self._documents else ("question", item - self._documents)
        phase = bisect_right(self._starts, visit) - 1
        start, share = self._starts[phase], self._shares[phase]
        # The slots of this step that lie in this phase. Questions take the first of them.
        first = max(start, visit - slot)
        end = min([visit - slot + self._batch_size, *self._starts[phase + 1 :][:1]])
        # Rounding the running total keeps the share exact when it does not divide the batch.
        before, after = (self._asked[phase] + math.floor((place - start) * share) for place in (first, end))
        if visit - first < after - before:
            return "question", item_at(self._seed, _QUESTIONS, self._questions, before + visit - first)
        pool = self._pools[phase]
        return "document", int(pool[item_at(self._seed, _DOCUMENTS, len(pool), visit - after)])
