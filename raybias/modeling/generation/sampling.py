"""Draws many short continuations of a few prompts. They grow as one tree, which holds each distinct prefix once."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from raybias.modeling.causal import logits_at
from raybias.modeling.ops import prefix_sharing


class _Branch(NamedTuple):
    prompt: int
    tokens: tuple[int, ...]
    draws: int  # that have all begun so


@torch.no_grad()
def sample(
    lm: Any,
    prompts: Sequence[np.ndarray],
    seeds: Sequence[int],
    draws: int,
    ends: Collection[int],
    limit: int,
    temperature: float,
    top_k: int,
) -> list[list[list[int]]]:
    """Each prompt's distinct continuations that reach an end token, with it. The model must pass `decodes_exactly`."""
    from transformers import DynamicCache

    tree, cache, device = prefix_sharing.tree_of(prompts), DynamicCache(), lm.device
    last = torch.tensor([path[-1] for path in tree.paths], device=device)
    logits = logits_at(lm, last, **prefix_sharing.inputs_of(tree, device), cache=cache, use_cache=True)
    visible = torch.tensor(np.stack([np.isin(np.arange(len(tree.ids)), path) for path in tree.paths]), device=device)
    branches, rngs = [_Branch(n, (), draws) for n in range(len(prompts))], list(map(np.random.default_rng, seeds))
    ended: list[list[list[int]]] = [[] for _ in prompts]
    for left in reversed(range(limit)):
        scores, likeliest = logits.float().topk(top_k)
        chances, growing = (scores.cpu().double() / temperature).softmax(-1).numpy(), {}
        for row, ((prompt, tokens, count), choices) in enumerate(zip(branches, likeliest.tolist(), strict=True)):
            for token, times in Counter(rngs[prompt].choice(choices, count, p=chances[row]).tolist()).items():
                if token in ends:
                    ended[prompt].append([*tokens, token])
                else:
                    growing[_Branch(prompt, (*tokens, token), times)] = row
        if not (growing and left):
            break
        branches, itself = list(growing), torch.eye(len(growing), dtype=torch.bool, device=device)
        visible = torch.cat([visible[list(growing.values())], itself], dim=1)
        logits = lm(
            input_ids=torch.tensor([[branch.tokens[-1] for branch in branches]], device=device),
            position_ids=visible.sum(1)[None] - 1,
            attention_mask=visible[None, None],
            cache=cache,
            use_cache=True,
        ).logits[0]
    return ended
