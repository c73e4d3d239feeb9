"""What the machines offer."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from raybias.hardware.resources import Resources

_CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int = 0
    memory: float | None = None  # bytes
    gpu_memory: float | None = None  # bytes on each GPU
    bf16: bool = True  # whether its GPUs have it
    gpu_type: str | None = None  # as Ray names it
    price: float | None = None  # dollars an hour

    def workers(self, resources: Resources, cuda: bool) -> int:
        by_cpus = self.cpus // (resources.cpus_per_worker or 1)
        return min(by_cpus, self.gpus * int(1 / resources.gpus_per_worker + 1e-9)) if cuda else by_cpus


@dataclass(frozen=True)
class Capacity:
    place: str
    running: tuple[Node, ...]
    addable: tuple[Node, ...] = ()  # what the autoscaler may still start
    head_memory: float | None = None  # bytes
    is_cluster: bool = False
    gpu_fault: str | None = None  # why PyTorch cannot use some node's GPUs, and what to do

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.running + self.addable

    @property
    def has_gpus(self) -> bool:
        return any(node.gpus for node in self.nodes) and not self.gpu_fault

    @property
    def is_gpu_cluster(self) -> bool:
        return self.is_cluster and self.has_gpus

    def __str__(self) -> str:
        cpus, gpus = sum(node.cpus for node in self.nodes), sum(node.gpus for node in self.nodes)
        later = f", {len(self.addable)} of them started on demand" if self.addable else ""
        nodes = f" ({len(self.nodes)} nodes{later})" if len(self.nodes) > 1 else ""
        return f"{cpus} CPU(s) and {gpus or 'no'} GPU(s) on {self.place}{nodes}"


def memory_here() -> tuple[int, int]:
    """This machine's bytes in all, and those that are free, within a container's limit, which psutil does not see."""
    machine = psutil.virtual_memory()
    for limit_file, held_key in (("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")):
        with suppress(OSError, ValueError, KeyError):  # no such cgroup, or its limit is "max"
            limit = int((_CGROUP / limit_file).read_text())
            counts = dict(map(str.split, (_CGROUP / limit_file).with_name("memory.stat").read_text().splitlines()))
            return min(machine.total, limit), min(machine.available, limit - int(counts[held_key]))
    return machine.total, machine.available
