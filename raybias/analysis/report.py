"""Gathers a report from the folders of finished sweeps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from raybias.analysis.advice import explained, setting_in_prose, terms_of
from raybias.analysis.learned_sentences import forgotten, missed, sentence_table
from raybias.analysis.learning import history_of
from raybias.analysis.pooling import pool_best, pool_each
from raybias.analysis.sweep import Sweep
from raybias.errors import InputError
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.leaderboard import for_reading, leaderboard, standings
from raybias.reporting.plot import MOST_LINES, by_position, one_for_each_recipe, recipes_by_position
from raybias.reporting.report import charts
from raybias.reporting.report.page import Chapter, Report, Section
from raybias.reporting.report.viewer import viewer_data
from raybias.reporting.sections import INTERVALS, score_sections
from raybias.reporting.table import Interval, Table, wrapped
from raybias.reporting.verdict import UNMATCHED, cautions, compared, scored, too_early
from raybias.scoring.predictions import rule_of
from raybias.strict import typed

_ALWAYS = {
    "position": "The number of the sentence that holds the answer, in its document.",
    "val, test": "Two sets of questions that no model trained on. Val chooses a recipe, and test scores it.",
    "seed": "Decides all that is random in training. The same recipe scores differently on another seed.",
    "[low, high]": "A 95% interval: the true figure is very likely between the two.",
}
_MOST_EFFECTS = 12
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
    results, best, rows = sweeps[0].results, pool_best(sweeps).best, pool_each(sweeps).rows
    said = [f"Over all the sweeps, best on val is {results.label(results.trial(best.name))}."]
    if any(too_early(sweep.results) for sweep in sweeps):
        said.insert(0, "The recipes cannot be ranked yet, because they are still learning their training text.")
    said.append(scored(results, "It", best.test))
    if best.baseline != best.name:
        said.append(compared(results, "It", best.test_gain) if best.test_gain else UNMATCHED)
    shown = {row.name: row.test for row in rows[:MOST_LINES]}
    chart, table = by_position(shown, results.metric, baseline=best.baseline), standings(results, rows)
    note = f"Each configuration that every sweep ran, named as in the first. {INTERVALS}"
    verdict, *details = explained(said, terms_of(sweeps[0]))
    facts = [f"{sweep.manifest.name}: seed {sweep.manifest.settings['seed']}" for sweep in sweeps]
    section = Section("pooled", "By the answer's position", note, chart, table)
    title = f"{len(sweeps)} sweeps that differ only in their seed"
    return Chapter(title, verdict, [], facts, [section], [" ".join(details)], terms=_terms(sweeps[0]))


def _terms(sweep: Sweep) -> list[tuple[str, str]]:
    """Those that its tables use."""
    results, in_prose = sweep.results, sweep.settings().spec.results.in_prose
    parts = dict.fromkeys(part for trial in results.trials for part in trial.recipe.split("+"))
    used = [*parts, *map(str.upper, rule_of(results.metric)[: 2 - results.corpus["synthetic"]])]
    meanings = {term: terms_of(sweep).get(in_prose.get(term, term)) for term in used}
    known = [(f"{in_prose[term]}, {term}" if term in in_prose else term, own) for term, own in meanings.items() if own]
    return [*((term, f"{own[0].upper()}{own[1:].rstrip('.')}.") for term, own in known), *_ALWAYS.items()]


def _chapter(sweep: Sweep, viewer_bytes: int) -> Chapter:
    results, advice = sweep.results, sweep.advice
    models = dict.fromkeys(trial.settings["model"] for trial in results.trials)
    names = [name if sweep.manifest.model_revisions.get(name) else Path(name).name for name in models]
    seeds = ", ".join(map(str, sorted({trial.seed for trial in results.trials})))
    facts = [f"Began: {datetime.fromtimestamp(sweep.manifest.started, UTC):%Y-%m-%d %H:%M} UTC", f"Seeds: {seeds}"]
    facts += [f"Model: {', '.join(names)}", f"Corpus: {corpus_line(results.corpus)}", f"Machine: {results.machine}"]
    facts += [f"Note: {note}" for note in results.notes]
    if results.ranked:
        sections = [*_scores(sweep), *_effects(sweep), *_sentences(sweep), *_search(sweep), *_learning(sweep)]
        sections.append(_viewer(sweep, viewer_bytes))
    else:
        sections = [
            Section("leaderboard", "Trials", "None was scored.", table=for_reading(results, leaderboard(results)))
        ]
    verdict, *details = advice.paragraphs
    return Chapter(
        sweep.manifest.name, verdict, cautions(results), facts, sections, details, advice.commands, _terms(sweep)
    )


def _scores(sweep: Sweep) -> Iterator[Section]:
    results = sweep.results
    for section in score_sections(results):
        if section.name == "finalists":
            lines = {finalist.name: finalist.test for finalist in results.finalists[:MOST_LINES]}
            section = replace(section, chart=by_position(lines, results.metric, baseline=results.baseline))
        elif section.name == "leaderboard":
            note = f"The best trial on val of each recipe, for at most {MOST_LINES} recipes. Bands are 95% intervals."
            yield Section("by_position", "By the answer's position", note, recipes_by_position(results))
        yield section


def _effects(sweep: Sweep) -> Iterator[Section]:
    if not (found := sweep.findings):
        return
    results = sweep.results
    early = " The recipes are still learning, so this holds only at this budget." * too_early(results)
    note = (
        "From a model of all the val scores, with noise between seeds. An effect is what the setting adds in the "
        "trials that have it; for a number, it is between its best and worst value. The intervals allow for the "
        f"number of settings.{early}"
    )
    rows = [
        (e.setting, f"{typed(e.before)} to {typed(e.after)}", e.points, "yes" if e.is_clear else "no")
        for e in found.effects
    ]
    named = {f"{setting}\n{wrapped(change, 40)}": points for setting, change, points, _ in rows[:_MOST_EFFECTS]}
    table = Table(["setting", "change", "effect on val", "clear"], rows)
    yield Section("settings", "Which settings mattered", note, charts.effect_intervals(named, results.objective), table)
    for curve in found.curves:
        name = setting_in_prose(key := curve.factor.key, sweep.settings().spec.results.in_prose)
        look = name, f"val {results.objective} (%)", curve.factor.log
        chart = charts.rate_curve(curve.scores, curve.as_good, curve.tried, curve.without, look)
        note = (
            f"From the same model, with the other settings of {curve.beside.name}. The band is a 95% interval.{early}"
        )
        yield Section(f"curve-{key}", f"Score against {name}", note, chart)


def _sentences(sweep: Sweep) -> Iterator[Section]:
    if found := missed(sweep):
        note = "Asked a val question on each of these, the model did not recite it word for word."
        yield Section("missed", "Sentences that were not learned", note, table=sentence_table(found))
    if gone := forgotten(sweep):
        note = "The model that this one started from recited each of these, and this one does not."
        yield Section("forgotten", "Sentences that were forgotten", note, table=sentence_table(gone))


def _search(sweep: Sweep) -> Iterator[Section]:
    results = sweep.results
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


def _learning(sweep: Sweep) -> Iterator[Section]:
    results, histories = sweep.results, history_of(sweep)
    names = [trial.name for trial in one_for_each_recipe(results)]
    curves: dict[str, dict[str, dict[int, Interval | None]]] = {}
    for name in (name for name in names if len(histories[name]) > 1):
        for step, positions in histories[name].items():
            for position, figures in positions.items():
                curves.setdefault(name, {}).setdefault(position, {})[step] = figures[results.metric]
    if curves:
        note = "A band holds each seed's 95% interval over documents."
        chart = charts.learning_by_position(curves, results.metric)
        yield Section("learning_by_position", "Learning by the answer's position", note, chart)
    losses = {name: {r.step: r.train["loss"] for r in sweep.folder(name).read_history()} for name in names}
    note = "On the first seed. Recipes train on different inputs, so their losses do not rank them."
    note += " evaluation.every adds curves of the val scores." * (not curves)
    yield Section("learning", "Training loss", note, charts.loss_curves(losses, results.baseline))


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
    advised = sweep.advice.trial or results.best
    data["right"] = names.index(advised) if advised and advised != results.baseline else 0
    if data["left"] == data["right"]:
        data["right"] = min(1, len(names) - 1)
    first = " The answers are those of each row's first seed." * (len(results.trials) > len(trials))
    shown, total = len(data["documents"]), data["total"]
    some = (
        f"All {total:,}"
        if shown == total
        else f"To keep this file small, a random sample of {shown:,} of the {total:,}"
    )
    return Section("documents", "Documents", f"{some} test documents, as the corpus stores them.{first}", viewer=data)
