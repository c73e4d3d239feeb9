"""What the machines offer."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from raybias.hardware import slurm
from raybias.hardware.resources import Resources

_CGROUP, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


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
        return min(by_cpus, self.gpus * int(1 / resources.gpu_share + 1e-9)) if cuda else by_cpus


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


def cpus_allowed() -> int:
    """Those that this process is pinned to, within its Slurm job's share."""
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(pinned, slurm.cpus() or pinned)


def memory_here() -> tuple[int, int]:
    """This machine's bytes in all, and those that are free, within the limits of a container or a Slurm job."""
    machine = psutil.virtual_memory()
    limits = [(machine.total, machine.available), *_cgroup_limits()]
    limits += [(given, given) for given in filter(None, [slurm.memory()])]
    return min(total for total, _ in limits), min(free for _, free in limits)


def _cgroup_limits() -> Iterator[tuple[int, int]]:
    """Of this process's group and each one above it, in either version of cgroups."""
    groups = {}
    with suppress(OSError):
        groups = dict(line.split(":", 2)[1:] for line in _OWN_CGROUPS.read_text().splitlines())
    for controller, name, held in (("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss")):
        own = Path(groups.get(controller, "").lstrip("/"))
        for folder in (_CGROUP / controller / group for group in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):  # no such cgroup, or its limit is "max"
                limit = int((folder / name).read_text())
                yield limit, limit - int(dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))[held])
