"""The loss, a norm and attention in plain PyTorch, without the large fp32 copies that autograd would keep."""

from typing import Any

import torch
import torch.nn.functional as F

# Logits converted at once: what a CPU's cache holds, or enough to keep a GPU busy.
CHUNK = {"cpu": 2**18, "cuda": 2**26}


class CrossEntropy(torch.autograd.Function):
    """One loss for each row. The backward pass turns the logits into their own gradient."""

    @staticmethod
    def forward(context: Any, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(logits, labels)
        return torch.cat(
            [F.cross_entropy(some.float(), own, reduction="none") for some, own in _chunks(logits, labels)]
        )

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        logits, labels = context.saved_tensors
        for some, own, weights in _chunks(logits.detach(), labels[:, None], upstream[:, None]):
            some.copy_(some.softmax(-1, torch.float32).mul_(weights).scatter_add_(1, own, -weights))
        return logits.detach(), None


def _chunks(logits: torch.Tensor, *beside: torch.Tensor) -> Any:
    rows = max(1, CHUNK[logits.device.type] // logits.shape[1])
    return zip(*(tensor.split(rows) for tensor in (logits, *beside)), strict=True)


class RootMeanSquareNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
        exact = hidden.to(torch.float32, copy=True)
        scale = (exact.norm(dim=-1, keepdim=True).square() / len(weight) + epsilon).rsqrt()
        normed = exact.mul_(scale).to(hidden.dtype)
        context.save_for_backward(normed, weight, scale.to(hidden.dtype))
        return normed * weight

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        normed, weight, scale = context.saved_tensors
        product = upstream * normed
        along = (product @ weight.to(product.dtype))[..., None]
        gradient = torch.addcmul(upstream * weight, normed, along, value=-1 / len(weight)).mul_(scale)
        return gradient, product.reshape(-1, len(weight)).sum(0), None


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    scale: float | None,
    dropout: float,
    hidden: torch.Tensor | None = None,
) -> torch.Tensor:
    """Causal, over (samples, heads, tokens, size). Heads that share a key form one matrix product.

    `hidden` is (samples, tokens, tokens), and true where a token may not look at an earlier one.
    """
    samples, heads, length, size = q.shape
    mask = q.new_full((length, length), -torch.inf).triu(1).repeat(heads // k.shape[1], 1)
    if hidden is not None:
        mask = mask.masked_fill(hidden.repeat_interleave(k.shape[1], 0).repeat(1, heads // k.shape[1], 1), -torch.inf)
    keys, values = k.flatten(0, 1), v.flatten(0, 1)
    scores = torch.baddbmm(mask, q.reshape(len(keys), -1, size), keys.mT, alpha=scale or size**-0.5)
    shares = scores.softmax(-1)
    if dropout:  # `F.dropout` draws several times more slowly on a CPU; drawn in bf16, the rate would be off
        shares = shares * torch.rand_like(shares, dtype=torch.float32).ge_(dropout).div_(1 - dropout).to(shares.dtype)
    return torch.bmm(shares, values).view(samples, heads, length, -1)
