"""`by_position.png`: test EM against the answer's position."""

from pathlib import Path

from raybias.reporting.leaderboard import Results, TrialEntry, distinguishing, ranked
from raybias.storage import new_file


def plot_by_position(results: Results, path: Path) -> None:
    """One line for each recipe: its best trial on val. The winner and AR carry their intervals."""
    from matplotlib.figure import Figure

    shown: dict[str, TrialEntry] = {}
    for trial in ranked(results):
        shown.setdefault(trial["recipe"], trial)
    figure = Figure(figsize=(9, 4.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    for trial in shown.values():
        rows = trial["test"]["by_position"]
        positions = [row["position"] for row in rows]
        leading = trial["name"] in (results["best"], results["baseline"])
        role = " (best on val)" * (trial["name"] == results["best"])
        (line,) = axes.plot(
            positions,
            [row["em"] for row in rows],
            label="\n".join([trial["name"] + role, *distinguishing(trial, results)]).replace("$", r"\$"),
            color="black" if trial["name"] == results["baseline"] else None,
            marker="o",
            markersize=6 if leading else 3,
            linewidth=2.5 if leading else 1,
            clip_on=False,
            zorder=3 if leading else 2,
        )
        if leading:
            lows, highs = ([row[end] for row in rows] for end in ("em_low", "em_high"))
            axes.fill_between(positions, lows, highs, color=line.get_color(), alpha=0.12, linewidth=0)
    first = next(iter(shown.values()))
    axes.set_title(
        f"{Path(first['settings']['model']).name if _one_model(results) else 'Several models'}, "
        f"{results['corpus']['documents']:,} documents; bands are 95% intervals on one seed",
        fontsize=10,
        parse_math=False,
    )
    axes.set(xlabel="sentence that holds the answer", ylabel="exact match on test (%)")
    axes.set_ylim(0, min(100, max(10, axes.get_ylim()[1])))
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    with new_file(path) as scratch:
        figure.savefig(scratch, format="png")


def _one_model(results: Results) -> bool:
    return len({trial["settings"]["model"] for trial in results["trials"]}) == 1
