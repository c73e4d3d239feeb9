"""The recipe `spans`: span prediction for causal models, from WikiDYK (Zhang et al. 2025)."""

from collections.abc import Callable

import numpy as np

from raybias.modeling.piece import Piece
from raybias.tasks.recall.hook_arguments import Visit
from raybias.tasks.recall.recipes.part import BuiltIn

_LONGEST = 5  # words


class Spans(BuiltIn):
    """Each sentence is shown under its title with one span of words masked, and the reply is that span."""

    switch = "spans"
    tokenizes = True
    stretch = 2

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        if visit.kind == "question":
            return usual(visit)
        tokens, pieces = visit.data.tokens, []
        whole = [tokens.sentences[row] for row in tokens.documents[visit.number]]
        facts = [own[n : n + tokens.max_tokens] for own in whole for n in range(0, len(own), tokens.max_tokens)]
        for fact in facts:
            starts = visit.data.word_starts(fact)
            length = visit.rng.integers(1, min(_LONGEST, len(starts)) + 1)
            first = visit.rng.integers(len(starts) - length + 1)
            before, span, after = np.split(fact, np.append(starts, len(fact))[[first, first + length]])
            shown = f"{visit.decode(before)} [MASK] {visit.decode(after)}".strip()
            request = visit.ask(f"Give the masked words. {visit.title}: {shown}")
            pieces.append(Piece.of(request, np.append(span, tokens.answer_end), 1 / len(facts)))
        return pieces
