"""Runs a sweep's trials under Ray Tune."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune
from ray.tune.search import Searcher
from ray.util.placement_group import PlacementGroup

from raybias.io.storage import scratch_folder
from raybias.ray_backend.workers import train_on_workers
from raybias.sweep.job import Failure, Job
from raybias.sweep.run import SweepRun

# A trial's own process only waits for its workers. With a CPU it would take the one that they need, and
# away from the head it would be lost with its node, or keep an idle one from being released.
_TRIAL_DRIVER = [{"CPU": 0, "node:__internal_head__": 0.001}]

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C ends the sweep at once; our own files resume it
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}


def run_trials(run: SweepRun, concurrent: int, credentials: Any) -> None:
    os.environ.update(_TUNE_ENVIRONMENT)
    searcher = _SweepSearcher(run, concurrent)
    # Nothing that Tune or Train stores is read again, so it needs no shared storage.
    with scratch_folder() as scratch:

        def trial(config: dict[str, Any]) -> None:
            for message in train_on_workers(config["job"], credentials, scratch):
                tune.report(message)

        tuner = tune.Tuner(
            tune.with_resources(trial, tune.PlacementGroupFactory(_TRIAL_DRIVER)),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(name="tune", storage_path=str(scratch), verbose=0, callbacks=[_Clock(searcher)]),
        )
        try:
            tuner.fit()
        except Exception as error:
            raise (searcher.raised or error) from None


@dataclass
class _Launch:
    job: Job
    placement_group: str | None = None
    failure: Failure | None = None


class _SweepSearcher(Searcher):
    """Tune's view of a `SweepRun`. Ray's `OptunaSearch` cannot skip repeats or hold trials outside its space."""

    def __init__(self, run: SweepRun, concurrent: int) -> None:
        super().__init__()
        self.raised: Exception | None = None
        self._run = run
        self._concurrent = concurrent
        self._running: dict[str, _Launch] = {}
        self._drained = False

    def tick(self) -> None:
        with self._keeping_errors():
            self._run.on_tick()

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        """Tune asks several times a second for as long as the answer is None."""
        with self._keeping_errors():
            if self._drained or len(self._running) >= self._concurrent:
                return None
            job = self._run.next_job()
        if job is None:
            self._drained = True
            return None if self._running else Searcher.FINISHED
        self._running[trial_id] = _Launch(job)
        return {"job": job}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        launch = self._running[trial_id]
        with self._keeping_errors():
            if "placed" in result:
                launch.placement_group = result["placed"]
                self._run.on_start(launch.job)
            elif "failure" in result:
                launch.failure = Failure(**json.loads(result["failure"]))
            else:
                self._run.on_report(launch.job, json.loads(result["report"]))

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        launch, self._drained = self._running.pop(trial_id), False
        if launch.placement_group and (error or launch.failure):
            # When Train's controller is what died, Ray 2.61 frees its workers only if the dashboard runs.
            ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(launch.placement_group)))
        with self._keeping_errors():
            self._run.on_end(launch.job, launch.failure)

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Tune turns whatever a searcher raises into its own error, with a traceback for its message."""
        try:
            yield
        except Exception as error:
            self.raised = self.raised or error
            raise

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for a restore that we never use.
        return {}


class _Clock(tune.Callback):
    """Runs several times a second, even while a trial is pending and Tune asks the searcher nothing."""

    def __init__(self, searcher: _SweepSearcher) -> None:
        self._searcher = searcher

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._searcher.tick()
