"""The leaderboard by position, from the contents of `results.json`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.table import Table

from raybias.reporting.reader_tables import show_reader_tables
from raybias.reporting.tables import empty_table, interval, number
from raybias.reporting.terminal import Terminal, printable
from raybias.scoring.by_position import Scores, rows_of

Results = Mapping[str, Any]
TrialEntry = Mapping[str, Any]

IN_THE_NAME = (
    *(f"recipe.{key}" for key in ("dar", "shuffle", "dropout", "standalone", "rewrite", "paraphrases", "balance")),
    *("recipe.quiz", "recipe.order", "recipe.control", "reader.method", "reader.context", "reader.force"),
)
_ALWAYS_SHOWN = ("recipe.noise_ratio", "recipe.dropout_rate")
_EQUAL_COST = 1.1  # times the baseline's tokens
QUIZZED = "A quiz trains on questions about val and test documents, so it is ranked apart; publish its score apart too."


def baseline_name(results: Results) -> str:
    return "biased" if results.get("task") == "reader" else "AR"


def ranked(results: Results) -> list[TrialEntry]:
    """The scored trials of the search, best on val first. Those ranked apart come last."""
    scored = [trial for trial in results["trials"] if trial["val"] and not trial.get("rerun_of")]
    return sorted(scored, key=lambda t: (t["ranked_apart"], t["status"] != "finished", -t["val"][results["objective"]]))


def recipes_of(results: Results) -> list[TrialEntry]:
    """The finished trials that could be recommended."""
    yardsticks = ("questions_only", "normal", "untrained", "open_book")
    finished = [trial for trial in ranked(results) if trial["status"] == "finished" and not trial["ranked_apart"]]
    return [trial for trial in finished if not trial["recipe"].startswith(yardsticks)]


def distinguishing(trial: TrialEntry, results: Results) -> list[str]:
    """The settings that set a trial apart from the sweep's first, which is the baseline."""
    first = results["trials"][0]["settings"]
    own_arguments = (trial["settings"].get("recipe.custom") or "").partition("(")[2].removesuffix(")")
    return [own_arguments] * bool(own_arguments) + [
        f"{key.split('.')[-1]}={value}"
        for key, value in trial["settings"].items()
        if key not in (*IN_THE_NAME, "recipe.custom") and not is_derived(key, trial)
        if key not in first or first[key] != value
        if key in _ALWAYS_SHOWN or any(t["settings"].get(key, value) != value for t in results["trials"])
    ]


def label(trial: TrialEntry, results: Results) -> str:
    settings = ", ".join(distinguishing(trial, results))
    return trial["name"] + (f" ({settings})" if settings else "")


def entry_named(results: Results, name: str) -> TrialEntry:
    return next(trial for trial in results["trials"] if trial["name"] == name)


def is_derived(key: str, trial: TrialEntry) -> bool:
    budgets = ("reader.epochs", "training.tokens", "training.passes")
    return key == "training.steps" and any(map(trial["settings"].get, budgets))


def quiz_caution(trials: Iterable[TrialEntry]) -> list[str]:
    return [QUIZZED] * any(trial["settings"].get("recipe.quiz") for trial in trials)


def cautions(results: Results) -> list[str]:
    """What a reader of the ranking must know before acting on it."""
    objective, trials, best = results["objective"], ranked(results), entry_named(results, results["best"])
    lines = []
    plain_runs = [trial for trial in trials if trial["baseline"] == trial["name"]]
    if plain_runs and not results["baseline"]:
        lines.append(f"It has no gain, as {baseline_name(results)} has not run under its other settings; see --resume.")
    elif plain_runs and plain_runs[0]["name"] != results["baseline"]:
        lines.append(f"Its baseline is {results['baseline']}, but {label(plain_runs[0], results)} does better on val.")
    if results["baseline"] and results.get("task") != "reader":
        plain = entry_named(results, results["baseline"])["tokens"]
        if plain and best["tokens"] > _EQUAL_COST * plain:
            lines.append(
                f"It read {best['tokens'] / plain - 1:.0%} more tokens than AR; training.tokens evens that out."
            )
    lines += quiz_caution(trials)
    counted = {None, *(finalist["name"] for finalist in results.get("finalists", ()))}
    if dropped := sorted({trial.get("rerun_of") for trial in results["trials"]} - counted):
        lines.append(f"A rerun of {', '.join(dropped)} failed, so it is not among the finalists; --resume tries again.")
    others = [trial for trial in trials if trial is not best and not trial["ranked_apart"]]
    level = [trial for trial in others if trial["val"][objective] >= best["val"][objective]]
    tied = [trial["name"] for trial in level if trial["val"][objective] == best["val"][objective]]
    if any(trial["recipe"].startswith("questions_only") for trial in level):
        beaten = "it does not beat" if results.get("finalists") else "no recipe beats"
        lines.append(f"On val, {beaten} training on the questions alone.")
    elif tied and not results.get("finalists"):
        lines.append(f"It ties on val with {tied[0]}.")
    return lines


