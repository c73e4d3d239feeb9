"""Muon (Jordan et al. 2024): each weight matrix moves along its momentum, with all singular values brought near 1.

PyTorch's own computes in bf16, which most CPUs only imitate, and takes one matrix at a time.
"""

from collections import defaultdict
from functools import reduce
from typing import Any

import torch

from raybias.training.mixed_precision import multiplies_in_bf16
from raybias.training.settings import Training

_ITERATIONS, _COEFFICIENTS = 3, (3.4445, -4.775, 2.0315)  # of the Newton-Schulz polynomial
_LIKE_ADAM = 0.2  # the size of an update's entries, so that one learning rate serves both (Liu et al. 2025)
_MOST_NUMBERS = 2**22  # in the matrices that are handled together


class Muon(torch.optim.AdamW):
    """The embeddings, the output layer, norms and biases keep AdamW."""

    def __init__(self, model: torch.nn.Module, settings: Training) -> None:
        of_tokens = {id(module.weight) for module in _token_layers(model)}
        kinds: dict[str, list[torch.Tensor]] = defaultdict(list)
        for weight in model.parameters():
            if weight.requires_grad:
                kind = "tokens" if id(weight) in of_tokens else "matrices" if weight.ndim == 2 else "others"
                kinds[kind].append(weight)
        scales = {"tokens": settings.embedding_rate_multiple}
        groups = [
            {"params": weights, "orthogonal": kind == "matrices", "scale": scales.get(kind, 1)}
            for kind, weights in kinds.items()
        ]
        betas = (settings.beta1, settings.beta2)
        super().__init__(groups, settings.learning_rate, betas, weight_decay=settings.weight_decay, fused=True)
        self._settings = settings

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if group["orthogonal"]:
                by_shape = defaultdict(list)
                for weight in group["params"]:
                    if weight.grad is not None:
                        by_shape[weight.shape].append(weight)
                for shape, weights in by_shape.items():
                    together = max(1, _MOST_NUMBERS // shape.numel())
                    for start in range(0, len(weights), together):
                        self._update(weights[start : start + together], group)
        return super().step(closure)

    def _update(self, weights: list[Any], group: dict[str, Any]) -> None:
        """Uses up their gradients, so that AdamW passes over them."""
        beta, rate, directions = group["betas"][0], group["lr"], []
        for weight in weights:
            if not (state := self.state[weight]):  # AdamW loads no state that lacks a step
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            directions.append(weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - beta), beta))
            weight.grad = None
        stacked = torch.stack(directions)
        updates = orthogonalized(stacked.bfloat16() if multiplies_in_bf16(self._settings, stacked.device) else stacked)
        for weight, update in zip(weights, updates.to(stacked.dtype), strict=True):
            weight.mul_(1 - rate * group["weight_decay"]).add_(
                update, alpha=-rate * _LIKE_ADAM * max(weight.shape) ** 0.5
            )


def orthogonalized(matrices: torch.Tensor) -> torch.Tensor:
    """Each of (matrices, rows, columns), with its singular vectors, and all but its smallest singular values near 1.

    Each iteration multiplies by a polynomial of the Gram matrix, so only that small square is iterated on.
    """
    tiny, (a, b, c) = torch.finfo(matrices.dtype).tiny, _COEFFICIENTS
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=tiny)
    gram = x.mT @ x if tall else x @ x.mT
    bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=tiny)  # of the largest singular value's square
    gram, factors = gram / bound, []
    for iteration in range(_ITERATIONS):
        factors.append(factor := torch.baddbmm(gram, gram, gram, beta=b, alpha=c))
        factor.diagonal(dim1=1, dim2=2).add_(a)
        if iteration < _ITERATIONS - 1:
            gram = factor @ gram @ factor
    product = reduce(torch.bmm, factors) * bound.rsqrt()
    return x @ product if tall else product @ x


def _token_layers(model: torch.nn.Module) -> list[Any]:
    modules: list[Any] = list(model.modules())
    heads = [module.get_output_embeddings() for module in modules if hasattr(module, "get_output_embeddings")]
    return [*(module for module in modules if isinstance(module, torch.nn.Embedding)), *filter(None, heads)]
