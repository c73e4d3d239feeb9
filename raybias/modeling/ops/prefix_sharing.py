"""Runs a batch as one row that holds each distinct prefix once, such as a chat template's opening or a title.

Every layer but attention treats tokens apart, so only attention has to see the samples again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from raybias.modeling.ops import kernels, low_memory
from raybias.modeling.piece import shared_opening

ATTENTION = "raybias"
_WINDOW_KEYS = ("sliding_window", "attention_chunk_size", "window_size")
_UNSUPPORTED = ("softcap", "s_aux", "position_bias")
_SUMMED_IN_BF16 = 64  # samples; a CPU adds up their gradients at a shared token in the tensor's own precision
_FILL = 0.7  # the shortest sample of a group, as a share of the longest


@dataclass(frozen=True)
class Tree:
    ids: np.ndarray  # (nodes,)
    positions: np.ndarray  # (nodes,)
    paths: list[np.ndarray]  # each sample's nodes
    attends: Mapping[int, np.ndarray]  # by number, for the samples in which some tokens may not look at others

    def filled_to(self, multiple: int) -> "Tree":
        """With further nodes at its end, which belong to no sample."""
        ends = (0, -len(self.ids) % multiple)
        return Tree(np.pad(self.ids, ends), np.pad(self.positions, ends), self.paths, self.attends)


def tree_of(samples: Sequence[np.ndarray], attends: Mapping[int, np.ndarray] | None = None) -> Tree:
    """A sample with its own `attends` shares nothing, since its tokens see another past."""
    attends = attends or {}
    paths = [np.zeros(0, np.int64)] * len(samples)
    before, nodes, size = np.zeros(0, np.int64), paths[0], 0
    # In this order, no earlier sample shares more with a sample than the one just before it.
    for number in sorted(range(len(samples)), key=lambda n: samples[n].tolist()):
        ids = samples[number]
        shared = 0 if number in attends else shared_opening(ids, before)
        paths[number] = nodes = np.append(nodes[:shared], np.arange(size, size + len(ids) - shared))
        before, size = ids[:0] if number in attends else ids, size + len(ids) - shared
    tree = Tree(np.zeros(size, np.int64), np.zeros(size, np.int64), paths, attends)
    for ids, path in zip(samples, paths, strict=True):
        tree.ids[path], tree.positions[path] = ids, np.arange(len(ids))
    return tree


class Layout:
    """Where attention finds each sample's tokens in the row."""

    def __init__(self, tree: Tree, device: torch.device) -> None:
        self._tree, self._device, self.hides_tokens = tree, device, bool(tree.attends)

    @cached_property
    def padded(self) -> tuple[list[torch.Tensor], list[torch.Tensor | None], torch.Tensor]:
        """Samples of like length as (samples, width) nodes, each group's hidden pairs, and each node's flat place."""
        paths, attends = self._tree.paths, self._tree.attends
        groups: list[list[int]] = []
        for number in sorted(range(len(paths)), key=lambda n: -len(paths[n])):
            if not groups or len(paths[number]) < _FILL * len(paths[groups[-1][0]]):
                groups.append([])
            groups[-1].append(number)
        blocks, masks, homes, start = [], [], np.zeros(len(self._tree.ids), np.int64), 0
        for group in groups:
            width = len(paths[group[0]])
            block = np.zeros((len(group), width), np.int64)  # padding comes last, where nothing attends
            hidden = np.zeros((len(group), width, width), bool) if attends.keys() & group else None
            for row, number in enumerate(group):
                length = len(paths[number])
                block[row, :length], homes[paths[number]] = paths[number], start + np.arange(length)
                start += width
                if hidden is not None and number in attends:
                    hidden[row, :length, :length] = np.tril(~attends[number], -1)
            blocks.append(self._tensor(block))
            masks.append(None if hidden is None else self._tensor(hidden))
        return blocks, masks, self._tensor(homes)

    @cached_property
    def joined(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, int]:
        """The samples' nodes end to end, each node's place in them, the samples' bounds, and the longest's length."""
        nodes, lengths = np.concatenate(self._tree.paths), [len(path) for path in self._tree.paths]
        homes, bounds = np.unique(nodes, return_index=True)[1], np.cumsum([0, *lengths], dtype=np.int32)
        homes = np.pad(homes, (0, len(self._tree.ids) - len(homes)))
        return self._tensor(nodes), self._tensor(homes), self._tensor(bounds), max(lengths)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).to(self._device)


