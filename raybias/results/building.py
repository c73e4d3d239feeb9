"""Builds a sweep's results from its trials' folders, and reads them back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from raybias.errors import InputError
from raybias.io.storage import Location, read_stored
from raybias.results import format_1
from raybias.results.layout import RESULTS, read_manifest
from raybias.results.ranking import baseline_for, finals, is_baseline, ranking
from raybias.results.records import FORMAT, Standing, SweepResult, TrialResult
from raybias.results.traits import Wording
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.by_position import paired_gain, score, score_by_origin
from raybias.scoring.predictions import Prediction, read_predictions
from raybias.strict import first_problem

OnTest = Callable[[str], list[Prediction]]  # a trial's test predictions, by its name


@dataclass(frozen=True)
class TaskResults:
    """What a task adds to a sweep's results."""

    wording: Wording
    # Further fields of a scored trial's `TrialResult`, given the trial and all the trials.
    figures: Callable[[Trial, Sequence[Trial], OnTest], Mapping[str, Any]] = lambda *_: {}


def build_results(task: TaskResults, trials: Sequence[Trial], out: Location, seconds: float) -> SweepResult:
    """Compares the trials. The best is chosen on val alone: on its fresh seeds, if the finalists ran again."""
    check_one_method({f"{out}/{trial.name}": trial.method_version for trial in trials})
    # Every trial is compared with the same one or two.
    on_test = lru_cache(maxsize=4)(lambda name: read_predictions(TrialFolder.of(out, name).predictions("test")))
    manifest, by_name = read_manifest(out), {trial.name: trial for trial in trials}
    settings = manifest["settings"]
    reruns = finals(trials, settings["search.finalists"], settings["search.reruns"], settings["seed"])
    best = next(iter([*map(by_name.get, reruns), *ranking(trials)]), None)
    compared = {trial.name: _compared(task, trial, trials, out, on_test) for trial in trials}
    return SweepResult(
        seconds=seconds,
        best=best.name if best else None,
        best_apart=next((trial.name for trial in ranking(trials, apart=True)), None),
        baseline=compared[best.name].baseline if best else None,
        task=settings["task"],
        objective=settings["search.objective"],
        wording=task.wording,
        trials=list(compared.values()),
        finalists=[_finalist(by_name[name], reruns[name], trials, on_test) for name in reruns],
        mlflow_run_id=None,
        **{key: manifest[key] for key in ("machine", "corpus", "notes")},
    )


def read_results(out: Location) -> SweepResult:
    """Reads `results.json`. The trials of the first release are compared again, from their own files."""
    stored = read_stored(out / RESULTS, FORMAT)
    del stored["format"]
    if (kept := format_1.kept_of_trials(stored)) is not None:
        task = TaskResults(format_1.wording_of(stored["task"]), lambda trial, *_: kept[trial.name])
        results = build_results(task, [t for t in load_trials(out) if t.name in kept], out, stored["seconds"])
        for trial in results.trials:
            trial.mlflow_run_id = kept[trial.name]["mlflow_run_id"]
        return results.model_copy(update={"mlflow_run_id": stored["mlflow_run_id"]})
    try:
        return SweepResult.model_validate(stored)
    except ValidationError as error:
        raise InputError(f"{out / RESULTS}: is damaged: {': '.join(first_problem(error))}") from None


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
