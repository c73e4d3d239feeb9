"""The recipe `standalone`."""

import numpy as np

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Rules, Visit


class Standalone(BuiltIn):
    """Each sentence is trained on alone, under the title."""

    switch = "standalone"

    def recipe_rules(self) -> Rules:
        return Rules(excludes=["shuffle"])

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [[sentence] for sentence in sentences]
