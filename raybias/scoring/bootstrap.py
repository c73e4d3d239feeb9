"""Means by position group, and their 95% intervals from resampling documents and seeds.

Questions about one document rise and fall together, so the document is what is resampled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from raybias.scoring.predictions import Prediction

RESAMPLES = 2000
WITHOUT_POSITION = ("unlocated", "unanswerable")
SUMMARIES = ("overall", "mean", "worst", "gap", "first", "later")
_ENOUGH_DOCUMENTS = 20
_BLOCK, _FEW_DOCUMENTS = 100, 200  # resamples held in memory at once; of so few documents, all are

Runs = Sequence[tuple[Sequence[Prediction], Sequence[float]]]


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None
    high: float | None


def groups_of(predictions: Sequence[Prediction]) -> list[str]:
    return sorted({p.group for p in predictions if p.group}, key=lambda group: int(group.rstrip("+")))


def estimate(runs: Runs) -> dict[str, Estimate]:
    """Each group's mean of the values, those of the questions without one, and the summaries.

    A run is one seed's questions with a value for each. Seeds weigh equally, and are resampled too.
    A few documents may agree by chance, so then an interval also covers that from resampling questions.
    """
    found = _resampled(runs)
    if all(_has_enough_documents(predictions) for predictions, _ in runs):
        return found
    by_question = _resampled([(_by_question(predictions), values) for predictions, values in runs])
    return {name: _covering(one, by_question[name]) for name, one in found.items()}


def _has_enough_documents(predictions: Sequence[Prediction]) -> bool:
    return len({p.document_id or p.id for p in predictions}) >= _ENOUGH_DOCUMENTS


def _by_question(predictions: Sequence[Prediction]) -> list[Prediction]:
    return [replace(p, document_id=None) for p in predictions]


def _covering(one: Estimate, other: Estimate) -> Estimate:
    ends = [end for end in (one.low, one.high, other.low, other.high) if end is not None]
    return Estimate(one.value, min(ends, default=None), max(ends, default=None))


def _resampled(runs: Runs) -> dict[str, Estimate]:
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
        for weights in _weights(rng, len(sums)):
            blocks.append(_statistics(weights @ sums, weights @ counts, groups))
        draws.append(np.concatenate(blocks))
    stacked = np.stack(draws)  # (seeds, resamples, statistics)
    if len(runs) > 1:
        rng, shape = np.random.default_rng(len(runs)), stacked.shape[:2]
        resamples = np.arange(RESAMPLES) if len(set(corpora)) < len(runs) else rng.integers(RESAMPLES, size=shape)
        stacked = stacked[rng.integers(len(runs), size=shape), resamples]
    names = [*groups, *WITHOUT_POSITION, *SUMMARIES]
    columns = zip(names, _mean_of_known(np.stack(points), 0), _mean_of_known(stacked, 0).T, strict=True)
    return {name: _with_interval(value, column) for name, value, column in columns}


def share_of_gap(run: Sequence[Prediction], floor: Sequence[Prediction], ceiling: Sequence[Prediction]) -> Estimate:
    """The percentage of the later-sentence F1 between two runs that a third recovers, on the same questions."""
    found = _resampled_share(run, floor, ceiling)
    if found.value is None or _has_enough_documents(run):
        return found
    by_question = _resampled_share(*map(_by_question, (run, floor, ceiling)))
    return by_question if by_question.value is None else _covering(found, by_question)


def _resampled_share(run: Sequence[Prediction], floor: Sequence[Prediction], ceiling: Sequence[Prediction]) -> Estimate:
    groups = groups_of(run)
    later = [number for number, group in enumerate(groups) if group != "1"]
    ours, low, high = (
        _by_document(run, [p.f1 for p in scored], groups)[0][:, later].sum(1) for scored in (run, floor, ceiling)
    )
    weights = np.concatenate([np.ones((1, len(ours))), *_weights(np.random.default_rng(0), len(ours))])
    gaps = weights @ (high - low)
    # A share of a gap that may be nothing could be anything.
    if np.percentile(gaps, 2.5) <= 0:
        return Estimate(None, None, None)
    shares = np.divide(100 * weights @ (ours - low), gaps, out=np.full(len(gaps), np.nan), where=gaps > 0)
    return _with_interval(shares[0], shares[1:])


def _weights(rng: np.random.Generator, documents: int) -> Iterator[np.ndarray]:
    block = RESAMPLES if documents <= _FEW_DOCUMENTS else _BLOCK
    for _ in range(RESAMPLES // block):
        yield rng.multinomial(documents, np.full(documents, 1 / documents), block).astype(float)


def _by_document(
    predictions: Sequence[Prediction], values: Sequence[float], groups: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Sums and counts, each (documents, groups + 2); the last columns hold those without a position."""
    documents = [f"document {p.document_id}" if p.document_id else f"question {p.id}" for p in predictions]
    _, rows = np.unique(documents, return_inverse=True)
    columns = np.array([[*groups, *WITHOUT_POSITION].index(p.row) for p in predictions])
    sums, counts = np.zeros((2, rows.max() + 1, len(groups) + len(WITHOUT_POSITION)))
    np.add.at(sums, (rows, columns), values)
    np.add.at(counts, (rows, columns), 1)
    return sums, counts


def _statistics(sums: np.ndarray, counts: np.ndarray, groups: list[str]) -> np.ndarray:
    """(resamples, rows) to (resamples, rows + summaries), with NaN where a resample has no such question."""
    means = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    located = means[:, : len(groups)]
    unknown = np.full(len(sums), np.nan)
    worst = np.fmin.reduce(located, axis=1) if groups else unknown
    firsts = groups.count("1")
    first = located[:, 0] if firsts else unknown
    later_sums, later_counts = (values[:, firsts : len(groups)].sum(1) for values in (sums, counts))
    later = np.divide(later_sums, later_counts, out=unknown.copy(), where=later_counts > 0)
    gap = first - _mean_of_known(located[:, 1:], 1)
    return np.column_stack([means, sums.sum(1) / counts.sum(1), _mean_of_known(located, 1), worst, gap, first, later])


def _mean_of_known(values: np.ndarray, axis: int) -> np.ndarray:
    known = (~np.isnan(values)).sum(axis)
    return np.divide(np.nansum(values, axis), known, out=np.full(known.shape, np.nan), where=known > 0)


def _with_interval(value: float, resampled: np.ndarray) -> Estimate:
    if np.isnan(value):
        return Estimate(None, None, None)
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))
