"""Linear layers in fp32 through oneDNN. On AMD processors with AVX-512, PyTorch's default, MKL, is half as fast."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import torch

_FEWEST_ROWS = 8  # below this, MKL is as fast


@cache
def helps() -> bool:
    """By the processor's maker and not by a timing, so that a machine always rounds alike."""
    wide = sys.platform == "linux" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and torch.backends.mkldnn.is_available() and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()


def speed_up(model: Any) -> Any:
    """Changes the model in place, and returns it."""
    for module in model.modules() if helps() else ():
        if type(module) is torch.nn.Linear:
            module.__class__ = Linear
    return model


class Linear(torch.nn.Linear):
    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        fp32 = hidden.dtype == self.weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if hidden.is_cpu and fp32 and hidden.shape[:-1].numel() >= _FEWEST_ROWS:
            return _Product.apply(hidden, self.weight, self.bias)
        return super().forward(hidden)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        context.save_for_backward(hidden if context.needs_input_grad[1] else None, weight)
        return _linear(hidden, weight, bias)

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (hidden, weight), needed = context.saved_tensors, context.needs_input_grad
        rows = upstream.flatten(0, -2)
        return (
            _linear(upstream, weight.T) if needed[0] else None,
            _linear(rows.T, hidden.flatten(0, -2).contiguous().T) if needed[1] else None,
            rows.sum(0) if needed[2] else None,
        )


def _linear(hidden: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(hidden, weight, bias, "none", [], "")
