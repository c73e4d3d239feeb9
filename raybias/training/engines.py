"""Turns gradients into updates, through DeepSpeed or through PyTorch alone."""

import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import torch

from raybias.training import deepspeed_engine, ranks
from raybias.training.mixed_precision import autocast_while_training, multiplies_in_bf16
from raybias.training.optimizer import build_optimizer, clip_gradients, set_learning_rate
from raybias.training.settings import Training
from raybias.training.unpickling import data_only

_STATE = "state.pt"


class Engine(Protocol):
    model: torch.nn.Module  # the module to call for a training forward pass
    device: torch.device

    def backward(self, loss: torch.Tensor) -> None:
        """Adds one micro-batch's gradient. The update uses the sum over micro-batches and workers."""

    def step(self, learning_rate: float) -> float:
        """Applies the update, and returns the gradient's norm before clipping."""

    def save(self, folder: Path) -> None:
        """Every worker must call this."""

    def load(self, folder: Path) -> None: ...


def build_engine(model: torch.nn.Module, settings: Training, device: torch.device) -> Engine:
    if multiplies_in_bf16(settings, device):
        autocast_while_training(model)
    if settings.zero_stage is not None:
        return deepspeed_engine.DeepSpeedEngine(model, settings, device)
    return TorchEngine(model, settings, device)


def saved_weights(folder: Path, zero_stage: int | None) -> Mapping[str, torch.Tensor]:
    """The whole tensors of a checkpoint, in the precision of its training. With LoRA, it may lack frozen ones.

    They stay in their mapped files, and must not be changed in place.
    """
    # Linux refuses a private mapping that is larger than its memory. PyTorch shares one only if it may write.
    writable = all(os.access(file, os.W_OK) for file in folder.rglob("*.pt"))
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED if writable else mmap.MAP_PRIVATE):
        if zero_stage is not None:
            return deepspeed_engine.saved_weights(folder, zero_stage)
        with data_only(folder):
            return dict(torch.load(folder / _STATE, "cpu", mmap=True)["model"])


class TorchEngine:
    """The same arithmetic in fp32, without DeepSpeed."""

    def __init__(self, model: torch.nn.Module, settings: Training, device: torch.device) -> None:
        self.model = model.to(device)
        self.device = device
        self._optimizer = build_optimizer(model, settings)
        self._max_norm = settings.max_grad_norm
        weights = model.named_parameters(remove_duplicate=False) if settings.lora_rank else ()
        self._frozen = {name for name, weight in weights if not weight.requires_grad}

    def backward(self, loss: torch.Tensor) -> None:
        loss.backward()

    def step(self, learning_rate: float) -> float:
        for parameter in self.model.parameters():
            if parameter.grad is not None:
                ranks.add_up(parameter.grad)
        norm = clip_gradients(self.model, self._max_norm)
        set_learning_rate(self._optimizer, learning_rate)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return norm

    def save(self, folder: Path) -> None:
        if ranks.rank() == 0:
            weights = {name: value for name, value in self.model.state_dict().items() if name not in self._frozen}
            torch.save({"model": weights, "optimizer": self._optimizer.state_dict()}, folder / _STATE)

    def load(self, folder: Path) -> None:
        with data_only(folder):
            state = torch.load(folder / _STATE, map_location=self.device)
        self.model.load_state_dict(state["model"], strict=not self._frozen)
        self._optimizer.load_state_dict(state["optimizer"])