def inputs_of(tree: Tree, device: torch.device) -> dict[str, Any]:
    """The arguments of a model that `shares`."""
    return {
        "input_ids": torch.from_numpy(tree.ids)[None].to(device),
        "position_ids": torch.from_numpy(tree.positions)[None].to(device),
        # Nothing reads it. Given four dimensions, transformers builds no mask over the whole row.
        "attention_mask": torch.ones(1, 1, 1, 1, dtype=torch.bool, device=device),
        "raybias_layout": Layout(tree, device),
    }


def shares(lm: Any, length: int) -> bool:
    """Whether the model can take samples of this length as a tree. Our attention knows no windows."""
    config = lm.config.get_text_config()
    if getattr(config, "attn_temperature_tuning", False):  # Llama 4 scales by the place in the row, past 8,192
        return False
    windows = filter(None, (getattr(config, key, None) for key in _WINDOW_KEYS))
    return config._attn_implementation == ATTENTION and all(isinstance(w, int) and length <= w for w in windows)


def use_attention(lm: Any) -> None:
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import sdpa_mask

    AttentionInterface.register(ATTENTION, _attention)
    AttentionMaskInterface.register(ATTENTION, sdpa_mask)
    lm.set_attn_implementation(ATTENTION)


def gather(values: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """`values[places]`, with a gradient that is added up quickly and in a fixed order."""
    return F.embedding(places, values.flatten(1)).unflatten(-1, values.shape[1:])


def _attend_padded(three: Sequence[torch.Tensor], layout: Layout, scale: float | None, dropout: float) -> torch.Tensor:
    """The query, key and value are (nodes, heads, size)."""
    blocks, masks, homes = layout.padded
    nodes, sizes = torch.cat([block.flatten() for block in blocks]), [block.numel() for block in blocks]
    widen = nodes.is_cpu and sum(map(len, blocks)) > _SUMMED_IN_BF16
    parts = [gather(tensor.float() if widen else tensor, nodes).to(tensor.dtype).split(sizes) for tensor in three]
    outputs, trains = [], any(tensor.requires_grad for tensor in three)
    for block, hidden, *own in zip(blocks, masks, *parts, strict=True):
        q, k, v = (tensor.unflatten(0, block.shape).transpose(1, 2) for tensor in own)
        # A CPU's fused kernel has no dropout, and its backward pass is slow in bf16.
        if hidden is not None or (q.is_cpu and (dropout or (trains and q.dtype == torch.bfloat16))):
            output = low_memory.attention(q, k, v, scale, dropout, hidden)
        else:
            if q.is_cuda and q.dtype == torch.float32:  # CUDA's fused kernels share keys only in half precision
                k, v = (tensor.repeat_interleave(q.shape[1] // k.shape[1], 1) for tensor in (k, v))
            grouped = q.shape[1] != k.shape[1]
            output = F.scaled_dot_product_attention(q, k, v, None, dropout, True, scale=scale, enable_gqa=grouped)
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return gather(torch.cat(outputs), homes)


def _attend_joined(
    kernel: kernels.Kernel, three: Sequence[torch.Tensor], layout: Layout, scale: float | None, dropout: float
) -> torch.Tensor:
    nodes, homes, bounds, longest = layout.joined
    q, k, v = (gather(tensor, nodes) for tensor in three)
    # Its backward pass otherwise adds in no fixed order, and a resume would not be exact.
    options = {"dropout_p": dropout, "softmax_scale": scale, "causal": True, "deterministic": True}
    return gather(kernel(q, k, v, bounds, bounds, longest, longest, **options), homes)


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    raybias_layout: Layout | None = None,
    raybias_decoding: bool = False,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    from transformers.integrations.sdpa_attention import sdpa_attention_forward

    scale, dropout = options.get("scaling"), options.get("dropout", 0.0)
    if raybias_decoding:
        # With one token a row, the heads that share a key stand in for tokens, so that no key is copied.
        grouped = query.reshape(len(query), key.shape[1], -1, query.shape[-1])
        output = F.scaled_dot_product_attention(grouped, key, value, attention_mask, scale=scale)
        return output.flatten(1, 2)[:, None], None
    if raybias_layout is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    own_mask = attention_mask is not None and attention_mask.numel() > 1
    if own_mask or any(options.get(name) is not None for name in _UNSUPPORTED):
        raise ValueError("this model's attention does more than ours")  # which the probe catches
    # Under autocast, the rotary embedding leaves the query and key in fp32.
    q, k, v = (tensor[0].transpose(0, 1).to(value.dtype) for tensor in (query, key, value))
    if not raybias_layout.hides_tokens and (kernel := kernels.unpadded_attention(q, v)):
        return _attend_joined(kernel, (q, k, v), raybias_layout, scale, dropout)[None], None
    return _attend_padded((q, k, v), raybias_layout, scale, dropout)[None], None
