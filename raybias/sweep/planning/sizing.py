"""Fits a sweep to the machines: its device, a trial's workers and micro-batches, and how many trials run at once."""

import math
from dataclasses import dataclass, replace

from raybias.config.settings import SweepSettings, serves
from raybias.errors import InputError
from raybias.hardware.capacity import Capacity, Node
from raybias.hardware.resources import Resources
from raybias.modeling.memory import GIB, PROCESS, Memory, ModelSize, estimate_memory, generation_memory, width_of
from raybias.modeling.model_sizes import model_size
from raybias.strict import typed
from raybias.sweep.planning.plan import MEMORY_KEYS, Plan
from raybias.training.settings import Training

_USABLE = 0.9  # of a GPU's or a node's memory, when choosing the workers: the estimate is rough
_HOPELESS = 1.5  # times a GPU's memory, which no error of the estimate explains
_MARGIN_ON_A_SHARED_GPU = 2  # times the estimate, since there a trial is held to its part
_FEWEST_TOKENS = 1024  # in a micro-batch that we choose; with fewer, a GPU mostly waits
_QUESTION_TOKENS = 64  # where there is no corpus to tell
_MOST_CPUS = 16  # that we give a worker, whose small batches would not keep more busy
_ON_THE_HEAD = 1.5 * GIB  # for each running trial's two coordinating processes, which import torch
# What may make a trial fit its GPU, from the least change to the most.
_LEAN = {"training.micro_batch_size": 1, "training.activation_checkpointing": True}
_OFFLOADED = {"training.zero_stage": 3, "training.offload": "optimizer", "training.optimizer": "adamw"}
_REMEDIES = (
    _LEAN,
    _LEAN | {"training.lora_rank": 16},
    _LEAN | _OFFLOADED,
    _LEAN | _OFFLOADED | {"training.offload": "all"},
)


