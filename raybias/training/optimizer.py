"""The optimizer that both engines use."""

from typing import Any

import torch

from raybias.training.settings import Training


def adamw(model: torch.nn.Module, settings: Training) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        [weight for weight in model.parameters() if weight.requires_grad],
        lr=settings.learning_rate,
        betas=(settings.beta1, settings.beta2),
        weight_decay=settings.weight_decay,
        fused=True,
    )


def set_learning_rate(optimizer: Any, learning_rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate


def clip_gradients(model: torch.nn.Module, max_norm: float) -> float:
    """Returns the norm before clipping. A limit of 0 clips nothing."""
    return float(torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm or float("inf")))
