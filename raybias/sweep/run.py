"""The driver's side of a running sweep: hands out jobs, and records and shows what comes back."""

import time
from pathlib import Path
from typing import Any

from raybias.reporting.progress import SweepProgress
from raybias.reporting.tracker import Tracker
from raybias.sweep import folder as layout
from raybias.sweep.job import Job
from raybias.sweep.plan import Plan
from raybias.sweep.settings import SweepSettings
from raybias.sweep.trials import Trial, TrialFolder


class SweepRun:
    def __init__(self, plan: Plan, out: Path, tracker: Tracker, progress: SweepProgress) -> None:
        self._plan = plan
        self._out = out.resolve()
        self._tracker = tracker
        self._progress = progress
        self._launched: dict[str, float] = {}
        records = sorted(self._out.glob("trials/*/trial.json"), key=lambda path: int(path.parent.name.split("-")[0]))
        self.trials = [Trial.load(TrialFolder(path.parent)) for path in records]
        self._waiting = [trial for trial in self.trials if trial.score is None]
        for trial in self.trials:
            if trial.score is not None:
                progress.skip(trial.name)

    def next_job(self) -> Job | None:
        """An unfinished trial of an earlier launch, or a new one; None when there are no more."""
        trial = self._waiting.pop(0) if self._waiting else self._new_trial()
        if trial is None:
            self._progress.expect(len(self.trials))
            return None
        settings, folder = self._settings(trial), TrialFolder.of(self._out, trial.name)
        trial.status, trial.error = "running", None
        folder.error.unlink(missing_ok=True)
        trial.mlflow_run_id = self._tracker.start_trial(
            trial.name,
            trial.mlflow_run_id,
            settings.of_trial(),
            recipe=trial.recipe,
            chosen_by=trial.chosen_by,
        )
        trial.save(folder)
        self._launched[trial.name] = time.monotonic()
        self._progress.launch(trial.name)
        return Job(
            # Workers never talk to MLflow, so they are not given its password.
            settings.model_copy(update={"tracking": settings.tracking.without_secrets()}),
            self._plan.sources[settings.model],
            self._out / layout.CORPUS,
            self._out / layout.TOKENS / self._plan.tokens_name(settings),
            folder,
        )

    def on_report(self, job: Job, report: dict[str, Any]) -> None:
        trial, step = self._trial(job), report["step"]
        self._tracker.log(trial.mlflow_run_id, step, train=report["train"], val=report["val"])
        self._progress.advance(trial.name, step / job.settings.training.steps)
        if report["val"]:
            trial.curve[step] = report["val"][job.settings.search.objective]
            trial.save(job.folder)
            if self._plan.search.should_stop(trial, self.trials):
                job.folder.stop_request.touch()

    def on_end(self, job: Job) -> None:
        trial, folder, objective = self._trial(job), job.folder, job.settings.search.objective
        trial.seconds += time.monotonic() - self._launched.pop(trial.name)
        if folder.outcome.exists():
            outcome = folder.read_outcome()
            trial.status = "finished" if outcome["steps"] == job.settings.training.steps else "stopped"
            trial.curve[outcome["steps"]] = outcome["val"][objective]
            self._tracker.log(trial.mlflow_run_id, outcome["steps"], val=outcome["val"], test=outcome["test"])
            self._tracker.attach(trial.mlflow_run_id, folder.predictions("val"), folder.predictions("test"))
            said = f"{trial.status} in {trial.seconds:.0f} s, val {objective} {trial.score:.1f}"
        else:
            trial.status = "failed"
            trial.error = folder.error.read_text("utf-8") if folder.error.exists() else "its process died"
            said = f"failed: {trial.error}"
        self._tracker.end(trial.mlflow_run_id, trial.status, trial.error)
        trial.save(folder)
        self._progress.finish(trial.name, said)

    def abandon(self) -> None:
        """Closes the MLflow runs of trials that an interruption leaves unfinished."""
        for trial in self.trials:
            if trial.name in self._launched:
                trial.seconds += time.monotonic() - self._launched.pop(trial.name)
                trial.save(TrialFolder.of(self._out, trial.name))
                self._tracker.end(trial.mlflow_run_id, "interrupted")

    def _new_trial(self) -> Trial | None:
        proposal = self._plan.search.propose(self.trials)
        if proposal is None:
            return None
        recipe = self._plan.settings.with_params(proposal.params).recipe.name
        self.trials.append(Trial(f"{len(self.trials) + 1:02d}-{recipe}", recipe, proposal.params, proposal.chosen_by))
        return self.trials[-1]

    def _settings(self, trial: Trial) -> SweepSettings:
        return self._plan.settings.with_params(trial.params)

    def _trial(self, job: Job) -> Trial:
        return next(trial for trial in self.trials if trial.name == job.folder.path.name)
