"""Tables of scores that are means over several sweeps' seeds."""

from collections.abc import Mapping
from typing import Any

from raybias.reporting.leaderboard import QUIZZED, cells_by_position, positions_of
from raybias.reporting.tables import empty_table, interval, number
from raybias.reporting.terminal import Terminal, printable

UNMATCHED = "There is no gain, as plain training has not run under each winner's other settings; see --resume."


def show_pooled(terminal: Terminal, rows: Mapping[str, Any]) -> None:
    first = next(iter(rows.values()))
    terminal.say(f"Test EM by answer position, as the mean over {first['seeds']} seed(s)", "bold")
    table = empty_table([*(row["position"] for row in first["by_position"]), "mean [95%]", "gap [95%]"])
    for name, scores in filter(lambda row: row[1], rows.items()):
        by_position = [number(row["em"]) for row in scores["by_position"]]
        table.add_row(name, *by_position, interval(scores, "em_mean"), interval(scores, "em_gap"))
    terminal.show(table)
    if not rows["gain"]:
        terminal.say(UNMATCHED)


def show_each(terminal: Terminal, pooled: Mapping[str, Any]) -> None:
    objective, rows = pooled["objective"], pooled["rows"]
    metric, first = objective[:2], rows[0]["test"]
    gained = f"{metric}_mean" if objective.endswith("_worst") else objective  # the worst group has no paired gain
    summary = empty_table(["val", f"{objective} [95%]", "gap", f"gain in {gained} [95%]", "tokens", "seconds"])
    groups = positions_of([row["test"] for row in rows])
    positions = empty_table(groups)
    for row in rows:
        remarks = ["ranked apart"] * row["ranked_apart"]
        name, test = printable("\n  ".join([row["name"], *row["settings"], *remarks])), row["test"]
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
    over = list(dict.fromkeys(row["baseline"] for row in rows if row["baseline"]))
    each = ", whichever differs in the recipe alone" * (len(over) > 1)
    terminal.say(f"Gains are over {' or '.join(over)}{each}, paired by question.")
    if any(row["ranked_apart"] for row in rows):
        terminal.say(QUIZZED)
    terminal.say(f"\nTest {metric.upper()} by answer position", "bold")
    terminal.show(positions)
    if pooled["left_out"]:
        names = printable(", ".join(pooled["left_out"]))
        terminal.say(f"Left out, as they did not finish on every sweep's seed: {names}")
