"""The recipe `pit`: pre-instruction-tuning in its full order (PIT++), from Jiang et al. 2024."""

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Phase, Phases, Rules

_PASSES = (1, 3, 10)  # of the three phases, in the paper


class PreInstruction(BuiltIn):
    """Trains on the questions; then on those with their documents; then on the val and test documents alone."""

    switch = "pit"

    def recipe_rules(self) -> Rules:
        return Rules(needs={"recipe.order": "mixed"})

    def schedule(self, phases: Phases) -> list[Phase]:
        """The paper's numbers of passes, scaled together to the budget."""
        counts = phases.counts
        mixed = counts.questions + counts.train_documents
        sizes = [
            n * passes for n, passes in zip((counts.questions, mixed, counts.held_out_documents), _PASSES, strict=True)
        ]
        first, second, third = (size / sum(sizes) for size in sizes)
        return [Phase(first, 1.0), Phase(second, counts.questions / mixed, "train"), Phase(third, 0.0, "held_out")]
