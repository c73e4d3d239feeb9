"""Trains only some of a model: its later layers, or low-rank adapters through peft."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from raybias.errors import InputError, one_line

if TYPE_CHECKING:  # a bare GPU machine has no pydantic
    from raybias.training.settings import Training


def first_layers(lm: Any, share: float) -> list[str]:
    """The names of that share of its layers."""
    if not share:
        return []
    count = lm.config.get_text_config().num_hidden_layers
    for name, module in lm.named_modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == count:
            return [f"{name}.{number}" for number in range(int(share * count))]
    raise InputError(f"model {lm.name_or_path}: has no list of layers, so it cannot honour training.frozen_layers")


def freeze(lm: Any, share: float) -> None:
    """The embeddings too, and the output layer, which often shares their weights."""
    layers = map(lm.get_submodule, first_layers(lm, share))
    for module in (lm.get_input_embeddings(), lm.get_output_embeddings(), *layers):
        module.requires_grad_(False)


def add_adapters(lm: Any, training: "Training", revision: str | None = None) -> Any:
    """Freezes `lm` and gives the linear layers that train an adapter each, in place. Returns peft's view of it."""
    assert training.lora_rank
    frozen = first_layers(lm, training.frozen_layers)
    return with_adapters(lm, training.lora_rank, training.lora_alpha or training.lora_rank, revision, frozen)


def with_adapters(lm: Any, rank: int, alpha: int, revision: str | None = None, frozen: Sequence[str] = ()) -> Any:
    """Saved adapters name the `revision` of their base model. The output layer and those `frozen` get none."""
    from peft import LoraConfig, get_peft_model

    without = "|".join(rf"{re.escape(name)}\..*" for name in frozen) or None
    try:
        config = LoraConfig(
            r=rank, lora_alpha=alpha, target_modules="all-linear", exclude_modules=without, task_type="CAUSAL_LM"
        )
        return get_peft_model(lm, config, revision=revision)
    except ValueError as error:
        raise InputError(f"model {lm.name_or_path}: cannot honour training.lora_rank ({one_line(error)})") from None
