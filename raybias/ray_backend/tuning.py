"""Runs a queue of jobs as Ray Tune trials, each with its real name, settings and metrics."""

import pickle
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.logger import JsonLoggerCallback
from ray.tune.search import Searcher
from ray.util.placement_group import PlacementGroup

from raybias.errors import RunError, Stopped, Terminated, one_line
from raybias.io.environment import environment
from raybias.io.storage import scratch_folder
from raybias.ray_backend.loggers import loggers_for
from raybias.ray_backend.mailbox import ON_THE_HEAD, new_mailbox
from raybias.ray_backend.workers import SECONDS_TO_WAIT, train_on_workers
from raybias.results.outcome import StepReport
from raybias.sweep.trial.executor import JobQueue
from raybias.sweep.trial.failures import Failure
from raybias.sweep.trial.job import Job
from raybias.sweep.trial.saving import ask_to_save

# A trial's own process only waits for its workers. With a CPU it would take the one that they need, and
# away from the head it would be lost with its node, or keep an idle one from being released.
_TRIAL_PROCESS = [{"CPU": 0, **ON_THE_HEAD}]

_TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a table even when it is told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # most results have a loss and no val score
}
_DRIVER = "driver"  # the box for messages from trials
_SECONDS_TO_STOP = 20
_SECONDS_BETWEEN_TICKS = 0.5  # each asks the mailbox, on cores that the workers need


def run_trials(jobs: JobQueue, concurrent: int, credentials: Any, callbacks: Sequence[Any]) -> Any:
    """Returns Tune's `ResultGrid`, or None if there was no job to run."""
    first = jobs.next_job()
    if first is None:
        return None
    mailbox = new_mailbox()
    searcher = _QueueSearcher(jobs, first, concurrent, mailbox)
    # Nothing that Tune or Train stores is read again, so it needs no shared storage.
    with scratch_folder() as scratch, environment(_TUNE_ENVIRONMENT), loggers_for(first) as loggers:

        def trial(config: dict[str, Any]) -> None:
            _run_trial(mailbox, credentials, scratch)

        tuner = tune.Tuner(
            tune.with_resources(trial, tune.PlacementGroupFactory(_TRIAL_PROCESS)),
            tune_config=tune.TuneConfig(
                metric=f"val/{first.settings.search.objective}",
                mode="max",
                search_alg=searcher,
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=searcher.name_of,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=first.settings.name,
                storage_path=str(scratch),
                verbose=0,
                stop=_StopOnError(searcher),
                callbacks=[_Clock(searcher), JsonLoggerCallback(), *loggers, *callbacks],
            ),
        )
        try:
            return _fit_in_a_thread(tuner, searcher)
        finally:
            searcher.free_workers()
            ray.kill(mailbox)


def _fit_in_a_thread(tuner: Any, searcher: "_QueueSearcher") -> Any:
    """Off the main thread Tune sets no signal handlers, and Ctrl-C lets it stop its trials in good order."""
    fitted: Future[Any] = Future()

    def fit() -> None:
        try:
            fitted.set_result(tuner.fit())
        except BaseException as error:
            fitted.set_exception(error)

    threading.Thread(target=fit, name="tune", daemon=True).start()
    try:
        wait([fitted])
    except BaseException as interruption:
        if isinstance(interruption, Terminated):
            ask_to_save(searcher.placed_jobs, interruption.seconds)
        searcher.error = interruption
        wait([fitted], _SECONDS_TO_STOP)
    if searcher.error:
        raise searcher.error
    if error := fitted.exception():  # most likely from a user's callback
        raise Stopped(f"Ray Tune stopped: {one_line(error.__cause__ or error)}") from error
    return fitted.result()


def _run_trial(mailbox: Any, credentials: Any, storage: Path) -> None:
    """Runs in the trial's own process. Each message goes to the driver, and its metrics to Tune."""
    trial_id = tune.get_context().get_trial_id()
    metrics: dict[str, float] = {}
    while not (posted := ray.get(mailbox.take.remote(trial_id))):
        pass  # the driver posted the job before Tune made this trial, so it is on its way
    for message in train_on_workers(pickle.loads(posted[0]), credentials, storage, mailbox):
        ray.get(mailbox.post.remote(_DRIVER, (trial_id, message)))
        if "failure" in message:
            raise RunError(message["failure"]["cause"])
        if "metrics" in message:
            # The last result is what a `ResultGrid` shows, so it keeps the last loss beside the final scores.
            metrics = message["metrics"] if "report" in message else metrics | message["metrics"]
            tune.report(metrics)


