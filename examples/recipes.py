from pydantic import Field

from raybias import RecipePart


class Windows(RecipePart):
    """Trains on runs of `size` sentences, cut at a new place at each visit."""

    size: int = Field(2, ge=1)

    def passages(self, sentences, visit):
        starts = range(-visit.rng.integers(self.size), len(sentences), self.size)
        return [sentences[max(start, 0) : start + self.size] for start in starts]
