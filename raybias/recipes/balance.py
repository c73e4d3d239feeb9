"""The recipe `balance`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import DocumentText, Piece, Ragged, Rules, Stored, TextContext, Visit


class Balance(BuiltIn):
    """Training questions come from every position equally often. Unlocated ones keep their turn."""

    switch = "balance"

    def recipe_rules(self) -> Rules:
        return Rules(encodes_text=False, repeatable=True)

    def stored_arrays(self, documents: list[DocumentText], context: TextContext) -> Stored:
        """The number of each training question's position group, or 0, and the questions in each group."""
        groups = np.array([int((context.position_group(q.position) or "0").rstrip("+")) for q in context.questions])
        members = [np.flatnonzero(groups == group).tolist() for group in np.unique(groups[groups > 0])]
        return {"groups": groups, "members": Ragged.of(members)}

    def sample(self, usual: Callable[[Visit], list[Piece]], visit: Visit) -> list[Piece]:
        groups, members = visit.data.stored(self, "groups"), visit.data.stored(self, "members")
        if visit.kind == "document" or visit.number >= len(groups) or not groups[visit.number]:
            return usual(visit)
        return usual(replace(visit, number=int(visit.rng.choice(members[visit.rng.integers(len(members))]))))
