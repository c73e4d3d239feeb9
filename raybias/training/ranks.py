"""The workers of one training run. Without a process group there is one, and nothing is exchanged."""

from typing import Any

import torch
import torch.distributed as dist


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def on_cuda() -> bool:
    return dist.is_initialized() and dist.get_backend() == "nccl"


def barrier() -> None:
    if world_size() > 1:
        dist.barrier()


def add_up(values: torch.Tensor) -> torch.Tensor:
    """Sums a tensor over all workers, in place."""
    if world_size() > 1:
        dist.all_reduce(values)
    return values


def gather(value: Any) -> list[Any]:
    """Every worker's value, in order of rank, on every worker."""
    values = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def all_agree(found: bool) -> bool:
    """Whether every worker found so."""
    return all(gather(found))
