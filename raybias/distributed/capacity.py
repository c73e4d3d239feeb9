"""What the machines offer, and how many trials that holds at once."""

import platform
from dataclasses import dataclass
from typing import Self

import psutil
import ray

from raybias.errors import InputError
from raybias.sweep.settings import Resources


@dataclass(frozen=True)
class Capacity:
    nodes: tuple[tuple[int, int], ...]  # CPUs and GPUs of each
    place: str

    @classmethod
    def of_this_machine(cls) -> Self:
        """What a local Ray will find, without starting one."""
        from ray._private.accelerators import NvidiaGPUAcceleratorManager as Gpus
        from ray._private.utils import get_num_cpus

        visible = Gpus.get_current_process_visible_accelerator_ids()
        gpus = Gpus.get_current_node_num_accelerators()
        place = f"this machine ({platform.machine()}, {psutil.virtual_memory().total / 2**30:.0f} GiB)"
        return cls(((int(get_num_cpus()), gpus if visible is None else min(gpus, len(visible))),), place)

    @classmethod
    def of_cluster(cls, address: str) -> Self:
        alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = tuple((int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in alive)
        return cls(nodes, f"the Ray cluster at {address}")

    def __str__(self) -> str:
        cpus, gpus = map(sum, zip(*self.nodes, strict=True))
        return f"{cpus} CPU(s) and {gpus or 'no'} GPU(s) on {self.place}"

    def uses_cuda(self, resources: Resources) -> bool:
        return resources.device == "cuda" or (resources.device == "auto" and any(gpus for _, gpus in self.nodes))

    def concurrent_trials(self, resources: Resources) -> int:
        """Refuses a trial that could never start, for which Ray would wait without a word."""
        cuda = self.uses_cuda(resources)
        workers = sum(min(cpus // resources.cpus_per_worker, gpus if cuda else cpus) for cpus, gpus in self.nodes)
        if workers < resources.workers:
            raise InputError(
                f"a trial needs {resources.workers} worker(s), each with {resources.cpus_per_worker} CPU(s)"
                f"{' and a GPU' * cuda}, but there are {self}; "
                "change resources.workers, resources.cpus_per_worker or resources.device"
            )
        fitting = workers // resources.workers
        return min(fitting, resources.concurrent_trials or fitting)
