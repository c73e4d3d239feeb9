"""The recipe `masked`: masked fine-tuning, from Pan et al. 2025 (arXiv 2510.09885)."""

from collections.abc import Callable

import numpy as np

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Piece, Rules, Visit

BLANK = "_"
_RATIOS = (0.05, 0.95)


class Masked(BuiltIn):
    """The prompt holds the passage with a random share of its tokens masked, and the reply is the whole passage."""

    switch = "masked"

    def recipe_rules(self) -> Rules:
        # A piece holds the passage twice, and a request around one that may have lost its merges.
        return Rules(excludes=["dar"], length_factor=3, continues_documents=False)

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        if visit.kind == "question":
            return usual(visit)
        data, pieces = visit.data, usual(visit)
        ratio, blank = visit.rng.uniform(*_RATIOS), visit.encode(BLANK)[-1]
        masked = []
        for piece in pieces:
            passage = np.concatenate([piece.prompt[data.title_start :], piece.labels])
            passage = passage[passage != data.document_end]
            shown = visit.decode(np.where(visit.rng.random(len(passage)) < ratio, blank, passage))
            request = visit.ask(f"{shown}\nRecover the masked passage.")
            masked.append(Piece.of(request, np.append(passage, data.answer_end), 1 / len(pieces)))
        return masked
