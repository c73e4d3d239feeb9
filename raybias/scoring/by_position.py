"""The table of scores by position, for one run or as the paired gain of one run over another."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from raybias.scoring.bootstrap import SUMMARIES, WITHOUT_POSITION, Estimate, estimate, groups_of
from raybias.scoring.predictions import Prediction

Scores = dict[str, Any]
Run = Sequence[Prediction]

METRICS = ("em", "f1")


def score(*seeds: Run) -> Scores:
    """Scores of one run, or their mean over the runs of several seeds."""
    estimates = {m: estimate([(run, [getattr(p, m) for p in run]) for run in seeds]) for m in METRICS}
    outcomes = Counter(p.reading["outcome"] for run in seeds for p in run if p.reading)
    return _table(seeds, estimates, SUMMARIES) | ({"outcomes": dict(outcomes.most_common())} if outcomes else {})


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
    """How much a run gains on its baseline, question by question; one (run, baseline) pair for each seed."""
    for run, baseline in seeds:
        if [(p.id, p.question) for p in run] != [(p.id, p.question) for p in baseline]:
            raise ValueError("only runs on the same questions can be paired")
    estimates = {
        m: estimate(
            [
                (run, [getattr(ours, m) - getattr(theirs, m) for ours, theirs in zip(run, base, strict=True)])
                for run, base in seeds
            ]
        )
        for m in METRICS
    }
    # The lowest gain is not the gain of the lowest group, so `worst` is left out.
    return _table([run for run, _ in seeds], estimates, [name for name in SUMMARIES if name != "worst"])


def rows_of(scores: Scores) -> list[dict[str, Any]]:
    """The position groups, then the questions that have no position."""
    return [*scores["by_position"], *filter(None, map(scores.get, WITHOUT_POSITION))]


def _table(seeds: Sequence[Run], estimates: dict[str, dict[str, Estimate]], summaries: Sequence[str]) -> Scores:
    predictions = [p for run in seeds for p in run]
    counts = Counter(p.row for p in predictions)

    def row(group: str) -> dict[str, Any]:
        cells: dict[str, Any] = {"position": group, "n": counts[group]}
        for metric in METRICS:
            cells |= _cells(metric, estimates[metric][group])
        return cells

    scores: Scores = {"n": len(predictions), "seeds": len(seeds)}
    for metric in METRICS:
        for summary in summaries:
            scores |= _cells(f"{metric}_{summary}", estimates[metric][summary])
    scores["by_position"] = [row(group) for group in groups_of(predictions)]
    return scores | {name: row(name) if counts[name] else None for name in WITHOUT_POSITION}


def _cells(name: str, found: Estimate) -> dict[str, float | None]:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
