"""`training.precision=mixed`. Weights, checkpoints and scoring stay in fp32, so a trial resumes on any processor."""

from functools import wraps
from typing import Any

import torch

from raybias.hardware.devices import fast_bf16
from raybias.training.settings import Training


def multiplies_in_bf16(settings: Training, device: torch.device) -> bool:
    return settings.precision == "mixed" and device.type == "cpu" and fast_bf16("cpu")


def autocast_while_training(model: Any) -> None:
    """From within the model, since DeepSpeed turns off an autocast that surrounds its engine."""
    plain = model.forward

    @wraps(plain)  # a trainer reads its signature
    def forward(*arguments: Any, **named: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16, enabled=model.training):
            return plain(*arguments, **named)

    model.forward = forward