def show_leaderboard(terminal: Terminal, results: Results) -> None:
    trials = ranked(results)
    if trials:
        # A synthetic answer is one word, so there F1 repeats EM.
        with_f1 = not results["corpus"]["synthetic"] or results["objective"].startswith("f1")
        for metric in ("em", "f1") if with_f1 else ("em",):
            terminal.say(f"\nTest {metric.upper()} by answer position, ranked by val {results['objective']}", "bold")
            terminal.show(_table(results, trials, metric))
        if any(trial["test_gain"] for trial in trials):
            terminal.say(
                "Gain is in the mean, paired by question, over the baseline that differs in the recipe alone. "
                "Its 95% interval resamples documents, on one seed."
            )
        if results.get("task") == "reader":
            scored = [trial for trial in results["trials"] if trial in trials]
            show_reader_tables(terminal, [(" ".join([t["name"], *distinguishing(t, results)]), t) for t in scored])
        _show_origins(terminal, [trial for trial in trials if trial["name"] in (results["best"], results["baseline"])])
        _show_finalists(terminal, results)
    for trial in results["trials"]:
        if trial["status"] == "failed":
            terminal.say(f"{trial['name']} failed: {trial['error']}", "red")
    if results["best"]:
        best = entry_named(results, results["best"])
        terminal.say(f"\nBest on val: {label(best, results)}", "bold")
        for line in cautions(results):
            terminal.say(line, "bold")
        if forgotten := forgetting(best):
            terminal.say(forgotten)
    elif results["best_apart"]:
        terminal.say(f"\n{QUIZZED}", "bold")


def forgetting(trial: TrialEntry) -> str | None:
    if not (found := trial.get("unrelated_perplexity")):
        return None
    before, after = (
        "too high to count" if found[when] is None else f"{found[when]:,.1f}" for when in ("before", "after")
    )
    return f"Its perplexity on unrelated text was {before} before training, and is {after} after."


def positions_of(scores: Sequence[Scores]) -> list[str]:
    """Every row that any of these has, in order. Trials that swap sentences may differ in them."""
    names = dict.fromkeys(row["position"] for one in scores for row in rows_of(one))
    return sorted(names, key=lambda name: math.inf if name.isalpha() else int(name.rstrip("+")))


def leaderboard_rows(results: Results) -> list[dict[str, Any]]:
    """The leaderboard as data, with reruns and failed trials last."""
    scored, rows = ranked(results), []
    positions = [row["position"] for row in scored[0]["test"]["by_position"]] if scored else []
    for trial in [*scored, *(trial for trial in results["trials"] if trial not in scored)]:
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
            | {"tokens": trial["tokens"], "seconds": round(trial["seconds"]["total"])}
            | {"baseline": trial["baseline"], "ranked apart": trial["ranked_apart"]}
            | {"status": trial["status"], "error": trial["error"]}
        )
    return rows


def _table(results: Results, trials: Sequence[TrialEntry], metric: str) -> Table:
    positions = positions_of([trial["test"] for trial in trials])
    table = empty_table(["val", *positions, "mean", "gap", f"gain over {baseline_name(results)}", "tokens", "seconds"])
    for trial in trials:
        test, gain = trial["test"], trial["test_gain"]
        if trial is next((t for t in trials if t["ranked_apart"]), None):
            table.add_row("ranked apart:", style="dim")
        stopped = [f"stopped at step {trial['steps']}"] if trial["status"] == "stopped" else []
        table.add_row(
            printable("\n  ".join([trial["name"], *distinguishing(trial, results), *stopped])),
            number(trial["val"][results["objective"]]),
            *cells_by_position(test, metric, positions),
            number(test[f"{metric}_mean"]),
            number(test[f"{metric}_gap"]),
            interval(gain, f"{metric}_mean", "+") if gain else "baseline" * (trial["name"] == trial["baseline"]),
            f"{trial['tokens']:,}",
            f"{trial['seconds']['total']:,.0f}",
            style="bold" if trial["name"] == results["best"] else None,
        )
    counts = {tuple(cells_by_position(trial["test"], "n", positions)) for trial in trials}
    if len(counts) == 1:
        table.add_row("test questions", "", *counts.pop(), style="dim")
    return table


def cells_by_position(scores: Scores, name: str, positions: Sequence[str]) -> list[str]:
    cells = {row["position"]: f"{row[name]:.0f}" for row in rows_of(scores)}
    return [cells.get(position, "-") for position in positions]


def _show_finalists(terminal: Terminal, results: Results) -> None:
    if not (finalists := results.get("finalists")):
        return
    metric, positions = results["objective"][:2], positions_of([finalist["test"] for finalist in finalists])
    table = empty_table(["val", *positions, "mean [95%]", f"gain over {baseline_name(results)}"])
    for finalist in finalists:
        test, gain = finalist["test"], finalist["test_gain"]
        table.add_row(
            printable(finalist["name"]),
            number(finalist["val"]),
            *cells_by_position(test, metric, positions),
            interval(test, f"{metric}_mean"),
            interval(gain, f"{metric}_mean", "+") if gain else "baseline" * (finalist["name"] == results["baseline"]),
        )
    terminal.say(f"\nFinalists: test {metric.upper()} as the mean over {test['seeds']} fresh seeds", "bold")
    terminal.show(table)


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
