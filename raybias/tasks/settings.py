"""The settings that every task can read."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict, Field

from raybias.modeling.generation.settings import Evaluation
from raybias.strict import Settings
from raybias.training.settings import Training

Params = dict[str, Any]  # dotted key to value


class Encoding(Settings):
    max_tokens: int = Field(512, ge=8)
    """The longest sample, or the window of an extractive reader."""
    cut_vocabulary: bool = False
    """The model writes only the tokens of its training text."""
    chat_template: bool = True
    """Frame questions with the model's chat template, if it has one."""
    start_token: bool = False
    """Documents begin with the first token of a question's prompt, even if the tokenizer adds no start token."""
    titles: Literal["stored", "asked"] = "stored"
    """`asked` writes titles as most training questions do, such as quoted and without `(film)`. Not under `recite`."""
    swap: int = Field(1, ge=1)
    """The position with which each first sentence trades places; in a shorter document, the last. Questions follow."""


class TrialSettings(Settings):
    """Each task's own groups, such as `recipe`, are further attributes."""

    model_config = ConfigDict(extra="allow")

    task: str = "recall"
    """`recall` trains a causal model to answer from memory, and `reader` an extractive reader."""
    model: str = Field(min_length=1)
    """A hub id or a folder."""
    corpus: str | None = Field(None, min_length=1)
    """A corpus folder or `s3://` URI. `null` generates SynthLang."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides the order of samples, noise, shuffling, dropout, the search and the generated corpus."""
    encoding: Encoding = Encoding()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()

    def flat(self) -> Params:
        """Every setting by dotted key."""
        flat: Params = {}
        for group, value in self.model_dump().items():
            flat |= {f"{group}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {group: value}
        return flat

    if TYPE_CHECKING:

        def __getattr__(self, group: str) -> Any: ...
