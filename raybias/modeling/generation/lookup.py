"""Greedy decoding of one prompt, several tokens at a pass (prompt lookup decoding, Saxena 2023).

A pass over a few tokens takes hardly longer than a pass over one. So we guess that the model is quoting a text, and
keep as much of the guess as it would have written itself. The text changes only how long that takes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from raybias.modeling.causal import logits_at
from raybias.modeling.piece import shared_opening

_GUESSED = 12  # tokens at a pass
_FEWEST_MATCHED, _MOST_MATCHED = 2, 8


def guess(text: np.ndarray) -> np.ndarray:
    """What came next where the text's longest ending first stood."""
    places, matched = np.arange(1, len(text)), 0
    for back in range(1, min(_MOST_MATCHED, len(text)) + 1):
        if not len(still := places[(places >= back) & (text[places - back] == text[-back])]):
            break
        places, matched = still, back
    return text[places[0] :][:_GUESSED] if matched >= _FEWEST_MATCHED else text[:0]


@torch.no_grad()
def greedy_alone(lm: Any, prompt: np.ndarray, ends: Sequence[int], limit: int, quotable: ArrayLike) -> list[int]:
    """The continuation, without its end token. The model must pass `decodes_exactly`."""
    from transformers import DynamicCache

    cache, unread, written = DynamicCache(), prompt, list[int]()
    before = np.concatenate([np.asarray(quotable, np.int64), prompt])
    while len(written) < limit:
        guessed = guess(np.append(before, np.array(written, np.int64)))[: limit - len(written) - 1]
        ids = torch.from_numpy(np.append(unread, guessed))[None].to(lm.device)
        places = torch.arange(len(unread) - 1, ids.shape[1], device=lm.device)
        chosen = logits_at(lm, places, input_ids=ids, cache=cache, use_cache=True).argmax(-1).cpu().numpy()
        right = shared_opening(guessed, chosen)
        cache.crop(right - len(guessed))
        for token in chosen[: right + 1].tolist():
            if token in ends:
                return written
            written.append(token)
        unread = chosen[right : right + 1]
    return written
