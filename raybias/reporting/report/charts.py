"""The report's charts, other than those by position."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from raybias.reporting.plot import MOST_LINES, draw_line, dress, lines, literal, new_figure, new_panels
from raybias.reporting.table import Interval, interval_of, wrapped
from raybias.results.records import SweepResult

Series = Mapping[int, float]  # by step

_MOST_BINS = 7
MOST_PANELS = 6


def heat_map(results: SweepResult) -> Any | None:
    """The best val score at each pair of the task's two rates, or None if neither varies.

    Trials that differ in the rest of their recipe get panels of their own.
    """
    trials, names = results.candidates, list(results.wording.heat_map.values())
    rates = [[float(trial.settings.get(key, 0.0)) for trial in trials] for key in results.wording.heat_map]
    if all(len(set(values)) < 2 for values in rates):
        return None
    across, up = map(_bins, rates)
    grids: dict[str, np.ndarray] = {}
    for trial, x, y in zip(trials, *rates, strict=True):
        # In the label, the parts that have a rate are followed by it.
        parts = [part for part in trial.recipe.split("+") if part in trial.traits.label.split("+")]
        rest = "" if trial.traits.role == "baseline" else "+".join(parts)
        grid = grids.setdefault(rest, np.full((len(up), len(across)), np.nan))
        row, column = [y in members for members in up].index(True), [x in members for members in across].index(True)
        grid[row, column] = np.fmax(grid[row, column], results.on_val(trial))
    shown = dict(list(grids.items())[:MOST_PANELS])
    low, high = np.nanmin(list(shown.values())), np.nanmax(list(shown.values()))
    columns, rows = min(2, len(shown)), (len(shown) + 1) // 2
    figure = new_figure(1 + 4 * columns, 3.5 * rows)
    for number, (rest, grid) in enumerate(shown.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        image = axes.imshow(grid, origin="lower", aspect="auto", cmap="viridis", vmin=low, vmax=max(high, low + 1))
        for (row, column), value in np.ndenumerate(grid):
            if not np.isnan(value):
                ink = "black" if image.norm(value) > 0.6 else "white"
                axes.text(column, row, f"{value:.1f}", ha="center", va="center", color=ink, fontsize=9)
        axes.set_xticks(range(len(across)), map(_bin_name, across), fontsize=8)
        axes.set_yticks(range(len(up)), map(_bin_name, up), fontsize=8)
        axes.set(xlabel=names[0], ylabel=names[1])
        axes.set_title(f"with {rest}" if rest else "with nothing else", fontsize=10)
    figure.colorbar(image, ax=figure.axes, label=f"val {results.objective}")
    return figure


def by_budget(results: SweepResult) -> Any | None:
    """Each recipe's test score against the tokens that it read, or None if no recipe ran at several budgets."""
    from matplotlib.ticker import AutoLocator, EngFormatter

    named: dict[str, dict[int, Interval | None]] = {}
    for trial in results.candidates:
        budget = trial.traits.budget_key.rpartition(".")[2]
        others = (one for one in results.distinguishing(trial) if not one.startswith(f"{budget}="))
        line = named.setdefault("\n".join([trial.recipe, *others]), {})
        line[trial.tokens or 0] = interval_of(trial.test, results.objective)
    named = {label: dict(sorted(line.items())) for label, line in list(named.items())[:MOST_LINES]}
    if all(len(line) < 2 for line in named.values()):
        return None
    baseline = results.trial(results.baseline).recipe if results.baseline else None
    figure = lines(named, "tokens read", f"test {results.objective} (%)", baseline=baseline)
    figure.axes[0].xaxis.set(major_locator=AutoLocator(), major_formatter=EngFormatter())
    return figure


def loss_curves(runs: Mapping[str, Series], baseline: str | None) -> Any:
    figure = new_figure(9, 3.6)
    losses = figure.subplots()
    for name, loss in runs.items():
        color = "black" if name == baseline else None
        losses.plot(list(loss), list(loss.values()), linewidth=1.2, label=name, color=color)
    dress(losses, "step", "training loss")
    losses.set(xlim=(0, None), ylim=(0, None))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def learning_by_position(runs: Mapping[str, Mapping[str, Mapping[int, Interval | None]]], metric: str) -> Any:
    """A panel for each run, which holds each position's val score by step."""
    from matplotlib import colormaps

    figure, grid = new_panels(len(runs))
    positions = list(dict.fromkeys(position for run in runs.values() for position in run))
    colors = dict(zip(positions, colormaps["viridis"](np.linspace(0, 0.9, len(positions))), strict=True))
    for axes, (name, run) in zip(grid, runs.items(), strict=True):
        for position, line in run.items():
            draw_line(axes, line, f"sentence {position}" if axes is grid[0] else None, colors[position], False)
        dress(axes, "", "")
        axes.set(xlim=(0, None), ylim=(0, 100))
        axes.set_title(wrapped(literal(name), 26), fontsize=8)
    figure.supxlabel("step", fontsize=10)
    figure.supylabel(f"val {metric.upper()} (%)", fontsize=10)
    figure.legend(loc="outside right upper", frameon=False, fontsize=8, ncols=1 + len(positions) // 13)
    return figure


def effect_intervals(effects: Mapping[str, Interval], objective: str) -> Any:
    """Grey ones are within chance."""
    axes = new_figure(9, 1 + 0.45 * len(effects)).subplots()
    for row, found in enumerate(effects.values()):
        color = "grey" if found.low <= 0 <= found.high else "tab:blue"
        axes.plot([found.low, found.high], [row, row], color=color, linewidth=3)
        axes.plot(found.value, row, "o", color=color, markersize=8)
    axes.set_yticks(range(len(effects)), map(literal, effects))
    axes.set_ylim(len(effects) - 0.5, -0.5)
    axes.axvline(0, color="black", linewidth=0.8)
    dress(axes, f"change in val {objective} (points)", "")
    return axes.figure


def rate_curve(
    scores: Mapping[float, Interval],
    as_good: tuple[float, float],
    tried: Sequence[float],
    without: float | None,
    look: tuple[str, str, bool],
) -> Any:
    """`without` is the score with the rate's recipe off. `look` is each axis's name, and whether the first is log."""
    axes, (across, up, log) = new_figure(7.5, 3.4).subplots(), look
    draw_line(axes, scores, "expected score", "C0", thick=True)
    on_the_edge = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    axes.plot(as_good, [1, 1], "|-", color="C2", linewidth=4, label="may do as well as the best", **on_the_edge)
    axes.plot(tried, [0] * len(tried), "k^", markersize=5, label="tried", **on_the_edge)
    if without is not None:
        axes.axhline(without, color="black", linestyle="--", linewidth=1, label="switched off")
    if log:
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(ticks := list(scores)[:: max(1, len(scores) // 6)], [f"{tick:g}" for tick in ticks])
    dress(axes, literal(across), up)
    axes.figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return axes.figure


def _bins(values: Sequence[float]) -> list[list[float]]:
    """Bins of equal width, or one for each value while they are few. Zero stands alone: the recipe is off."""
    positive = sorted(set(values) - {0.0})
    groups = [[value] for value in positive]
    if len(positive) >= _MOST_BINS:
        edges = np.linspace(positive[0], positive[-1], _MOST_BINS)[1:-1]
        groups = [list(group) for _, group in groupby(positive, lambda value: np.searchsorted(edges, value))]
    return [[0.0]] * (0.0 in values) + groups


def _bin_name(members: Sequence[float]) -> str:
    return f"{members[0]:g}" if len(members) == 1 else f"{members[0]:g}\nto {members[-1]:g}"
