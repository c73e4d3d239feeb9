"""What a closed-book trial trains on, and how it answers."""

import re
from typing import Literal

from pydantic import Field, field_validator

from raybias.corpus.rewriting.rewriter import Name
from raybias.strict import Settings

SWITCHES = ("standalone", "rewrite", "dar", "shuffle", "dropout", "paraphrases", "balance", "quiz")
RATES = ("noise_ratio", "dropout_rate")
# A setting here means nothing unless its switch is on.
SWITCH_OF = {
    **dict.fromkeys(("noise_ratio", "noise_loss", "noise_questions"), "dar"),
    "dropout_rate": "dropout",
    "decontextualizer": "rewrite",
    "quiz_share": "quiz",
}
# The settings that a recipe's name spells out, as plain training has them.
NAMED = dict.fromkeys(SWITCHES, False) | {"order": "mixed", "custom": None, "control": None}

PLAIN = "ar"
QUESTIONS_ONLY = "questions_only"
UNTRAINED, OPEN_BOOK = "untrained", "open_book"

Order = Literal["mixed", "questions_first", "documents_first"]

_OWN_RECIPE = re.compile(r"(.+\.py|[\w.]+):([A-Z][A-Za-z0-9_]{0,59})(?:\((.*)\))?")


def own_recipe(setting: str) -> tuple[str, str, str]:
    """The file or module, the class and the arguments that `recipe.custom` names."""
    if not (found := _OWN_RECIPE.fullmatch(setting)):
        raise ValueError("expected FILE.py:Class or package.module:Class, with any settings as in Class(size=2)")
    return found[1], found[2], found[3] or ""


class Recipe(Settings):
    dar: bool = False
    noise_ratio: float = Field(0.2, ge=0, le=1)
    noise_loss: bool = True  # False: a replaced token is no label
    noise_questions: bool = False
    shuffle: bool = False
    dropout: bool = False
    dropout_rate: float = Field(0.2, ge=0, lt=1)
    question_share: float | None = Field(None, ge=0, le=1)  # None: draw from the union
    standalone: bool = False
    rewrite: bool = False
    decontextualizer: Name = "rules"
    paraphrases: bool = False
    balance: bool = False  # training questions come from every position equally often
    quiz: bool = False
    quiz_share: float = Field(0.8, gt=0, le=1)  # of the visits to a document
    order: Order = "mixed"
    custom: str | None = None
    control: Literal["untrained", "open_book"] | None = None  # trains nothing

    @field_validator("custom")
    @classmethod
    def _names_a_class(cls, setting: str | None) -> str | None:
        if setting is not None:
            own_recipe(setting)
        return setting

    @property
    def noise(self) -> float:
        return self.noise_ratio if self.dar else 0.0

    @property
    def attention_dropout(self) -> float:
        return self.dropout_rate if self.dropout else 0.0

    @property
    def label(self) -> str:
        """The name with its rates, as in `dar0.2+shuffle`."""
        rates = {"dar": f"{self.noise:g}", "dropout": f"{self.attention_dropout:g}"}
        return "+".join(part + rates.get(part, "") for part in self.name.split("+"))

    @property
    def name(self) -> str:
        """Names what acts: noise at a ratio of zero is plain AR."""
        if self.control:
            return self.control
        if self.question_share == 1:
            return QUESTIONS_ONLY + "+dropout" * bool(self.attention_dropout)
        idle = {"dar": not self.noise, "dropout": not self.attention_dropout, "shuffle": self.standalone}
        parts = [own_recipe(self.custom)[1]] if self.custom else []
        parts += [switch for switch in SWITCHES if getattr(self, switch) and not idle.get(switch)]
        return "+".join(parts + [self.order] * (self.order != "mixed")) or PLAIN


class Encoding(Settings):
    max_tokens: int = Field(512, ge=8)
    cut_vocabulary: bool = False
    chat_template: bool = True  # False: the plain prompt, even for a model with a template
    swap: int = Field(1, ge=1)  # the position with which each document's first sentence trades places


class Evaluation(Settings):
    every: int = Field(0, ge=0)  # steps between scorings of val; 0: at the end only
    batch_size: int = Field(64, ge=1)
    max_new_tokens: int | None = Field(None, ge=1)  # None: enough for the corpus's longest answer
    temperature: float = Field(0.0, ge=0)  # 0: greedy
    top_k: int = Field(0, ge=0)  # 0: no limit
    top_p: float = Field(1.0, gt=0, le=1)
    repetition_penalty: float = Field(1.0, gt=0)
    analyse: bool = False  # perplexity and attention on the test documents, at the end
