"""The `Executor` that runs a sweep on Ray: Data for the corpus, Tune for the trials, and Train for their workers."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from raybias.errors import InputError
from raybias.hardware.capacity import Capacity
from raybias.io.storage import Location
from raybias.ray_backend import capacity as machines
from raybias.ray_backend.cluster import connected, running_cluster
from raybias.ray_backend.credentials import for_workers
from raybias.ray_backend.data import ray_map
from raybias.ray_backend.node_checks import check_nodes
from raybias.sweep.planning.plan import Plan
from raybias.sweep.trial.executor import JobQueue

# Just after Tune has stopped its actors, Ray 2.61's shutdown can end this process.
_SECONDS_TO_SETTLE = 1.0


class RayExecutor:
    """Uses the caller's Ray, or joins a running cluster, or starts a private Ray that `close` ends.

    With `verbose`, Ray and its workers print to this process's output, which the command line sends to a log.
    """

    def __init__(self, callbacks: Sequence[Any] = (), verbose: bool = False) -> None:
        if callbacks:
            from ray.tune import Callback

            if not (isinstance(callbacks, Sequence) and all(isinstance(one, Callback) for one in callbacks)):
                raise InputError("callbacks: expected a list of ray.tune.Callback objects")
        self._callbacks, self._verbose = callbacks, verbose
        self._connection = ExitStack()
        self._settled_at = 0.0

    def capacity(self, on_wait: Callable[[str], None] | None = None) -> Capacity:
        if address := running_cluster():
            self._connection.enter_context(connected(address, self._verbose))
            return machines.of_cluster(address, on_wait)
        return machines.of_this_machine()

    def check_nodes(self, plan: Plan, capacity: Capacity, out: Location, say: Callable[[str], None]) -> None:
        if plan.settings.tracking.wandb:
            from raybias.ray_backend.loggers import wandb_options

            wandb_options()
        if len(capacity.nodes) > 1:
            check_nodes(plan, capacity, out, say)

    def start(self) -> None:
        self._connection.enter_context(connected(running_cluster(), self._verbose))

    def map(self, work: Callable[[Any], Any], chunks: Sequence[Any]) -> Iterator[Any]:
        return ray_map(work, chunks)

    def run_jobs(self, jobs: JobQueue, concurrent: int, out: Location) -> Any:
        from raybias.ray_backend.tuning import run_trials

        try:
            return run_trials(jobs, concurrent, for_workers(out), self._callbacks)
        finally:
            self._settled_at = time.monotonic() + _SECONDS_TO_SETTLE

    def close(self) -> None:
        with self._connection:
            time.sleep(max(0.0, self._settled_at - time.monotonic()))
