"""The leaderboard by position, from the contents of `results.json`."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.table import Table

from raybias.reporting.reader_tables import show_reader_tables
from raybias.reporting.tables import empty_table, interval, number
from raybias.reporting.terminal import Terminal, printable
from raybias.scoring.by_position import Scores, rows_of

Results = Mapping[str, Any]
TrialEntry = Mapping[str, Any]

IN_THE_NAME = ("recipe.dar", "recipe.shuffle", "recipe.dropout", "reader.method", "reader.context", "reader.force")


def baseline_name(results: Results) -> str:
    return "biased" if results.get("task") == "reader" else "AR"


def ranked(results: Results) -> list[TrialEntry]:
    """The scored trials, best on val first."""
    scored = [trial for trial in results["trials"] if trial["val"]]
    return sorted(scored, key=lambda trial: (trial["status"] != "finished", -trial["val"][results["objective"]]))


def distinguishing(trial: TrialEntry, results: Results) -> list[str]:
    """The settings that set a trial apart from the sweep's first, which is the baseline."""
    first = results["trials"][0]["settings"]
    return [
        f"{key.split('.')[-1]}={value}"
        for key, value in trial["settings"].items()
        if key not in IN_THE_NAME and not _is_derived(key, trial)
        if key not in first or first[key] != value
        if not key.startswith("reader.") or len({t["settings"].get(key, value) for t in results["trials"]}) > 1
    ]


def _is_derived(key: str, trial: TrialEntry) -> bool:
    return key == "training.steps" and bool(trial["settings"].get("reader.epochs"))


def show_leaderboard(terminal: Terminal, results: Results) -> None:
    trials = ranked(results)
    if trials:
        # A synthetic answer is one word, so there F1 repeats EM.
        with_f1 = not results["corpus"]["synthetic"] or results["objective"].startswith("f1")
        for metric in ("em", "f1") if with_f1 else ("em",):
            terminal.say(f"\nTest {metric.upper()} by answer position, ranked by val {results['objective']}", "bold")
            terminal.show(_table(results, trials, metric))
        terminal.say("Gain is in the mean, paired by question. Its 95% interval resamples documents, on one seed.")
        if others := _varied_beside_recipes(trials):
            terminal.say(f"Trials also differ in {', '.join(others)}, so a gain may not be the recipe's.")
        if results.get("task") == "reader":
            scored = [trial for trial in results["trials"] if trial["val"]]
            show_reader_tables(terminal, [(" ".join([t["name"], *distinguishing(t, results)]), t) for t in scored])
        _show_origins(terminal, [trial for trial in trials if trial["name"] in (results["best"], results["baseline"])])
    for trial in results["trials"]:
        if trial["status"] == "failed":
            terminal.say(f"{trial['name']} failed: {trial['error']}", "red")
    if results["best"]:
        terminal.say()
        for line in _verdict(results, trials):
            terminal.say(line, "bold")


def leaderboard_rows(results: Results) -> list[dict[str, Any]]:
    """The leaderboard as data, with the failed trials last."""
    scored, rows = ranked(results), []
    positions = [row["position"] for row in scored[0]["test"]["by_position"]] if scored else []
    for trial in [*scored, *(trial for trial in results["trials"] if not trial["val"])]:
        val, test, gain = (trial[part] or {} for part in ("val", "test", "test_gain"))
        by_position = {row["position"]: row["em"] for row in test.get("by_position", ())}
        figures = {f"val {results['objective']}": val.get(results["objective"])}
        figures |= {f"test EM at {position}": by_position.get(position) for position in positions}
        figures |= {f"test {name}": test.get(name) for name in ("em_mean", "em_gap", "f1_mean")}
        over = f"gain over {baseline_name(results)}"
        figures |= {f"{over}{end.replace('_', ', ')}": gain.get(f"em_mean{end}") for end in ("", "_low", "_high")}
        rows.append(
            {"trial": trial["name"], "settings": ", ".join(distinguishing(trial, results))}
            | {name: None if value is None else round(value, 1) for name, value in figures.items()}
            | {"status": trial["status"], "error": trial["error"]}
        )
    return rows


def show_pooled(terminal: Terminal, rows: Mapping[str, Scores]) -> None:
    first = next(iter(rows.values()))
    terminal.say(f"Test EM by answer position, as the mean over {first['seeds']} seed(s)", "bold")
    table = empty_table([*(row["position"] for row in first["by_position"]), "mean [95%]", "gap [95%]"])
    for name, scores in rows.items():
        by_position = [number(row["em"]) for row in scores["by_position"]]
        table.add_row(name, *by_position, interval(scores, "em_mean"), interval(scores, "em_gap"))
    terminal.show(table)


def _table(results: Results, trials: Sequence[TrialEntry], metric: str) -> Table:
    counted = rows_of(trials[0]["test"])
    table = empty_table(
        ["val", *(row["position"] for row in counted), "mean", "gap", f"gain over {baseline_name(results)}"]
    )
    for trial in trials:
        test, gain = trial["test"], trial["test_gain"]
        stopped = [f"stopped at step {trial['steps']}"] if trial["status"] == "stopped" else []
        table.add_row(
            printable("\n  ".join([trial["name"], *distinguishing(trial, results), *stopped])),
            number(trial["val"][results["objective"]]),
            *(f"{row[metric]:.0f}" for row in rows_of(test)),
            number(test[f"{metric}_mean"]),
            number(test[f"{metric}_gap"]),
            interval(gain, f"{metric}_mean", "+") if gain else "baseline" * (trial["name"] == results["baseline"]),
            style="bold" if trial["name"] == results["best"] else None,
        )
    table.add_row("test questions", "", *(str(row["n"]) for row in counted), style="dim")
    return table


def _show_origins(terminal: Terminal, trials: Sequence[TrialEntry]) -> None:
    for name, heading in {"located_by": "how the answer was located", "generator": "what wrote the question"}.items():
        if trials and name in trials[0]["test_by"]:
            groups = [row["position"] for row in trials[0]["test"]["by_position"]]
            table = empty_table(["questions", *groups, "overall [95%]"])
            for trial in trials:
                for kind, scores in trial["test_by"][name].items():
                    ems = {row["position"]: f"{row['em']:.0f}" for row in scores["by_position"]}
                    cells = [str(scores["n"]), *(ems.get(group, "-") for group in groups)]
                    table.add_row(printable(f"{trial['name']}, {kind}"), *cells, interval(scores, "em_overall"))
            terminal.say(f"\nTest EM by {heading}", "bold")
            terminal.show(table)


def _varied_beside_recipes(trials: Sequence[TrialEntry]) -> list[str]:
    return [
        key
        for key, value in trials[0]["settings"].items()
        if not (key.startswith("recipe.") or key == "reader.method" or _is_derived(key, trials[0]))
        and any(trial["settings"].get(key, value) != value for trial in trials)
    ]


def _verdict(results: Results, trials: Sequence[TrialEntry]) -> list[str]:
    objective = results["objective"]
    best = next(trial for trial in trials if trial["name"] == results["best"])
    settings = ", ".join(distinguishing(best, results))
    lines = [f"Best on val: {best['name']}" + (f" ({settings})" if settings else "")]
    if any(
        trial["recipe"].startswith("questions_only") and trial["val"][objective] >= best["val"][objective]
        for trial in trials
    ):
        lines.append("On val, no recipe beats training on the questions alone.")
    elif tied := [t["name"] for t in trials if t is not best and t["val"][objective] == best["val"][objective]]:
        lines.append(f"It ties on val with {tied[0]}.")
    return lines
