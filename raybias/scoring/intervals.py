"""Means by position group, and their 95% intervals. `docs/reference/method.md` has the reasoning.

Two kinds of chance go into an interval: which documents were asked about, and how training happened to go.
Questions about one document rise and fall together, so the document is the unit of the first.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from raybias.scoring.predictions import Prediction

WITHOUT_POSITION = ("unlocated", "unanswerable")
SUMMARIES = ("overall", "mean", "worst", "gap", "first", "later")
# Before any seed is seen, the standard deviation between seeds may be anything up to about this, in points at a score
# of 50. A single position's may be twice as large.
_MOST_SPREAD = 12.0
_SPREADS = np.geomspace(0.01, 1.5, 48)  # that are weighed, as multiples of it
_ENOUGH_DOCUMENTS = 20
_FEWEST_DEGREES = 4  # of freedom; with fewer, a handful of documents could say nothing at all

Run = tuple[Sequence[Prediction], Sequence[float]]  # one trained model's questions, with a value for each
Term = tuple[float, Sequence[Run]]  # a weight, and the seeds of one recipe


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None
    high: float | None


def groups_of(predictions: Sequence[Prediction]) -> list[str]:
    return sorted({p.group for p in predictions if p.group}, key=lambda group: int(group.rstrip("+")))


def estimate(runs: Sequence[Run], of_recipe: bool = False) -> dict[str, Estimate]:
    """Each group's mean of the values, those of the questions without one, and the summaries.

    Corpora weigh equally, and so do the seeds on one corpus.
    With `of_recipe` the intervals are for the mean over all seeds that could be run, and not for these models alone.
    """
    return combined([(1.0, runs)], of_recipe)


def combined(terms: Sequence[Term], of_recipe: bool, comparisons: int = 1) -> dict[str, Estimate]:
    """The same for a weighted sum of recipes, such as a gain. Runs on the same questions are paired.

    The intervals of this many `comparisons` all hold together, 19 times in 20.
    """
    from scipy.special import stdtrit

    groups = groups_of([p for _, runs in terms for predictions, _ in runs for p in predictions])
    names = [*groups, *WITHOUT_POSITION, "overall", "later", "first", "mean", "gap"]
    arms = [(weight, [_measured(run, groups) for run in runs]) for weight, runs in terms]
    weighted = [(weight * share, run) for weight, runs in arms for share, run in zip(_shares(runs), runs, strict=True)]
    value = np.sum([weight * _mean_of_known(runs) for weight, runs in arms], 0)
    corpora = {run.corpus: run for _, run in weighted}.values()
    documents, questions = sum(len(run.by_document) for run in corpora), sum(run.questions for run in corpora)
    variance = _variance(weighted) + sum(run.unseen_variance for run in corpora) / len(corpora) ** 2

    # Wilson's interval with this variance, which has width even where every answer is right.
    tail = 0.025 / comparisons
    t = stdtrit(max(documents - 1, _FEWEST_DEGREES), 1 - tail)
    signed = np.array([len(terms) > 1 or name == "gap" for name in names])
    middle, reach = np.where(signed, 0.0, 50.0), np.where(signed, 100.0, 50.0)
    independent = np.clip(value * (100 - value) / variance, documents, None)  # the questions that would vary as much
    pull = t**2 / np.where(signed | (value * (100 - value) < 1e-6), questions, np.minimum(questions, independent))
    centre = (value + pull * middle) / (1 + pull)
    half = np.sqrt(t**2 * variance + (pull * reach) ** 2) / (1 + pull)
    if of_recipe:
        half = _with_training(half, arms, names, tail)
    limit = np.array([100.0 * (1 + (name == "gap" and len(terms) > 1)) for name in names])
    low, high = np.maximum(centre - half, -limit * signed), np.minimum(centre + half, limit)

    found = {name: _estimate(*figures) for name, *figures in zip(names, value, low, high, strict=True)}
    if groups and len(terms) == 1:
        worst = sum(weight * np.nanmin(run.values[: len(groups)]) for weight, run in weighted)
        # Of several groups that are equally low, one will seem lower by chance.
        widened = centre + half * NormalDist().inv_cdf(1 - tail / len(groups)) / NormalDist().inv_cdf(1 - tail)
        return found | {"worst": _estimate(worst, low[: len(groups)].min(), min(100, widened[: len(groups)].min()))}
    return found | {"worst": Estimate(None, None, None)}


def paired_change(before: Sequence[bool], after: Sequence[bool]) -> Estimate:
    """In the percentage of independent questions that are right, with the interval of Agresti and Min 2005."""
    changes = np.subtract(after, before, dtype=int)
    count = len(changes) + 2
    gained, lost = ((np.count_nonzero(changes == sign) + 0.5) / count for sign in (1, -1))
    half = NormalDist().inv_cdf(0.975) * np.sqrt((gained + lost - (gained - lost) ** 2) / count)
    return _estimate(100 * changes.mean(), 100 * (gained - lost - half), 100 * (gained - lost + half))


def share_of_gap(runs: Sequence[Run], floor: Sequence[Run], ceiling: Sequence[Run]) -> Estimate:
    """The percentage of the later-sentence score between two recipes that a third recovers, for these models."""
    gap, gain = (combined([(1.0, upper), (-1.0, floor)], of_recipe=False)["later"] for upper in (ceiling, runs))
    # A share of a gap that may be nothing could be anything.
    if not gap.value or gain.value is None or (gap.low or 0) <= 0:
        return Estimate(None, None, None)
    share = gain.value / gap.value
    rest = combined([(1.0, runs), (share - 1, floor), (-share, ceiling)], of_recipe=False)["later"]
    return Estimate(100 * share, *(100 * (share + (end or 0) / gap.value) for end in (rest.low, rest.high)))


class _Measured(NamedTuple):
    """One run. The last axis of each array is the statistics."""

    corpus: int  # equal for runs on the same questions
    values: np.ndarray  # NaN where it has no such question
    by_document: np.ndarray  # how far each document pulls each statistic
    by_question: np.ndarray
    questions: np.ndarray  # how many a plain mean would need in order to be as precise
    unseen_variance: np.ndarray  # that a group of one or two questions has, and cannot show


def _measured(run: Run, groups: list[str]) -> _Measured:
    asked = sorted(zip(*run, strict=True), key=lambda pair: pair[0].id)
    predictions, values = [p for p, _ in asked], np.array([value for _, value in asked], float)
    rows = np.array([p.row for p in predictions])
    located = np.isin(rows, groups)
    members = [*(rows == name for name in (*groups, *WITHOUT_POSITION)), rows != "", located & (rows != "1")]
    belongs = np.column_stack(members).astype(float)  # (questions, plain means)
    counts = belongs.sum(0)
    means = values @ belongs / np.maximum(counts, 1)

    def evenly(wanted: list[str]) -> np.ndarray:
        chosen = np.isin(np.arange(len(members)), [groups.index(group) for group in wanted]) & (counts > 0)
        return chosen / max(chosen.sum(), 1)

    first, others = evenly([g for g in groups if g == "1"]), evenly([g for g in groups if g != "1"])
    gap = (first - others) * (first.any() and others.any())
    weights = np.column_stack([np.diag((counts > 0).astype(float)), first, evenly(groups), gap])
    known, counts = weights.any(0), np.maximum(counts, 1)
    by_question = belongs * (values[:, None] - means) / counts @ weights
    documents = [f"document {p.document_id}" if p.document_id else f"question {p.id}" for p in predictions]
    distinct, numbers = np.unique(documents, return_inverse=True)
    by_document = np.zeros((len(distinct), weights.shape[1]))
    np.add.at(by_document, numbers, by_question)
    return _Measured(
        hash(tuple((p.id, p.question) for p in predictions)),
        np.where(known, means @ weights, np.nan),
        by_document,
        by_question,
        1 / np.where(known, 1 / counts @ weights**2, 1),
        np.where(known, 50**2 / counts**3 @ weights**2, 1),
    )


def _variance(weighted: Sequence[tuple[float, _Measured]]) -> np.ndarray:
    """Of a weighted sum of runs, over the choice of documents. More seeds do not make more documents."""

    def of_pulls(pulls: np.ndarray) -> np.ndarray:
        return (pulls**2).sum(0) * len(pulls) / max(len(pulls) - 1, 1)

    total = np.zeros_like(weighted[0][1].values)
    for corpus in dict.fromkeys(run.corpus for _, run in weighted):
        own = [(weight, run) for weight, run in weighted if run.corpus == corpus]
        variance = of_pulls(np.sum([weight * run.by_document for weight, run in own], 0))
        if len(own[0][1].by_document) < _ENOUGH_DOCUMENTS:  # so few may agree by chance
            variance = np.maximum(variance, of_pulls(np.sum([weight * run.by_question for weight, run in own], 0)))
        total += variance
    return total


def _with_training(
    half: np.ndarray, arms: Sequence[tuple[float, Sequence[_Measured]]], names: Sequence[str], tail: float
) -> np.ndarray:
    """Widens an interval's half by the chance in training.

    A few seeds cannot say how much seeds differ, so every spread is weighed by how well it explains them.
    """
    from scipy.special import ndtr

    scale = _MOST_SPREAD * np.array([1 if name in ("overall", "mean", "later") else 2 for name in names], float)
    evidence, factor, widest = [], np.zeros(len(names)), np.zeros(len(names))
    for weight, runs in arms:
        values, count = np.stack([run.values for run in runs]), len(runs)
        mean = _mean_of_known(runs)
        # Seeds differ less towards a score of 0 or 100. How much less is unsure, so each use errs on the wide side.
        level = np.where(np.array(names) == "gap", 0.5, np.clip(np.nan_to_num(mean) / 100, 0, 1))
        most_room, room = (1 - (shrunk * (2 * level - 1)) ** 2 for shrunk in (0.88, 0.96))
        factor += (weight * most_room) ** 2 * (_shares(runs) ** 2).sum()
        own_room = 4 * level * (1 - level) + 1e-9
        widest = np.maximum(widest, own_room)
        if count > 1:
            squares = np.nansum((values - mean) ** 2, 0)
            # Runs also differ in which answers they get right, and the documents' share already counts that.
            apart = sum(_variance([(1, run)]) for run in runs) - count * _variance([(1 / count, run) for run in runs])
            evidence.append((count - 1, squares, room, np.maximum(apart / (count - 1), 0) + 0.01, own_room))
            scale = np.maximum(scale, 2 * np.sqrt(squares / (count - 1)) / most_room)
    spreads = _SPREADS[:, None] * scale  # (spreads, statistics)
    belief = np.log(_SPREADS[:, None]) - _SPREADS[:, None] ** 8 + np.zeros_like(spreads)
    for degrees, squares, room, by_documents, own_room in evidence:
        expected = (spreads * room) ** 2 + by_documents
        # Seeds that agree at the ceiling say nothing of a recipe that is below it.
        belief -= own_room / widest * (degrees * np.log(expected) + squares / expected) / 2
    belief = np.exp(belief - belief.max(0))
    z = NormalDist().inv_cdf(1 - tail)
    errors = np.sqrt((np.nan_to_num(half, nan=1) / z) ** 2 + factor * spreads**2)
    low, high = z * errors[0], z * errors[-1]
    for _ in range(20):
        middle = (low + high) / 2
        too_narrow = (belief * ndtr(-middle / errors)).sum(0) > tail * belief.sum(0)
        low, high = np.where(too_narrow, middle, low), np.where(too_narrow, high, middle)
    return high


def _shares(runs: Sequence[_Measured]) -> np.ndarray:
    """Of a recipe's mean. Were it by seeds alone, an easy corpus would favour the recipe that ran more often on it."""
    seeds = Counter(run.corpus for run in runs)
    return np.array([1 / (len(seeds) * seeds[run.corpus]) for run in runs])


def _mean_of_known(runs: Sequence[_Measured]) -> np.ndarray:
    values, shares = np.stack([run.values for run in runs]), _shares(runs)
    known = shares @ ~np.isnan(values)
    return np.divide(shares @ np.nan_to_num(values), known, out=np.full(known.shape, np.nan), where=known > 0)


def _estimate(value: float, low: float, high: float) -> Estimate:
    if np.isnan(value):
        return Estimate(None, None, None)
    # Sums in another order differ in their last digits.
    return Estimate(*(round(float(figure), 10) + 0.0 for figure in (value, min(low, value), max(high, value))))
