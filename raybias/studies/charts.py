"""The one kind of chart that studies draw: lines, with bands where there are intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

from raybias.reporting.plot import MOST_LINES, dress, literal, new_figure
from raybias.reporting.table import Interval

Line = Mapping[int, Interval | float | None]  # by place on the horizontal axis

_MOST_BANDS, _MOST_MARKERS = 4, 20


def lines(
    named: Mapping[str, Line],
    across: str,
    up: str,
    ticks: Sequence[str] | None = None,
    chance: float | None = None,
    log: bool = False,
) -> Any:
    """`ticks` name the places from 1."""
    axes = new_figure(9, 4).subplots()
    for number, (label, line) in enumerate(named.items()):
        known = {place: point for place, point in line.items() if point is not None}
        look = {"marker": "o" if len(known) <= _MOST_MARKERS else "", "linestyle": "-" if number < MOST_LINES else "--"}
        values = [point.value if isinstance(point, Interval) else point for point in known.values()]
        (drawn,) = axes.plot(list(known), values, label=literal(label), markersize=4, clip_on=False, **look)
        bands = [(place, point.low, point.high) for place, point in known.items() if isinstance(point, Interval)]
        if bands and len(named) <= _MOST_BANDS:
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
        axes.set_ylim(1, max(10, axes.get_ylim()[1]))
    else:
        axes.set_ylim(0, 100 if chance else min(100, max(1, axes.get_ylim()[1])))
    dress(axes, across, up)
    axes.figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return axes.figure
