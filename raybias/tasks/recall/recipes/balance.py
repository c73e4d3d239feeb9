"""The recipe `balance`."""

from collections.abc import Callable
from dataclasses import replace

from raybias.modeling.piece import Piece
from raybias.tasks.recall.hook_arguments import Visit
from raybias.tasks.recall.recipes.part import BuiltIn


class Balance(BuiltIn):
    """Training questions come from every position equally often. Unlocated ones keep their turn."""

    switch = "balance"

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        if visit.kind == "document" or not visit.data.tokens.question_groups[visit.number]:
            return usual(visit)
        groups = visit.data.questions_by_position
        return usual(replace(visit, number=int(visit.rng.choice(groups[visit.rng.integers(len(groups))]))))
