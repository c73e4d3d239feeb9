"""Low-rank adapters, through peft."""

from typing import TYPE_CHECKING, Any

from raybias.errors import InputError, one_line

if TYPE_CHECKING:
    from raybias.training.settings import Training


def add_adapters(lm: Any, training: "Training", revision: str | None = None) -> Any:
    """Freezes `lm` and gives each linear layer but its output an adapter, in place. Returns peft's view of it."""
    assert training.lora_rank
    return with_adapters(lm, training.lora_rank, training.lora_alpha or training.lora_rank, revision)


def with_adapters(lm: Any, rank: int, alpha: int, revision: str | None = None) -> Any:
    """Saved adapters name the `revision` of their base model."""
    from peft import LoraConfig, get_peft_model

    try:
        config = LoraConfig(r=rank, lora_alpha=alpha, target_modules="all-linear", task_type="CAUSAL_LM")
        return get_peft_model(lm, config, revision=revision)
    except ValueError as error:
        raise InputError(f"model {lm.name_or_path}: cannot honour training.lora_rank ({one_line(error)})") from None
