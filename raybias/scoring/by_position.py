"""Scores by the answer's position, for one run or as the paired gain of one run over another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from raybias.scoring.bootstrap import SUMMARIES, WITHOUT_POSITION, Estimate, estimate, groups_of
from raybias.scoring.predictions import METRICS, OFFICIAL, Prediction
from raybias.strict import Record

Run = Sequence[Prediction]
RECITED = "recited"  # a further metric of a model that recites: whether it wrote the answer's sentence exactly


class Figures(Record):
    """Figures in percent. Each has its 95% interval beside it, as in `em_low` and `em_high`."""

    def estimate(self, name: str) -> Estimate:
        """The figure with this name, and the ends of its interval."""
        return Estimate(getattr(self, name), getattr(self, f"{name}_low", None), getattr(self, f"{name}_high", None))


class PositionScores(Figures):
    """The scores of the `n` questions in one position group, such as `"1"` or `"6+"`."""

    position: str
    n: int
    em: float
    f1: float
    match: float | None = None
    overlap: float | None = None


class Scores(Figures):
    """Exact match and F1 on `n` questions. A figure is None if no question has the positions that it needs."""

    n: int
    seeds: int
    em_overall: float  # the mean over questions
    em_mean: float | None  # the mean over position groups
    em_worst: float | None = None  # the lowest group; a gain has none
    em_gap: float | None  # the first group minus the mean of the others
    em_first: float | None
    em_later: float | None
    f1_overall: float
    f1_mean: float | None
    f1_worst: float | None = None
    f1_gap: float | None
    f1_first: float | None
    f1_later: float | None
    # `match` and `overlap` have the same six as further attributes, except in the first release's sweeps.
    by_position: list[PositionScores]
    unlocated: PositionScores | None
    unanswerable: PositionScores | None
    outcomes: dict[str, int] = {}  # how many of a reader's answers went each way
    disagreements: int = 0  # answers that are right by `em` or by `match`, and wrong by the other
    missing: int = 0  # questions that a file of predictions does not answer
    unknown: int = 0  # predictions in that file that are for no question
    trained_on: int | None = 0  # questions that the model was trained on; None if it does not say
    quizzed: bool = False  # the model was trained on questions about the tested facts
    open_book: "Scores | None" = None  # of the reader of a model that recites, given the true text

    @property
    def metrics(self) -> tuple[str, ...]:
        """Those that these scores have."""
        return METRICS if hasattr(self, "match_overall") else OFFICIAL

    @property
    def rows(self) -> list[PositionScores]:
        """The position groups, then the questions that have no position."""
        return [*self.by_position, *filter(None, [self.unlocated, self.unanswerable])]


def score(*seeds: Run) -> Scores:
    """Scores of one run, or their mean over the runs of several seeds."""
    values = {m: [[getattr(p, m) for p in run] for run in seeds] for m in METRICS}
    if all(p.recited is not None for run in seeds for p in run):
        values[RECITED] = [[100.0 * bool(p.recited) for p in run] for run in seeds]
    scores = _scores(seeds, values, SUMMARIES)
    if all(p.open_book is not None for run in seeds for p in run):
        scores.open_book = score(*([_from_the_true_text(p) for p in run] for run in seeds))
    scores.disagreements = sum(p.em != p.match for run in seeds for p in run)
    if outcomes := Counter(p.reading["outcome"] for run in seeds for p in run if p.reading):
        scores.outcomes = dict(outcomes.most_common())
    return scores


def score_by_origin(run: Run) -> dict[str, dict[str, Scores]]:
    """Scores split by how questions were located, and by what wrote them, where the run has several kinds."""
    kinds: dict[str, list[str | None]] = {
        "located_by": [p.located_by for p in run],
        "generator": [p.generator or "imported" for p in run],
    }
    return {
        name: {kind: score([p for p, own in zip(run, owns, strict=True) if own == kind]) for kind in distinct}
        for name, owns in kinds.items()
        if len(distinct := sorted(set(filter(None, owns)))) > 1
    }


def paired_gain(*seeds: tuple[Run, Run]) -> Scores:
    """How much a run gains on its baseline, question by question. Takes one (run, baseline) pair for each seed."""
    for run, baseline in seeds:
        if [(p.id, p.question) for p in run] != [(p.id, p.question) for p in baseline]:
            raise ValueError("only runs on the same questions can be paired")
    gains = {
        m: [[getattr(a, m) - getattr(b, m) for a, b in zip(*pair, strict=True)] for pair in seeds] for m in METRICS
    }
    # The lowest gain is not the gain of the lowest group, so `worst` is left out.
    return _scores([run for run, _ in seeds], gains, [name for name in SUMMARIES if name != "worst"])


def _from_the_true_text(prediction: Prediction) -> Prediction:
    return replace(prediction, prediction=prediction.open_book, recited=None, open_book=None)


def _scores(seeds: Sequence[Run], values: dict[str, list[list[float]]], summaries: Sequence[str]) -> Scores:
    """`values` holds, for each metric and seed, one value for each question."""
    estimates = {metric: estimate(list(zip(seeds, values[metric], strict=True))) for metric in values}
    predictions = [p for run in seeds for p in run]
    counts = Counter(p.row for p in predictions)

    def figures(group: str, suffix: str = "") -> dict[str, Any]:
        ends = {"": "value", "_low": "low", "_high": "high"}
        return {m + suffix + end: getattr(estimates[m][group], part) for m in values for end, part in ends.items()}

    rows = {group: PositionScores(position=group, n=n, **figures(group)) for group, n in counts.items()}
    fields = {key: value for summary in summaries for key, value in figures(summary, f"_{summary}").items()}
    fields |= {name: rows.get(name) for name in WITHOUT_POSITION}
    return Scores(n=len(predictions), seeds=len(seeds), by_position=[rows[g] for g in groups_of(predictions)], **fields)
