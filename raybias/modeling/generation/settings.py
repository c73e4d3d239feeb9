"""The `evaluation` group of settings: when and how a model answers."""

from pydantic import Field

from raybias.strict import Settings


class Evaluation(Settings):
    every: int = Field(0, ge=0)
    """Steps between scorings of val. 0 scores only at the end."""
    batch_size: int = Field(64, ge=1)
    """Questions that are answered together, or windows that are read together."""
    max_new_tokens: int | None = Field(None, ge=1)
    """The longest answer. `null` allows the corpus's longest."""
    temperature: float = Field(0.0, ge=0)
    """0 is greedy."""
    top_k: int = Field(0, ge=0)
    """Sample among so many tokens. 0 is no limit."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Sample among the tokens that hold this much probability."""
    repetition_penalty: float = Field(1.0, gt=0)
    """1 is no penalty."""
    analyse: bool = False
    """Measure perplexity and attention on the test documents, at the end."""
