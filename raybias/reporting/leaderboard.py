"""The leaderboard and the other tables of a sweep's results. Every output takes its figures from here."""

import math
from collections.abc import Iterable, Mapping, Sequence

from raybias.reporting.table import Cell, Interval, Row, Table, TwoDecimals, interval_of
from raybias.results.outcome import Fit
from raybias.results.records import Standing, SweepResult, TrialResult
from raybias.scoring.by_position import RECITED, Scores
from raybias.scoring.intervals import SUMMARIES
from raybias.scoring.predictions import METRICS, OFFICIAL

_ALONE = "one model"


def leaderboard(results: SweepResult, each_seed: bool = False) -> list[Row]:
    """A row for each configuration, best on val first, then retrieval, finalists' reruns and failed trials.

    Keys are the DataFrame's.
    """
    rows = [_trial_row(results, trial) for trial in results.rows(each_seed)]
    ranked = len(results.configurations)
    rows[ranked:ranked] = [
        dict.fromkeys(rows[0]) | Row(name=name, recipe=name, answers_by=way) | _test_cells(results, scores, None)
        for name, way, scores in searches(results)
    ]
    return rows


def searches(results: SweepResult) -> list[tuple[str, str, Scores]]:
    """The ways of answering that search the documents: each one's name, what answers, and its scores."""
    ways = [
        ("assisted", "model, search and reader", results.assisted),
        ("retrieval", "search and reader", results.retrieval),
    ]
    return [(name, way, scores) for name, way, scores in ways if scores]


def standings(results: SweepResult, rows: Sequence[Standing], narrow: bool = False) -> Table:
    """A leaderboard of means over seeds."""
    cells = [
        Row(name=row.name, val=row.val, remarks=("ranked apart",) * row.ranked_apart)
        | {"settings": results.distinguishing(results.trial(row.name)) if row.reruns else row.settings}
        | {"answers_by": "model and reader" if row.test.open_book else _ALONE}
        | {"tokens": row.tokens and round(row.tokens), "seconds": row.seconds and round(row.seconds)}
        | _test_cells(results, row.test, row.test_gain)
        for row in rows
    ]
    return for_reading(results, cells, narrow)


def for_reading(results: SweepResult, rows: Sequence[Row], narrow: bool = False) -> Table:
    """The columns of a leaderboard that people are shown. `narrow` is for the terminal."""
    objective, metric, measure = results.objective, results.metric, results.gain_measure
    headings = {"name": "trial", "settings": "settings", "remarks": "remarks"}
    if any(row.get("answers_by") != _ALONE for row in rows if "answers_by" in row):
        headings["answers_by"] = "answers"
    if any(row.get("seeds") not in (None, 1) for row in rows):
        headings["seeds"] = "seeds"
    headings["val"] = "val" if narrow else f"val {objective}"
    outcome = {"test": objective, f"gain_{measure}": f"gain over {results.wording.baseline} ({measure})"}
    headings |= {} if narrow else outcome  # a page that is too narrow for all columns keeps these in sight
    for key, position in position_columns(rows, metric).items():
        headings[key] = position if narrow else f"{metric.upper()} {'' if position.isalpha() else 'at '}{position}"
    headings[f"test_{metric}_gap"] = "gap" if narrow else f"{metric}_gap"
    headings |= outcome | {"tokens": "tokens", "seconds": "seconds"}
    if not narrow:
        headings |= {"document_accuracy": "document tokens learned", "question_accuracy": "training questions learned"}
        headings |= {f"unrelated_perplexity_{when}": f"unrelated perplexity {when}" for when in ("before", "after")}
        headings |= {"baseline": "baseline", "error": "error"}
    return Table.of(rows, headings).without_empty_columns()


def position_columns(rows: Iterable[Row], metric: str) -> dict[str, str]:
    """The keys under which these rows hold a metric by position, each with its position."""
    start = f"test_{metric}_at_"
    found = (key.removeprefix(start) for row in rows for key in row if key.startswith(start))
    return {start + position: position for position in _in_order(found)}


