"""Leaves a model's first layers untrained, so that the backward pass ends above them."""

from typing import Any

import torch

from raybias.errors import InputError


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
