"""Builds a sweep's results from its trials' folders, and reads them back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean
from typing import Any

from raybias.errors import InputError
from raybias.io.file_record import FileRecord
from raybias.io.storage import Location, read_stored
from raybias.results import earlier_formats
from raybias.results.layout import RESULTS, TO_REPAIR
from raybias.results.manifest import read_manifest
from raybias.results.outcome import Fit
from raybias.results.ranking import baseline_for, is_baseline, seeds_of, winners
from raybias.results.records import FORMAT, Configuration, Standing, SweepResult, TrialResult
from raybias.results.traits import Wording
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.by_position import gain, score, score_by_origin
from raybias.scoring.predictions import Prediction

OnTest = Callable[[str], list[list[Prediction]]]  # a trial's test predictions on each of its seeds, by its name


@dataclass(frozen=True)
class TaskResults:
    """What a task adds to a sweep's results."""

    wording: Wording
    # Further fields of a scored trial's `TrialResult`, given the trial and all the trials. The last argument says
    # whether scores' intervals include the chance in training.
    figures: Callable[[Trial, Sequence[Trial], OnTest, bool], Mapping[str, Any]] = lambda *_: {}
    terms: Mapping[str, str] = field(default_factory=dict)  # what its recipes' names and abbreviations mean
    in_prose: Mapping[str, str] = field(default_factory=dict)  # the recipes and rates that a sentence names otherwise


def build_results(task: TaskResults, trials: Sequence[Trial], out: Location, seconds: float) -> SweepResult:
    """Ranks the trials, and compares each with its baseline."""
    check_one_method({f"{out}/{trial.name}": trial.method_version for trial in trials})
    manifest, by_name = read_manifest(out), {trial.name: trial for trial in trials}
    best, best_apart, reruns = winners(trials, manifest.settings)
    comparison = _Comparison(task, trials, out)
    compared = {trial.name: comparison.of_trial(trial) for trial in trials}
    return SweepResult(
        seconds=seconds,
        best=best,
        best_apart=best_apart,
        baseline=compared[best].baseline if best else None,
        task=manifest.settings["task"],
        objective=manifest.settings["search.objective"],
        wording=task.wording,
        trials=list(compared.values()),
        configurations=comparison.configurations(compared),
        finalists=[comparison.of_finalist(by_name[name], reruns) for name in reruns],
        mlflow_run_id=None,
        **manifest.model_dump(include={"machine", "corpus", "notes"}),
    )


def read_results(task: TaskResults, out: Location) -> SweepResult:
    """Reads `results.json`. What an earlier release did not store there is computed from the trials' own files."""
    stored = read_stored(FileRecord(out).checked(RESULTS, TO_REPAIR), FORMAT)
    if (kept := earlier_formats.kept_of_trials(stored)) is not None:

        def figures(trial: Trial, among: Sequence[Trial], on_test: OnTest, of_recipe: bool) -> Mapping[str, Any]:
            return task.figures(trial, among, on_test, of_recipe) if of_recipe else kept[trial.name]

        as_it_was = TaskResults(earlier_formats.wording_of(stored["task"]), figures)
        results = build_results(as_it_was, [t for t in load_trials(out) if t.name in kept], out, stored["seconds"])
        for trial in results.trials:
            trial.mlflow_run_id = kept[trial.name]["mlflow_run_id"]
        return results.model_copy(update={"mlflow_run_id": stored["mlflow_run_id"]})
    results = SweepResult.read(out / RESULTS, FORMAT)
    results.trials = list(map(earlier_formats.with_recipe_scores, results.trials))
    if "configurations" not in stored:
        compared = {trial.name: trial for trial in results.trials}
        trials = [trial for trial in load_trials(out) if trial.name in compared]
        results.configurations = _Comparison(task, trials, out).configurations(compared)
    return results


def check_one_method(versions: Mapping[str, int]) -> None:
    """Refuses trials or sweeps, given by name, that different versions of the training method made."""
    if len(examples := {version: name for name, version in versions.items()}) > 1:
        found = " and ".join(f"{version} in {name}" for version, name in examples.items())
        raise InputError(
            f"the version of the training method is {found}; trials that were trained differently cannot be compared"
        )


class _Comparison:
    """The intervals of all of a sweep's gains hold together, so that none stands out by chance."""

    def __init__(self, task: TaskResults, trials: Sequence[Trial], out: Location) -> None:
        self._task, self._trials, self._out = task, trials, out
        self._seeds = {name: runs for name, runs in seeds_of(trials).items() if runs[0].score is not None}
        firsts = [runs[0] for runs in self._seeds.values()]
        self._gains = sum(not is_baseline(trial) and bool(baseline_for(trial, trials)) for trial in firsts)
        # Every trial is compared with the same few.
        self._read = lru_cache(maxsize=16)(lambda name, split: TrialFolder.of(out, name).read_predictions(split))

    def of_trial(self, trial: Trial) -> TrialResult:
        result, baseline = TrialResult.of(trial, self._out), baseline_for(trial, self._trials)
        result.baseline = baseline.name if baseline else None
        if not result.test:
            return result
        figures = self._figures(trial, lambda name: [self._read(name, "test")], self._trials, of_recipe=False)
        return TrialResult.model_validate({**result.as_json(), **figures})

    def configurations(self, compared: Mapping[str, TrialResult]) -> list[Configuration]:
        found, firsts = [], [runs[0] for runs in self._seeds.values()]
        for name, runs in self._seeds.items():
            scores = {split: score(*self._runs(runs, split), of_recipe=True) for split in ("val", "test")}
            figures = self._figures(runs[0], lambda name: self._runs(self._seeds[name]), firsts, of_recipe=True)
            fit = _mean_fit([compared[run.name].fit for run in runs])
            known = {key: value for key, value in figures.items() if key in Configuration.model_fields}
            found.append(Configuration(name=name, trials=[run.name for run in runs], fit=fit, **scores, **known))
        return found

    def of_finalist(self, trial: Trial, finalists: Mapping[str, list[Trial]]) -> Standing:
        reruns = finalists[trial.name]
        plain = [] if is_baseline(trial) else list(filter(None, (baseline_for(one, self._trials) for one in reruns)))
        rivals = sum(not is_baseline(runs[0]) for runs in finalists.values())
        return Standing(
            name=trial.name,
            reruns=tuple(rerun.name for rerun in reruns),
            val=fmean(rerun.score or 0.0 for rerun in reruns),
            test=score(*self._runs(reruns)),
            test_gain=gain(self._runs(reruns), self._runs(plain), rivals) if len(plain) == len(reruns) else None,
        )

    def _runs(self, trials: Sequence[Trial], split: str = "test") -> list[list[Prediction]]:
        return [self._read(trial.name, split) for trial in trials]

    def _figures(self, trial: Trial, on_test: OnTest, among: Sequence[Trial], of_recipe: bool) -> dict[str, Any]:
        own, baseline = on_test(trial.name), baseline_for(trial, among)
        gained = gain(own, on_test(baseline.name), max(self._gains, 1)) if baseline and baseline is not trial else None
        further = self._task.figures(trial, among, on_test, of_recipe)
        return {"test_by": score_by_origin(*own), "test_gain": gained, **further}


def _mean_fit(fits: Sequence[Fit | None]) -> Fit | None:
    known: dict[str, list[Any]] = {key: [getattr(fit, key, None) for fit in fits] for key in Fit.model_fields}
    return Fit(**{key: fmean(own) for key, own in known.items() if None not in own}) if all(fits) else None
