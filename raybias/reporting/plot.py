"""Line charts, such as scores against the answer's position, and the look that all charts share."""

import io
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from raybias.reporting.leaderboard import positions_of
from raybias.reporting.table import Interval, interval_of
from raybias.results.records import SweepResult, TrialResult
from raybias.scoring.by_position import Scores

MOST_LINES = 10  # the colours that matplotlib tells apart
_MOST_BANDS, _MOST_MARKERS = 4, 20
_METRICS = {"em": "exact match", "f1": "F1", "match": "matching answers", "overlap": "word overlap"}


Line = Mapping[int, Interval | float | None]  # by place on the horizontal axis


def plot_by_position(results: SweepResult) -> bytes:
    models = {trial.settings["model"] for trial in results.trials}
    model = Path(models.pop()).name if len(models) == 1 else "Several models"
    title = f"{model}, {results.corpus['documents']:,} documents; bands are 95% intervals on one seed"
    return _png(recipes_by_position(results), title)


def plot_one_trial(name: str, test: Scores, objective: str) -> bytes:
    figure = by_position({"": test}, objective.partition("_")[0])
    return _png(figure, f"{name}; the band is a 95% interval on one seed")


def one_for_each_recipe(results: SweepResult) -> list[TrialResult]:
    """The winner, its baseline, and each other recipe's best trial on val."""
    leading = (results.best, results.baseline)
    shown: dict[str, TrialResult] = {}
    for trial in sorted(results.ranked, key=lambda trial: trial.name not in leading):
        shown.setdefault(trial.name if trial.name in leading and trial.recipe in shown else trial.recipe, trial)
    return list(shown.values())[:MOST_LINES]


def recipes_by_position(results: SweepResult) -> Any:
    shown, star = one_for_each_recipe(results), {results.best: " (best on val)"}
    labels = {t.name: "\n".join([t.name + star.get(t.name, ""), *results.distinguishing(t)]) for t in shown}
    best, baseline = labels.get(results.best or ""), labels.get(results.baseline or "")
    scores = {labels[trial.name]: trial.test for trial in shown if trial.test}
    return by_position(scores, results.metric, leading=(best, baseline), baseline=baseline)


def by_position(named: Mapping[str, Scores], metric: str, **look: Any) -> Any:
    """A line for each of these test scores. `look` is passed to `lines`."""
    positions = positions_of(named.values())
    points = {
        label: {positions.index(row.position) + 1: interval_of(row, metric) for row in scores.by_position}
        for label, scores in named.items()
    }
    return lines(points, "sentence that holds the answer", f"{_METRICS[metric]} on test (%)", positions, **look)


def lines(
    named: Mapping[str, Line],
    across: str,
    up: str,
    ticks: Sequence[str] | None = None,
    leading: Collection[str | None] | None = None,
    baseline: str | None = None,
    chance: float | None = None,
    log: bool = False,
) -> Any:
    """`ticks` name the places from 1. `leading` lines are thick and have bands; by default all do, if they are few."""
    axes = new_figure(9 if any(named) else 6.5, max(4.5, 0.16 * sum(n.count("\n") + 1.4 for n in named))).subplots()
    for number, (label, line) in enumerate(named.items()):
        known = {place: point for place, point in line.items() if point is not None}
        leads = len(named) <= _MOST_BANDS if leading is None else label in leading
        look = {"marker": "o" * (len(known) <= _MOST_MARKERS), "linestyle": "-" if number < MOST_LINES else "--"}
        weight = {"markersize": 6, "linewidth": 2.5, "zorder": 3} if leads else {"markersize": 3, "linewidth": 1}
        values, color = [getattr(point, "value", point) for point in known.values()], "k" if label == baseline else None
        (drawn,) = axes.plot(list(known), values, label=literal(label), color=color, clip_on=False, **look, **weight)
        if leads and (bands := [(x, y.low, y.high) for x, y in known.items() if isinstance(y, Interval)]):
            axes.fill_between(*zip(*bands, strict=True), color=drawn.get_color(), alpha=0.12, linewidth=0)
    if chance is not None:
        axes.axhline(chance, color="black", linestyle=":", label="chance")
    places = sorted({place for line in named.values() for place in line})
    if len(places) <= _MOST_MARKERS or ticks:
        axes.set_xticks(places, ticks or [str(place) for place in places])
    if log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    top = max(10 if log or ticks else 1, axes.get_ylim()[1])
    axes.set_ylim(int(log), top if log else 100 if chance else min(100, top))
    dress(axes, across, up)
    if any(named):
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
