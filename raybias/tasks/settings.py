"""The settings that every task can read."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict, Field

from raybias.modeling.generation.settings import Evaluation
from raybias.strict import Settings
from raybias.training.settings import Training

Params = dict[str, Any]  # dotted key to value


class Encoding(Settings):
    max_tokens: int = Field(512, ge=8)
    cut_vocabulary: bool = False
    chat_template: bool = True  # False: the plain prompt, even for a model with a template
    start_token: bool = False  # documents begin with the first token of a question's prompt
    titles: Literal["stored", "asked"] = "stored"  # "asked": in the form that training questions give them
    swap: int = Field(1, ge=1)  # the position with which each document's first sentence trades places


class TrialSettings(Settings):
    """Each task's own groups, such as `recipe`, are further attributes."""

    model_config = ConfigDict(extra="allow")

    task: str = "recall"
    model: str = Field(min_length=1)
    corpus: str | None = Field(None, min_length=1)  # None: the task generates one
    seed: int = Field(0, ge=0, lt=2**32)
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
