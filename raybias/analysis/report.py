"""Gathers a report from the folders of finished sweeps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from raybias.analysis.effects import effect_bars, effects, effects_table
from raybias.analysis.learned_sentences import forgotten, missed, sentence_table
from raybias.analysis.pooling import pool_best
from raybias.analysis.sweep import Sweep
from raybias.errors import InputError
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.leaderboard import for_reading, leaderboard, standings
from raybias.reporting.plot import MOST_LINES, by_position, one_for_each_recipe, recipes_by_position
from raybias.reporting.report import charts
from raybias.reporting.report.page import Chapter, Report, Section
from raybias.reporting.report.viewer import viewer_data
from raybias.reporting.sections import ONE_SEED, SEEDS, score_sections
from raybias.reporting.verdict import UNMATCHED, cautions, compared, verdict
from raybias.scoring.predictions import rule_of

_VIEWER_BYTES = 15_000_000  # of a whole report's 20 MB


def report_on(sweeps: Sequence[Sweep]) -> Report:
    """Sweeps that differ only in their seed are pooled first. Any others stand side by side."""
    places = [sweep.out.resolve() for sweep in sweeps]
    if twice := [sweep.out for number, sweep in enumerate(sweeps) if places[number] in places[:number]]:
        raise InputError(f"{twice[0]}: is named twice")
    chapters = [_chapter(sweep, _VIEWER_BYTES // len(sweeps)) for sweep in sweeps]
    if len(sweeps) > 1:
        with suppress(InputError):  # they cannot be pooled
            chapters.insert(0, _pooled(sweeps))
    return Report(chapters)


def _pooled(sweeps: Sequence[Sweep]) -> Chapter:
    results, pooled = sweeps[0].results, pool_best(sweeps)
    winners = [sweep.results.trial(sweep.best) for sweep in sweeps]
    recipes = list(dict.fromkeys(winner.recipe for winner in winners))
    lead = f"Best on val is {recipes[0]} on every seed." if len(recipes) == 1 else f"Seeds choose {', '.join(recipes)}."
    subject = "It" if len(recipes) == 1 else "Each seed's best on val"
    gain = compared(results, subject, pooled.best.test_gain) if pooled.best.test_gain else UNMATCHED
    chart = by_position({row.name: row.test for row in pooled}, results.metric, baseline=pooled.baseline.name)
    table = standings(results, pooled)
    facts = [f"{s.manifest.name}: {s.results.label(winner)}" for s, winner in zip(sweeps, winners, strict=True)]
    section = Section("pooled", "By the answer's position", f"Means over the sweeps, with {SEEDS}.", chart, table)
    return Chapter(f"{len(sweeps)} sweeps that differ only in their seed", f"{lead} {gain}", [], facts, [section])


def _chapter(sweep: Sweep, viewer_bytes: int) -> Chapter:
    results = sweep.results
    models = dict.fromkeys(trial.settings["model"] for trial in results.trials)
    names = [name if sweep.manifest.model_revisions.get(name) else Path(name).name for name in models]
    facts = [f"Model: {', '.join(names)}", f"Corpus: {corpus_line(results.corpus)}", f"Machine: {results.machine}"]
    facts += [f"Note: {note}" for note in results.notes]
    if results.ranked:
        sections = [*_scores(sweep), *_sentences(sweep), *_search(sweep), _viewer(sweep, viewer_bytes)]
    else:
        sections = [
            Section("leaderboard", "Trials", "None was scored.", table=for_reading(results, leaderboard(results)))
        ]
    return Chapter(sweep.manifest.name, verdict(results), cautions(results), facts, sections)


def _scores(sweep: Sweep) -> Iterator[Section]:
    results = sweep.results
    for section in score_sections(results):
        if section.name == "finalists":
            lines = {finalist.name: finalist.test for finalist in results.finalists[:MOST_LINES]}
            section = replace(section, chart=by_position(lines, results.metric, baseline=results.baseline))
        elif section.name == "leaderboard":
            note = f"The best trial on val of each recipe, for at most {MOST_LINES} recipes. Bands are {ONE_SEED}."
            yield Section("by_position", "By the answer's position", note, recipes_by_position(results))
        yield section


def _sentences(sweep: Sweep) -> Iterator[Section]:
    if found := missed(sweep):
        note = "Asked a val question on each of these, the model did not recite it word for word."
        yield Section("missed", "Sentences that were not learned", note, table=sentence_table(found))
    if gone := forgotten(sweep):
        note = "The model that this one started from recited each of these, and this one does not."
        yield Section("forgotten", "Sentences that were forgotten", note, table=sentence_table(gone))


def _search(sweep: Sweep) -> Iterator[Section]:
    results, objective = sweep.results, sweep.results.objective
    if chart := charts.by_budget(results):
        note = "Each point is a trial of its own. Where a line still rises, its recipe's rank may yet change."
        yield Section("budget", "Score against budget", note, chart)
    if chart := charts.heat_map(results):
        heading = " against ".join(results.wording.heat_map.values()).capitalize()
        note = (
            f"The best val score in each cell, for the best {charts.MOST_PANELS} recipes at most. A blank cell was not "
            "tried. Two cells may also differ in settings that are no part of the recipe."
        )
        yield Section("heat_map", heading, note, chart)
    if found := effects(results):
        note = (
            "Each pair is two trials that differ in nothing else. Two settings share a row where the trials cannot "
            "separate them. A pair counts as higher or lower only if its two 95% intervals on val do not overlap. "
            "Those intervals leave out the chance in training, so confirm a small difference on more seeds."
        )
        chart = effect_bars(found, objective)
        yield Section("settings", "Which settings mattered", note, chart, effects_table(found))
    runs = {
        name: ({r.step: r.train["loss"] for r in sweep.folder(name).read_history()}, sweep.scored_trial(name).curve)
        for name in (trial.name for trial in one_for_each_recipe(results))
    }
    note = "Recipes train on different inputs, so their losses do not rank them. evaluation.every adds points on val."
    yield Section("learning", "Learning curves", note, charts.learning_curves(runs, objective, results.baseline))


def _viewer(sweep: Sweep, most_bytes: int) -> Section:
    results, trials = sweep.results, sweep.results.ranked
    if sweep.corpus is None:
        note = "The corpus of a --cluster sweep stays in its storage. The report there shows the documents."
        return Section("documents", "Documents", note)
    runs = ((results.label(trial), sweep.on_test(trial.name)) for trial in trials)
    data = viewer_data(sweep.corpus, runs, most_bytes, rule_of(results.objective))
    if not data["total"]:
        return Section("documents", "Documents", "No test question names its document.")
    names = [trial.name for trial in trials]
    data["left"] = names.index(results.baseline) if results.baseline else len(names) - 1
    data["right"] = names.index(results.best) if results.best and results.best != results.baseline else 0
    if data["left"] == data["right"]:
        data["right"] = min(1, len(names) - 1)
    shown, total = len(data["documents"]), data["total"]
    some = (
        f"All {total:,}"
        if shown == total
        else f"To keep this file small, a random sample of {shown:,} of the {total:,}"
    )
    return Section("documents", "Documents", f"{some} test documents, as the corpus stores them.", viewer=data)
