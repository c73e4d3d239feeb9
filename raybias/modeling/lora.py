"""Low-rank adapters, through peft."""

from typing import Any

from raybias.errors import InputError, one_line
from raybias.training.settings import Training


def add_adapters(lm: Any, training: Training) -> Any:
    """Freezes `lm` and gives each linear layer but its output an adapter, in place. Returns peft's view of it."""
    from peft import LoraConfig, get_peft_model

    alpha = training.lora_alpha or training.lora_rank
    try:
        config = LoraConfig(r=training.lora_rank, lora_alpha=alpha, target_modules="all-linear", task_type="CAUSAL_LM")
        return get_peft_model(lm, config)
    except ValueError as error:
        raise InputError(f"model {lm.name_or_path}: cannot honour training.lora_rank ({one_line(error)})") from None
