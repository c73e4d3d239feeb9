"""Builds a sweep's results from its trials' folders, and reads them back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Any

from raybias.errors import InputError
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location, read_stored
from raybias.results import earlier_formats
from raybias.results.layout import RESULTS, TO_REPAIR
from raybias.results.manifest import read_manifest
from raybias.results.ranking import baseline_for, is_baseline, winners
from raybias.results.records import FORMAT, Standing, SweepResult, TrialResult
from raybias.results.traits import Wording
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.by_position import paired_gain, score, score_by_origin
from raybias.scoring.predictions import Prediction

OnTest = Callable[[str], list[Prediction]]  # a trial's test predictions, by its name


@dataclass(frozen=True)
class TaskResults:
    """What a task adds to a sweep's results."""

    wording: Wording
    # Further fields of a scored trial's `TrialResult`, given the trial and all the trials.
    figures: Callable[[Trial, Sequence[Trial], OnTest], Mapping[str, Any]] = lambda *_: {}


def build_results(task: TaskResults, trials: Sequence[Trial], out: Location, seconds: float) -> SweepResult:
    """Ranks the trials, and compares each with its baseline."""
    check_one_method({f"{out}/{trial.name}": trial.method_version for trial in trials})
    # Every trial is compared with the same one or two.
    on_test = lru_cache(maxsize=4)(lambda name: TrialFolder.of(out, name).read_predictions("test"))
    manifest, by_name = read_manifest(out), {trial.name: trial for trial in trials}
    best, best_apart, reruns = winners(trials, manifest.settings)
    compared = {trial.name: _compared(task, trial, trials, out, on_test) for trial in trials}
    return SweepResult(
        seconds=seconds,
        best=best,
        best_apart=best_apart,
        baseline=compared[best].baseline if best else None,
        task=manifest.settings["task"],
        objective=manifest.settings["search.objective"],
        wording=task.wording,
        trials=list(compared.values()),
        finalists=[_finalist(by_name[name], reruns[name], trials, on_test) for name in reruns],
        mlflow_run_id=None,
        **manifest.model_dump(include={"machine", "corpus", "notes"}),
    )


def read_results(out: Location) -> SweepResult:
    """Reads `results.json`. The trials of the first release are compared again, from their own files."""
    stored = read_stored(FileRecord(out).checked(RESULTS, TO_REPAIR), FORMAT)
    if (kept := earlier_formats.kept_of_trials(stored)) is not None:
        task = TaskResults(earlier_formats.wording_of(stored["task"]), lambda trial, *_: kept[trial.name])
        results = build_results(task, [t for t in load_trials(out) if t.name in kept], out, stored["seconds"])
        for trial in results.trials:
            trial.mlflow_run_id = kept[trial.name]["mlflow_run_id"]
        return results.model_copy(update={"mlflow_run_id": stored["mlflow_run_id"]})
    results = SweepResult.read(out / RESULTS, FORMAT)
    return results.model_copy(update={"trials": list(map(earlier_formats.with_recipe_scores, results.trials))})


def check_one_method(versions: Mapping[str, int]) -> None:
    """Refuses trials or sweeps, given by name, that different versions of the training method made."""
    if len(examples := {version: name for name, version in versions.items()}) > 1:
        found = " and ".join(f"{version} in {name}" for version, name in examples.items())
        raise InputError(
            f"the version of the training method is {found}; trials that were trained differently cannot be compared"
        )


def _compared(task: TaskResults, trial: Trial, trials: Sequence[Trial], out: Location, on_test: OnTest) -> TrialResult:
    result, baseline = TrialResult.of(trial, out), baseline_for(trial, trials)
    result.baseline = baseline.name if baseline else None
    if not result.test:
        return result
    result.test_by = score_by_origin(on_test(trial.name))
    if baseline and baseline is not trial:
        result.test_gain = paired_gain((on_test(trial.name), on_test(baseline.name)))
    return TrialResult.model_validate({**result.as_json(), **task.figures(trial, trials, on_test)})


def _finalist(trial: Trial, reruns: list[Trial], trials: Sequence[Trial], on_test: OnTest) -> Standing:
    own = [on_test(rerun.name) for rerun in reruns]
    plain = [] if is_baseline(trial) else [baseline_for(rerun, trials) for rerun in reruns]
    pairs = [(run, on_test(baseline.name)) for run, baseline in zip(own, plain, strict=False) if baseline]
    return Standing(
        name=trial.name,
        reruns=tuple(rerun.name for rerun in reruns),
        val=fmean(rerun.score or 0.0 for rerun in reruns),
        test=score(*own),
        test_gain=paired_gain(*pairs) if len(pairs) == len(reruns) else None,
    )
