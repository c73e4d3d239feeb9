"""Prints scores to the terminal: a sweep's leaderboard, pooled sweeps, and one system's scores."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from raybias.reporting.leaderboard import (
    first_and_later,
    for_reading,
    leaderboard,
    position_columns,
    recitations,
    standings,
)
from raybias.reporting.table import Interval, Row, Table, interval_of
from raybias.reporting.terminal import Terminal
from raybias.reporting.verdict import RECOVERED, cautions, disagreement
from raybias.results.records import Standing, SweepResult
from raybias.scoring.by_position import Scores
from raybias.scoring.predictions import OFFICIAL, rule_of

_ORIGINS = {"located_by": "how the answer was located", "generator": "what wrote the question"}


def show_leaderboard(terminal: Terminal, results: SweepResult) -> None:
    if results.ranked:
        _show_trials(terminal, results)
        _show_readers(terminal, results)
        _show_origins(terminal, results)
        _show_recitations(terminal, {t.name: t.test for t in results.ranked if t.test}, results.metric)
    if results.finalists:
        show_standings(terminal, results, results.finalists, "Finalists")
    for trial in results.trials:
        if trial.status == "failed":
            terminal.say(f"{trial.name} failed: {trial.error}", "red")
    if results.best:
        terminal.say(f"\nBest on val: {results.label(results.trial(results.best))}", "bold")
    for line in cautions(results):
        terminal.say(line, "bold")


def show_standings(terminal: Terminal, results: SweepResult, rows: Sequence[Standing], what: str) -> None:
    heading = f"{what}: test {results.metric.upper()} by answer position, as the mean over {rows[0].test.seeds} seed(s)"
    _show(terminal, heading, standings(results, rows, narrow=True))
    _show_recitations(terminal, {row.name: row.test for row in rows}, results.metric)


def show_scores(terminal: Terminal, scores: Scores, as_json: bool, rule: Sequence[str] = OFFICIAL) -> None:
    if as_json:
        terminal.say(json.dumps(scores.as_json()))
        return
    terminal.show(scores_table(scores, rule).for_terminal())
    overall = ", ".join(f"{metric.upper()} {getattr(scores, f'{metric}_overall'):.4f}" for metric in rule)
    terminal.say(f"\n{overall}. Brackets are 95% intervals over documents.")
    if scores.disagreements:
        terminal.say(disagreement(scores))
    if scores.outcomes:
        terminal.say("Answers: " + ", ".join(f"{count:,} {outcome}" for outcome, count in scores.outcomes.items()))
    _show_recitations(terminal, {"this model": scores}, rule[1])


def scores_table(scores: Scores, rule: Sequence[str]) -> Table:
    """One system's scores at each position, and their summaries."""
    first = sum(row.n for row in scores.by_position if row.position == "1")
    summaries = {
        "first": ("first (biased)", first),
        "later": ("later (anti-biased)", sum(row.n for row in scores.by_position) - first),
        "mean": ("mean over positions", None),
        "overall": ("all", scores.n),
    }
    rows = [[_place(row.position), row.n, *(interval_of(row, metric) for metric in rule)] for row in scores.rows]
    rows += [[*start, *(interval_of(scores, f"{m}_{name}") for m in rule)] for name, start in summaries.items()]
    return Table(["position", "questions", *map(str.upper, rule)], rows)


def show_verdicts(terminal: Terminal, shares: Mapping[str, Any]) -> None:
    """Prints how a model judged one system's answers."""
    others = ("partly", "wrong", "unreadable")
    rows = [
        [_place(row["position"]), row["n"], Interval(row["correct"], row["correct_low"], row["correct_high"])]
        + [row[name] for name in others]
        for row in [*shares["by_position"], {"position": "all", **shares}]
    ]
    terminal.show(Table(["position", "questions", "correct [95%]", *others], rows).for_terminal())
    terminal.say("\nModel-labelled, in percent of the questions. Unreadable: the judge's reply held no verdict.")


def _show_trials(terminal: Terminal, results: SweepResult) -> None:
    rows, metric = leaderboard(results)[: len(results.ranked) + bool(results.retrieval)], results.metric
    # The objective's own interval is left to the report, so that the table fits a window.
    shown = [row | {"test": row[f"test_{results.objective}"]} for row in rows]
    counts = [{f"test_{metric}_at_{row.position}": row.n for row in t.test.rows} for t in results.ranked if t.test]
    if all(own == counts[0] for own in counts):
        shown.append({"name": "test questions", **counts[0]})
    heading = f"Test {metric.upper()} by answer position, ranked by val {results.objective}"
    _show(terminal, heading, for_reading(results, shown, narrow=True))
    if any(trial.test_gain for trial in results.ranked):
        terminal.say(
            "A gain is paired by question, over the baseline that differs in the recipe alone. "
            "Its 95% interval resamples documents, on one seed."
        )
    if not results.corpus["synthetic"]:  # a synthetic answer is one word, so there F1 repeats EM
        (other,) = set(rule_of(metric)) - {metric}
        headings = position_columns(rows, other) | {f"test_{other}_{name}": name for name in ("gap", "mean")}
        _show(terminal, f"Test {other.upper()} by answer position", Table.of(rows, {"name": "trial"} | headings))


def _show_readers(terminal: Terminal, results: SweepResult) -> None:
    if table := first_and_later(results):
        _show(terminal, "First and later sentences on test (the paper's table 3, and table 5 where forced)", table)
        terminal.say(RECOVERED)
        tests = {results.label(trial): trial.test for trial in results.ranked if trial.test}
        names = list(dict.fromkeys(name for test in tests.values() for name in test.outcomes))
        rows: list[Row] = [
            {"reader": label, **{name: 100 * test.outcomes.get(name, 0) / test.n for name in names}}
            for label, test in tests.items()
        ]
        _show(terminal, "How test answers went, in percent", Table.of(rows))


def _show_recitations(terminal: Terminal, scores: Mapping[str, Scores], metric: str) -> None:
    if table := recitations(scores, metric):
        _show(terminal, "Recitation of the answer's sentence, by its position", table)


def _show_origins(terminal: Terminal, results: SweepResult) -> None:
    metric = results.metric
    for origin, heading in _ORIGINS.items():
        rows: list[Row] = [
            Row(name=f"{trial.name}, {kind}", n=scores.n, overall=interval_of(scores, f"{metric}_overall"))
            | {f"test_{metric}_at_{row.position}": getattr(row, metric) for row in scores.by_position}
            for trial in results.ranked
            if trial.name in (results.best, results.baseline) and trial.test_by
            for kind, scores in trial.test_by.get(origin, {}).items()
        ]
        if rows:
            headings = {"name": "trial", "n": "questions", **position_columns(rows, metric), "overall": "overall [95%]"}
            _show(terminal, f"Test {metric.upper()} by {heading}", Table.of(rows, headings))


def _show(terminal: Terminal, heading: str, table: Table) -> None:
    terminal.say(f"\n{heading}", "bold")
    terminal.show(table.for_terminal())


def _place(position: str) -> str:
    return position if position.isalpha() else f"sentence {position}"
