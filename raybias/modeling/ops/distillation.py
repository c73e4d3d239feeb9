"""The loss of soft labels. A model that already matches them has no gradient, so they only hold it in place."""

from collections.abc import Sequence

import numpy as np
import torch

from raybias.modeling.piece import Piece

_LEAST = 1e-6


def with_divergences(losses: torch.Tensor, logits: torch.Tensor, pieces: Sequence[Piece]) -> torch.Tensor:
    """Each label's loss, with the Kullback-Leibler divergence for a soft one. All unlisted tokens count as one."""
    if not (soft := [piece.soft_labels for piece in pieces if piece.soft_labels]):
        return losses
    is_soft = np.repeat([bool(piece.soft_labels) for piece in pieces], [len(piece.labels) for piece in pieces])
    rows = torch.from_numpy(np.flatnonzero(is_soft)).to(logits.device)
    tokens, chances = (torch.from_numpy(np.concatenate(part)).to(logits.device) for part in zip(*soft, strict=True))
    own = logits[rows].float().log_softmax(-1).gather(1, tokens)
    own = torch.cat([own, (1 - own.exp().sum(1, keepdim=True)).clamp(min=_LEAST).log()], dim=1)
    wanted = torch.cat([chances, (1 - chances.sum(1, keepdim=True)).clamp(min=0)], dim=1).float()
    return losses.index_put((rows,), torch.nn.functional.kl_div(own, wanted, reduction="none").sum(1))
