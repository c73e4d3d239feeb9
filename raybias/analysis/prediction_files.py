"""A report's chapter on files of predictions, such as those of `raybias evaluate --out`."""

from collections.abc import Sequence
from pathlib import Path

from raybias.errors import InputError
from raybias.reporting.plot import by_position
from raybias.reporting.report.page import Chapter, Section
from raybias.reporting.score_tables import scores_table
from raybias.reporting.table import interval_of, shown
from raybias.scoring.by_position import Scores, paired_gain, score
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
    sections, cautions = [], []
    if located := {name: own for name, own in scores.items() if own.by_position}:
        chart = by_position(located, "em", baseline=first if len(runs) > 1 else None)
        chart.axes[0].set_ylabel("exact match (%)")  # the questions need not be those of test
        sections.append(Section("by_position", "By the answer's position", f"Bands are {_INTERVALS}", chart))
    for number, (name, run) in enumerate(runs.items(), start=1):
        table = scores_table(scores[name], METRICS)
        sections.append(Section(f"scores-{number}", name, f"Brackets are {_INTERVALS}", table=table))
        if number > 1 and _asked(run) == _asked(runs[first]):
            table = scores_table(paired_gain((run, runs[first])), METRICS)
            heading = f"Gain of {name} over {first}"
            sections.append(Section(f"gain-{number}", heading, f"Question by question, with {_INTERVALS}", table=table))
        elif number > 1:
            cautions.append(f"{name} and {first} do not hold the same questions, so their scores are not comparable.")
    verdict = " ".join(_summary(name, own) for name, own in scores.items())
    return Chapter(
        "Predictions", verdict, cautions, [f"{name}: {own.n:,} questions" for name, own in scores.items()], sections
    )


def _asked(run: Sequence[Prediction]) -> list[object]:
    return [(one.id, one.question, one.answers, one.position) for one in run]


def _summary(name: str, scores: Scores) -> str:
    first, later, overall = (interval_of(scores, f"em_{part}") for part in ("first", "later", "overall"))
    if not (first and later):
        return f"{name} has an EM of {shown(overall)}."
    return f"{name} has an EM of {shown(first)} on first sentences, and {shown(later)} on later ones."
