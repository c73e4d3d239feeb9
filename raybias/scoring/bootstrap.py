"""Means by position group, and their 95% intervals from resampling documents and seeds.

Questions about one document rise and fall together, so the document is what is resampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raybias.scoring.predictions import Prediction

RESAMPLES = 2000
_BLOCK = 100  # resamples held in memory at once


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None
    high: float | None


def groups_of(predictions: Sequence[Prediction]) -> list[str]:
    return sorted({p.group for p in predictions if p.group}, key=lambda group: int(group.rstrip("+")))


def estimate(runs: Sequence[tuple[Sequence[Prediction], Sequence[float]]]) -> dict[str, Estimate]:
    """Each group's mean of the values, and `unlocated`, `overall`, `mean`, `worst` and `gap`.

    A run is one seed's questions with a value for each. Seeds weigh equally, and are resampled too.
    """
    groups = groups_of([p for predictions, _ in runs for p in predictions])
    # Runs on the same questions share their resamples: more seeds do not make more documents.
    asked = [[(p.id, p.question) for p in predictions] for predictions, _ in runs]
    corpora = [asked.index(questions) for questions in asked]
    points, draws = [], []
    for (predictions, values), corpus in zip(runs, corpora, strict=True):
        rng = np.random.default_rng(corpus)
        sums, counts = _by_document(predictions, values, groups)
        points.append(_statistics(sums.sum(0, keepdims=True), counts.sum(0, keepdims=True), groups)[0])
        blocks = []
        for _ in range(RESAMPLES // _BLOCK):
            weights = rng.multinomial(len(sums), np.full(len(sums), 1 / len(sums)), _BLOCK).astype(float)
            blocks.append(_statistics(weights @ sums, weights @ counts, groups))
        draws.append(np.concatenate(blocks))
    stacked = np.stack(draws)  # (seeds, resamples, statistics)
    if len(runs) > 1:
        rng, shape = np.random.default_rng(len(runs)), stacked.shape[:2]
        resamples = np.arange(RESAMPLES) if len(set(corpora)) < len(runs) else rng.integers(RESAMPLES, size=shape)
        stacked = stacked[rng.integers(len(runs), size=shape), resamples]
    names = [*groups, "unlocated", "overall", "mean", "worst", "gap"]
    columns = zip(names, _mean_of_known(np.stack(points), 0), _mean_of_known(stacked, 0).T, strict=True)
    return {name: _with_interval(value, column) for name, value, column in columns}


def _by_document(
    predictions: Sequence[Prediction], values: Sequence[float], groups: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Sums and counts, each (documents, groups + 1); the last column holds the unlocated."""
    documents = [f"document {p.document_id}" if p.document_id else f"question {p.id}" for p in predictions]
    _, rows = np.unique(documents, return_inverse=True)
    columns = np.array([groups.index(p.group) if p.group else len(groups) for p in predictions])
    sums, counts = np.zeros((2, rows.max() + 1, len(groups) + 1))
    np.add.at(sums, (rows, columns), values)
    np.add.at(counts, (rows, columns), 1)
    return sums, counts


def _statistics(sums: np.ndarray, counts: np.ndarray, groups: list[str]) -> np.ndarray:
    """(resamples, groups + 1) to (resamples, groups + 5), with NaN where a resample has no such question."""
    means = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    located = means[:, :-1]
    unknown = np.full(len(sums), np.nan)
    worst = np.fmin.reduce(located, axis=1) if groups else unknown
    gap = located[:, 0] - _mean_of_known(located[:, 1:], 1) if groups[:1] == ["1"] else unknown
    return np.column_stack([means, sums.sum(1) / counts.sum(1), _mean_of_known(located, 1), worst, gap])


def _mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    known = (~np.isnan(values)).sum(axis)
    return np.divide(np.nansum(values, axis), known, out=np.full(known.shape, np.nan), where=known > 0)


def _with_interval(value: float, resampled: np.ndarray) -> Estimate:
    if np.isnan(value):
        return Estimate(None, None, None)
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))
