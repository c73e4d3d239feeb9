"""The tables of a sweep's scores, in order. The terminal prints them, and the report adds its charts."""

from collections.abc import Iterator

from raybias.reporting.leaderboard import (
    error_rows,
    first_and_later,
    for_reading,
    leaderboard,
    position_columns,
    recitations,
    searches,
    standings,
)
from raybias.reporting.report.page import Section
from raybias.reporting.table import Interval, Row, Table, interval_of
from raybias.results.records import SweepResult
from raybias.scoring.predictions import rule_of

INTERVALS = (
    "Brackets and bands are 95% intervals over documents and the chance in training. Those of the gains allow for the "
    "number of comparisons."
)
_ORIGINS = {"located_by": "how the answer was located", "generator": "what wrote the question"}
_READERS = (
    "Recovered: the share of the later F1 between the biased and normal readers with the same settings. Its interval "
    "and that of the difference from normal leave out the chance in training, which the scores' intervals include."
)


def score_sections(results: SweepResult, narrow: bool = False) -> Iterator[Section]:
    """`narrow` is for the terminal."""
    metric = results.metric
    if finalists := results.finalists:
        note = f"The top recipes on {finalists[0].test.seeds} fresh seeds; their mean on val names the best."
        heading = f"Finalists: test {metric.upper()} by answer position"
        yield Section("finalists", heading, note, table=standings(results, finalists, narrow))
    yield from _trials(results, narrow)
    yield from _readers(results)
    yield from _errors(results, narrow)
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
            yield Section(origin, f"Test {metric.upper()} by {heading}", "", table=Table.of(rows, headings))
    if recited := recitations({t.name: t.test for t in results.ranked if t.test}, metric):
        note = "On test. A reply counts as recited exactly if it holds the answer's sentence word for word."
        yield Section("recitation", "Recitation", note, table=recited)


def _trials(results: SweepResult, narrow: bool) -> Iterator[Section]:
    metric, scored = results.metric, leaderboard(results)[: len(results.ranked) + len(searches(results))]
    rows = [row for row in leaderboard(results) if not row["rerun_of"] or row["error"]]
    if narrow:  # the objective's own interval is left out, so that the table fits a window
        rows = [row | {"test": row[f"test_{results.objective}"]} for row in scored]
    counts = [{f"test_{metric}_at_{row.position}": row.n for row in t.test.rows} for t in results.trials if t.test]
    if counts and all(own == counts[0] for own in counts):
        rows.append({"name": "test questions", **counts[0]})
    heading = f"Test {metric.upper()} by answer position, ranked by val {results.objective}"
    note = f"{INTERVALS} A gain is paired by question, over the baseline that differs in the recipe alone."
    table = for_reading(results, rows, narrow)
    has_intervals = any(isinstance(cell, Interval) for row in table.rows for cell in row)
    yield Section("leaderboard", heading, note if has_intervals else "", table=table)
    if not results.corpus["synthetic"]:  # a synthetic answer is one word, so there F1 repeats EM
        (other,) = set(rule_of(metric)) - {metric}
        headings = position_columns(scored, other) | {f"test_{other}_{name}": name for name in ("gap", "mean")}
        table = Table.of(scored, {"name": "trial"} | headings)
        yield Section(other, f"Test {other.upper()} by answer position", "", table=table)


def _errors(results: SweepResult, narrow: bool) -> Iterator[Section]:
    shown = [trial for trial in results.ranked if not narrow or trial.name in (results.best, results.baseline)]
    headings = {"name": "trial", "answers": "answers", "wrong": "wrong", "same_document": "same document"}
    headings |= {"other_document": "other document", "neither": "neither"}
    note = "A wrong answer is another fact of the same document, a fact of another document, or neither."
    if not narrow:
        headings |= {"answer_log_prob": "right answer's log-prob", "sentence_log_prob": "its sentence's log-prob"}
        note += (
            " The log-probabilities are medians over the wrong answers, and the sentence's is per token. If that is "
            "near 0, the model has learned the sentence and cannot reach it from the question."
        )
    if rows := error_rows(shown):
        yield Section(
            "errors", "Why test answers were wrong", note, table=Table.of(rows, headings).without_empty_columns()
        )


def _readers(results: SweepResult) -> Iterator[Section]:
    if table := first_and_later(results):
        heading = "First and later sentences on test (Tran and Kretchmar's table 3, and table 5 where forced)"
        yield Section("readers", heading, _READERS, table=table)
        tests = {results.label(trial): trial.test for trial in results.ranked if trial.test}
        names = list(dict.fromkeys(name for test in tests.values() for name in test.outcomes))
        rows: list[Row] = [
            {"reader": label, **{name: 100 * test.outcomes.get(name, 0) / test.n for name in names}}
            for label, test in tests.items()
        ]
        yield Section("outcomes", "How test answers went, in percent", "", table=Table.of(rows))
