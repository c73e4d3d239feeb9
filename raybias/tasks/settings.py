"""The settings that every task can read."""

from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field

from raybias.strict import Settings
from raybias.training.settings import Training

Params = dict[str, Any]  # dotted key to value


class Encoding(Settings):
    max_tokens: int = Field(512, ge=8)
    cut_vocabulary: bool = False
    chat_template: bool = True  # False: the plain prompt, even for a model with a template
    start_token: bool = False  # documents begin with the first token of a question's prompt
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

    if TYPE_CHECKING:

        def __getattr__(self, group: str) -> Any: ...
