"""What the machines offer."""

from dataclasses import dataclass

from raybias.sweep.settings import Resources


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int = 0
    memory: float | None = None  # bytes
    gpu_memory: float | None = None  # bytes on each GPU

    def workers(self, resources: Resources, cuda: bool) -> int:
        by_cpus = self.cpus // resources.cpus_per_worker
        return min(by_cpus, self.gpus * int(1 / resources.gpus_per_worker + 1e-9)) if cuda else by_cpus


@dataclass(frozen=True)
class Capacity:
    place: str
    running: tuple[Node, ...]
    addable: tuple[Node, ...] = ()  # what the autoscaler may still start
    head_memory: float | None = None  # bytes
    is_cluster: bool = False

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.running + self.addable

    @property
    def has_gpus(self) -> bool:
        return any(node.gpus for node in self.nodes)

    @property
    def is_gpu_cluster(self) -> bool:
        return self.is_cluster and self.has_gpus

    def __str__(self) -> str:
        cpus, gpus = sum(node.cpus for node in self.nodes), sum(node.gpus for node in self.nodes)
        later = f", {len(self.addable)} of them started on demand" if self.addable else ""
        nodes = f" ({len(self.nodes)} nodes{later})" if len(self.nodes) > 1 else ""
        return f"{cpus} CPU(s) and {gpus or 'no'} GPU(s) on {self.place}{nodes}"
