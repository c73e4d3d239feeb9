"""The report's tables, from the contents of `results.json`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low
from typing import Any

from raybias.reporting.leaderboard import (
    Results,
    baseline_name,
    distinguishing,
    entry_named,
    is_derived,
    label,
    positions_of,
    ranked,
    recipes_of,
)
from raybias.reporting.report.verdict import measure_key
from raybias.reporting.sheets import Cell, Interval, Sheet, interval_of
from raybias.scoring.by_position import METRICS, Scores, rows_of


@dataclass(frozen=True)
class Effect:
    """The mean val score of the trials on one side of a setting, minus that of the others that have it."""

    setting: str
    side: str
    trials: int
    others: int
    difference: float


def leaderboard(results: Results) -> Sheet:
    scored, objective = ranked(results), results["objective"]
    positions = positions_of([trial["test"] for trial in scored])
    rows: list[list[Cell]] = []
    for trial in [*scored, *(trial for trial in results["trials"] if not trial["val"])]:
        roles = [role for role in ("best", "baseline") if results[role] == trial["name"]]
        roles += ["ranked apart"] * trial["ranked_apart"]
        ending = {"stopped": f"stopped at step {trial['steps']}", "failed": f"failed: {trial['error']}"}
        remarks = ", ".join([*roles, *filter(None, [ending.get(trial["status"])])])
        perplexity = trial.get("unrelated_perplexity") or {}
        rows.append(
            [
                *(trial["name"], ", ".join(distinguishing(trial, results)), remarks),
                (trial["val"] or {}).get(objective),
                *_scores(results, trial["test"], trial["test_gain"], positions),
                *(trial["tokens"], round(trial["seconds"]["total"]), perplexity.get("before"), perplexity.get("after")),
            ]
        )
    costs = ["tokens", "seconds", "unrelated perplexity before", "unrelated perplexity after"]
    columns = ["trial", "settings", "remarks", f"val {objective}", *_score_columns(results, positions), *costs]
    return Sheet(columns, rows).without_empty_columns()


def finalists(results: Results) -> Sheet:
    positions = positions_of([row["test"] for row in results["finalists"]])
    rows: list[list[Cell]] = [
        [
            *(label(entry_named(results, row["name"]), results), row["test"]["seeds"], row["val"]),
            *_scores(results, row["test"], row["test_gain"], positions),
        ]
        for row in results["finalists"]
    ]
    columns = ["recipe of", "seeds", f"val {results['objective']}", *_score_columns(results, positions)]
    return Sheet(columns, rows).without_empty_columns()


def pooled(results: Results, rows: Mapping[str, Any]) -> Sheet:
    *runs, gain = rows.items()
    positions = positions_of([scores for _, scores in runs])
    gains = [None, gain[1]]
    cells: list[list[Cell]] = [
        [name, *_scores(results, scores, own, positions)] for (name, scores), own in zip(runs, gains, strict=True)
    ]
    return Sheet(["recipe", *_score_columns(results, positions)], cells)


def readers(results: Results) -> Sheet:
    names = [f"{metric}_{part}" for part in ("first", "later") for metric in METRICS]
    rows: list[list[Cell]] = []
    for trial in ranked(results):
        for suffix, run in {"": trial, ", forced": trial["forced"]}.items():
            if run:
                share = run["test_recovered"]
                rows.append(
                    [
                        label(trial, results) + suffix,
                        *(interval_of(run["test"], name) for name in names),
                        Interval(**share) if share and share["low"] is not None else None,
                        interval_of(run["test_against_normal"], "f1_first", "+"),
                    ]
                )
    columns = [f"{name[3:]} {name[:2].upper()}" for name in names]
    return Sheet(["reader", *columns, "recovered %", "first F1 - normal"], rows).without_empty_columns()


def effects(results: Results) -> list[Effect]:
    """The largest first."""
    trials, found = recipes_of(results), []
    for key in dict.fromkeys(key for trial in trials for key in trial["settings"] if not is_derived(key, trial)):
        points = [(t["settings"][key], t["val"][results["objective"]]) for t in trials if key in t["settings"]]
        for side, members in _sides([value for value, _ in points]):
            inside, outside = ([score for value, score in points if (value in members) is on] for on in (True, False))
            found.append(Effect(key, side, len(inside), len(outside), fmean(inside) - fmean(outside)))
    return sorted(found, key=lambda effect: -abs(effect.difference))


def effects_sheet(found: Sequence[Effect]) -> Sheet:
    rows: list[list[Cell]] = [[e.setting, e.side, e.trials, e.others, e.difference] for e in found]
    return Sheet(["setting", "value", "trials with it", "other trials", "difference on val"], rows)


def _sides(values: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    distinct = list(dict.fromkeys(values))
    if len(distinct) < 2:
        return
    if all(isinstance(value, bool) for value in distinct):
        yield "on", [True]
    elif all(isinstance(value, int | float) for value in distinct):
        middle = median_low(distinct)
        yield f"above {middle:g}", [value for value in distinct if value > middle]
    else:
        yield from ((str(value), [value]) for value in distinct[: 1 if len(distinct) == 2 else None])


def _score_columns(results: Results, positions: Sequence[str]) -> list[str]:
    key = measure_key(results)
    metric = key[:2]
    at = [f"{metric.upper()} {position if position.isalpha() else f'at {position}'}" for position in positions]
    return [*at, f"{metric}_gap", key, f"gain over {baseline_name(results)}"]


def _scores(results: Results, test: Scores | None, gain: Scores | None, positions: Sequence[str]) -> list[Cell]:
    key = measure_key(results)
    by_position = {row["position"]: row[key[:2]] for row in rows_of(test)} if test else {}
    gap = test[f"{key[:2]}_gap"] if test else None
    return [*map(by_position.get, positions), gap, interval_of(test, key), interval_of(gain, key, "+")]
