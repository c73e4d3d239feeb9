"""Builds `results.json` from the trials' folders, and pools several sweeps over their seeds."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from raybias.errors import InputError
from raybias.reader.settings import BIASED, NORMAL
from raybias.recall.settings import PLAIN, QUESTIONS_ONLY
from raybias.reporting.leaderboard import baseline_name
from raybias.scoring.by_position import Scores, paired_gain, score, score_by_origin
from raybias.scoring.predictions import Prediction, read_predictions
from raybias.storage import Location, read_stored
from raybias.sweep.folder import RESULTS, deciding_facts, first_difference, read_manifest
from raybias.sweep.reader_results import reader_entry
from raybias.sweep.settings import SweepSettings
from raybias.sweep.trials import Trial, TrialFolder

FORMAT = 1


def build_results(settings: SweepSettings, trials: Sequence[Trial], out: Location, seconds: float) -> dict[str, Any]:
    """`best` and `baseline` are chosen on val alone. A tie goes to the earlier trial, and AR is the first."""
    finished = [trial for trial in trials if trial.status == "finished"]
    best = _highest([trial for trial in finished if not trial.recipe.startswith((QUESTIONS_ONLY, NORMAL))])
    baseline = _highest([trial for trial in finished if trial.recipe in (PLAIN, BIASED)])
    manifest = read_manifest(out)
    entries = [_entry(settings, trial, out, baseline) for trial in trials]
    for trial, entry in zip(trials, entries, strict=True):
        if settings.task == "reader" and entry["test"]:
            entry |= reader_entry(trial, trials, partial(_on_test, out))
    return {
        "format": FORMAT,
        "seconds": seconds,
        "best": best,
        "baseline": baseline,
        "task": settings.task,
        "objective": settings.search.objective,
        **{key: manifest[key] for key in ("machine", "corpus", "notes")},
        "trials": entries,
    }


def _highest(trials: Sequence[Trial]) -> str | None:
    return max(trials, key=lambda trial: trial.score or 0.0).name if trials else None


def _entry(settings: SweepSettings, trial: Trial, out: Location, baseline: str | None) -> dict[str, Any]:
    own = settings.with_params(trial.params)
    outcome = {} if trial.score is None else TrialFolder.of(out, trial.name).read_outcome()
    on_test, gain = _on_test(out, trial.name) if outcome else [], None
    if outcome and baseline and baseline != trial.name:
        gain = paired_gain((on_test, _on_test(out, baseline)))
    return {
        "name": trial.name,
        "recipe": trial.recipe,
        "settings": own.of_trial() | trial.settings,
        "seed": own.seed,
        "status": trial.status,
        "error": trial.error,
        "chosen_by": trial.chosen_by,
        "restarts": trial.restarts,
        "hosts": outcome.get("hosts"),
        "code": trial.code,
        "steps": outcome.get("steps"),
        "tokens": outcome.get("tokens"),
        "seconds": {"total": trial.seconds, "train": None, "evaluate": None} | outcome.get("seconds", {}),
        "val": outcome.get("val"),
        "test": outcome.get("test"),
        "test_gain": gain,
        "test_by": score_by_origin(on_test) if outcome else None,
    }


def _on_test(out: Location, name: str) -> list[Prediction]:
    return read_predictions(TrialFolder.of(out, name).predictions("test"))


def pool_over_seeds(outs: Sequence[Location]) -> dict[str, Scores]:
    """Test scores of each sweep's baseline and best trial, and the gain, as means over the sweeps."""
    pairs = []
    seen: dict[tuple[int, str], Location] = {}
    first = _shared_by_seeds(read_manifest(outs[0]))
    for out in outs:
        manifest, results = read_manifest(out), read_stored(out / RESULTS, FORMAT)
        facts = _shared_by_seeds(manifest)
        if key := first_difference(first, facts):
            raise InputError(f"{out}: {key} is {facts.get(key)}, but {first.get(key)} in {outs[0]}")
        seeds = (manifest["settings"]["seed"], manifest["corpus"]["fingerprint"])
        if seeds in seen:
            raise InputError(f"{out}: has the same seed as {seen[seeds]}")
        seen[seeds] = out
        if not results["baseline"]:
            raise InputError(f"{out}: its baseline did not finish")
        pairs.append((_on_test(out, results["best"]), _on_test(out, results["baseline"])))
    best, baselines = zip(*pairs, strict=True)
    return {baseline_name(results): score(*baselines), "best on val": score(*best), "gain": paired_gain(*pairs)}


def _shared_by_seeds(manifest: dict[str, Any]) -> dict[str, Any]:
    varying = ("seed", "synthlang.seed", "resources.workers")
    return {key: value for key, value in deciding_facts(manifest).items() if key not in varying}
