"""What the recipes do to a document at each visit: shuffle its sentences, add noise to its tokens.

Attention dropout is a setting of the model, in `hub.py`.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from raybias.recall.settings import Recipe


class SentenceTransform(Protocol):
    def __call__(self, sentences: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
        """The sentences to train on, as both inputs and labels."""


class TokenTransform(Protocol):
    def __call__(self, body: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What the model reads in place of the body's tokens. Labels stay as they were."""


def shuffle(sentences: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    return [sentences[number] for number in rng.permutation(len(sentences))]


@dataclass(frozen=True)
class Noise:
    """Denoising autoregressive training (D-AR): each token is replaced with probability `ratio`."""

    ratio: float
    replacements: np.ndarray

    def __call__(self, body: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(len(body)) < self.ratio, rng.choice(self.replacements, len(body)), body)


def sentence_transforms(recipe: Recipe) -> list[SentenceTransform]:
    return [shuffle] if recipe.shuffle else []


def token_transforms(recipe: Recipe, ordinary_tokens: np.ndarray) -> list[TokenTransform]:
    return [Noise(recipe.noise, ordinary_tokens)] if recipe.noise else []
