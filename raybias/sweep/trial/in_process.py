"""Runs a sweep's jobs one at a time in the calling process, for tests, debuggers and machines without Ray."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from raybias.errors import InputError
from raybias.hardware.capacity import Capacity, Node
from raybias.hardware.devices import usable_gpu, without_cudnn_attention
from raybias.io.environment import environment
from raybias.io.storage import Location
from raybias.results.outcome import StepReport
from raybias.sweep.planning.plan import Plan
from raybias.sweep.trial.executor import JobQueue
from raybias.sweep.trial.failures import failure_of
from raybias.sweep.trial.job import Job

Work = Callable[[Job, Callable[[StepReport], None]], None]


def train_here(job: Job, report: Callable[[StepReport], None]) -> None:
    """Does what a Ray worker does, on this process's CPU or its current GPU."""
    import torch

    from raybias.sweep.trial.worker import run_job

    gpus = [torch.cuda.current_device()] if job.settings.resources.device == "cuda" else []
    device = torch.device("cuda", *gpus) if gpus else torch.device("cpu")
    variables = {"DS_ACCELERATOR": device.type, "LOCAL_RANK": str(device.index or 0)}
    with environment(variables), torch.random.fork_rng(gpus), without_cudnn_attention():
        if job.settings.training.zero_stage is not None:
            join_group_of_one(device.type)
        run_job(job, device, report)


def join_group_of_one(device: str = "cpu") -> None:
    """DeepSpeed needs a process group. It remembers that and its kind of device, for as long as the process lasts."""
    import torch.distributed as dist
    from deepspeed.accelerator import get_accelerator

    if (first := get_accelerator().device_name()) != device:
        raise InputError(
            f"DeepSpeed has chosen {first} for this process, and cannot change to {device}; start a new process "
            f"with DS_ACCELERATOR={device}, or set training.zero_stage=null"
        )
    if not dist.is_initialized():
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        with environment({"GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME", loopback)}):
            dist.init_process_group(
                "nccl" if device == "cuda" else "gloo", store=dist.HashStore(), rank=0, world_size=1
            )


class _QueueFailed(BaseException):
    """Carries the driver's own error past the job, which must not take the blame for it."""


class InProcessExecutor:
    """Trains on one worker without Ray, on a GPU if there is one, so that a breakpoint in a recipe is reached.

    A test may pass its own `work` in place of training, to write scripted results or to raise a fault.
    """

    def __init__(self, work: Work = train_here) -> None:
        self._work = work

    def capacity(self, on_wait: Callable[[str], None] | None = None) -> Capacity:
        gpu = usable_gpu()
        return Capacity("this process", (Node(1, 1, None, gpu.memory, gpu.bf16) if gpu else Node(cpus=1),))

    def check_nodes(self, plan: Plan, *_: Any) -> None:
        """The only node is the driver's own."""
        if plan.settings.tracking.tensorboard or plan.settings.tracking.wandb:
            raise InputError("tracking.tensorboard and tracking.wandb need Ray Tune, so leave out executor=")

    def start(self) -> None:
        """There is nothing to start."""

    def map(self, work: Callable[[Any], Any], chunks: Sequence[Any]) -> Iterator[Any]:
        return map(work, chunks)

    def run_jobs(self, jobs: JobQueue, concurrent: int, out: Location) -> None:
        def report(job: Job, report: StepReport) -> None:
            try:
                jobs.on_report(job, report)
                jobs.on_tick()
            except Exception as error:
                raise _QueueFailed(error) from None

        while job := jobs.next_job():
            jobs.on_start(job)
            failure = None
            try:
                self._work(job, partial(report, job))
            except _QueueFailed as carrier:
                raise carrier.args[0] from None
            except Exception as error:
                failure = failure_of(error)
            jobs.on_end(job, failure)

    def close(self) -> None:
        """There is nothing to end."""
