"""The recipe `shuffle`."""

from typing import ClassVar

import numpy as np

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Rules, Visit


class Shuffle(BuiltIn):
    """A document's sentences come in a new order at each visit."""

    switch = "shuffle"
    default_space: ClassVar = {"shuffle": [False, True]}

    def recipe_rules(self) -> Rules:
        return Rules(acts_first=True)

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [[sentences[number] for number in visit.rng.permutation(len(sentences))]]
