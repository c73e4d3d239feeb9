"""A report's chapter on files of predictions, such as those of `raybias evaluate --out`."""

from collections.abc import Sequence
from pathlib import Path

from raybias.errors import InputError
from raybias.reporting.plot import by_position
from raybias.reporting.report.page import Chapter, Section
from raybias.reporting.score_tables import scores_table
from raybias.reporting.sections import INTERVALS
from raybias.reporting.table import interval_of, shown
from raybias.reporting.verdict import disagreement
from raybias.scoring.by_position import Scores, gain, score
from raybias.scoring.predictions import METRICS, Prediction, read_predictions

_INTERVALS = "95% intervals over documents. They leave out the chance in training."


def chapter_on(files: Sequence[Path]) -> Chapter:
    """Each later file also gets its gain over the first, if both answer the same questions."""
    if twice := [path for number, path in enumerate(files) if path.resolve() in map(Path.resolve, files[:number])]:
        raise InputError(f"{twice[0]}: is named twice")
    runs = {str(path): sorted(read_predictions(path), key=lambda one: one.id) for path in files}
    if empty := next((name for name, run in runs.items() if not run), None):
        raise InputError(f"{empty}: holds no predictions")
    scores, first = {name: score(run) for name, run in runs.items()}, next(iter(runs))
    # A file does not say which rule suits its corpus, so both are shown where they differ.
    sections, cautions = [], [f"{name}: {disagreement(own)}" for name, own in scores.items() if own.disagreements]
    metrics = ("em", "match") if cautions else ("em",)
    located = {name: own for name, own in scores.items() if own.by_position}
    for metric in metrics if located else ():
        chart = by_position(located, metric, baseline=first if len(runs) > 1 else None)
        for axes in chart.axes:  # the questions need not be those of test
            axes.set_ylabel(axes.get_ylabel().replace(" on test", ""))
        name, heading = "by_position" + "-match" * (metric == "match"), f"{metric.upper()} by the answer's position"
        sections.append(Section(name, heading, f"Bands are {_INTERVALS}", chart))
    for number, (name, run) in enumerate(runs.items(), start=1):
        table = scores_table(scores[name], METRICS)
        sections.append(Section(f"scores-{number}", name, f"Brackets are {_INTERVALS}", table=table))
        if number > 1 and _asked(run) == _asked(runs[first]):
            table = scores_table(gain([run], [runs[first]], comparisons=len(runs) - 1), METRICS)
            heading = f"Gain of {name} over {first}"
            sections.append(Section(f"gain-{number}", heading, f"Question by question. {INTERVALS}", table=table))
        elif number > 1:
            cautions.append(f"{name} and {first} do not hold the same questions, so their scores are not comparable.")
    verdict = " ".join(_summary(name, own, metric) for name, own in scores.items() for metric in metrics)
    return Chapter(
        "Predictions", verdict, cautions, [f"{name}: {own.n:,} questions" for name, own in scores.items()], sections
    )


def _asked(run: Sequence[Prediction]) -> list[object]:
    return [(one.id, one.question, one.answers, one.position) for one in run]


def _summary(name: str, scores: Scores, metric: str) -> str:
    first, later, overall = (interval_of(scores, f"{metric}_{part}") for part in ("first", "later", "overall"))
    has = f"{name} has {'an EM' if metric == 'em' else 'a MATCH'} of"
    if not (first and later):
        return f"{has} {shown(overall)}."
    return f"{has} {shown(first)} on first sentences, and {shown(later)} on later ones."
