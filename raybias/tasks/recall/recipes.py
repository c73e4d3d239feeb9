"""What recipes do to a document at each visit. Attention dropout is a setting of the model, in `hub.py`."""

from dataclasses import dataclass

import numpy as np

from raybias.strict import Settings
from raybias.tasks.recall.settings import Recipe


@dataclass(frozen=True)
class Visit:
    """One occasion on which a document is trained on."""

    rng: np.random.Generator  # the only randomness that keeps a run repeatable and resumable
    progress: float  # the share of training that is done, from 0 to below 1
    ordinary_tokens: np.ndarray  # every id that is not a special token


class RecipePart(Settings):
    """Override either method. Fields are the part's settings, and are checked as pydantic checks them."""

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        """Lists of sentences, each trained on apart from the others, under the title. A sentence is token ids."""
        return [sentences]

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        """As many tokens, which the model reads in place of a passage's own. Its labels stay as they were."""
        return tokens


class _Shuffle(RecipePart):
    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [[sentences[number] for number in visit.rng.permutation(len(sentences))]]


class _Standalone(RecipePart):
    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [[sentence] for sentence in sentences]


class Noise(RecipePart):
    """Denoising autoregressive training (D-AR): each token is replaced with probability `ratio`."""

    ratio: float

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        replaced = visit.rng.random(len(tokens)) < self.ratio
        return np.where(replaced, visit.rng.choice(visit.ordinary_tokens, len(tokens)), tokens)


def parts_of(recipe: Recipe, own: RecipePart | None) -> list[RecipePart]:
    """In the order in which they act."""
    parts = [
        _Shuffle() if recipe.shuffle and not recipe.standalone else None,
        own,
        _Standalone() if recipe.standalone else None,
        Noise(ratio=recipe.noise) if recipe.noise else None,
    ]
    return [part for part in parts if part is not None]
