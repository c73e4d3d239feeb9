"""Builds `results.json` from the trials' folders, and pools several sweeps over their seeds."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from statistics import fmean
from typing import Any

from raybias.errors import InputError
from raybias.reporting.leaderboard import baseline_name
from raybias.scoring.by_position import Scores, paired_gain, score, score_by_origin
from raybias.scoring.predictions import Prediction, read_predictions
from raybias.storage import Location, read_stored
from raybias.sweep.finalists import baseline_of, finals, ranking
from raybias.sweep.folder import RESULTS, deciding_facts, first_difference, read_manifest
from raybias.sweep.reader_results import reader_entry
from raybias.sweep.settings import SweepSettings
from raybias.sweep.trials import Trial, TrialFolder

FORMAT = 1

OnTest = Callable[[str], list[Prediction]]  # by a trial's name


def build_results(settings: SweepSettings, trials: Sequence[Trial], out: Location, seconds: float) -> dict[str, Any]:
    """`best` and `baseline` are chosen on val alone: the best, on its fresh seeds if the finalists ran again."""
    on_test = lru_cache(maxsize=4)(partial(_on_test, out))  # every trial is compared with the same one or two
    reruns, plain = finals(settings, trials), baseline_of(trials)
    best = next(iter([*reruns, *(trial.name for trial in ranking(trials))]), None)
    baseline = plain.name if plain else None
    manifest = read_manifest(out)
    # A rerun is paired with the baseline's run on the same seed.
    twins = {rerun.settings["seed"]: rerun.name for rerun in reruns.get(baseline or "", ())}
    entries = []
    for trial in trials:
        against = twins.get(trial.settings["seed"]) if trial.rerun_of else baseline
        entries.append(_entry(settings, trial, out, against, on_test))
        if settings.task == "reader" and entries[-1]["test"]:
            entries[-1] |= reader_entry(trial, trials, on_test)
    return {
        "format": FORMAT,
        "seconds": seconds,
        "best": best,
        "baseline": baseline,
        "task": settings.task,
        "objective": settings.search.objective,
        **{key: manifest[key] for key in ("machine", "corpus", "notes")},
        "trials": entries,
        "finalists": [_finalist(name, reruns, baseline, on_test) for name in reruns],
    }


def succeeded(results: dict[str, Any]) -> bool:
    """A run of nothing but yardsticks names no best, and has still done what it was asked."""
    return bool(results["best"]) or all(trial["status"] == "finished" for trial in results["trials"])


def _finalist(name: str, reruns: dict[str, list[Trial]], baseline: str | None, on_test: OnTest) -> dict[str, Any]:
    own = [on_test(rerun.name) for rerun in reruns[name]]
    plain = [on_test(rerun.name) for rerun in reruns.get(baseline or "", ()) if name != baseline]
    return {
        "name": name,
        "reruns": [rerun.name for rerun in reruns[name]],
        "val": fmean(rerun.score or 0.0 for rerun in reruns[name]),
        "test": score(*own),
        "test_gain": paired_gain(*zip(own, plain, strict=True)) if plain else None,
    }


def _entry(
    settings: SweepSettings, trial: Trial, out: Location, baseline: str | None, on_test: OnTest
) -> dict[str, Any]:
    own = settings.with_params(trial.params)
    outcome = {} if trial.score is None else TrialFolder.of(out, trial.name).read_outcome()
    predictions, gain = on_test(trial.name) if outcome else [], None
    if outcome and baseline and baseline != trial.name:
        gain = paired_gain((predictions, on_test(baseline)))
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


def pool_over_seeds(outs: Sequence[Location]) -> dict[str, Scores]:
    """Test scores of each sweep's baseline and best trial, and the gain, as means over the sweeps."""
    check_poolable(outs)
    pairs = []
    for out in outs:
        results = read_stored(out / RESULTS, FORMAT)
        if not results["baseline"]:
            raise InputError(f"{out}: its baseline did not finish")
        pairs.append((_on_test(out, results["best"]), _on_test(out, results["baseline"])))
    best, baselines = zip(*pairs, strict=True)
    return {baseline_name(results): score(*baselines), "best on val": score(*best), "gain": paired_gain(*pairs)}


def check_poolable(outs: Sequence[Location], same_search: bool = True) -> None:
    """Without `same_search`, the sweeps may have tried other trials, and so have used other recipe files."""
    seen: dict[tuple[int, str], Location] = {}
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
