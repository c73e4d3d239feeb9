"""Scores by the answer's position, for one run or as the paired gain of one run over another."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from raybias.scoring.intervals import SUMMARIES, WITHOUT_POSITION, Estimate, combined, estimate, groups_of
from raybias.scoring.predictions import ERRORS, METRICS, OFFICIAL, Prediction
from raybias.strict import Record

Run = Sequence[Prediction]
RECITED = "recited"  # a further metric of a model that recites: whether it wrote the answer's sentence exactly
_LOG_PROBS = ("answer_log_prob", "sentence_log_prob")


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
    errors: dict[str, int] = {}  # how many wrong answers from memory were of each kind
    when_wrong: dict[str, float] = {}  # their median `answer_log_prob` and `sentence_log_prob`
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


def score(*seeds: Run, of_recipe: bool = False) -> Scores:
    """Scores of one run, or their mean over the runs of several seeds.

    One run's intervals are those of its model, unless `of_recipe` adds the chance in training. Several runs' have it.
    """
    runs = {metric: valued(seeds, metric) for metric in METRICS}
    if all(p.recited is not None for run in seeds for p in run):
        runs[RECITED] = [(run, [100.0 * bool(p.recited) for p in run]) for run in seeds]
    of_recipe = of_recipe or len(seeds) > 1
    scores = _scores(seeds, {metric: estimate(own, of_recipe) for metric, own in runs.items()}, SUMMARIES)
    if all(p.open_book is not None for run in seeds for p in run):
        scores.open_book = score(*([_from_the_true_text(p) for p in run] for run in seeds))
    scores.disagreements = sum(p.em != p.match for run in seeds for p in run)
    if outcomes := Counter(p.reading["outcome"] for run in seeds for p in run if p.reading):
        scores.outcomes = dict(outcomes.most_common())
    if errors := Counter(p.error for run in seeds for p in run if p.error):
        scores.errors = {kind: errors[kind] for kind in ERRORS}
        known = {key: [getattr(p, key) for run in seeds for p in run if p.error] for key in _LOG_PROBS}
        known = {key: [value for value in values if value is not None] for key, values in known.items()}
        scores.when_wrong = {key: median(values) for key, values in known.items() if values}
    return scores


def valued(seeds: Sequence[Run], metric: str) -> list[tuple[Run, list[float]]]:
    return [(run, [getattr(p, metric) for p in run]) for run in seeds]


def score_by_origin(*seeds: Run) -> dict[str, dict[str, Scores]]:
    """Scores split by how questions were located, and by what wrote them, where there are several kinds."""
    origins: dict[str, Callable[[Prediction], str | None]] = {
        "located_by": lambda p: p.located_by,
        "generator": lambda p: p.generator or "imported",
    }
    return {
        name: {kind: score(*([p for p in run if origin(p) == kind] for run in seeds)) for kind in distinct}
        for name, origin in origins.items()
        if len(distinct := sorted(set(filter(None, map(origin, seeds[0]))))) > 1
    }


def gain(seeds: Sequence[Run], baseline: Sequence[Run], comparisons: int = 1, of_recipe: bool = True) -> Scores:
    """How much a recipe's runs gain on its baseline's, question by question. The two may differ in their seeds.

    The intervals of this many `comparisons` hold together. Without `of_recipe` they are those of these very models.
    """
    asked = [{tuple((p.id, p.question) for p in run) for run in runs} for runs in (seeds, baseline)]
    if asked[0] != asked[1]:
        raise ValueError("only runs on the same questions can be paired")
    # Where a swap has moved a question's sentence, both its answers count at its place in the recipe's runs.
    groups = {(p.id, p.question): p.group for run in seeds for p in run}
    baseline = [
        [p if p.group == (group := groups[p.id, p.question]) else replace(p, group=group) for p in run]
        for run in baseline
    ]
    found = {m: combined([(1, valued(seeds, m)), (-1, valued(baseline, m))], of_recipe, comparisons) for m in METRICS}
    # The lowest gain is not the gain of the lowest group, so `worst` is left out.
    return _scores(seeds, found, [name for name in SUMMARIES if name != "worst"])


def _from_the_true_text(prediction: Prediction) -> Prediction:
    return replace(prediction, prediction=prediction.open_book, recited=None, open_book=None)


def _scores(seeds: Sequence[Run], estimates: dict[str, dict[str, Estimate]], summaries: Sequence[str]) -> Scores:
    predictions = [p for run in seeds for p in run]
    counts = Counter(p.row for p in predictions)

    def figures(group: str, suffix: str = "") -> dict[str, Any]:
        ends = {"": "value", "_low": "low", "_high": "high"}
        return {m + suffix + end: getattr(estimates[m][group], part) for m in estimates for end, part in ends.items()}

    rows = {group: PositionScores(position=group, n=n, **figures(group)) for group, n in counts.items()}
    fields = {key: value for summary in summaries for key, value in figures(summary, f"_{summary}").items()}
    fields |= {name: rows.get(name) for name in WITHOUT_POSITION}
    return Scores(n=len(predictions), seeds=len(seeds), by_position=[rows[g] for g in groups_of(predictions)], **fields)