@dataclass
class _Launch:
    job: Job
    placement_group: str | None = None
    failure: Failure | None = None


def _free(placement_group: str | None) -> None:
    """When Train's controller dies, Ray 2.61 frees its workers only if the dashboard runs."""
    if placement_group:
        ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(placement_group)))


class _QueueSearcher(Searcher):
    """Tune's view of a `JobQueue`. Ray's `OptunaSearch` cannot skip repeats or hold trials outside its space."""

    def __init__(self, jobs: JobQueue, first: Job, concurrent: int, mailbox: Any) -> None:
        super().__init__()
        self.error: BaseException | None = None  # once set, the queue hears nothing more and Tune stops
        self._jobs, self._concurrent, self._mailbox = jobs, concurrent, mailbox
        self._first = [first]
        self._running: dict[str, _Launch] = {}
        # When to free the workers of a trial that has ended. Tune may end their controller while they wait for a job.
        self._idle: dict[str | None, float] = {}
        self._drained = False

    def name_of(self, trial: Any) -> str:
        return self._running[trial.trial_id].job.name

    def placed_jobs(self) -> list[Job]:
        return [launch.job for launch in list(self._running.values()) if launch.placement_group]

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        """Tune asks several times a second for as long as the answer is None."""
        if self.error:
            return Searcher.FINISHED
        if self._drained or len(self._running) >= self._concurrent:
            return None
        with self._keeping_errors():
            if job := self._first.pop() if self._first else self._jobs.next_job():
                self._mailbox.post.remote(trial_id, pickle.dumps(job))
                self._running[trial_id] = _Launch(job)
                return job.settings.of_trial()
        self._drained = True
        return None if self._running else Searcher.FINISHED

    def tick(self) -> None:
        if not self.error:
            with self._keeping_errors():
                self._read_mail()
                for group in [group for group, due in self._idle.items() if due < time.monotonic()]:
                    _free(group)
                    del self._idle[group]
                self._jobs.on_tick()

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if not self.error:
            with self._keeping_errors():
                self._read_mail()
                launch, self._drained = self._running.pop(trial_id), False
                self._idle[launch.placement_group] = time.monotonic() + (0 if error else 2 * SECONDS_TO_WAIT)
                self._jobs.on_end(launch.job, launch.failure)

    def free_workers(self) -> None:
        """Of the trials that were cut short. The caller's Ray may go on running."""
        for group in [*self._idle, *(launch.placement_group for launch in self._running.values())]:
            _free(group)

    def _read_mail(self) -> None:
        for trial_id, message in ray.get(self._mailbox.take.remote(_DRIVER)):
            if not (launch := self._running.get(trial_id)):
                continue  # its process died while this was on its way
            if "placed" in message:
                launch.placement_group = message["placed"]
                self._idle.pop(launch.placement_group, None)
                self._jobs.on_start(launch.job)
            elif "failure" in message:
                launch.failure = Failure(**message["failure"])
            elif "report" in message:
                self._jobs.on_report(launch.job, StepReport(**message["report"]))

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """If a searcher raises, Tune leaves its trials running, and words the error as a traceback."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def __deepcopy__(self, _: object) -> "_QueueSearcher":
        # Tune copies its options, and with them whatever refers to this searcher.
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for a restore that we never use.
        return {}


class _Clock(tune.Callback):
    """Runs even while a trial is pending and Tune asks the searcher nothing."""

    def __init__(self, searcher: _QueueSearcher) -> None:
        self._searcher = searcher
        self._due = 0.0

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if time.monotonic() >= self._due:
            self._searcher.tick()
            self._due = time.monotonic() + _SECONDS_BETWEEN_TICKS


class _StopOnError(tune.Stopper):
    """Stops every trial once the driver has failed or been interrupted."""

    def __init__(self, searcher: _QueueSearcher) -> None:
        self._searcher = searcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._searcher.error is not None
