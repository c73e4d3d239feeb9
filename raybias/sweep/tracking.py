"""What a sweep puts into MLflow. All of it follows from the sweep's folder, so any store can be filled later."""

import math
import os
import time
from functools import partial
from pathlib import Path
from typing import Any

from raybias.errors import InputError, RunError, damage_of
from raybias.io.storage import Location
from raybias.reporting.leaderboard import for_reading, leaderboard
from raybias.reporting.metrics import metrics_of_outcome, metrics_of_report
from raybias.reporting.mlflow.tracker import Tracker
from raybias.reporting.mlflow.uri import (
    DEFAULT_DATABASE,
    Tracking,
    command_line,
    database_of,
    named_for_raybias,
    resolve_uri,
    without_credentials,
    without_secrets,
)
from raybias.reporting.mlflow.view import COLOUR_TAG, colour_of, saved_view
from raybias.reporting.mlflow.writer import Run
from raybias.reporting.plot import plot_one_trial
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.comparison import read_results
from raybias.results.layout import home_of
from raybias.results.manifest import read_manifest
from raybias.results.outcome import StepReport
from raybias.results.records import SweepResult, TrialResult
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.predictions import METRICS
from raybias.sweep.folder import RUNS
from raybias.tasks.registry import TASKS

# MLflow's Compare page opens on the metric that was logged first, and on the first three varying parameters in ASCII
# order. No link can choose others. So this metric begins at once, as NaN, and the task's rates are capitalised.
_SCORE = "objective"


class SweepTracking:
    def __init__(self, tracker: Tracker, out: Location) -> None:
        self._tracker = tracker
        self._out = out
        self._manifest = read_manifest(out)
        self.key: str = self._manifest.id
        settings = self._manifest.settings
        self._objective: str = settings["search.objective"]
        self._rates = TASKS[settings["task"]].results.wording.heat_map

    @property
    def outage(self) -> str | None:
        return self._tracker.outage

    def open(self, reopen: bool = True) -> None:
        manifest = self._manifest
        tags = {
            "corpus": manifest.corpus["fingerprint"],
            "machine": manifest.machine,
            "folder": str(home_of(self._out)),
        }
        tags |= {"sweep": self.key}
        run = Run(self.key, manifest.name, manifest.settings, tags | _code(manifest.code), manifest.started)
        self._tracker.start(run, reopen)
        self._tracker.save_view(self.key, saved_view(self.key, list(self._rates), self._objective))

    def close(self, status: str, results: SweepResult | None = None, ended: float | None = None) -> None:
        if results:
            self._tracker.attach(self.key, layout.RESULTS, (self._out / layout.RESULTS).read_bytes)
            self._tracker.attach_table(self.key, "leaderboard.json", for_reading(results, leaderboard(results)).records)
        if results and (self._out / layout.PLOT).is_file():
            self._tracker.attach(self.key, layout.PLOT, (self._out / layout.PLOT).read_bytes)
        self._tracker.end(self.key, status, {"best": results.best if results else None}, ended)

    def launch(self, trial: Trial) -> None:
        self._start(trial, reopen=True)

    def log(self, trial: Trial, report: StepReport) -> None:
        self._tracker.log(self.key_of(trial.name), report.step, metrics_of_report(report), report.time)

    def interrupt(self, trial: Trial) -> None:
        self._tracker.end(self.key_of(trial.name), "interrupted")

    def record(self, trial: Trial) -> None:
        """Sends whatever the store lacks of a trial that is not running now."""
        key, folder, ended = self.key_of(trial.name), TrialFolder.of(self._out, trial.name), trial.ended or time.time()
        self._start(trial, reopen=False)
        for report in folder.read_history():
            self.log(trial, report)
        result = TrialResult.of(trial, self._out)
        if result.test:
            final = metrics_of_outcome(folder.read_outcome())
            self._tracker.log(key, result.steps or 0, {_SCORE: final[f"val/{self._objective}"]} | final, ended)
            # With the position as its step, MLflow's line chart lays the curves of several runs over each other.
            for row in result.test.by_position:
                values = {f"test/{metric}_by_position": getattr(row, metric) for metric in result.test.metrics}
                self._tracker.log(key, int(row.position.rstrip("+")), values, ended)
            plot = partial(plot_one_trial, self._name(trial), result.test, self._objective)
            self._tracker.attach(key, layout.PLOT, plot)
            for split in ("val", "test"):
                self._tracker.attach_table(key, f"{split}_predictions.json", partial(_table, folder, split))
        status = "interrupted" if trial.status == "running" else trial.status
        self._tracker.end(key, status, {"error": trial.error if self._tracker.takes_text else None}, ended)

    def key_of(self, trial_name: str) -> str:
        return f"{self.key}/{trial_name}"

    def _name(self, trial: Trial) -> str:
        """As in the report: its name, then its rates and any other setting in which it differs from the sweep."""
        traits, usual = trial.traits, self._manifest.settings
        own = (key for key, value in trial.params.items() if key not in traits.named_keys and value != usual.get(key))
        shown = {*traits.shown_keys, *own}
        settings = ", ".join(f"{key.split('.')[-1]}={value}" for key, value in trial.settings.items() if key in shown)
        return f"{trial.name} ({settings})" if settings else trial.name

    def _start(self, trial: Trial, reopen: bool) -> None:
        # The comparison view plots a parameter only if every run has it, so settings that are off get a value too.
        params = trial.traits.unused | trial.settings
        params |= {name.capitalize(): params[key] for key, name in self._rates.items()}
        shared = {"sweep": self.key, "corpus": self._manifest.corpus["fingerprint"]}
        tags = {"trial": trial.name, "recipe": trial.recipe, "chosen_by": trial.chosen_by} | shared | _code(trial.code)
        tags |= {
            "configuration": trial.rerun_of or trial.name,
            COLOUR_TAG: colour_of(int(trial.name.partition("-")[0])),
        }
        run = Run(self.key_of(trial.name), self._name(trial), params, tags, trial.started or time.time(), self.key)
        self._tracker.start(run, reopen)
        self._tracker.log(run.key, -1, {_SCORE: math.nan}, run.started)


