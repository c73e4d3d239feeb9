"""A model whose weights ZeRO-3 has sharded, while it writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from raybias.hardware.capacity import memory_here
from raybias.training import ranks

_HOLDER = -1  # DeepSpeed 0.20 frees a gathered weight once no module claims it, and numbers its modules from 0
_SHARE_OF_FREE_MEMORY = 0.5


def is_sharded(lm: Any) -> bool:
    return bool(_sharded_weights(lm))


def _sharded_weights(lm: Any) -> list[Any]:
    return [weight for weight in lm.parameters() if hasattr(weight, "ds_id")]


@contextmanager
def gathered_once(lm: Any, tokens: int) -> Iterator[None]:
    """In the block, weights stay whole after their first use. Otherwise each new token gathers all of them again.

    That needs room on every worker for the whole model, and for a cache of so many tokens. Every worker must call this.
    """
    if weights := _sharded_weights(lm):
        config = lm.config.get_text_config()
        cache = 2 * tokens * config.num_hidden_layers * config.hidden_size
        needed = weights[0].element_size() * (cache + sum(weight.ds_numel for weight in weights))
        if not ranks.all_agree(needed <= _SHARE_OF_FREE_MEMORY * _free_memory()):
            weights = []
    for weight in weights:
        weight.ds_active_sub_modules.add(_HOLDER)
    try:
        yield
    finally:
        for weight in weights:
            weight.ds_active_sub_modules.discard(_HOLDER)
            if weight.ds_status.name == "AVAILABLE" and not weight.ds_active_sub_modules:
                weight.partition()


def _free_memory() -> float:
    """This worker's bytes. On CPUs, all workers may share a node."""
    if not ranks.on_cuda():
        return memory_here()[1] / ranks.world_size()
    free, total = torch.cuda.mem_get_info()
    allowed = min(free + torch.cuda.memory_reserved(), total * torch.cuda.get_per_process_memory_fraction())
    return allowed - torch.cuda.memory_allocated()
