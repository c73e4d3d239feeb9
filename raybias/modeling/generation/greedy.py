"""Greedy decoding that reads a prefix of several prompts once, and drops each answer at its end token."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from raybias.modeling.causal import logits_at
from raybias.modeling.ops import prefix_sharing
from raybias.modeling.probes import alike, rounding

_probed = WeakKeyDictionary[Any, bool]()


class _Rows:
    """The answers that are still open, with the logits of each one's next token."""

    def __init__(self, lm: Any, prompts: Sequence[np.ndarray]) -> None:
        from transformers import DynamicCache

        self._lm, self._cache, device = lm, DynamicCache(), lm.device
        tree, width = prefix_sharing.tree_of(prompts), max(map(len, prompts))
        nodes = torch.tensor(np.stack([np.pad(path, (width - len(path), 0)) for path in tree.paths]), device=device)
        inputs = prefix_sharing.inputs_of(tree, device)
        self.logits = logits_at(lm, nodes[:, -1], **inputs, cache=self._cache, use_cache=True)
        for layer in self._cache.layers:
            layer.keys, layer.values = (kept[0][:, nodes].transpose(0, 1) for kept in (layer.keys, layer.values))
        self._visible = torch.tensor([[n >= width - len(p) for n in range(width)] for p in prompts], device=device)

    def advance(self, rows: torch.Tensor, tokens: torch.Tensor) -> None:
        """Keeps these rows, and gives each its token."""
        if len(rows) < len(self._visible):
            self._cache.batch_select_indices(rows)
        self._visible = torch.nn.functional.pad(self._visible[rows], (0, 1), value=True)
        self.logits = self._lm(
            input_ids=tokens[:, None],
            position_ids=self._visible.sum(1, keepdim=True) - 1,
            attention_mask=self._visible[:, None, None],
            cache=self._cache,
            use_cache=True,
            raybias_decoding=True,
        ).logits[:, 0]


@torch.no_grad()
def greedy(lm: Any, prompts: Sequence[np.ndarray], ends: Sequence[int], limit: int) -> list[list[int]]:
    """Each prompt's continuation, without its end token. The model must pass `decodes_exactly`."""
    answers: list[list[int]] = [[] for _ in prompts]
    rows, growing = _Rows(lm, prompts), answers
    for left in reversed(range(limit)):
        tokens = rows.logits.argmax(-1)
        going = [(row, token) for row, token in enumerate(tokens.tolist()) if token not in ends]
        for row, token in going:
            growing[row].append(token)
        if not (going and left):
            break
        growing, kept = [growing[row] for row, _ in going], torch.tensor([row for row, _ in going], device=lm.device)
        rows.advance(kept, tokens[kept])
    return answers


def decodes_exactly(lm: Any, length: int) -> bool:
    """Whether a padded row, decoded up to this length, gets the logits that it gets alone with no cache."""
    if not prefix_sharing.shares(lm, length):
        return False
    if lm not in _probed:
        _probed[lm] = _keeps_a_plain_cache(lm)
    return _probed[lm]


@torch.no_grad()
def _keeps_a_plain_cache(lm: Any) -> bool:
    ids = torch.tensor([[1, 7, 8]], device=lm.device)
    try:
        rows = _Rows(lm, [np.arange(1, 6), np.array([1, 7])])
        rows.advance(torch.tensor([1], device=lm.device), ids[:, -1])
    except (TypeError, ValueError, RuntimeError, IndexError, AttributeError):  # it keeps another kind of cache
        return False
    return alike(lm(input_ids=ids, use_cache=False).logits[:, -1], rows.logits, rounding(lm))
