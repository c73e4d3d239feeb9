"""Asks a model what it really does, because transformers accepts settings that a model then ignores.

Rounding may differ between workers. They make the same forward passes whatever they find, since under ZeRO-3 each
pass needs them all, and then take one verdict.
"""

from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from raybias.modeling.ops import prefix_sharing
from raybias.training import ranks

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
    alone = logits(ids[:, _LENGTH:])
    # A masked token contributes exactly nothing. Alone, the shapes differ and so does the rounding.
    return ranks.all_agree(alike(packed, behind_another, 1e-6) and alike(packed, alone, rounding(lm)))


@torch.no_grad()
def share_prefixes_if_exact(lm: Any, device: torch.device) -> None:
    """Gives the model our attention, if a tree's last sample then gets the logits that it gets alone."""
    if lm.config._attn_implementation != "sdpa" or not lm._can_set_attn_implementation():
        return
    lm.eval()
    own = np.arange(2 * _LENGTH, 3 * _LENGTH)
    alone = lm(input_ids=torch.from_numpy(own)[None].to(device), use_cache=False).logits[0]

    def logits(first: int) -> torch.Tensor:
        tree = prefix_sharing.tree_of([np.append(own[:2], np.arange(first, first + _LENGTH)), own])
        return lm(**prefix_sharing.inputs_of(tree, device), use_cache=False).logits[0, tree.paths[1]]

    prefix_sharing.use_attention(lm)
    try:
        shared = logits(0)
        exact = alike(shared, logits(_LENGTH), 1e-6) and alike(shared, alone, rounding(lm))
    except (TypeError, ValueError, RuntimeError, IndexError):  # it takes no such arguments, or reads the mask
        exact = False
    if not ranks.all_agree(exact):
        lm.set_attn_implementation("sdpa")


def alike(one: torch.Tensor, other: torch.Tensor, share: float) -> bool:
    return torch.allclose(one, other, rtol=0, atol=share * float(one.abs().max()))


def rounding(lm: Any) -> float:
    return max(1e-3, 8 * torch.finfo(lm.dtype).eps)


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
