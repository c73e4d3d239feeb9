"""The recipe `masked`: masked fine-tuning, from Pan et al. 2025 (arXiv 2510.09885)."""

from collections.abc import Callable

import numpy as np

from raybias.modeling.piece import Piece
from raybias.tasks.recall.hook_arguments import Visit
from raybias.tasks.recall.recipes.part import BuiltIn

BLANK = "_"
_RATIOS = (0.05, 0.95)


class Masked(BuiltIn):
    """The prompt holds the passage with a random share of its tokens masked, and the reply is the whole passage."""

    switch = "masked"
    tokenizes = True
    stretch = 3  # the passage twice, and a request around one that may have lost its merges

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        if visit.kind == "question":
            return usual(visit)
        tokens, pieces = visit.data.tokens, usual(visit)
        ratio, blank = visit.rng.uniform(*_RATIOS), visit.encode(BLANK)[-1]
        masked = []
        for piece in pieces:
            passage = np.concatenate([piece.prompt[tokens.title_start :], piece.labels])
            passage = passage[passage != tokens.document_end]
            shown = visit.decode(np.where(visit.rng.random(len(passage)) < ratio, blank, passage))
            request = visit.ask(f"{shown}\nRecover the masked passage.")
            masked.append(Piece.of(request, np.append(passage, tokens.answer_end), 1 / len(pieces)))
        return masked
