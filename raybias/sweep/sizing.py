"""Fits a sweep to the machines: its device, the workers of a trial, and how many trials run at once."""

import math
from dataclasses import dataclass, replace

from raybias.errors import InputError
from raybias.modeling.memory import GIB, Memory, estimate_memory
from raybias.modeling.model_sizes import model_size
from raybias.sweep.capacity import Capacity, Node
from raybias.sweep.plan import MEMORY_KEYS, Plan
from raybias.sweep.settings import Resources

_USABLE = 0.9  # of a GPU's or a node's memory, when choosing the workers: the estimate is rough
_HOPELESS = 1.5  # times a GPU's memory, which no error of the estimate explains
_ON_THE_HEAD = 1.5 * GIB  # for each running trial's two coordinating processes, which import torch
_REMEDIES = "training.micro_batch_size, training.activation_checkpointing, training.zero_stage"


@dataclass(frozen=True)
class Sizing:
    plan: Plan  # with `resources.device` and `resources.workers` decided
    concurrent: int
    warnings: list[str]
    hopeless: bool  # the first warning is beyond doubt

    def __str__(self) -> str:
        resources = self.plan.settings.resources
        share = f" with {resources.gpus_per_worker:g} of a GPU" if resources.gpus_per_worker < 1 else ""
        return f"{self.concurrent} at a time, each on {resources.workers} {resources.device.upper()} worker(s){share}"


def fit(plan: Plan, capacity: Capacity, earlier_workers: int | None = None) -> Sizing:
    """Refuses a trial that could never start, for which Ray would wait without a word.

    A resumed sweep keeps its `earlier_workers`, because a checkpoint is sharded for that many.
    """
    resources = plan.settings.resources
    cuda = resources.device == "cuda" or (resources.device == "auto" and capacity.has_gpus)
    if resources.gpus_per_worker < 1 and not cuda:
        raise InputError(f"resources.gpus_per_worker has no effect on a CPU, and there are {capacity}")
    hosts = [node for node in capacity.nodes if node.workers(resources, cuda)]
    slots = sum(node.workers(resources, cuda) for node in hosts)
    workers = resources.workers or earlier_workers or (_fewest_that_fit(plan, hosts, slots) if cuda else 1)
    if slots < workers:
        raise InputError(
            f"a trial needs {workers} worker(s), each with {resources.cpus_per_worker} CPU(s)"
            f"{' and a GPU' * cuda}, but there are {capacity}; "
            "change resources.workers, resources.cpus_per_worker or resources.device"
        )
    by_head = max(1, int(capacity.head_memory // _ON_THE_HEAD)) if capacity.head_memory else slots
    concurrent = min(slots // workers, resources.concurrent_trials or by_head, plan.search.most_concurrent)
    decided = plan.settings.with_params({"resources.device": "cuda" if cuda else "cpu", "resources.workers": workers})
    memory = worker_memory(plan, workers, cuda)
    room = (_gpu_memory(hosts) or math.inf) * resources.gpus_per_worker
    warnings = _shortfalls(memory, room, decided.resources, hosts, workers * concurrent) if memory else []
    hopeless = bool(cuda and memory and memory.device > _HOPELESS * room and not resources.workers)
    return Sizing(replace(plan, settings=decided), concurrent, warnings, hopeless)


def worker_memory(plan: Plan, workers: int, cuda: bool) -> Memory | None:
    """Of the trial that needs most. None if a model's size is unknown."""
    estimates, lengths = [], plan.task.lengths
    for variant in plan.variants(MEMORY_KEYS):
        size = model_size(variant.model, plan.sources.get(variant.model), causal=variant.spec.model_kind == "causal")
        if size is None:
            return None
        sample = lengths.long_document if lengths else variant.encoding.max_tokens
        estimates.append(estimate_memory(size, variant.training, workers, sample, cuda))
    return Memory(max(memory.device for memory in estimates), max(memory.offloaded for memory in estimates))


def _fewest_that_fit(plan: Plan, hosts: list[Node], slots: int) -> int:
    """Fewer workers exchange less, and leave room for more trials."""
    room, resources = _gpu_memory(hosts), plan.settings.resources
    if room is None or resources.gpus_per_worker < 1:
        return 1
    # Every GPU of a node may be in use, by this trial or by another.
    beside = min((node.memory or 0) / node.workers(resources, cuda=True) for node in hosts)
    trainings = [variant.training for variant in plan.variants(MEMORY_KEYS)]
    counts = [n for n in range(1, slots + 1) if all(t.batch_size % n == 0 and t.fills(n) for t in trainings)]
    for workers in counts:
        memory = worker_memory(plan, workers, cuda=True)
        if memory is None or (memory.device <= _USABLE * room and memory.offloaded <= _USABLE * beside):
            return workers
    return counts[-1]


def _gpu_memory(hosts: list[Node]) -> float | None:
    return min((node.gpu_memory for node in hosts if node.gpu_memory), default=None)


def _shortfalls(memory: Memory, room: float, resources: Resources, hosts: list[Node], all_workers: int) -> list[str]:
    cuda, found = resources.device == "cuda", []
    if cuda and memory.device > room:
        more = "raise resources.gpus_per_worker" if resources.gpus_per_worker < 1 else "add GPUs"
        found.append(
            f"a worker needs about {memory.device / GIB:.0f} GiB, which cannot fit its {room / GIB:.0f} GiB of GPU "
            f"memory; {more}, or change {_REMEDIES} or training.offload"
        )
    for node in hosts:
        together = min(node.workers(resources, cuda), all_workers)
        needed = together * (memory.offloaded if cuda else memory.device)
        if node.memory and needed > node.memory:
            found.append(
                f"{together} worker(s) need about {needed / GIB:.0f} GiB, which cannot fit a node's "
                f"{node.memory / GIB:.0f} GiB of memory; change resources.concurrent_trials, {_REMEDIES} or the model"
            )
            break
    return found
