"""Runs a sweep's trials under Ray Tune."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from raybias.distributed.workers import train_on_workers
from raybias.sweep.job import Job
from raybias.sweep.run import SweepRun

# A trial's own process only waits for its workers. With a CPU it would take the one that they need.
_TRIAL_DRIVER = [{"CPU": 0, "memory": 1e6}]

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C ends the sweep at once; our own files resume it
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
}


def run_trials(run: SweepRun, concurrent: int, cuda: bool, storage: Path) -> None:
    os.environ.update(_TUNE_ENVIRONMENT)
    storage = storage.resolve()

    def trial(config: dict[str, Any]) -> None:
        from ray.tune.integration.ray_train import TuneReportCallback

        train_on_workers(config["job"], cuda, storage, [TuneReportCallback()])

    tune.Tuner(
        tune.with_resources(trial, tune.PlacementGroupFactory(_TRIAL_DRIVER)),
        tune_config=tune.TuneConfig(
            search_alg=_SweepSearcher(run, concurrent),
            num_samples=-1,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(name=f"tune-{uuid.uuid4().hex[:8]}", storage_path=str(storage), verbose=0),
    ).fit()


class _SweepSearcher(Searcher):
    """Tune's view of a `SweepRun`. Ray's `OptunaSearch` cannot skip repeats or hold trials outside its space."""

    def __init__(self, run: SweepRun, concurrent: int) -> None:
        super().__init__()
        self._run = run
        self._concurrent = concurrent
        self._running: dict[str, Job] = {}

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if len(self._running) >= self._concurrent:
            return None
        job = self._run.next_job()
        if job is None:
            return Searcher.FINISHED
        self._running[trial_id] = job
        return {"job": job}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._run.on_report(self._running[trial_id], json.loads(result["report"]))

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self._run.on_end(self._running.pop(trial_id))

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for a restore that we never use.
        return {}
