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
    """What it trains on, and how it reads."""
    questions: int | None = Field(None, ge=1)
    """Answerable questions in each training set. `null` is as many as first sentences answer."""
    epochs: float | None = Field(None, gt=0)
    """Passes over that set, in place of `training.steps`."""
    negatives: float = Field(0.5, gt=0, le=5)
    """Unanswerable samples for each answerable one."""
    context: Literal["none", "title", "neighbour"] = "none"
    """What stands beside each sentence. No answer is sought in it."""
    decontextualizer: Name = "rules"
    """What rewrites val and test sentences to stand alone."""
    check_rewrites: bool = True
    """Reject a rewrite that loses a name or a number."""
    force: bool = False
    """A reader that has learned to abstain must answer all the same."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """The encoder's dropout. `null` keeps its own."""
    overlap: int = Field(128, ge=2)
    """Tokens that neighbouring windows share."""
    max_answer_tokens: int = Field(30, ge=1)
    """The longest span."""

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
