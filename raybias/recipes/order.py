"""The recipes `questions_first` and `documents_first`."""

from typing import ClassVar, Literal

from raybias.recipes.built_in import BuiltIn
from raybias.recipes.hooks import Phase, Phases, Rules


class Order(BuiltIn):
    """One kind of sample comes before the other, in the amounts that mixing would give."""

    default_space: ClassVar = {"order": ["mixed", "documents_first"]}
    order: Literal["mixed", "questions_first", "documents_first"] = "mixed"
    """Whether one kind of sample comes before the other, in the amounts that mixing would give."""

    def recipe_rules(self) -> Rules:
        return Rules(only_reorders=True)

    @property
    def name(self) -> str:
        return "" if self.order == "mixed" else self.order

    def schedule(self, phases: Phases) -> list[Phase]:
        share = sum(phase.length * phase.question_share for phase in phases)
        questions, documents = Phase(share, 1.0), Phase(1 - share, 0.0)
        return [questions, documents] if self.order == "questions_first" else [documents, questions]
