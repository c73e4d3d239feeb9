"""Builds `results.json` from the trials' folders, and pools several sweeps over their seeds."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from statistics import fmean
from typing import Any

from raybias.errors import InputError
from raybias.io.storage import Location, read_stored
from raybias.reporting.leaderboard import baseline_name
from raybias.results.layout import RESULTS, read_manifest
from raybias.results.ranking import baseline_for, finals, is_apart, is_baseline, ranking
from raybias.results.trials import Trial, TrialFolder, load_trials
from raybias.scoring.by_position import Scores, paired_gain, score, score_by_origin
from raybias.scoring.predictions import Prediction, read_predictions
from raybias.sweep.folder import METHOD, deciding_facts, first_difference
from raybias.sweep.settings import SweepSettings
from raybias.tasks.reader.results import reader_entry

FORMAT = 1

OnTest = Callable[[str], list[Prediction]]  # by a trial's name


def build_results(settings: SweepSettings, trials: Sequence[Trial], out: Location, seconds: float) -> dict[str, Any]:
    """`best` is chosen on val alone: on its fresh seeds, if the finalists ran again."""
    check_one_method({f"{out}/{trial.name}": trial.method_version for trial in trials})
    on_test = lru_cache(maxsize=4)(partial(_on_test, out))  # every trial is compared with the same one or two
    reruns, by_name = (
        finals(trials, settings.search.finalists, settings.search.reruns, settings.seed),
        {trial.name: trial for trial in trials},
    )
    best = next(iter([*map(by_name.get, reruns), *ranking(trials)]), None)
    baseline = best and baseline_for(best, trials)
    manifest, entries = read_manifest(out), []
    for trial in trials:
        entries.append(_entry(settings, trial, out, baseline_for(trial, trials), on_test))
        if settings.task == "reader" and entries[-1]["test"]:
            entries[-1] |= reader_entry(trial, trials, on_test)
    return {
        "format": FORMAT,
        "seconds": seconds,
        "best": best and best.name,
        "best_apart": next((trial.name for trial in ranking(trials, apart=True)), None),
        "baseline": baseline and baseline.name,
        "task": settings.task,
        "objective": settings.search.objective,
        **{key: manifest[key] for key in ("machine", "corpus", "notes")},
        "trials": entries,
        "finalists": [_finalist(by_name[name], reruns[name], trials, on_test) for name in reruns],
    }


def read_results(out: Location) -> dict[str, Any]:
    """Results from before baselines were matched are compared again, from the trials' own files."""
    stored = read_stored(out / RESULTS, FORMAT)
    if "best_apart" in stored:
        check_one_method({f"{out}/{trial['name']}": trial["method_version"] for trial in stored["trials"]})
        return stored
    settings = SweepSettings(model="none").with_params(read_manifest(out)["settings"])
    runs = {trial["name"]: trial["mlflow_run_id"] for trial in stored["trials"]}
    again = build_results(settings, [t for t in load_trials(out) if t.name in runs], out, stored["seconds"])
    return stored | again | {"trials": [trial | {"mlflow_run_id": runs[trial["name"]]} for trial in again["trials"]]}


def check_one_method(versions: dict[str, int]) -> None:
    if len(examples := {version: name for name, version in versions.items()}) > 1:
        found = " and ".join(f"{version} in {name}" for version, name in examples.items())
        raise InputError(f"{METHOD} is {found}; trials that were trained differently cannot be compared")


def succeeded(results: dict[str, Any]) -> bool:
    """A run of nothing but yardsticks names no best, and has still done what it was asked."""
    return bool(results["best"] or results["best_apart"]) or all(t["status"] == "finished" for t in results["trials"])


def chosen_model(results: dict[str, Any]) -> str | None:
    """The trial to export. One that is ranked apart is chosen only if the user asked for nothing else."""
    alone = all(trial["ranked_apart"] for trial in results["trials"])
    return results["best_apart"] if alone else results["best"]


def _finalist(trial: Trial, reruns: list[Trial], trials: Sequence[Trial], on_test: OnTest) -> dict[str, Any]:
    own = [on_test(rerun.name) for rerun in reruns]
    plain = [] if is_baseline(trial) else [baseline_for(rerun, trials) for rerun in reruns]
    pairs = [(run, on_test(baseline.name)) for run, baseline in zip(own, plain, strict=False) if baseline]
    return {
        "name": trial.name,
        "reruns": [rerun.name for rerun in reruns],
        "val": fmean(rerun.score or 0.0 for rerun in reruns),
        "test": score(*own),
        "test_gain": paired_gain(*pairs) if len(pairs) == len(reruns) else None,
    }


