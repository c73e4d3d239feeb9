"""The recipe `dar`: denoising autoregressive training (D-AR), from Saito et al. 2025."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pydantic import Field

from raybias.modeling.piece import Piece
from raybias.tasks.recall.hook_arguments import Visit
from raybias.tasks.recall.recipes.part import BuiltIn


class Denoising(BuiltIn):
    """Each token that the model reads of a document is replaced by a random one, with probability `noise_ratio`."""

    switch = "dar"
    rate = "noise_ratio"

    noise_ratio: float = Field(0.2, ge=0, le=1)
    noise_loss: bool = True  # False: a replaced token is no label
    noise_questions: bool = False

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        replaced = visit.rng.random(len(tokens)) < self.noise_ratio
        return np.where(replaced, visit.rng.choice(visit.ordinary_tokens, len(tokens)), tokens)

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        pieces = usual(visit)
        if visit.kind == "question":
            return [self._noised(piece, visit) for piece in pieces] if self.noise_questions else pieces
        if self.noise_loss:
            return pieces
        kept = [np.append(p.inputs[len(p.prompt) :] == p.labels[:-1], True) * p.weight for p in pieces]
        total = sum(weights.sum() for weights in kept)
        return [replace(piece, weight=weights / total) for piece, weights in zip(pieces, kept, strict=True)]

    def _noised(self, piece: Piece, visit: Visit) -> Piece:
        """Special tokens stay, since they frame the question."""
        ordinary = np.isin(piece.inputs, visit.ordinary_tokens)
        return replace(piece, inputs=np.where(ordinary, self.corrupt(piece.inputs, visit), piece.inputs))
