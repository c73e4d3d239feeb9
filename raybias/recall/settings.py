"""What a closed-book trial trains on, and how it answers."""

from pydantic import Field

from raybias.strict import Settings

SWITCHES = ("dar", "shuffle", "dropout")
# A setting here means nothing unless its switch is on.
SWITCH_OF = {"noise_ratio": "dar", "dropout_rate": "dropout"}

PLAIN = "ar"
QUESTIONS_ONLY = "questions_only"


class Recipe(Settings):
    dar: bool = False
    noise_ratio: float = Field(0.2, ge=0, le=1)
    shuffle: bool = False
    dropout: bool = False
    dropout_rate: float = Field(0.2, ge=0, lt=1)
    question_share: float | None = Field(None, ge=0, le=1)  # None: draw from the union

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
        if self.question_share == 1:
            return QUESTIONS_ONLY + "+dropout" * bool(self.attention_dropout)
        acting = (self.noise, self.shuffle, self.attention_dropout)
        return "+".join(switch for switch, acts in zip(SWITCHES, acting, strict=True) if acts) or PLAIN


class Encoding(Settings):
    max_tokens: int = Field(512, ge=8)
    cut_vocabulary: bool = False
    chat_template: bool = True  # False: the plain prompt, even for a model with a template


class Evaluation(Settings):
    every: int = Field(0, ge=0)  # steps between scorings of val; 0: at the end only
    batch_size: int = Field(64, ge=1)
    max_new_tokens: int | None = Field(None, ge=1)  # None: enough for the corpus's longest answer
    temperature: float = Field(0.0, ge=0)  # 0: greedy
    top_k: int = Field(0, ge=0)  # 0: no limit
    top_p: float = Field(1.0, gt=0, le=1)
    repetition_penalty: float = Field(1.0, gt=0)
