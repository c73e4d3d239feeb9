"""Scores against the answer's position, and the look that all charts share."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raybias.reporting.leaderboard import positions_of
from raybias.results.records import SweepResult, TrialResult
from raybias.scoring.by_position import Scores

MOST_LINES = 10  # the colours that matplotlib tells apart
_METRICS = {"em": "exact match", "f1": "F1"}


@dataclass(frozen=True)
class Curve:
    label: str
    scores: Scores
    leading: bool = True  # drawn thick, with its band
    baseline: bool = False


def plot_by_position(results: SweepResult) -> bytes:
    models = {trial.settings["model"] for trial in results.trials}
    model = Path(models.pop()).name if len(models) == 1 else "Several models"
    title = f"{model}, {results.corpus['documents']:,} documents; bands are 95% intervals on one seed"
    return _png(by_position(curves_of(results), results.metric), title)


def plot_one_trial(name: str, test: Scores, objective: str) -> bytes:
    figure = by_position([Curve("", test)], objective.partition("_")[0])
    return _png(figure, f"{name}; the band is a 95% interval on one seed")


def one_for_each_recipe(results: SweepResult) -> list[TrialResult]:
    """The winner, its baseline, and each other recipe's best trial on val."""
    leading = (results.best, results.baseline)
    shown: dict[str, TrialResult] = {}
    for trial in sorted(results.ranked, key=lambda trial: trial.name not in leading):
        shown.setdefault(trial.name if trial.name in leading and trial.recipe in shown else trial.recipe, trial)
    return list(shown.values())[:MOST_LINES]


def curves_of(results: SweepResult) -> list[Curve]:
    curves = []
    for trial in one_for_each_recipe(results):
        assert trial.test
        best, baseline = trial.name == results.best, trial.name == results.baseline
        lines = [trial.name + " (best on val)" * best, *results.distinguishing(trial)]
        curves.append(Curve("\n".join(lines), trial.test, best or baseline, baseline))
    return curves


def by_position(curves: Sequence[Curve], metric: str) -> Any:
    labelled = any(curve.label for curve in curves)
    lines = sum(curve.label.count("\n") + 1.4 for curve in curves)
    axes = new_figure(9 if labelled else 6.5, max(4.5, 0.16 * lines)).subplots()
    positions = positions_of(curve.scores for curve in curves)
    for curve in curves:
        rows = curve.scores.by_position
        places = [positions.index(row.position) for row in rows]
        means, lows, highs = ([getattr(row, metric + end) for row in rows] for end in ("", "_low", "_high"))
        weight = (
            {"markersize": 6, "linewidth": 2.5, "zorder": 3} if curve.leading else {"markersize": 3, "linewidth": 1}
        )
        color = "black" if curve.baseline else None
        (line,) = axes.plot(places, means, marker="o", clip_on=False, label=literal(curve.label), color=color, **weight)
        if curve.leading:
            axes.fill_between(places, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)
    axes.set_xticks(range(len(positions)), positions)
    axes.set_ylim(0, min(100, max(10, axes.get_ylim()[1])))
    dress(axes, "sentence that holds the answer", f"{_METRICS[metric]} on test (%)")
    if labelled:
        axes.figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return axes.figure


def new_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def dress(axes: Any, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def literal(text: str) -> str:
    """matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


def saved(figure: Any, kind: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind)
    return image.getvalue()


def _png(figure: Any, title: str) -> bytes:
    figure.axes[0].set_title(title, fontsize=10, parse_math=False)
    return saved(figure, "png")
