"""Tables of scores that are means over several sweeps' seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

from raybias.reporting.leaderboard import QUIZZED, TrialEntry, cells_by_position, positions_of, quiz_caution
from raybias.reporting.tables import empty_table, interval, number
from raybias.reporting.terminal import Terminal, printable
from raybias.scoring.by_position import Scores


def show_pooled(terminal: Terminal, rows: Mapping[str, Scores], winners: Sequence[TrialEntry]) -> None:
    first = next(iter(rows.values()))
    terminal.say(f"Test EM by answer position, as the mean over {first['seeds']} seed(s)", "bold")
    table = empty_table([*(row["position"] for row in first["by_position"]), "mean [95%]", "gap [95%]"])
    for name, scores in rows.items():
        by_position = [number(row["em"]) for row in scores["by_position"]]
        table.add_row(name, *by_position, interval(scores, "em_mean"), interval(scores, "em_gap"))
    terminal.show(table)
    for line in quiz_caution(winners):
        terminal.say(line)


def show_each(terminal: Terminal, pooled: Mapping[str, Any]) -> None:
    objective, rows = pooled["objective"], pooled["rows"]
    metric, first = objective[:2], rows[0]["test"]
    gained = f"{metric}_mean" if objective.endswith("_worst") else objective  # the worst group has no paired gain
    summary = empty_table(["val", f"{objective} [95%]", "gap", f"gain in {gained} [95%]", "tokens", "seconds"])
    groups = positions_of([row["test"] for row in rows])
    positions = empty_table(groups)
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
        positions.add_row(printable(row["name"]), *cells_by_position(test, metric, groups))
    terminal.say(f"Test scores as the mean over {first['seeds']} seed(s), ranked on val", "bold")
    terminal.show(summary)
    terminal.say(f"Gains are over {pooled['against']}, paired by question.")
    if any("quiz" in row["recipe"].split("+") for row in rows):
        terminal.say(QUIZZED)
    terminal.say(f"\nTest {metric.upper()} by answer position", "bold")
    terminal.show(positions)
    if pooled["left_out"]:
        names = printable(", ".join(pooled["left_out"]))
        terminal.say(f"Left out, as they did not finish on every sweep's seed: {names}")