def copy_to_mlflow(out: Location, tracker: Tracker) -> str:
    """Adds a stored sweep to a store, and returns its key. Runs that the store already has whole stay as they are."""
    tracking, trials = SweepTracking(tracker, out), load_trials(out)
    tracking.open(reopen=False)
    for trial in trials:
        tracking.record(trial)
    task = TASKS[read_manifest(out).settings["task"]].results
    results = read_results(task, out) if (out / layout.RESULTS).is_file() else None
    status = "interrupted" if results is None else "finished" if results.succeeded else "failed"
    tracking.close(status, results, max((trial.ended for trial in trials if trial.ended), default=None))
    if not tracker.flush(patience=60) or tracker.refusal:
        raise RunError(f"{out}: MLflow did not take all of it: {tracker.outage or tracker.refusal}")
    return tracking.key


def store_to_open(uri: str | None) -> str | None:
    """The one named, or else the one that the latest sweep in `runs/` logged to. None: the default."""
    latest = max(RUNS.glob(f"*/{layout.MANIFEST}"), key=lambda path: path.stat().st_mtime, default=None)
    if (
        named_for_raybias(uri)
        or os.environ.get("MLFLOW_TRACKING_URI")
        or not latest
        or latest.with_name(layout.REMOTE).exists()
    ):
        return uri
    if damage_of(lambda: read_manifest(latest.parent)):
        return None
    manifest = read_manifest(latest.parent)
    if not (database := database_of(manifest.store)):
        return None if "***" in manifest.store else manifest.store  # it needs a password
    # The stored path is absolute, so in a copy of a project it leads to the original's database.
    here = (Path(*database.parts[start:]) for start in range(1, len(database.parts)))
    named = manifest.settings["tracking.uri"]
    elsewhere = (
        database_of(resolve_uri(named)) if named else None if database.match(str(DEFAULT_DATABASE)) else database
    )
    return next((str(path) for path in (*here, elsewhere) if path and path.is_file()), None)


def add_to_store(out: Location, uri: str | None) -> str:
    """Returns the sweep's key in the store."""
    experiment = read_manifest(out).settings["tracking.experiment"]
    return copy_to_mlflow(out, Tracker(Tracking(uri=uri, experiment=experiment)))


def _code(code: dict[str, str | None]) -> dict[str, str | None]:
    return {"code_version": code.get("version"), "mlflow.source.git.commit": code.get("commit")}


def _table(folder: TrialFolder, split: str) -> list[dict[str, Any]]:
    columns = ("position", "question", "prediction", *METRICS, "id")
    return [
        {name: getattr(row, name) for name in columns} | {"answers": " | ".join(row.answers)}
        for row in folder.read_predictions(split)
    ]


def open_tracker(terminal: Terminal, tracking: Tracking, out: Location) -> Tracker:
    """A sweep never stores a password. A resume takes it from the environment, or else logs to the local store."""
    if "***" not in (hidden := tracking.uri or ""):
        return Tracker(tracking, terminal.say)
    named = os.environ.get("MLFLOW_TRACKING_URI", "")
    uri = named if without_secrets(named) == hidden else without_credentials(hidden)
    try:
        return Tracker(tracking.model_copy(update={"uri": uri}), terminal.say)
    except InputError:
        command = command_line("ui", str(out), "--uri", "URI")
        terminal.say(
            f"Warning: {without_credentials(hidden)} does not answer without its password, which the sweep did not "
            f"store. The runs go to {DEFAULT_DATABASE}. To send them on later: {command}",
            "yellow",
        )
        return Tracker(tracking.model_copy(update={"uri": str(DEFAULT_DATABASE)}), terminal.say)
