"""The `reader` group of settings: what a reader trains on."""

from typing import Literal

from pydantic import Field

from raybias.corpus.rewriting.rewriter import Name
from raybias.pretrained.reader.style import Style
from raybias.strict import Settings

Method = Literal[
    "biased", "normal", "single", "unanswerable", "negatives", "shared", "moved", "mixed", "product", "mixin"
]

BIASED, NORMAL = "biased", "normal"
_BY_SENTENCE = ("single", "unanswerable", "negatives", "shared")
_WITH_NEGATIVES = ("unanswerable", "negatives")
# A setting here means nothing under any other method.
METHODS_OF = dict.fromkeys(("context", "decontextualizer", "check_rewrites"), _BY_SENTENCE) | {
    "negatives": _WITH_NEGATIVES,
    "force": _WITH_NEGATIVES,
}


class Reading(Settings):
    method: Method = "mixed"
    questions: int | None = Field(None, ge=1)  # answerable ones in each training set; None: all on a first sentence
    epochs: float | None = Field(None, gt=0)  # None: `training.steps` decides
    negatives: float = Field(0.5, gt=0, le=5)  # unanswerable samples for each answerable one
    context: Literal["none", "title", "neighbour"] = "none"
    decontextualizer: Name = "rules"
    check_rewrites: bool = True
    force: bool = False
    dropout: float | None = Field(None, ge=0, lt=1)  # None: the model's own
    overlap: int = Field(128, ge=2)
    max_answer_tokens: int = Field(30, ge=1)

    @property
    def by_sentence(self) -> bool:
        return self.method in _BY_SENTENCE

    @property
    def negative_share(self) -> float:
        return self.negatives if self.method in _WITH_NEGATIVES else 0.0

    @property
    def name(self) -> str:
        context = [self.context] if self.by_sentence and self.context != "none" else []
        return "+".join([self.method, *context, *["forced"] * bool(self.negative_share and self.force)])

    def unanswerables_for(self, questions: int) -> int:
        return round(self.negative_share * questions)

    def style(self, max_tokens: int) -> Style:
        return Style(
            unit="sentence" if self.by_sentence else "paragraph",
            one_softmax=self.method == "shared",
            context=self.context if self.by_sentence else "none",
            force=self.force or not self.negative_share,
            max_tokens=max_tokens,
            overlap=self.overlap,
            max_answer_tokens=self.max_answer_tokens,
        )
