"""The recipe `spans`: span prediction for causal models, from WikiDYK (Zhang et al. 2025)."""

from collections.abc import Callable

import numpy as np

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Piece, Rules, Visit

_LONGEST = 5  # words


class Spans(BuiltIn):
    """Each sentence is shown under its title with one span of words masked, and the reply is that span."""

    switch = "spans"

    def recipe_rules(self) -> Rules:
        return Rules(
            excludes=["dar", "shuffle", "standalone", "paraphrases", "titles", "masked"],
            length_factor=2,
            continues_documents=False,
        )

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        if visit.kind == "question":
            return usual(visit)
        data, pieces = visit.data, []
        whole = data.sentences(visit.number)
        facts = [own[n : n + data.max_tokens] for own in whole for n in range(0, len(own), data.max_tokens)]
        for fact in facts:
            starts = data.word_starts(fact)
            length = visit.rng.integers(1, min(_LONGEST, len(starts)) + 1)
            first = visit.rng.integers(len(starts) - length + 1)
            before, span, after = np.split(fact, np.append(starts, len(fact))[[first, first + length]])
            shown = f"{visit.decode(before)} [MASK] {visit.decode(after)}".strip()
            request = visit.ask(f"Give the masked words. {visit.title}: {shown}")
            pieces.append(Piece.of(request, np.append(span, data.answer_end), 1 / len(facts)))
        return pieces
