"""The recipe `dropout`."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from raybias.modeling.attention_dropout import set_attention_dropout
from raybias.tasks.recall.recipes.part import BuiltIn


class Dropout(BuiltIn):
    """Attention weights are dropped during training."""

    switch = "dropout"
    rate = "dropout_rate"

    dropout_rate: float = Field(0.2, ge=0, lt=1)

    def model(self, usual: Callable[[Any], Any], config: Any) -> Any:
        set_attention_dropout(config, self.dropout_rate)
        return usual(config)
