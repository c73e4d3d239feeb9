"""FlashAttention's and Liger's kernels, on CUDA and where installed, and else those of `low_memory_ops`.

Each is used only after it has matched plain PyTorch, in value and gradient, on the device at hand.
"""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any

import torch
import torch.nn.functional as F

from raybias.errors import one_line
from raybias.modeling.ops import low_memory

DEVICES = ("cuda",)
_LIGER = "liger_kernel.transformers.functional"
_HEAD_SIZES = range(8, 129, 8)  # larger ones depend on the GPU and on dropout
_WIDTH = 64

Kernel = Callable[..., torch.Tensor]
REJECTED: dict[str, str] = {}  # why each installed package's kernel is not used


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """One loss for each label. The gradient takes the logits' own memory, where Liger's needs them all in fp32."""
    return low_memory.CrossEntropy.apply(logits, labels)


def unpadded_attention(query: torch.Tensor, value: torch.Tensor) -> Kernel | None:
    """FlashAttention's `flash_attn_varlen_func`, if it serves such tensors."""
    serves = query.dtype == torch.bfloat16 and query.shape[-1] == value.shape[-1] in _HEAD_SIZES
    return _flash(query.device, query.shape[-1]) if serves else None


def fuse_norms(lm: Any, device: torch.device) -> None:
    for module in lm.modules():
        kind: Any = type(module)
        if is_plain_norm(module) and (fused := _fused_norm(kind, device)):
            module.__class__ = fused  # transformers removes a `forward` that is set on the module itself


def is_plain_norm(module: Any) -> bool:
    """A gate, a second weight or a weight for each head would escape the check, which builds a norm of its own."""
    if not (type(module).__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon")):
        return False
    shapes = {name: len(getattr(weight, "ds_shape", weight.shape)) for name, weight in module.named_parameters()}
    return (
        shapes == {"weight": 1}
        and list(signature(type(module)).parameters) == ["hidden_size", "eps"]
        and len(signature(module.forward).parameters) == 1
    )


@cache
def _fused_norm(kind: Any, device: torch.device) -> type | None:
    class Ligers(kind):
        def forward(self, hidden: torch.Tensor) -> torch.Tensor:
            return import_module(_LIGER).liger_rms_norm(hidden, self.weight, self.variance_epsilon, in_place=False)

    class Lean(kind):
        def forward(self, hidden: torch.Tensor) -> torch.Tensor:
            return low_memory.RootMeanSquareNorm.apply(hidden, self.weight, self.variance_epsilon)

    def normed(norm: Any, hidden: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.func.functional_call(norm(_WIDTH, eps=0.1), {"weight": weight}, (hidden,))

    shapes = [(1, 5, _WIDTH), (_WIDTH,)]
    for package, norm in (("liger_kernel", Ligers), (None, Lean)):
        if _agree(package, partial(normed, norm), partial(normed, kind), shapes, device):
            return norm
    return None


@cache
def _flash(device: torch.device, size: int) -> Kernel | None:
    def flash(*arguments: Any, **options: Any) -> torch.Tensor:
        return import_module("flash_attn").flash_attn_varlen_func(*arguments, **options)

    def fast(*three: torch.Tensor) -> torch.Tensor:
        bounds = torch.tensor([0, 3, 8], dtype=torch.int32, device=device)
        return flash(*(tensor.bfloat16() for tensor in three), bounds, bounds, 5, 5, causal=True).float()

    def plain(*three: torch.Tensor) -> torch.Tensor:
        samples = zip(*(tensor.transpose(0, 1)[None].split([3, 5], dim=2) for tensor in three), strict=True)
        outputs = [F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True) for q, k, v in samples]
        return torch.cat(outputs, dim=2)[0].transpose(0, 1)

    shapes = [(8, 4, size), (8, 2, size), (8, 2, size)]
    return flash if _agree("flash_attn", fast, plain, shapes, device, share=0.03) else None


def _agree(
    package: str | None,
    fast: Kernel,
    plain: Kernel,
    shapes: Sequence[tuple[int, ...]],
    device: torch.device,
    share: float = 1e-4,
) -> bool:
    if package and not (device.type in DEVICES and find_spec(package)):
        return False

    def results(function: Kernel) -> list[torch.Tensor]:
        generator = torch.Generator().manual_seed(0)
        leaves = [torch.randn(shape, generator=generator).to(device).requires_grad_() for shape in shapes]
        output = function(*(leaf.clone() for leaf in leaves))
        upstream = torch.randn(output.shape, generator=generator).to(device)
        return [output.detach(), *torch.autograd.grad(output, leaves, upstream)]

    try:
        # The check may come in the middle of a step, whose dropout must not depend on it.
        with torch.enable_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            for found, wanted in zip(results(fast), results(plain), strict=True):
                torch.testing.assert_close(found, wanted, rtol=0, atol=share * float(wanted.abs().max()))
    except Exception as error:  # a build for another GPU or another torch fails in any way
        if package:
            REJECTED[package] = one_line(error)
            logging.getLogger(__name__).warning("%s is installed, but its kernel is not used: %s", package, error)
        return False
    return True
