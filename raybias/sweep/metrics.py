"""A trial's figures as flat, named numbers. MLflow and Ray Tune both show them under these names."""

from typing import Any

from raybias.results.trials import Report
from raybias.scoring.by_position import RECITED, SUMMARIES, Scores


def metrics_of_report(report: Report) -> dict[str, float]:
    values = {f"train/{name}": value for name, value in report["train"].items()}
    return values | (_metrics("val", report["val"]) if report["val"] else {})


def metrics_of_outcome(outcome: dict[str, Any]) -> dict[str, float]:
    """The final scores. A refit has none."""
    values = _metrics("val", outcome["val"]) | _metrics("test", outcome["test"]) if "val" in outcome else {}
    perplexities = outcome.get("unrelated_perplexity", {}).items()
    return values | {f"unrelated_perplexity/{when}": value for when, value in perplexities if value}


def _metrics(split: str, stored: dict[str, Any]) -> dict[str, float]:
    scores = Scores.model_validate(stored)
    values: dict[str, float | None] = {}
    for metric in (*scores.metrics, *[RECITED] * hasattr(scores, "recited_overall")):
        values |= {f"{split}/{metric}_{summary}": getattr(scores, f"{metric}_{summary}") for summary in SUMMARIES}
        for row in scores.rows:
            name = row.position if row.position.isalpha() else f"pos_{row.position.replace('+', 'plus')}"
            values[f"{split}/{metric}/{name}"] = getattr(row, metric)
    return {name: value for name, value in values.items() if value is not None}
