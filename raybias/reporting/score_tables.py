"""Prints scores to the terminal: a sweep's leaderboard, pooled sweeps, and one system's scores."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from raybias.reporting.leaderboard import (
    recitations,
    standings,
)
from raybias.reporting.report.page import Section
from raybias.reporting.sections import INTERVALS, score_sections
from raybias.reporting.table import Interval, Table, interval_of
from raybias.reporting.terminal import Terminal
from raybias.reporting.verdict import cautions, disagreement
from raybias.results.records import Standing, SweepResult
from raybias.scoring.by_position import Scores
from raybias.scoring.predictions import OFFICIAL


def show_leaderboard(terminal: Terminal, results: SweepResult) -> None:
    show_sections(terminal, score_sections(results, narrow=True) if results.ranked else ())
    for trial in results.trials:
        if trial.status == "failed":
            terminal.say(f"{trial.name} failed: {trial.error}", "red")
    if results.best:
        terminal.say(f"\nBest on val: {results.label(results.trial(results.best))}", "bold")
    for line in cautions(results):
        terminal.say(line, "bold")


def show_sections(terminal: Terminal, sections: Iterable[Section]) -> None:
    for section in sections:
        terminal.say(f"\n{section.heading}", "bold")
        if section.table:
            terminal.show(section.table.for_terminal())
        if section.note:
            terminal.say(section.note)


def show_standings(terminal: Terminal, results: SweepResult, rows: Sequence[Standing], what: str) -> None:
    heading = f"{what}: test {results.metric.upper()} by answer position, as the mean over seeds"
    _show(terminal, heading, standings(results, rows, narrow=True))
    terminal.say(INTERVALS)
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


def _show_recitations(terminal: Terminal, scores: Mapping[str, Scores], metric: str) -> None:
    if table := recitations(scores, metric):
        _show(terminal, "Recitation of the answer's sentence, by its position", table)


def _show(terminal: Terminal, heading: str, table: Table) -> None:
    terminal.say(f"\n{heading}", "bold")
    terminal.show(table.for_terminal())


def _place(position: str) -> str:
    return position if position.isalpha() else f"sentence {position}"