def _entry(
    settings: SweepSettings, trial: Trial, out: Location, baseline: Trial | None, on_test: OnTest
) -> dict[str, Any]:
    own = settings.with_params(trial.params)
    outcome = {} if trial.score is None else TrialFolder.of(out, trial.name).read_outcome()
    predictions, gain = on_test(trial.name) if outcome else [], None
    if outcome and baseline and baseline is not trial:
        gain = paired_gain((predictions, on_test(baseline.name)))
    return {
        "name": trial.name,
        "recipe": trial.recipe,
        "settings": own.of_trial() | trial.settings,
        "seed": own.seed,
        "status": trial.status,
        "error": trial.error,
        "chosen_by": trial.chosen_by,
        "rerun_of": trial.rerun_of,
        "copy_of": trial.copy_of,
        "baseline": baseline and baseline.name,
        "ranked_apart": is_apart(trial),
        "method_version": trial.method_version,
        "restarts": trial.restarts,
        "hosts": outcome.get("hosts"),
        "code": trial.code,
        "steps": outcome.get("steps"),
        "tokens": outcome.get("tokens"),
        "seconds": {"total": trial.seconds, "train": None, "evaluate": None} | outcome.get("seconds", {}),
        "val": outcome.get("val"),
        "test": outcome.get("test"),
        "test_gain": gain,
        "test_by": score_by_origin(predictions) if outcome else None,
        "unrelated_perplexity": outcome.get("unrelated_perplexity"),
        "analysis": outcome.get("analysis"),
    }


def _on_test(out: Location, name: str) -> list[Prediction]:
    return read_predictions(TrialFolder.of(out, name).predictions("test"))


def pool_over_seeds(outs: Sequence[Location]) -> dict[str, Scores | None]:
    """Test scores of each sweep's baseline and best trial, and the gain, as means over the sweeps.

    There is no gain if a winner lacks its baseline. Plain training under other settings is then shown in its place.
    """
    check_poolable(outs)
    pairs, matched = [], True
    for out in outs:
        results = read_results(out)
        plain = next((t["name"] for t in results["trials"] if t["baseline"] == t["name"]), None)
        if not (plain and results["best"]):
            raise InputError(f"{out}: its baseline did not finish")
        pairs.append((_on_test(out, results["best"]), _on_test(out, results["baseline"] or plain)))
        matched &= bool(results["baseline"])
    best, baselines = zip(*pairs, strict=True)
    gain = paired_gain(*pairs) if matched else None
    return {baseline_name(results): score(*baselines), "best on val": score(*best), "gain": gain}


def check_poolable(outs: Sequence[Location], same_search: bool = True) -> None:
    """Without `same_search`, the sweeps may have tried other trials, and so have used other recipe files."""
    seen: dict[tuple[int, str], Location] = {}
    check_one_method({str(out): read_manifest(out).get("method_version", 1) for out in outs})
    check_one_method({f"{out}/{trial.name}": trial.method_version for out in outs for trial in load_trials(out)})
    first = _shared_by_seeds(read_manifest(outs[0]))
    for out in outs:
        manifest = read_manifest(out)
        facts = _shared_by_seeds(manifest)
        if not same_search:
            searching = {key for key in facts if key.startswith("search.") and key != "search.objective"}
            facts = first | {key: facts[key] for key in facts if key in first and key not in searching}
        if key := first_difference(first, facts):
            raise InputError(f"{out}: {key} is {facts.get(key)}, but {first.get(key)} in {outs[0]}")
        seeds = (manifest["settings"]["seed"], manifest["corpus"]["fingerprint"])
        if seeds in seen:
            raise InputError(f"{out}: has the same seed as {seen[seeds]}")
        seen[seeds] = out


def differ_only_in_seed(outs: Sequence[Location]) -> bool:
    manifests = [read_manifest(out) for out in outs]
    seeds = {(manifest["settings"]["seed"], manifest["corpus"]["fingerprint"]) for manifest in manifests}
    facts = [_shared_by_seeds(manifest) for manifest in manifests]
    return len(seeds) == len(outs) > 1 and all(own == facts[0] for own in facts)


def _shared_by_seeds(manifest: dict[str, Any]) -> dict[str, Any]:
    varying = ("seed", "synthlang.seed", "resources.workers")
    return {key: value for key, value in deciding_facts(manifest).items() if key not in varying}
