"""Averages sweeps that differ only in their seed: their best trials, or each trial that they all ran."""

import json
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from raybias.analysis.sweep import Sweep
from raybias.config.comparison import deciding_facts, first_difference
from raybias.config.settings import default_settings
from raybias.errors import InputError
from raybias.reporting.score_tables import show_standings
from raybias.reporting.terminal import Terminal
from raybias.reporting.verdict import APART, UNMATCHED
from raybias.results.comparison import check_one_method
from raybias.results.records import Standing, SweepResult, TrialResult
from raybias.scoring.by_position import paired_gain, score
from raybias.strict import Record


class PooledBest(NamedTuple):
    """The sweeps' baselines and their best trials, each as the mean over the sweeps."""

    baseline: Standing
    best: Standing

    def as_json(self) -> dict[str, Any]:
        return {row.name: row.test.as_json() for row in self} | {"gain": self.best.as_json()["test_gain"]}

    def show(self, terminal: Terminal, results: SweepResult) -> None:
        show_standings(terminal, results, self, "Pooled")
        if not self.best.test_gain:
            terminal.say(UNMATCHED)


class PooledTrials(Record):
    """Each trial that finished in all the sweeps. Rows are named as in the first sweep, and ranked on val."""

    objective: str
    against: str
    rows: list[Standing]
    left_out: list[str]

    def show(self, terminal: Terminal, results: SweepResult) -> None:
        over = list(dict.fromkeys(row.baseline for row in self.rows if row.baseline))
        if len(over) == 1 and results.trial(over[0]).traits.role != "baseline":
            results = results.model_copy(update={"wording": replace(results.wording, baseline=over[0])})
        show_standings(terminal, results, self.rows, "Ranked on val")
        each = ", whichever differs in the recipe alone" * (len(over) > 1)
        terminal.say(f"Gains are over {' or '.join(over)}{each}, paired by question.")
        if any(row.ranked_apart for row in self.rows):
            terminal.say(APART)
        if self.left_out:
            terminal.say(f"Left out, as they did not finish on every sweep's seed: {', '.join(self.left_out)}")


def pool_best(sweeps: Sequence[Sweep]) -> PooledBest:
    """If a winner lacks its baseline there is no gain, and a baseline with other settings stands in its place."""
    check_poolable(sweeps)
    pairs = []
    for sweep in sweeps:
        results = sweep.results
        if not (results.baselines and results.best):
            raise InputError(f"{sweep.out}: its baseline did not finish")
        plain = results.baseline or min(trial.name for trial in results.baselines)
        pairs.append((sweep.on_test(results.best), sweep.on_test(plain)))
    best, baselines = zip(*pairs, strict=True)
    gain = paired_gain(*pairs) if all(sweep.results.baseline for sweep in sweeps) else None
    return PooledBest(
        Standing(name=results.wording.baseline, val=None, test=score(*baselines), test_gain=None),
        Standing(name="best on val", val=None, test=score(*best), test_gain=gain),
    )


def pool_each(sweeps: Sequence[Sweep], against: str | None = None) -> PooledTrials:
    """Gains are over the trial or recipe that `against` names, or else over each row's own baseline."""
    check_poolable(sweeps, same_search=False)
    first, finished = sweeps[0].results, [_finished(sweep, any_seed=len(sweeps) == 1) for sweep in sweeps]
    keys = [key for key in finished[0] if all(key in own for own in finished)]
    shared = {finished[0][key].name: [own[key] for own in finished] for key in keys}
    val = {name: fmean(map(first.on_val, trials)) for name, trials in shared.items()}
    reference = max(_references(shared, against), key=lambda name: val[name])
    on_test = {name: [s.on_test(t.name) for s, t in zip(sweeps, shared[name], strict=True)] for name in shared}

    def row(name: str, trials: list[TrialResult]) -> Standing:
        baseline = reference if against else trials[0].baseline
        pairs = zip(on_test[name], on_test[baseline], strict=True) if baseline in shared else None
        return Standing(
            name=name,
            recipe=trials[0].recipe,
            settings=first.distinguishing(trials[0]),
            tokens=fmean(trial.tokens or 0 for trial in trials),
            seconds=fmean(trial.seconds.total for trial in trials),
            val=val[name],
            test=score(*on_test[name]),
            ranked_apart=trials[0].ranked_apart,
            baseline=baseline if pairs else None,
            test_gain=paired_gain(*pairs) if pairs and baseline != name else None,
        )

    rows = sorted((row(*item) for item in shared.items()), key=lambda row: (row.ranked_apart, -val[row.name]))
    left_out = [
        f"{sweep.out}/{trial.name}"
        for number, sweep in enumerate(sweeps)
        for trial in sweep.results.trials
        if not trial.rerun_of and all(trial is not trials[number] for trials in shared.values())
    ]
    return PooledTrials(objective=first.objective, against=reference, rows=rows, left_out=left_out)


def check_poolable(sweeps: Sequence[Sweep], same_search: bool = True) -> None:
    """Without `same_search`, the sweeps may have tried other trials, and so have used other recipe files."""
    check_one_method({str(sweep.out): sweep.manifest.method_version for sweep in sweeps})
    check_one_method({f"{s.out}/{t.name}": t.method_version for s in sweeps for t in s.trials.values()})
    first, seen = _shared_by_seeds(sweeps[0]), dict[tuple[int, str], Sweep]()
    for sweep in sweeps:
        facts = _shared_by_seeds(sweep)
        if not same_search:
            searching = {key for key in facts if key.startswith("search.") and key != "search.objective"}
            facts = first | {key: facts[key] for key in facts if key in first and key not in searching}
        if found := first_difference(first, facts):
            raise InputError(f"{sweep.out}: {found.what} is {found.other}, but {found.one} in {sweeps[0].out}")
        if (seeds := (sweep.manifest.settings["seed"], sweep.manifest.corpus["fingerprint"])) in seen:
            raise InputError(f"{sweep.out}: has the same seed as {seen[seeds].out}")
        seen[seeds] = sweep


def _shared_by_seeds(sweep: Sweep) -> dict[str, Any]:
    varying = ("seed", "synthlang.seed", "resources.workers")
    return {key: value for key, value in deciding_facts(sweep.manifest).items() if key not in varying}


def _finished(sweep: Sweep, any_seed: bool) -> dict[str, TrialResult]:
    """The finished trials, by a key that the same trial has under another seed, or from before a setting existed."""
    seed = sweep.manifest.settings["seed"]
    usual = default_settings() | {"seed": seed}

    def key(trial: TrialResult) -> str:
        chosen = {name: value for name, value in trial.settings.items() if name not in trial.traits.derived_keys}
        return json.dumps({name: value for name, value in chosen.items() if value != usual.get(name)}, sort_keys=True)

    # A trial with a seed of its own could be the same run in every sweep.
    return {key(t): t for t in sweep.results.ranked if t.status == "finished" and (any_seed or t.seed == seed)}


def _references(shared: dict[str, list[TrialResult]], wanted: str | None) -> list[str]:
    """The one trial that `wanted` names, or else the baselines."""
    if not shared:
        raise InputError("no trial finished in all of these sweeps")
    found = [name for name, (t, *_) in shared.items() if (wanted in (name, t.recipe) if wanted else t.baseline == name)]
    if not found or (wanted and len(found) > 1):
        problem = f"--against: {wanted} names {len(found)} of the" if wanted else "no baseline is among the"
        names = ", ".join(sorted(shared))
        raise InputError(f"{problem} trials that finished in every sweep; give --against one of {names}")
    return found
