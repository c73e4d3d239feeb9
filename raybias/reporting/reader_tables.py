"""Scores as Tran and Kretchmar 2023 lay them out: first-sentence questions beside all the later ones."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from raybias.reporting.tables import empty_table, interval, number
from raybias.reporting.terminal import Terminal, printable
from raybias.scoring.by_position import METRICS, Scores, rows_of

Row = tuple[str, Mapping[str, Any]]  # a label, and a trial's entry in `results.json`


def show_scores(terminal: Terminal, scores: Scores, as_json: bool) -> None:
    """Of one system."""
    if as_json:
        terminal.say(json.dumps(scores))
        return
    table = empty_table(["questions", "EM [95%]", "F1 [95%]"])
    rows = rows_of(scores)
    for row in rows:
        table.add_row(_place(row), f"{row['n']:,}", *(interval(row, metric) for metric in METRICS))
    table.add_section()
    first = sum(row["n"] for row in rows if row["position"] == "1")
    later = sum(row["n"] for row in scores["by_position"]) - first
    for label, name, count in (("first (biased)", "first", first), ("later (anti-biased)", "later", later)):
        table.add_row(label, f"{count:,}", *(interval(scores, f"{metric}_{name}") for metric in METRICS))
    table.add_row("all", f"{scores['n']:,}", *(interval(scores, f"{metric}_overall") for metric in METRICS))
    terminal.show(table)
    terminal.say(f"\nEM {scores['em_overall']:.4f}, F1 {scores['f1_overall']:.4f}. Intervals resample documents.")
    if outcomes := scores.get("outcomes"):
        terminal.say("Answers: " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))


def show_verdicts(terminal: Terminal, shares: Mapping[str, Any]) -> None:
    """Of a model that judged one system."""
    others = ("partly", "wrong", "unreadable")
    table = empty_table(["questions", "correct [95%]", *others])
    for row in [*shares["by_position"], {"position": "all", **shares}]:
        table.add_row(_place(row), f"{row['n']:,}", interval(row, "correct"), *(number(row[name]) for name in others))
    terminal.show(table)
    terminal.say("\nModel-labelled, in percent of the questions. Unreadable: the judge's reply held no verdict.")


def _place(row: Mapping[str, Any]) -> str:
    return row["position"] if row["position"].isalpha() else f"sentence {row['position']}"


def show_reader_tables(terminal: Terminal, trials: Sequence[Row]) -> None:
    _show_columns(terminal, "First and later sentences on test (the paper's table 3)", trials)
    if forced := [(label, trial["forced"]) for label, trial in trials if trial["forced"]]:
        _show_columns(terminal, "The same, forced to answer (table 5)", forced)
    terminal.say("Recovered: the share of the later F1 between the biased and normal readers with the same settings.")
    outcomes = list(dict.fromkeys(outcome for _, trial in trials for outcome in trial["test"]["outcomes"]))
    table = empty_table(outcomes)
    for label, trial in trials:
        shares = (100 * trial["test"]["outcomes"].get(outcome, 0) / trial["test"]["n"] for outcome in outcomes)
        table.add_row(printable(label), *map(number, shares))
    terminal.say("\nHow test answers went, in percent", "bold")
    terminal.show(table)


def _show_columns(terminal: Terminal, heading: str, trials: Sequence[Row]) -> None:
    names = [(metric, part) for part in ("first", "later") for metric in METRICS]
    table = empty_table([*(f"{part} {metric.upper()}" for metric, part in names), "recovered %", "first F1 - normal"])
    for label, trial in trials:
        recovered, against = trial["test_recovered"], trial["test_against_normal"]
        table.add_row(
            printable(label),
            *(interval(trial["test"], f"{metric}_{part}") for metric, part in names),
            "{value:.0f} [{low:.0f}, {high:.0f}]".format(**recovered)
            if recovered and recovered["low"] is not None
            else "",
            interval(against, "f1_first", "+") if against else "",
        )
    terminal.say(f"\n{heading}", "bold")
    terminal.show(table)
