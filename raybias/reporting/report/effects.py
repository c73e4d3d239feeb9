"""Which settings mattered: how the trials with one value of a setting scored against the others."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from statistics import fmean, median_low
from typing import Any

from raybias.reporting.table import Table
from raybias.results.records import SweepResult


@dataclass(frozen=True)
class Effect:
    """The mean val score of the trials on one side of a setting, minus that of the others that have it."""

    setting: str
    side: str
    trials: int
    others: int
    difference: float


def effects(results: SweepResult) -> list[Effect]:
    """The largest first."""
    trials, found = results.candidates, []
    for key in dict.fromkeys(key for trial in trials for key in trial.settings if key not in trial.traits.derived_keys):
        points = [(trial.settings[key], results.on_val(trial)) for trial in trials if key in trial.settings]
        for side, members in _sides([value for value, _ in points]):
            inside, outside = ([score for value, score in points if (value in members) is on] for on in (True, False))
            found.append(Effect(key, side, len(inside), len(outside), fmean(inside) - fmean(outside)))
    return sorted(found, key=lambda effect: -abs(effect.difference))


def effects_table(found: Sequence[Effect]) -> Table:
    return Table(["setting", "value", "trials with it", "other trials", "difference on val"], list(map(astuple, found)))


def _sides(values: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    distinct = list(dict.fromkeys(values))
    if len(distinct) < 2:
        return
    if all(isinstance(value, bool) for value in distinct):
        yield "on", [True]
    elif all(isinstance(value, int | float) for value in distinct):
        middle = median_low(distinct)
        yield f"above {middle:g}", [value for value in distinct if value > middle]
    else:
        yield from ((str(value), [value]) for value in distinct[: 1 if len(distinct) == 2 else None])