def positions_of(scores: Iterable[Scores]) -> list[str]:
    """Every position group that any of these has. Trials that swap sentences may differ in them."""
    return _in_order(row.position for one in scores for row in one.by_position)


def first_and_later(results: SweepResult) -> Table | None:
    """Readers' scores as Tran and Kretchmar 2023 lay them out. None if no trial has a reader's figures."""
    rows: list[Row] = [
        {
            "reader": results.label(trial) + suffix,
            **{f"{at} {m.upper()}": interval_of(run.test, f"{m}_{at}") for at in ("first", "later") for m in OFFICIAL},
            "recovered %": Interval.of(run.test_recovered),
            "first F1 - normal": interval_of(run.test_against_normal, "f1_first", "+"),
        }
        for trial in results.ranked
        for suffix, run in {"": trial, ", forced": trial.forced}.items()
        if run and trial.test and trial.test.outcomes
    ]
    return Table.of(rows).without_empty_columns() if rows else None


def recitations(scores: Mapping[str, Scores], metric: str) -> Table | None:
    """How well each model that recites does so at each position, and what that costs its reader. Keyed by name."""
    rows: list[Row] = []
    for name, own in scores.items():
        lines = [("recited exactly", own, RECITED), (f"{metric.upper()} of the answers", own, metric)]
        if own.open_book:
            lines.append(("the same reader with the true text", own.open_book, metric))
        rows += [
            {"trial": name, "measure": what, **{row.position: getattr(row, key) for row in found.by_position}}
            | {"mean over positions": interval_of(found, f"{key}_mean")}
            for what, found, key in lines
            if hasattr(own, f"{RECITED}_overall")
        ]
    return Table.of(rows) if rows else None


def error_rows(trials: Sequence[TrialResult]) -> list[Row]:
    """Counts over all of a row's seeds. A reader has none."""
    return [
        Row(name=trial.name, answers=test.n, wrong=sum(test.errors.values()))
        | test.errors
        | {key: TwoDecimals(value) for key, value in test.when_wrong.items()}
        for trial in trials
        if (test := trial.test) and test.errors
    ]


def _trial_row(results: SweepResult, trial: TrialResult) -> Row:
    remarks = {
        "best": trial.name == results.best,
        "baseline": trial.name == trial.baseline,
        "ranked apart": trial.ranked_apart,
        f"rerun of {trial.rerun_of}": bool(trial.rerun_of),
        f"stopped at step {trial.steps}": trial.status == "stopped",
        "still learning": trial.still_learning,
        "failed": trial.status == "failed",
    }
    perplexity = trial.unrelated_perplexity
    return {
        "name": trial.name,
        "recipe": trial.recipe,
        "answers_by": trial.traits.answers_by or _ALONE,
        "settings": results.distinguishing(trial),
        "remarks": tuple(remark for remark, holds in remarks.items() if holds),
        "val": results.on_val(trial) if trial.val else None,
        **_summaries("val", trial.val),
        **_test_cells(results, trial.test, trial.test_gain),
        **trial.model_dump(include={"baseline", "ranked_apart", "rerun_of", "seed", "status", "error", "tokens"}),
        "seconds": round(trial.seconds.total),
        **(trial.fit or Fit()).model_dump(),
        "unrelated_perplexity_before": perplexity.before if perplexity else None,
        "unrelated_perplexity_after": perplexity.after if perplexity else None,
    }


def _test_cells(results: SweepResult, test: Scores | None, gain: Scores | None) -> Row:
    return {
        "seeds": test.seeds if test else None,
        "test": interval_of(test, results.objective),
        f"gain_{results.gain_measure}": interval_of(gain, results.gain_measure, "+"),
        **_summaries("test", test),
        **{f"test_{m}_at_{row.position}": getattr(row, m) for m in METRICS for row in (test.rows if test else ())},
    }


def _summaries(split: str, scores: Scores | None) -> dict[str, Cell]:
    return {f"{split}_{m}_{name}": getattr(scores, f"{m}_{name}", None) for m in METRICS for name in SUMMARIES}


def _in_order(positions: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(positions), key=lambda name: math.inf if name.isalpha() else int(name.rstrip("+")))
