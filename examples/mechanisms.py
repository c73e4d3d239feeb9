"""Three experiments on why a model loses the later sentences of a document."""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field

from raybias import RecipePart


class HideEarlier(RecipePart):
    """Each sentence sees the title and itself, and each earlier sentence only with chance `keep`."""

    keep: float = Field(0.0, ge=0, le=1)

    def sample(self, usual, visit):
        pieces = []
        for piece in usual(visit):
            own = piece.input_positions  # 0 in the title, and in a question
            shown = visit.rng.random((own.max() + 1, own.max() + 1)) < self.keep
            shown[:, 0] = True
            np.fill_diagonal(shown, True)
            pieces.append(replace(piece, attends=shown[own][:, own]))
        return pieces


class LookAhead(RecipePart):
    """A second head predicts the token after the next one. It is used only in training."""

    weight: float = Field(0.5, gt=0)

    def extra_head(self, width, vocabulary):
        return torch.nn.Linear(width, vocabulary)

    def loss(self, losses, labels):
        ahead = torch.nn.functional.cross_entropy(labels.head_output.float(), labels.ids.roll(-1), reduction="none")
        return losses + self.weight * ahead * (labels.places.roll(-1) > 0)  # a piece's last label has no next


class FavourLater(RecipePart):
    """Noise in the first sentence alone, and more weight on the others, wherever `shuffle` has put them."""

    noise: float = Field(0.3, ge=0, le=1)
    weight: float = Field(2.0, ge=0)

    def corrupt(self, tokens, visit):
        replaced = (visit.token_positions == 1) & (visit.rng.random(len(tokens)) < self.noise)
        return np.where(replaced, visit.rng.choice(visit.ordinary_tokens, len(tokens)), tokens)

    def loss(self, losses, labels):
        return losses * torch.where(labels.positions > 1, self.weight, 1.0)
