"""Tables of scores that are means over several sweeps' seeds."""

from collections.abc import Mapping
from typing import Any

from raybias.reporting.leaderboard import QUIZZED
from raybias.reporting.tables import empty_table, interval, number
from raybias.reporting.terminal import Terminal, printable
from raybias.scoring.by_position import Scores


def show_pooled(terminal: Terminal, rows: Mapping[str, Scores]) -> None:
    first = next(iter(rows.values()))
    terminal.say(f"Test EM by answer position, as the mean over {first['seeds']} seed(s)", "bold")
    table = empty_table([*(row["position"] for row in first["by_position"]), "mean [95%]", "gap [95%]"])
    for name, scores in rows.items():
        by_position = [number(row["em"]) for row in scores["by_position"]]
        table.add_row(name, *by_position, interval(scores, "em_mean"), interval(scores, "em_gap"))
    terminal.show(table)


def show_each(terminal: Terminal, pooled: Mapping[str, Any]) -> None:
    objective, rows = pooled["objective"], pooled["rows"]
    metric, first = objective[:2], rows[0]["test"]
    gained = f"{metric}_mean" if objective.endswith("_worst") else objective  # the worst group has no paired gain
    summary = empty_table(["val", f"{objective} [95%]", "gap", f"gain in {gained} [95%]", "tokens", "seconds"])
    positions = empty_table([group["position"] for group in first["by_position"]])
    for row in rows:
        name, test = printable("\n  ".join([row["name"], *row["settings"]])), row["test"]
        summary.add_row(
            name,
            number(row["val"]),
            interval(test, objective),
            number(test[f"{metric}_gap"]),
            interval(row["test_gain"], gained, "+") if row["test_gain"] else "",
            f"{row['tokens']:,.0f}",
            f"{row['seconds']:,.0f}",
        )
        positions.add_row(printable(row["name"]), *(f"{group[metric]:.0f}" for group in test["by_position"]))
    terminal.say(f"Test scores as the mean over {first['seeds']} seed(s), ranked on val", "bold")
    terminal.show(summary)
    terminal.say(f"Gains are over {pooled['against']}, paired by question.")
    if any("quiz" in row["recipe"].split("+") for row in rows):
        terminal.say(QUIZZED)
    terminal.say(f"\nTest {metric.upper()} by answer position", "bold")
    terminal.show(positions)
    if pooled["left_out"]:
        terminal.say(f"{pooled['left_out']:,} trial(s) are left out, which did not finish in every sweep.")
