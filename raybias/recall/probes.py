"""Asks a model what it really does, because transformers accepts settings that a model then ignores."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_LENGTH = 4


@torch.no_grad()
def isolates_packed_samples(lm: Any, device: torch.device) -> bool:
    """Whether a sample packed behind another gets the logits that it gets alone."""
    lm.eval()
    ids = torch.arange(2 * _LENGTH, device=device)[None] % lm.get_input_embeddings().num_embeddings
    positions = torch.arange(_LENGTH, device=device).repeat(2)[None]

    def logits(input_ids: torch.Tensor) -> torch.Tensor:
        output = lm(input_ids=input_ids, position_ids=positions[:, : input_ids.shape[1]], use_cache=False)
        return output.logits[:, -_LENGTH:]

    try:
        packed = logits(ids)
    except (TypeError, ValueError):  # the model takes no position ids
        return False
    behind_another = logits(torch.cat([ids[:, _LENGTH:], ids[:, _LENGTH:]], dim=1))
    # A masked token contributes exactly nothing. Alone, the shapes differ and so does the rounding.
    scale = float(packed.abs().max())
    unmoved = torch.allclose(packed, behind_another, rtol=0, atol=1e-6 * scale)
    rounding = max(1e-3, 8 * torch.finfo(lm.dtype).eps)
    return unmoved and torch.allclose(packed, logits(ids[:, _LENGTH:]), rtol=0, atol=rounding * scale)


@torch.no_grad()
def drops_attention(lm: Any, rate: float, device: torch.device) -> bool:
    """Whether a training forward pass drops attention weights at this rate."""
    lm.train()
    with _AttentionDropoutWatch() as watch:
        lm(input_ids=torch.arange(_LENGTH, device=device)[None], use_cache=False)
    return rate in watch.rates


class _AttentionDropoutWatch(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.rates: set[float] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.nn.functional.scaled_dot_product_attention:
            self.rates.add(args[4] if len(args) > 4 else kwargs.get("dropout_p", 0.0))
        elif func is torch.nn.functional.dropout and args[0].shape[-2:] == (_LENGTH, _LENGTH):
            self.rates.add(kwargs["p"] if kwargs["training"] else 0.0)
        return func(*args, **kwargs)
