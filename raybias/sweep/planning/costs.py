"""Estimates what a sweep on GPUs takes: traffic between workers, hours and dollars. No figure here was measured."""

import math
from dataclasses import dataclass

from raybias.config.settings import SweepSettings
from raybias.hardware.capacity import Capacity
from raybias.hardware.gpu_types import GPU_TYPES
from raybias.modeling.memory import exchanged_bytes
from raybias.sweep.planning.sizing import Sizing

SHARE_OF_PEAK = 0.35
_NVLINK, _OTHER_LINK = 100e9, 8e9  # bytes a second; the second stands for PCIe, and for a cloud's network
_SECONDS_A_LAYER = 0.003  # for Python to launch a layer's kernels, forward and back, which bounds a small model


@dataclass(frozen=True)
class Costs:
    exchanged: float  # bytes that each worker receives in a step
    link: float | None = None  # bytes a second. This and the rest are None for a GPU of unknown type
    trial_hours: float | None = None
    sweep_hours: float | None = None
    dollars: float | None = None  # None also where the cluster's file gives no prices


def estimate_costs(sizing: Sizing, capacity: Capacity, trial: SweepSettings, tokens: float) -> Costs | None:
    """Of training alone, if every trial is like this one, which reads so many tokens. None for an unknown model."""
    resources, size = sizing.plan.settings.resources, sizing.room.size_of(trial)
    if size is None:
        return None
    workers, hosts = resources.workers or 1, [node for node in capacity.nodes if node.workers(resources, cuda=True)]
    training = sizing.room.training_of(trial, workers)
    exchanged = exchanged_bytes(size, training, workers, cuda=True)
    if not (gpu := GPU_TYPES.get(hosts[0].gpu_type or "")):
        return Costs(exchanged)

    # For each token and weight: 2 forward, 2 back, 2 for the weight's own gradient, and 2 to recompute.
    back = (2 + 2 * (not training.lora_rank) + 2 * training.activation_checkpointing) / size.layers
    work = tokens * size.parameters * (2 + back * size.trained_layers(training.frozen_layers))
    computing = work / (workers * resources.gpu_share * SHARE_OF_PEAK * gpu.teraflops * 1e12)
    launching = training.steps * training.micro_batches(workers) * size.layers * _SECONDS_A_LAYER
    link = _NVLINK if gpu.nvlink and sizing.one_node else _OTHER_LINK
    trial_hours = (max(computing, launching) + training.steps * exchanged / link) / 3600
    search = sizing.plan.search
    hours = trial_hours * math.ceil((search.trials + search.most_reruns) / sizing.concurrent)

    used = hosts[: math.ceil(sizing.concurrent * workers / hosts[0].workers(resources, cuda=True))]
    prices = [node.price for node in (*used, *(node for node in capacity.running if not node.gpus))]
    dollars = None if None in prices else hours * sum(filter(None, prices))
    return Costs(exchanged, link, trial_hours, hours, dollars)
