"""Turns gradients into updates, through DeepSpeed or through PyTorch alone."""

from pathlib import Path
from typing import Any, Protocol

import torch

from raybias.errors import InputError
from raybias.training import ranks
from raybias.training.settings import Training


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
    if settings.zero_stage is not None:
        return DeepSpeedEngine(model, settings, device)
    return TorchEngine(model, settings, device)


def _adamw(model: torch.nn.Module, settings: Training) -> torch.optim.Optimizer:
    return torch.optim.AdamW(
        model.parameters(),
        lr=settings.learning_rate,
        betas=(settings.beta1, settings.beta2),
        weight_decay=settings.weight_decay,
        fused=True,
    )


def _set_learning_rate(optimizer: Any, learning_rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate


def _clip(model: torch.nn.Module, max_norm: float) -> float:
    return float(torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm or float("inf")))


class TorchEngine:
    """The same arithmetic in fp32, without DeepSpeed."""

    def __init__(self, model: torch.nn.Module, settings: Training, device: torch.device) -> None:
        self.model = model.to(device)
        self.device = device
        self._optimizer = _adamw(model, settings)
        self._max_norm = settings.max_grad_norm

    def backward(self, loss: torch.Tensor) -> None:
        loss.backward()

    def step(self, learning_rate: float) -> float:
        for parameter in self.model.parameters():
            if parameter.grad is not None:
                ranks.add_up(parameter.grad)
        norm = _clip(self.model, self._max_norm)
        _set_learning_rate(self._optimizer, learning_rate)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return norm

    def save(self, folder: Path) -> None:
        if ranks.rank() == 0:
            state = {"model": self.model.state_dict(), "optimizer": self._optimizer.state_dict()}
            torch.save(state, folder / "state.pt")

    def load(self, folder: Path) -> None:
        state = torch.load(folder / "state.pt", map_location=self.device)
        self.model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])


class DeepSpeedEngine:
    """ZeRO stages 0 to 3, inside a process group that already exists."""

    _TAG = "state"

    def __init__(self, model: torch.nn.Module, settings: Training, device: torch.device) -> None:
        import deepspeed

        if device.type == "cpu":
            _skip_shared_memory_op()
        bf16 = settings.precision == "bf16" or (
            settings.precision == "auto"
            and device.type == "cuda"
            and torch.cuda.is_bf16_supported(including_emulation=False)
        )
        # DeepSpeed 0.20 reports no gradient norm at stage 0 in fp32, so there the clipping is ours.
        self._own_clipping = settings.zero_stage == 0 and not bf16
        self._max_norm = settings.max_grad_norm
        config = {
            # Only DeepSpeed's own sample counter reads the batch size.
            "train_micro_batch_size_per_gpu": 1,
            "gradient_accumulation_steps": settings.micro_batches(ranks.world_size()),
            "gradient_clipping": 0.0 if self._own_clipping else settings.max_grad_norm,
            "bf16": {"enabled": bf16},
            "zero_optimization": {"stage": settings.zero_stage} | (_CPU_BUCKETS if device.type == "cpu" else {}),
        }
        self._engine = deepspeed.initialize(model=model, optimizer=_adamw(model, settings), config=config)[0]
        self.model: torch.nn.Module = self._engine
        self.device = device

    def backward(self, loss: torch.Tensor) -> None:
        # DeepSpeed averages over workers, and the loop wants the sum.
        self._engine.backward(loss * ranks.world_size(), scale_wrt_gas=False)
        if not self._engine.is_gradient_accumulation_boundary():
            self._engine.step()  # between updates this only counts the micro-batch

    def step(self, learning_rate: float) -> float:
        norm = _clip(self._engine.module, self._max_norm) if self._own_clipping else None
        _set_learning_rate(self._engine.optimizer, learning_rate)
        self._engine.step()
        return float(self._engine.get_global_grad_norm()) if norm is None else norm

    def save(self, folder: Path) -> None:
        self._engine.save_checkpoint(str(folder), tag=self._TAG)

    def load(self, folder: Path) -> None:
        loaded, _ = self._engine.load_checkpoint(str(folder), tag=self._TAG)
        if loaded is None:
            raise InputError(f"{folder}: DeepSpeed finds no checkpoint here")


# DeepSpeed's default buckets hold 500 million numbers each, which a laptop would have to allocate.
_CPU_BUCKETS = {"reduce_bucket_size": 5_000_000, "allgather_bucket_size": 5_000_000}


def _skip_shared_memory_op() -> None:
    """DeepSpeed 0.20 otherwise compiles an optional op at its first start on a CPU, for about 100 s."""
    import deepspeed.ops

    deepspeed.ops.__compatible_ops__ = {}
