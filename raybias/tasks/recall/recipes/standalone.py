"""The recipe `standalone`."""

import numpy as np

from raybias.tasks.recall.hook_arguments import Visit
from raybias.tasks.recall.recipes.part import BuiltIn


class Standalone(BuiltIn):
    """Each sentence is trained on alone, under the title."""

    switch = "standalone"

    def passages(self, sentences: list[np.ndarray], visit: Visit) -> list[list[np.ndarray]]:
        return [[sentence] for sentence in sentences]
