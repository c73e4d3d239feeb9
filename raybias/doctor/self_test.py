"""Tries the fast training path against transformers' plain one, on a model built from a config and random samples.

With what it imports, it needs only torch and transformers.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from raybias.errors import RunError
from raybias.modeling.causal import CausalModel, summed_loss
from raybias.modeling.piece import Piece

_OPENING = 8  # tokens that all samples share, as a chat template's are
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.05}  # as a share of the plain value


def llama(hidden: int, layers: int, vocabulary: int, device: torch.device, **shape: Any) -> Any:
    """With heads of 64, and the same random weights at each call."""
    from transformers import AutoModelForCausalLM, LlamaConfig

    heads = {"num_attention_heads": hidden // 64, "num_key_value_heads": max(1, hidden // 128)}
    shape = {"hidden_size": hidden, "num_hidden_layers": layers, "intermediate_size": 3 * hidden} | heads | shape
    torch.manual_seed(0)
    with device:
        return AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=vocabulary, **shape)).train()


def random_pieces(count: int, longest: int, vocabulary: int, seed: int = 0) -> list[Piece]:
    """Of a quarter of the longest length and more."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(longest // 4, longest + 1, count) - _OPENING
    return [Piece.of(np.arange(_OPENING), rng.integers(0, vocabulary, length + 1)) for length in lengths]


def plain_backward(lm: Any, pieces: Sequence[Piece]) -> tuple[float, torch.Tensor]:
    """The samples' mean loss and its gradient, one sample at a time."""
    total = 0.0
    for piece in pieces:
        ids, labels = (torch.tensor(part, device=lm.device) for part in (piece.inputs, piece.labels))
        loss = F.cross_entropy(lm(ids[None], use_cache=False).logits[0, -len(labels) :], labels) / len(pieces)
        loss.backward()
        total += float(loss.detach())
    return total, _taken_gradient(lm)


def fast_path_error(lm: Any, pieces: Sequence[Piece], dtype: torch.dtype, share_prefixes: bool = True) -> float:
    """How far our loss or gradient is from the plain one in fp32, as a share of it. Raises if that is too far."""
    device, (plain_loss, plain_gradient) = lm.device, plain_backward(lm, pieces)
    model = CausalModel(lm)
    for weight in model.parameters():  # as DeepSpeed casts, which leaves the rotary buffers exact
        weight.data = weight.data.to(dtype)
    model.probe(device)
    if not share_prefixes:
        lm.set_attn_implementation("sdpa")
    batch = model.lay_out(pieces)
    if not model.packs or bool(batch.tree) != share_prefixes:
        raise RunError("a Llama model fails the probes here, so trials would spend their time on padding")
    loss = summed_loss(model(batch, device), batch) / len(pieces)
    loss.backward()
    gradient_error = float((_taken_gradient(lm) - plain_gradient).norm() / plain_gradient.norm())
    errors = [abs(float(loss.detach()) / plain_loss - 1), gradient_error]
    return within_tolerance(errors, dtype)


def within_tolerance(errors: Sequence[float], dtype: torch.dtype) -> float:
    worst = math.inf if any(map(math.isnan, errors)) else max(errors)
    if worst > TOLERANCE[dtype]:
        raise RunError(f"the loss or gradient differs from plain PyTorch's by {worst:.1%}")
    return worst


def _taken_gradient(lm: Any) -> torch.Tensor:
    gradient = torch.cat([weight.grad.flatten().float() for weight in lm.parameters()])
    lm.zero_grad()
    return gradient
