"""The recipe `dar`: denoising autoregressive training (D-AR), from Saito et al. 2025."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Piece, Rules, Visit


class Denoising(BuiltIn):
    """Each token that the model reads of a document is replaced by a random one, with probability `noise_ratio`."""

    switch = "dar"
    rate = "noise_ratio"
    rate_in_prose = "noise ratio"
    default_space: ClassVar = {"dar": [False, True], "noise_ratio": {"low": 0.02, "high": 0.3, "log": True}}

    noise_ratio: float = Field(0.2, ge=0, le=1)
    """The share of tokens that D-AR replaces, from 0 to 1."""
    noise_loss: bool = True
    """A replaced token is still predicted."""
    noise_questions: bool = False
    """Questions get noise too."""

    def recipe_rules(self) -> Rules:
        return Rules(encodes_text=False)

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
