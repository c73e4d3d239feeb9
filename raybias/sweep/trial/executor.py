"""The seam between a sweep's driver and the machines that train for it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

from raybias.hardware.capacity import Capacity
from raybias.io.storage import Location
from raybias.results.outcome import StepReport
from raybias.sweep.planning.plan import Plan
from raybias.sweep.trial.failures import Failure
from raybias.sweep.trial.job import Job


class JobQueue(Protocol):
    """Hands jobs to an executor, and hears how they go. If a method raises, every job stops."""

    def next_job(self) -> Job | None:
        """None if there is no job now. Only the end of a running job can bring another."""

    def on_start(self, job: Job) -> None:
        """The job has its workers."""

    def on_report(self, job: Job, report: StepReport) -> None: ...

    def on_end(self, job: Job, failure: Failure | None) -> None: ...

    def on_tick(self) -> None:
        """Called often, also while nothing else happens."""


@runtime_checkable
class Executor(Protocol):
    """Runs jobs. `RayExecutor` is the product's, and `InProcessExecutor` serves tests and debuggers."""

    def capacity(self, on_wait: Callable[[str], None] | None = None) -> Capacity:
        """What the machines offer. Starts nothing. With `on_wait` to say so, waits for machines that are joining."""

    def check_nodes(self, plan: Plan, capacity: Capacity, out: Location, say: Callable[[str], None]) -> None:
        """Raises an InputError if a node lacks raybias, a model's folder or the output folder."""

    def start(self) -> None:
        """Starts whatever `map` and `run_jobs` need. The driver calls it once the input is known to be good."""

    def map(self, work: Callable[[Any], Any], chunks: Sequence[Any]) -> Iterator[Any]:
        """Applies a function to each chunk, and yields the results in order."""

    def run_jobs(self, jobs: JobQueue, concurrent: int, out: Location) -> Any:
        """Runs jobs, this many at a time, until none is left. Returns Tune's `ResultGrid`, if there is one."""

    def close(self) -> None:
        """Ends whatever this executor started. It can be used again afterwards."""
