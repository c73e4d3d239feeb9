"""`by_position.png`: test EM against the answer's position."""

import io
from pathlib import Path
from typing import Any

from raybias.reporting.leaderboard import Results, TrialEntry, distinguishing, ranked
from raybias.scoring.by_position import Scores


def plot_by_position(results: Results) -> bytes:
    """One line for each recipe: its best trial on val. The winner and AR carry their intervals."""
    shown: dict[str, TrialEntry] = {}
    for trial in ranked(results):
        shown.setdefault(trial["recipe"], trial)
    axes = _axes(width=9)
    for trial in shown.values():
        role = " (best on val)" * (trial["name"] == results["best"])
        _draw(
            axes,
            trial["test"],
            leading=trial["name"] in (results["best"], results["baseline"]),
            label="\n".join([trial["name"] + role, *distinguishing(trial, results)]).replace("$", r"\$"),
            color="black" if trial["name"] == results["baseline"] else None,
        )
    axes.figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    model = Path(next(iter(shown.values()))["settings"]["model"]).name if _one_model(results) else "Several models"
    return _png(axes, f"{model}, {results['corpus']['documents']:,} documents; bands are 95% intervals on one seed")


def plot_one_trial(name: str, test: Scores) -> bytes:
    axes = _axes(width=6.5)
    _draw(axes, test, leading=True)
    return _png(axes, f"{name}; the band is a 95% interval on one seed")


def _axes(width: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, 4.5), dpi=130, layout="constrained").subplots()


def _draw(axes: Any, scores: Scores, leading: bool, **style: Any) -> None:
    positions, means, lows, highs = (
        [row[column] for row in scores["by_position"]] for column in ("position", "em", "em_low", "em_high")
    )
    weight = {"markersize": 6, "linewidth": 2.5, "zorder": 3} if leading else {"markersize": 3, "linewidth": 1}
    (line,) = axes.plot(positions, means, marker="o", clip_on=False, **weight, **style)
    if leading:
        axes.fill_between(positions, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)


def _png(axes: Any, title: str) -> bytes:
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set(xlabel="sentence that holds the answer", ylabel="exact match on test (%)")
    axes.set_ylim(0, min(100, max(10, axes.get_ylim()[1])))
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    axes.figure.savefig(image, format="png")
    return image.getvalue()


def _one_model(results: Results) -> bool:
    return len({trial["settings"]["model"] for trial in results["trials"]}) == 1
