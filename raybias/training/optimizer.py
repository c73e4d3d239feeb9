"""The optimizer that both engines use."""

from typing import Any

import torch

from raybias.training.muon import Muon
from raybias.training.settings import Training


def build_optimizer(model: torch.nn.Module, settings: Training) -> torch.optim.Optimizer:
    if settings.optimizer == "muon":
        return Muon(model, settings)
    return torch.optim.AdamW(
        [weight for weight in model.parameters() if weight.requires_grad],
        lr=settings.learning_rate,
        betas=(settings.beta1, settings.beta2),
        weight_decay=settings.weight_decay,
        fused=True,
    )


def set_learning_rate(optimizer: Any, learning_rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate * group.get("scale", 1)


def clip_gradients(model: torch.nn.Module, max_norm: float) -> float:
    """Returns the norm before clipping. A limit of 0 clips nothing."""
    return float(torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm or float("inf")))
