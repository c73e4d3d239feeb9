"""The recipe `pit`: pre-instruction-tuning in its full order (PIT++), from Jiang et al. 2024."""

from typing import NamedTuple

from raybias.tasks.recall.hook_arguments import Phase
from raybias.tasks.recall.recipes.part import BuiltIn

_PASSES = (1, 3, 10)  # of the three phases, in the paper


class Counts(NamedTuple):
    questions: int = 1
    train_documents: int = 1
    held_out_documents: int = 1


class PreInstruction(BuiltIn):
    """The training questions; then those with their own documents; then the val and test documents alone."""

    switch = "pit"

    def schedule(self, phases: list[Phase]) -> list[Phase]:
        return self.schedule_for(Counts())

    def schedule_for(self, counts: Counts) -> list[Phase]:
        """The paper's numbers of passes, scaled together to the budget."""
        mixed = counts.questions + counts.train_documents
        sizes = [
            n * passes for n, passes in zip((counts.questions, mixed, counts.held_out_documents), _PASSES, strict=True)
        ]
        first, second, third = (size / sum(sizes) for size in sizes)
        return [Phase(first, 1.0), Phase(second, counts.questions / mixed, "train"), Phase(third, 0.0, "held_out")]
