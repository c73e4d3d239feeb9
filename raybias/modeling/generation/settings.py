"""The `evaluation` group of settings: when and how a model answers."""

from pydantic import Field

from raybias.strict import Settings


class Evaluation(Settings):
    every: int = Field(0, ge=0)  # steps between scorings of val; 0: at the end only
    batch_size: int = Field(64, ge=1)
    max_new_tokens: int | None = Field(None, ge=1)  # None: enough for the corpus's longest answer
    temperature: float = Field(0.0, ge=0)  # 0: greedy
    top_k: int = Field(0, ge=0)  # 0: no limit
    top_p: float = Field(1.0, gt=0, le=1)
    repetition_penalty: float = Field(1.0, gt=0)
    analyse: bool = False  # perplexity and attention on the test documents, at the end
