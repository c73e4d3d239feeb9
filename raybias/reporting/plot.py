"""Line charts, such as scores against the answer's position, and the look that all charts share."""

import io
import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from raybias.reporting.leaderboard import positions_of
from raybias.reporting.table import Interval, interval_of, wrapped
from raybias.results.records import SweepResult, TrialResult
from raybias.scoring.by_position import Scores

MOST_LINES = 10  # the colours that matplotlib tells apart
_MOST_BANDS, _MOST_MARKERS = 4, 20
_MARKERS = "s^Dvo"  # which tell lines apart in grey
_METRICS = {"em": "exact match", "f1": "F1", "match": "matching answers", "overlap": "word overlap"}


Line = Mapping[int, Interval | float | None]  # by place on the horizontal axis


def plot_by_position(results: SweepResult) -> bytes:
    models = {trial.settings["model"] for trial in results.trials}
    model = Path(models.pop()).name if len(models) == 1 else "Several models"
    title = f"{model}, {results.corpus['documents']:,} documents; bands are 95% intervals"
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
    for_print: bool = False,
) -> Any:
    """`ticks` name the places from 1, and `leading` lines are thick. Many bands would hide each other, so then each
    line has a panel, beside the baseline. A figure `for_print` is as wide as a paper's text, or half that."""
    banded = sum(any(isinstance(point, Interval) for point in line.values()) for line in named.values())
    panels = [[label] for label in named] if banded > _MOST_BANDS else [list(named)]
    if len(panels) > 1:
        figure, grid = new_panels(len(panels), 6.5 if for_print else 9)
    else:
        tall = max(4.5, 0.16 * sum(label.count("\n") + 1.4 for label in named))
        figure = new_figure(*((3.4, 2.7 + 0.2 * len(named)) if for_print else (9 if any(named) else 6.5, tall)))
        grid = [figure.subplots()]
    for axes, labels in zip(grid, panels, strict=True):
        if baseline and baseline in named and baseline not in labels:
            draw_line(axes, named[baseline], None, "k", thick=False)
        for label in labels:
            number = [other for other in named if other != baseline].index(label) if label != baseline else -1
            thick = len(named) <= _MOST_BANDS if leading is None else label in leading
            look = {"marker": _MARKERS[number % len(_MARKERS)], "linestyle": "-" if number < MOST_LINES else "--"}
            draw_line(axes, named[label], label, "k" if number < 0 else f"C{number}", thick and not for_print, **look)
        if chance is not None:
            axes.axhline(chance, color="black", linestyle=":", label="chance")
        dress(axes, *((across, up) if len(grid) == 1 else ("", "")))
        if len(grid) > 1:
            axes.set_title("\n".join(wrapped(line, 26) for line in literal(labels[0]).splitlines()), fontsize=8)
    places, axes = sorted({place for line in named.values() for place in line}), grid[0]
    if len(places) <= _MOST_MARKERS or ticks:
        every = 1 + (len(places) - 1) // 7 if len(grid) > 1 or for_print else 1
        axes.set_xticks(places[::every], (ticks or [str(place) for place in places])[::every])
    if log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    top = max(10 if log or ticks else 1, axes.get_ylim()[1])
    axes.set_ylim(int(log), top if log else 100 if chance else min(100, top))
    if len(grid) > 1:
        figure.supxlabel(across + "; black is the baseline" * (baseline in named), fontsize=10)
        figure.supylabel(up, fontsize=10)
    elif any(named):
        figure.legend(loc="outside lower center" if for_print else "outside right upper", frameon=False, fontsize=9)
    return figure


def draw_line(axes: Any, line: Mapping[Any, Any], label: str | None, color: Any, thick: bool, **look: Any) -> None:
    """With its band, if its points have intervals."""
    known = {place: point for place, point in line.items() if point is not None}
    weight = {"markersize": 6, "linewidth": 2.5, "zorder": 3} if thick else {"markersize": 3, "linewidth": 1.2}
    look |= {"marker": ""} if len(known) > _MOST_MARKERS else {}
    values = [getattr(point, "value", point) for point in known.values()]
    axes.plot(list(known), values, label=label and literal(label), color=color, clip_on=False, **look, **weight)
    if bands := [(place, point.low, point.high) for place, point in known.items() if isinstance(point, Interval)]:
        axes.fill_between(*zip(*bands, strict=True), color=color, alpha=0.13, linewidth=6 * (len(bands) == 1))


def new_panels(count: int, width: float = 9) -> tuple[Any, list[Any]]:
    """A figure, and its panels, which share both axes."""
    rows = math.ceil(count / (4 if width > 7 else 3))
    figure, grid = new_figure(width, 0.5 + 2.3 * rows), list[Any]()
    for number in range(1, count + 1):
        shared = {"sharex": grid[0], "sharey": grid[0]} if grid else {}
        grid.append(figure.add_subplot(rows, math.ceil(count / rows), number, **shared))
    return figure, grid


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
    from matplotlib import rc_context

    image = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(image, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
    return image.getvalue()


def _png(figure: Any, title: str) -> bytes:
    figure.suptitle(title, fontsize=10, parse_math=False)
    return saved(figure, "png")
