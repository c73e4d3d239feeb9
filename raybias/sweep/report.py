"""Gathers a report from the folders of finished sweeps."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.leaderboard import baseline_name, cautions, entry_named, forgetting, label, quiz_caution, ranked
from raybias.reporting.plot import MOST_LINES, Curve, by_position, curves_of, one_for_each_recipe
from raybias.reporting.pooled import UNMATCHED
from raybias.reporting.report import charts, tables
from raybias.reporting.report.page import Chapter, Report, Section
from raybias.reporting.report.verdict import compared, verdict
from raybias.reporting.report.viewer import viewer_data
from raybias.results.building import differ_only_in_seed, pool_over_seeds
from raybias.sweep.finished import Sweep

_VIEWER_BYTES = 15_000_000  # of a whole report's 20 MB
_ONE_SEED = "95% intervals over documents, on one seed"
_SEEDS = "95% intervals over documents and seeds"


def report_on(sweeps: Sequence[Sweep]) -> Report:
    """Sweeps that differ only in their seed are pooled first. Any others stand side by side."""
    chapters = [_chapter(sweep, _VIEWER_BYTES // len(sweeps)) for sweep in sweeps]
    if differ_only_in_seed([sweep.out for sweep in sweeps]) and all(map(_has_plain_run, sweeps)):
        chapters.insert(0, _pooled(sweeps))
    return Report(chapters)


def _has_plain_run(sweep: Sweep) -> bool:
    return any(trial["baseline"] == trial["name"] for trial in sweep.results["trials"])


def _pooled(sweeps: Sequence[Sweep]) -> Chapter:
    results, rows = sweeps[0].results, pool_over_seeds([sweep.out for sweep in sweeps])
    winners = [entry_named(sweep.results, sweep.results["best"]) for sweep in sweeps]
    recipes = list(dict.fromkeys(winner["recipe"] for winner in winners))
    lead = f"Best on val is {recipes[0]} on every seed." if len(recipes) == 1 else f"Seeds choose {', '.join(recipes)}."
    subject = "It" if len(recipes) == 1 else "Each seed's best on val"
    gain = compared(results, subject, rows["gain"]) if rows["gain"] else UNMATCHED
    curves = [
        Curve(name, rows[name] or {}, baseline=name != "best on val")
        for name in ("best on val", baseline_name(results))
    ]
    chart, sheet = by_position(curves, results["objective"][:2]), tables.pooled(results, rows)
    facts = [f"{s.manifest['name']}: {label(winner, s.results)}" for s, winner in zip(sweeps, winners, strict=True)]
    section = Section("pooled", "By the answer's position", f"Means over the sweeps, with {_SEEDS}.", chart, sheet)
    title = f"{len(sweeps)} sweeps that differ only in their seed"
    return Chapter(title, f"{lead} {gain}", [], facts, [section])


def _chapter(sweep: Sweep, viewer_bytes: int) -> Chapter:
    results = sweep.results
    models = dict.fromkeys(trial["settings"]["model"] for trial in results["trials"])
    names = [name if sweep.manifest["model_revisions"].get(name) else Path(name).name for name in models]
    facts = [
        f"Model: {', '.join(names)}",
        f"Corpus: {corpus_line(results['corpus'])}",
        f"Machine: {results['machine']}",
    ]
    facts += [f"Note: {note}" for note in results["notes"]]
    warnings = [*cautions(results), forgetting(entry_named(results, results["best"]))] if results["best"] else []
    warnings = warnings or [*quiz_caution(ranked(results))]
    sections = [*_scores(sweep), *_search(sweep), _viewer(sweep, viewer_bytes)] if ranked(results) else []
    if not sections:
        sections = [Section("leaderboard", "Trials", "None was scored.", sheet=tables.leaderboard(results))]
    return Chapter(sweep.manifest["name"], verdict(results), list(filter(None, warnings)), facts, sections)


def _scores(sweep: Sweep) -> Iterator[Section]:
    results, metric = sweep.results, sweep.results["objective"][:2]
    if finalists := results.get("finalists"):
        curves = [
            Curve(f["name"], f["test"], baseline=f["name"] == results["baseline"]) for f in finalists[:MOST_LINES]
        ]
        note = f"The top recipes, run again on fresh seeds; their mean on val names the best. {_SEEDS}."
        yield Section("finalists", "Finalists", note, by_position(curves, metric), tables.finalists(results))
    note = f"The best trial on val of each recipe, for at most {MOST_LINES} recipes. Bands are {_ONE_SEED}."
    yield Section("by_position", "By the answer's position", note, by_position(curves_of(results), metric))
    note = f"Ranked on val; the other scores are on test. Brackets are {_ONE_SEED}, and a gain is paired by question."
    yield Section("leaderboard", "Leaderboard", note, sheet=tables.leaderboard(results))
    if results.get("task") == "reader":
        note = "On test. Recovered is the share of the later F1 between the biased and normal readers."
        yield Section("readers", "First and later sentences", note, sheet=tables.readers(results))


def _search(sweep: Sweep) -> Iterator[Section]:
    results, objective = sweep.results, sweep.results["objective"]
    if chart := charts.heat_map(results):
        note = "The best val score in each cell. No trial tried a blank one."
        yield Section("noise_and_dropout", "Noise against dropout", note, chart)
    if effects := tables.effects(results):
        note = (
            "The mean val score of the trials with a value, minus that of the other trials that use the setting. "
            "Trials differ in several settings at once, so this is a lead to test, and no measure of one's own effect."
        )
        chart = charts.effect_bars(effects, objective)
        yield Section("settings", "Which settings mattered", note, chart, tables.effects_sheet(effects))
    runs = {
        name: ({r["step"]: r["train"]["loss"] for r in sweep.folder(name).read_history()}, sweep.trials[name].curve)
        for name in (trial["name"] for trial in one_for_each_recipe(results))
    }
    note = "Recipes train on different inputs, so their losses do not rank them. evaluation.every adds points on val."
    yield Section("learning", "Learning curves", note, charts.learning_curves(runs, objective, results["baseline"]))


def _viewer(sweep: Sweep, most_bytes: int) -> Section:
    results, trials = sweep.results, ranked(sweep.results)
    if sweep.corpus is None:
        note = "The corpus of a --cluster sweep stays in its storage. The report there shows the documents."
        return Section("documents", "Documents", note)
    data = viewer_data(sweep.corpus, ((label(t, results), sweep.on_test(t["name"])) for t in trials), most_bytes)
    if not data["total"]:
        return Section("documents", "Documents", "No test question names its document.")
    names = [trial["name"] for trial in trials]
    data["left"] = names.index(results["baseline"]) if results["baseline"] else len(names) - 1
    data["right"] = next(iter([n for n, name in enumerate(names) if name == results["best"] != results["baseline"]]), 0)
    if data["left"] == data["right"]:
        data["right"] = min(1, len(names) - 1)
    shown, total = len(data["documents"]), data["total"]
    some = (
        f"All {total:,}"
        if shown == total
        else f"To keep this file small, a random sample of {shown:,} of the {total:,}"
    )
    return Section("documents", "Documents", f"{some} test documents, as the corpus stores them.", viewer=data)
