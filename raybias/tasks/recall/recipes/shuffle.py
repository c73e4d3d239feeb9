"""The recipe `shuffle`."""

import numpy as np

from raybias.tasks.recall.hook_arguments import Visit
from raybias.tasks.recall.recipes.part import BuiltIn


class Shuffle(BuiltIn):
    """A document's sentences come in a new order at each visit."""

    switch = "shuffle"
    idle_with = "standalone"
    acts_first = True

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [[sentences[number] for number in visit.rng.permutation(len(sentences))]]
