"""Runs a sweep's jobs one at a time in the calling process, for tests and debuggers."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from raybias.hardware.capacity import Capacity, Node
from raybias.io.environment import environment
from raybias.io.storage import Location
from raybias.results.outcome import StepReport
from raybias.sweep.trial.executor import JobQueue
from raybias.sweep.trial.failures import failure_of
from raybias.sweep.trial.job import Job

Work = Callable[[Job, Callable[[StepReport], None]], None]


def train_here(job: Job, report: Callable[[StepReport], None]) -> None:
    """Does what a Ray worker does, on this process's CPU."""
    import torch

    from raybias.sweep.trial.worker import run_job

    with environment({"DS_ACCELERATOR": "cpu", "LOCAL_RANK": "0"}), torch.random.fork_rng(devices=[]):
        if job.settings.training.zero_stage is not None:
            join_group_of_one()
        run_job(job, torch.device("cpu"), report)


def join_group_of_one() -> None:
    """DeepSpeed needs a process group, and remembers it, so the group lasts as long as the process."""
    import torch.distributed as dist

    if not dist.is_initialized():
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        with environment({"GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME", loopback)}):
            dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)


class _QueueFailed(BaseException):
    """Carries the driver's own error past the job, which must not take the blame for it."""


class InProcessExecutor:
    """Trains on one CPU worker without Ray, so that a breakpoint in a recipe is reached.

    A test may pass its own `work` in place of training, to write scripted results or to raise a fault.
    """

    def __init__(self, work: Work = train_here) -> None:
        self._work = work

    def capacity(self, on_wait: Callable[[str], None] | None = None) -> Capacity:
        return Capacity("this process", (Node(cpus=1),))

    def check_nodes(self, *_: Any) -> None:
        """The only node is the driver's own."""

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
