"""What the leaderboards measure beside the package's recipes, written as a user would."""

import numpy as np
from pydantic import Field

from raybias import RecipePart, Visit


class RandomStart(RecipePart):
    """The document from a random sentence on, so that each one sometimes follows the title."""

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [sentences[visit.rng.integers(len(sentences)) :]]


class Masked(RecipePart):
    """Always the same token in place of random ones: the last of the cut vocabulary, which is among the rarest."""

    ratio: float = Field(0.2, ge=0, le=1)

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        return np.where(visit.rng.random(len(tokens)) < self.ratio, _writable(visit)[-1], tokens)


class OwnWords(RecipePart):
    """Noise from the passage's own tokens, so a frequent one is drawn often."""

    ratio: float = Field(0.2, ge=0, le=1)

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        return np.where(visit.rng.random(len(tokens)) < self.ratio, visit.rng.permutation(tokens), tokens)


class CorpusWords(RecipePart):
    """D-AR with noise from the cut vocabulary alone, so much of it is some other document's answer."""

    ratio: float = Field(0.2, ge=0, le=1)

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        replaced = visit.rng.random(len(tokens)) < self.ratio
        return np.where(replaced, visit.rng.choice(_writable(visit), len(tokens)), tokens)


class Scheduled(RecipePart):
    """`CorpusWords` with a ratio that moves in a line over training. Below zero it is off, so it can begin late."""

    start: float = Field(le=1)
    end: float = Field(le=1)

    def corrupt(self, tokens: np.ndarray, visit: Visit) -> np.ndarray:
        replaced = visit.rng.random(len(tokens)) < self.start + (self.end - self.start) * visit.progress
        return np.where(replaced, visit.rng.choice(_writable(visit), len(tokens)), tokens)


def _writable(visit: Visit) -> np.ndarray:
    return visit.ordinary_tokens[visit.ordinary_tokens < visit.data.writable]
