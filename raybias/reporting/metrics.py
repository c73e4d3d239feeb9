"""A trial's figures as flat, named numbers. MLflow and Ray Tune both show them under these names."""

from raybias.results.outcome import Outcome, StepReport
from raybias.scoring.by_position import RECITED, Scores
from raybias.scoring.intervals import SUMMARIES


def metrics_of_report(report: StepReport) -> dict[str, float]:
    return {f"train/{name}": value for name, value in report.train.items()} | metrics_of_scores("val", report.val)


def metrics_of_outcome(outcome: Outcome) -> dict[str, float]:
    """The final scores. A refit has none."""
    groups = {"unrelated_perplexity": dict(outcome.unrelated_perplexity or {}), "fit": dict(outcome.fit or {})}
    groups |= outcome.recipe_scores
    values = {f"{group}/{name}": value for group, own in groups.items() for name, value in own.items()}
    known = {name: value for name, value in values.items() if value is not None}
    return metrics_of_scores("val", outcome.val) | metrics_of_scores("test", outcome.test) | known


def metrics_of_scores(split: str, scores: Scores | None) -> dict[str, float]:
    if not scores:
        return {}
    values: dict[str, float | None] = {}
    for metric in (*scores.metrics, *[RECITED] * hasattr(scores, "recited_overall")):
        values |= {f"{split}/{metric}_{summary}": getattr(scores, f"{metric}_{summary}") for summary in SUMMARIES}
        for row in scores.rows:
            name = row.position if row.position.isalpha() else f"pos_{row.position.replace('+', 'plus')}"
            values[f"{split}/{metric}/{name}"] = getattr(row, metric)
    return {name: value for name, value in values.items() if value is not None}
