"""Compares configurations over their seeds, in one sweep or in several that differ only in their seed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

from raybias.analysis.stored import StoredSweep
from raybias.config.comparison import deciding_facts, first_difference
from raybias.config.settings import default_settings
from raybias.errors import InputError
from raybias.reporting.leaderboard import positions_of
from raybias.reporting.plot import by_position
from raybias.reporting.report.page import Section
from raybias.reporting.score_tables import show_standings
from raybias.reporting.sections import INTERVALS
from raybias.reporting.table import Row, Table, interval_of
from raybias.reporting.terminal import Terminal
from raybias.reporting.verdict import APART, UNMATCHED, measure_in_prose
from raybias.results.comparison import check_one_method
from raybias.results.ranking import beside_the_recipe, configuration_of, differ_in_recipe_alone
from raybias.results.records import Standing, SweepResult, TrialResult
from raybias.scoring.by_position import gain, score
from raybias.strict import Record

_Runs = list[tuple[StoredSweep, TrialResult]]  # of one configuration


class PooledBest(NamedTuple):
    """The one configuration with the best mean on val over all the sweeps, and its baseline."""

    baseline: Standing
    best: Standing
    wording: str  # of the baseline

    def as_json(self) -> dict[str, Any]:
        rows = {self.wording: self.baseline, "best on val": self.best}
        scores = {heading: row.test.as_json() | {"name": row.name} for heading, row in rows.items()}
        return scores | {"gain": self.best.as_json()["test_gain"]}

    def show(self, terminal: Terminal, results: SweepResult) -> None:
        show_standings(terminal, results, list({row.name: row for row in self[:2]}.values()), "Pooled")
        terminal.say(f"Of the configurations that every sweep ran, {self.best.name} is best on val; --each shows all.")
        if not self.best.test_gain:
            terminal.say(UNMATCHED)


class PooledTrials(Record):
    """Each configuration that finished in all the sweeps. Rows are named as in the first sweep, and ranked on val."""

    objective: str
    against: str | None
    rows: list[Standing]
    left_out: list[str]
    named: dict[str, list[str]] = {}  # the rows that each asked-for name stands for
    still_learning: list[str] = []  # the rows that have a seed which has not learned its training text

    def show(self, terminal: Terminal, results: SweepResult) -> None:
        over = list(dict.fromkeys(row.baseline for row in self.rows if row.baseline))
        if len(over) == 1 and results.trial(over[0]).traits.role != "baseline":
            results = results.model_copy(update={"wording": replace(results.wording, baseline=over[0])})
        show_standings(terminal, results, self.rows, "Ranked on val")
        each = ", whichever differs in the recipe alone" * (len(over) > 1)
        terminal.say(f"Gains are over {' or '.join(over)}{each}, paired by question." if over else UNMATCHED)
        if any(row.ranked_apart for row in self.rows):
            terminal.say(APART)
        if self.still_learning:
            terminal.say(f"Still learning, so more training may raise their scores: {', '.join(self.still_learning)}")
        if self.left_out:
            terminal.say(f"Left out, as they did not finish on every sweep's seed: {', '.join(self.left_out)}")

    def as_rows(self, results: SweepResult) -> list[Row]:
        return [
            Row(name=row.name, recipe=row.recipe, settings=row.settings, seeds=row.test.seeds, val=row.val)
            | {"test": interval_of(row.test, results.gain_measure), "baseline": row.baseline}
            | {"gain": interval_of(row.test_gain, results.gain_measure, "+")}
            | {"still_learning": row.name in self.still_learning}
            for row in self.rows
        ]

    def for_a_paper(self, sweep: StoredSweep, names: Sequence[str] | Mapping[str, str] | None = None) -> Section:
        """Baselines come first, then the rows as they were asked for."""
        results, in_prose = sweep.results, sweep.settings().spec.results.in_prose
        asked = [name for own in self.named.values() for name in own]
        over = list(dict.fromkeys(row.baseline for row in self.rows if row.baseline))
        rows = sorted(self.rows, key=lambda r: (r.name not in over, asked.index(r.name) if r.name in asked else 0))
        own_names = names if isinstance(names, Mapping) else {}
        labels = {row.name: self._label(row, own_names, in_prose, results) for row in rows}
        if len(set(labels.values())) < len(labels):
            raise InputError(f"two rows would have the same name: {', '.join(labels.values())}")
        metric, cells = results.metric, {row["name"]: row for row in self.as_rows(results)}
        headings = {"name": "recipe", "seeds": "seeds", **{at: at for at in positions_of(row.test for row in rows)}}
        headings["test"] = f"{metric.upper()} ({results.gain_measure.partition('_')[2]})"
        headings["gain"] = f"gain over {labels[over[0]] if len(over) == 1 else 'its baseline'}"
        lines = [
            cells[row.name]
            | {"name": labels[row.name]}
            | {at.position: getattr(at, metric) for at in row.test.by_position}
            for row in rows
        ]
        note = f"Numbered columns are the answer's position. Gains are in {measure_in_prose(results)}. {INTERVALS}"
        plain = labels[over[0]] if len(over) == 1 else None
        chart = by_position({labels[row.name]: row.test for row in rows}, metric, baseline=plain, for_print=True)
        return Section("comparison", "Comparison", note, chart, Table.of(lines, headings).without_empty_columns())

    def _label(self, row: Standing, names: Mapping[str, str], in_prose: Mapping[str, str], results: SweepResult) -> str:
        """Beside its name stands what tells it from rows of the same recipe, and what makes its gain an unfair one."""
        own = next((name for name in names if row.name in self.named.get(name, ())), None)
        twins = len(self.named[own]) if own else sum(other.recipe == row.recipe for other in self.rows)
        usual = "+".join(in_prose.get(part, part) for part in (row.recipe or row.name).split("+"))
        label = (names[own] if own else usual) + " (ranked apart)" * row.ranked_apart
        trial = results.trial(row.name)
        unequal = beside_the_recipe(trial, results.trial(row.baseline or row.name), "seed")
        remarks = [*row.settings * (twins > 1), *(f"{key.split('.')[-1]}={trial.settings[key]}" for key in unequal)]
        remarks += ["still learning"] * (row.name in self.still_learning)
        return f"{label} ({', '.join(dict.fromkeys(remarks))})" if remarks else label


def pool_best(sweeps: Sequence[StoredSweep]) -> PooledBest:
    """If the winner lacks its baseline there is no gain, and a baseline with other settings stands in its place."""
    check_poolable(sweeps)
    results, pooled = sweeps[0].results, pool_each(sweeps)
    rows = {row.name: row for row in pooled.rows}
    if not pooled.against:
        raise InputError(f"{', '.join(str(sweep.out) for sweep in sweeps)}: no baseline finished in every sweep")
    best = next(row for row in pooled.rows if results.trial(row.name).traits.role in ("recipe", "baseline"))
    if best.baseline == best.name:
        own = [sweep.on_test(trial.name) for sweep, trial in _shared(sweeps)[best.name]]
        best = best.model_copy(update={"test_gain": gain(own, own, of_recipe=False)})
    return PooledBest(rows[best.baseline or pooled.against], best, results.wording.baseline)


def pool_each(
    sweeps: Sequence[StoredSweep], against: str | None = None, recipes: Sequence[str] | None = None
) -> PooledTrials:
    """Gains are over the trial or recipe that `against` names, or else over each row's own baseline.

    Where a name fits several configurations, a row is compared with the best on val that shares its other settings.
    """
    check_poolable(sweeps, same_search=False)
    results, shared = sweeps[0].results, _shared(sweeps)
    if not shared:
        raise InputError("no trial finished in all of these sweeps")
    val = {
        name: fmean(fmean(results.on_val(trial) for own, trial in runs if own is sweep) for sweep in dict(runs))
        for name, runs in shared.items()
    }
    ranked = sorted(map(results.trial, shared), key=lambda trial: (trial.ranked_apart, -val[trial.name]))
    plain = [trial for trial in ranked if trial.traits.role == "baseline"]
    references = plain if against is None else _named(against, shared)
    references.sort(key=lambda trial: -val[trial.name])

    def baseline_of(trial: TrialResult) -> str | None:
        if against is None and trial.baseline in shared:
            return trial.baseline
        matching = (other.name for other in references if differ_in_recipe_alone(trial, other, "seed"))
        return references[0].name if against and len(references) == 1 else next(matching, None)

    asked = [recipes] if isinstance(recipes, str) else recipes or ()
    named = {name: [trial.name for trial in _named(name, shared)] for name in asked}
    wanted = {name for own in named.values() for name in own} or set(shared)
    baselines = {trial.name: baseline_of(trial) for trial in ranked if trial.name in wanted}
    baselines |= {name: name for name in baselines.values() if name}
    on_test = {name: [sweep.on_test(trial.name) for sweep, trial in shared[name]] for name in baselines}
    gains = sum(baseline not in (None, name) for name, baseline in baselines.items())

    def row(first: TrialResult) -> Standing:
        name, baseline, trials = first.name, baselines[first.name], [trial for _, trial in shared[first.name]]
        return Standing(
            name=name,
            recipe=first.recipe,
            settings=tuple(one for one in results.distinguishing(first) if not one.startswith("seed=")),
            tokens=fmean(trial.tokens or 0 for trial in trials),
            seconds=fmean(trial.seconds.total for trial in trials),
            val=val[name],
            test=score(*on_test[name], of_recipe=True),
            ranked_apart=first.ranked_apart,
            baseline=baseline,
            test_gain=gain(on_test[name], on_test[baseline], gains) if baseline and baseline != name else None,
        )

    known = {configuration_of(trial, default_settings()) for trial in ranked}
    left_out = [
        f"{sweep.out}/{trial.name}"
        for sweep in sweeps
        for trial in sweep.results.trials
        if not trial.rerun_of and configuration_of(trial, default_settings()) not in known
    ]
    return PooledTrials(
        objective=results.objective,
        against=references[0].name if references else None,
        rows=[row(trial) for trial in ranked if trial.name in baselines],
        left_out=left_out,
        named=named,
        still_learning=[name for name in baselines if any(trial.still_learning for _, trial in shared[name])],
    )


def check_poolable(sweeps: Sequence[StoredSweep], same_search: bool = True) -> None:
    """Without `same_search`, the sweeps may have tried other trials, and so have used other recipe files."""
    check_one_method({str(sweep.out): sweep.manifest.method_version for sweep in sweeps})
    check_one_method({f"{s.out}/{t.name}": t.method_version for s in sweeps for t in s.trials.values()})
    first, seen = _shared_by_seeds(sweeps[0]), dict[tuple[int, str], StoredSweep]()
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


def _shared_by_seeds(sweep: StoredSweep) -> dict[str, Any]:
    varying = ("seed", "synthlang.seed", "resources.workers")
    return {key: value for key, value in deciding_facts(sweep.manifest).items() if key not in varying}


def _shared(sweeps: Sequence[StoredSweep]) -> dict[str, _Runs]:
    """The finished runs of each configuration that every sweep has, by its first trial's name."""
    usual, found = default_settings(), dict[str, _Runs]()
    for sweep in sweeps:
        for trial in sweep.results.trials:
            if trial.status == "finished":
                found.setdefault(configuration_of(trial, usual), []).append((sweep, trial))
    whole = (runs for runs in found.values() if {sweep for sweep, _ in runs} == set(sweeps))
    # Two sweeps may have made the same run, which is then one seed and not two.
    shared = {}
    for runs in whole:
        seeds = [(sweep.manifest.corpus["fingerprint"], trial.seed) for sweep, trial in runs]
        shared[runs[0][1].name] = [runs[seeds.index(seed)] for seed in dict.fromkeys(seeds)]
    return shared


def _named(wanted: str, shared: Mapping[str, _Runs]) -> list[TrialResult]:
    """By the name of a trial or of a recipe, with or without its rates."""
    firsts = [runs[0][1] for runs in shared.values()]
    if found := [trial for trial in firsts if wanted in (trial.name, trial.recipe, trial.traits.label)]:
        return found
    raise InputError(f"{wanted}: names no finished trial or recipe; there are {', '.join(sorted(shared))}")
