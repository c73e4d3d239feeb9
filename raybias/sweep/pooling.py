"""One leaderboard from sweeps that differ only in their seed and search, with the trials that they all ran."""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from raybias.errors import InputError
from raybias.reporting.leaderboard import TrialEntry, baseline_name, distinguishing, is_derived, ranked
from raybias.results.building import check_poolable
from raybias.scoring.by_position import paired_gain, score
from raybias.sweep.finished import Sweep
from raybias.sweep.settings import default_settings


def pool_each(sweeps: Sequence[Sweep], against: str | None = None) -> dict[str, Any]:
    """Rows are named as in the first sweep, and ranked on val. Gains are over `against`, or each row's baseline."""
    check_poolable([sweep.out for sweep in sweeps], same_search=False)
    first, finished = sweeps[0].results, [_finished(sweep, any_seed=len(sweeps) == 1) for sweep in sweeps]
    shared = {
        trial["name"]: [own[key] for own in finished]
        for key, trial in finished[0].items()
        if all(key in own for own in finished)
    }
    val = {name: fmean(trial["val"][first["objective"]] for trial in trials) for name, trials in shared.items()}
    reference = _reference(shared, val, against, plain=baseline_name(first).lower())
    on_test = {
        name: [sweep.on_test(trial["name"]) for sweep, trial in zip(sweeps, trials, strict=True)]
        for name, trials in shared.items()
    }
    baselines = {name: reference if against else trials[0]["baseline"] for name, trials in shared.items()}
    rows = [
        {
            "name": name,
            "recipe": trials[0]["recipe"],
            "settings": distinguishing(trials[0], first),
            "tokens": fmean(trial["tokens"] for trial in trials),
            "seconds": fmean(trial["seconds"]["total"] for trial in trials),
            "val": val[name],
            "test": score(*on_test[name]),
            "ranked_apart": trials[0]["ranked_apart"],
            "baseline": baselines[name] if baselines[name] in shared else None,
            "test_gain": paired_gain(*zip(on_test[name], on_test[baselines[name]], strict=True))
            if baselines[name] in shared.keys() - {name}
            else None,
        }
        for name, trials in shared.items()
    ]
    left_out = [
        f"{sweep.out}/{trial['name']}"
        for number, sweep in enumerate(sweeps)
        for trial in sweep.results["trials"]
        if not trial.get("rerun_of") and all(trial["name"] != trials[number]["name"] for trials in shared.values())
    ]
    return {
        "objective": first["objective"],
        "against": reference,
        "rows": sorted(rows, key=lambda row: (row["ranked_apart"], -row["val"])),
        "left_out": left_out,
    }


def _finished(sweep: Sweep, any_seed: bool) -> dict[str, TrialEntry]:
    """By what a trial has in common with the same one under another seed, or from before a setting existed."""
    defaults, seed = default_settings(), sweep.manifest["settings"]["seed"]

    def key(trial: TrialEntry) -> str:
        usual = defaults | {"seed": seed}
        own = {name: value for name, value in trial["settings"].items() if value != usual.get(name)}
        return json.dumps({name: own[name] for name in own if not is_derived(name, trial)}, sort_keys=True)

    # A trial with a seed of its own could be the same run in every sweep.
    trials = [trial for trial in ranked(sweep.results) if any_seed or trial["settings"]["seed"] == seed]
    return {key(trial): trial for trial in trials if trial["status"] == "finished"}


def _reference(shared: dict[str, list[TrialEntry]], val: dict[str, float], wanted: str | None, plain: str) -> str:
    if not shared:
        raise InputError("no trial finished in all of these sweeps")
    found = [name for name, trials in shared.items() if (wanted or plain) in (name, trials[0]["recipe"])]
    if not found or (wanted and len(found) > 1):
        problem = (
            f"--against: {wanted} names {len(found)} of the trials" if wanted else "no baseline is among the trials"
        )
        raise InputError(f"{problem} that finished in every sweep; give --against one of {', '.join(sorted(shared))}")
    return max(found, key=lambda name: val[name])
