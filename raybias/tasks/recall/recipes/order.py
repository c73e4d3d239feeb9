"""The recipes `questions_first` and `documents_first`."""

from typing import Literal

from raybias.tasks.recall.hook_arguments import Phase
from raybias.tasks.recall.recipes.part import BuiltIn


class Order(BuiltIn):
    """One kind of sample comes before the other, in the amounts that mixing would give."""

    order: Literal["mixed", "questions_first", "documents_first"] = "mixed"

    @property
    def name(self) -> str:
        return "" if self.order == "mixed" else self.order

    def schedule(self, phases: list[Phase]) -> list[Phase]:
        share = sum(phase.length * phase.question_share for phase in phases)
        questions, documents = Phase(share, 1.0), Phase(1 - share, 0.0)
        return [questions, documents] if self.order == "questions_first" else [documents, questions]
