"""The recipe `dropout`."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field

from raybias.errors import InputError
from raybias.modeling.ops.attention_dropout import set_attention_dropout
from raybias.recipes.built_in import BuiltIn


class Dropout(BuiltIn):
    """Attention weights are dropped during training."""

    switch = "dropout"
    rate = "dropout_rate"
    rate_in_prose = "attention dropout"
    default_space: ClassVar = {"dropout": [False, True], "dropout_rate": {"low": 0.05, "high": 0.5}}

    dropout_rate: float = Field(0.2, ge=0, lt=1)
    """The share of attention weights that is dropped."""

    def model(self, usual: Callable[[Any], Any], config: Any) -> Any:
        if not set_attention_dropout(config, self.dropout_rate):
            raise InputError(f"model {config.name_or_path}: has no attention dropout; set recipe.dropout=false")
        return usual(config)