@dataclass(frozen=True)
class Room:
    """What a worker's device offers, and what a plan's trials would need of it."""

    plan: Plan
    cuda: bool
    gpu_memory: float = math.inf  # the worker's share, in bytes; infinite if unknown
    bf16: bool = True

    def size_of(self, trial: SweepSettings) -> ModelSize | None:
        return model_size(trial.model, self.plan.sources.get(trial.model), causal=trial.spec.model_kind == "causal")

    def training_of(self, trial: SweepSettings, workers: int) -> Training:
        """As it will run. Unless the user has set them, a GPU's micro-batches fill what the model's state leaves."""
        training = trial.training
        if training.precision == "auto" and not self.bf16:
            training = training.model_copy(update={"precision": "fp32"})
        if training.micro_batch_size or not self.cuda or not (size := self.size_of(trial)):
            return training
        sample, share = self._sample_tokens(trial), training.samples_at_once(workers)
        for at_once in sorted({math.ceil(share / parts) for parts in range(1, share + 1)}, reverse=True):
            if at_once < min(share, _FEWEST_TOKENS // sample):
                break
            if (cut := training.with_micro_batches(at_once)).fills(workers):
                training = cut
                if estimate_memory(size, cut, workers, sample, cuda=True).device <= _USABLE * self.gpu_memory:
                    break
        return training

    def answers_at_once(self, trial: SweepSettings, workers: int) -> int:
        """`evaluation.batch_size`, halved until the answers' cache fits, or takes no more than a step does."""
        answers, training = trial.evaluation.batch_size, self.training_of(trial, workers)
        if size := self.size_of(trial):
            room = max(_USABLE * self.gpu_memory, self._estimate(size, trial, training, workers, 0).device)
            while answers > 1 and self._estimate(size, trial, training, workers, answers).device > room:
                answers //= 2
        return answers

    def memory(self, workers: int) -> Memory | None:
        """Of the trial that needs most. None if a model's size is unknown."""
        estimates = []
        for trial in self.plan.variants(MEMORY_KEYS):
            if not (size := self.size_of(trial)):
                return None
            training = self.training_of(trial, workers)
            estimates.append(self._estimate(size, trial, training, workers, self.answers_at_once(trial, workers)))
        return Memory(max(memory.device for memory in estimates), max(memory.host for memory in estimates))

    def _estimate(
        self, size: ModelSize, trial: SweepSettings, training: Training, workers: int, answers: int
    ) -> Memory:
        """A reply may recite a document, and a reader's prompt holds one."""
        lengths, sample = self.plan.task.lengths, self._sample_tokens(trial)
        text, question = min(sample, trial.encoding.max_tokens), lengths.question if lengths else _QUESTION_TOKENS
        prompt, reply = question + text * trial.spec.reads_the_text, trial.evaluation.max_new_tokens or text
        answering = generation_memory(size, answers, prompt, reply, width_of(training, self.cuda))
        return estimate_memory(size, training, workers, sample, self.cuda, answering)

    def _sample_tokens(self, trial: SweepSettings) -> float:
        lengths = self.plan.task.lengths
        return lengths.long_document if lengths else trial.encoding.max_tokens


@dataclass(frozen=True)
class Sizing:
    plan: Plan  # with `resources.device` and `resources.workers` decided
    room: Room
    concurrent: int
    one_node: bool  # a trial's GPUs are all on one
    warnings: list[str]
    hopeless: bool  # the first warning is beyond doubt
    fits: bool  # with room for the estimate's error

    def __str__(self) -> str:
        resources = self.plan.settings.resources
        share = f" with {resources.gpu_share:g} of a GPU" if resources.gpu_share < 1 else ""
        return f"{self.concurrent} at a time, each on {resources.workers} {resources.device.upper()} worker(s){share}"


def fit(plan: Plan, capacity: Capacity, earlier_workers: int | None = None) -> Sizing:
    """Refuses a trial that could never start, for which Ray would wait without a word.

    A resumed sweep keeps its `earlier_workers`, because a checkpoint is sharded for that many.
    """
    resources = plan.settings.resources
    if resources.device == "cuda" and capacity.gpu_fault:
        raise InputError(f"the GPUs cannot be used: {capacity.gpu_fault}")
    cuda = resources.device == "cuda" or (resources.device == "auto" and capacity.has_gpus)
    if resources.gpu_share < 1 and not cuda:
        raise InputError(f"resources.gpus_per_worker has no effect on a CPU, and there are {capacity}")
    if not (cuda or plan.settings.training.micro_batch_size):
        limit = {"training.micro_batch_size": resources.cpu_micro_batch_size}
        plan = replace(plan, settings=plan.settings.with_params(limit))
        plan.settings.training.check(resources.workers or 1)
    if not resources.cpus_per_worker:
        cpus = 1 if cuda else _cpus_to_spare(plan, capacity, resources.workers or earlier_workers or 1)
        plan = replace(plan, settings=plan.settings.with_params({"resources.cpus_per_worker": cpus}))
        resources = plan.settings.resources
    hosts = [node for node in capacity.nodes if node.workers(resources, cuda)]
    slots = [node.workers(resources, cuda) for node in hosts]
    gpu_memory = min((node.gpu_memory for node in hosts if node.gpu_memory), default=math.inf)
    room = Room(plan, cuda, gpu_memory * resources.gpu_share, all(node.bf16 for node in hosts))
    workers = resources.workers or earlier_workers or (_fewest_that_fit(room, hosts) if cuda else 1)
    if sum(slots) < workers:
        raise InputError(
            f"a trial needs {workers} worker(s), each with {resources.cpus_per_worker} CPU(s)"
            f"{' and a GPU' * cuda}, but there are {capacity}; "
            "change resources.workers, resources.cpus_per_worker or resources.device"
        )
    one_node = cuda and workers <= max(slots)
    places = sum(own // workers for own in slots) if one_node else sum(slots) // workers
    wanted, memory = _most_at_once(plan, capacity), room.memory(workers)
    may_share = cuda and workers == 1 and not resources.gpus_per_worker and gpu_memory < math.inf
    if may_share and memory and (sharing := min(math.ceil(wanted / places), _fit_on_a_gpu(memory, room, hosts))) > 1:
        shared = plan.settings.with_params({"resources.gpus_per_worker": 100 // sharing / 100})
        return fit(replace(plan, settings=shared), capacity, earlier_workers)
    concurrent = min(places, wanted)
    answers = min(room.answers_at_once(trial, workers) for trial in plan.variants(MEMORY_KEYS))
    decided = plan.settings.with_params(
        {"resources.device": "cuda" if cuda else "cpu", "resources.workers": workers}
        | ({"evaluation.batch_size": answers} if answers < plan.settings.evaluation.batch_size else {})
    )
    warnings = _shortfalls(memory, room, decided.resources, hosts, workers * concurrent) if memory else []
    hopeless = bool(cuda and memory and memory.device > _HOPELESS * room.gpu_memory and not resources.workers)
    fits = not warnings and (memory is None or memory.device <= _USABLE * room.gpu_memory)
    warnings += _about_the_gpus(room, capacity)
    return Sizing(replace(plan, settings=decided), room, concurrent, one_node, warnings, hopeless, fits)


def _most_at_once(plan: Plan, capacity: Capacity) -> int:
    """The trials that the search, the user and the head's memory allow."""
    most, asked = plan.search.most_concurrent, plan.settings.resources.concurrent_trials
    return min(most, asked or (max(1, int(capacity.head_memory // _ON_THE_HEAD)) if capacity.head_memory else most))


def _fit_on_a_gpu(memory: Memory, room: Room, hosts: list[Node]) -> int:
    """The trials of one worker that each GPU has room for, with its part of the node's CPUs and memory."""
    limits = [room.gpu_memory / (_MARGIN_ON_A_SHARED_GPU * memory.device)]
    for node in hosts:
        limits.append(node.cpus / node.gpus / (room.plan.settings.resources.cpus_per_worker or 1))
        limits.append((node.memory or math.inf) / node.gpus / (_MARGIN_ON_A_SHARED_GPU * (memory.host + PROCESS)))
    return int(min(limits))


def _cpus_to_spare(plan: Plan, capacity: Capacity, workers: int) -> int:
    """For each worker, so that all the trials that may run at once fit on the smallest node."""
    trials = min(plan.search.most_concurrent, plan.settings.resources.concurrent_trials or plan.search.trials)
    smallest = min((node.cpus for node in capacity.nodes if node.cpus), default=1)
    return max(1, min(_MOST_CPUS, smallest // (trials * workers)))


def _fewest_that_fit(room: Room, hosts: list[Node]) -> int:
    """Fewer workers exchange less, and leave room for more trials."""
    resources = room.plan.settings.resources
    if room.gpu_memory == math.inf or resources.gpu_share < 1:
        return 1
    trainings = [variant.training for variant in room.plan.variants(MEMORY_KEYS)]
    offloads = any(training.offload != "none" for training in trainings)
    # Every GPU of a node may be in use, by this trial or by another.
    beside = min((node.memory or 0) / node.workers(resources, cuda=True) for node in hosts) if offloads else math.inf
    slots = sum(node.workers(resources, cuda=True) for node in hosts)
    counts = [n for n in range(1, slots + 1) if all(t.batch_size % n == 0 and t.fills(n) for t in trainings)]
    for workers in counts:
        memory = room.memory(workers)
        if memory is None or (memory.device <= _USABLE * room.gpu_memory and memory.host <= _USABLE * beside):
            return workers
    return counts[-1]


def _about_the_gpus(room: Room, capacity: Capacity) -> list[str]:
    resources, found = room.plan.settings.resources, []
    if capacity.gpu_fault and resources.device == "auto":
        found.append(f"training on the CPU, because the GPUs cannot be used: {capacity.gpu_fault}")
    if room.cuda and room.gpu_memory == math.inf and not resources.workers:
        found.append("the GPUs' memory is unknown until a node runs, so a trial gets one; set resources.workers")
    if room.cuda and not room.bf16 and room.plan.settings.training.precision == "bf16":
        found.append("these GPUs can only imitate bf16, slowly; set training.precision=fp32")
    return found


def _remedy(room: Room, resources: Resources) -> str:
    """Only what the estimate says would help. Below ZeRO-3, each further GPU holds the whole model again."""
    workers, settings = resources.workers or 1, room.plan.settings
    if resources.gpu_share < 1:
        return "raise resources.gpus_per_worker"
    more = "add GPUs, or " * (settings.training.zero_stage == 3)
    for changes in _REMEDIES:
        needed = {key: value for key, value in changes.items() if settings.flat()[key] != value}
        if all(serves(key, settings.task) for key in needed):
            memory = replace(room, plan=replace(room.plan, settings=settings.with_params(needed))).memory(workers)
            if memory and memory.device <= room.gpu_memory:
                return f"{more}set {' '.join(f'{key}={typed(value)}' for key, value in needed.items())}"
    return f"{more}name a smaller model"


def _shortfalls(memory: Memory, room: Room, resources: Resources, hosts: list[Node], all_workers: int) -> list[str]:
    cuda, found = resources.device == "cuda", []
    if cuda and memory.device > room.gpu_memory:
        found.append(
            f"a worker needs about {memory.device / GIB:.0f} GiB, which cannot fit its {room.gpu_memory / GIB:.0f} GiB "
            f"of GPU memory; {_remedy(room, resources)}"
        )
    for node in hosts:
        together = min(node.workers(resources, cuda), all_workers)
        needed = together * (memory.host if cuda else memory.device)
        if node.memory and needed > node.memory:
            found.append(
                f"{together} worker(s) need about {needed / GIB:.0f} GiB, which cannot fit a node's "
                f"{node.memory / GIB:.0f} GiB of memory; change resources.concurrent_trials, "
                f"{', '.join(_LEAN)} or the model"
            )
            break
    return found


def check_hopeful(sizing: Sizing) -> None:
    """Refuses a sweep whose trials are far too large for the GPUs."""
    if sizing.hopeless:
        raise InputError(f"{sizing.warnings[0]}. To try all the same, set resources.workers")
