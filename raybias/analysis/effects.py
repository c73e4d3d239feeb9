"""Which settings mattered, judged only from pairs of trials that differ in one setting, or failing that in two.

A search tries good values together, so a mean over all trials with a value credits it with the others' effects.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from textwrap import shorten
from typing import Any, cast

from raybias.reporting.plot import dress, literal, new_figure
from raybias.reporting.table import Table
from raybias.results.records import SweepResult, TrialResult
from raybias.scoring.by_position import Scores

CANNOT_TELL = "not enough trials to tell"
_MOST_BARS = 12

_Pair = tuple[TrialResult, TrialResult]  # before and after a change
_Varied = dict[str, list[Any]]  # each setting's values, the one to compare with first


@dataclass(frozen=True)
class Effect:
    """What one change did to the val score, in each pair of trials that differ in nothing else."""

    setting: str
    change: str = ""
    differences: tuple[float, ...] = ()
    higher: int = 0  # pairs in which the score rose so far that the two intervals do not overlap
    lower: int = 0

    @property
    def mean(self) -> float | None:
        return fmean(self.differences) if self.differences else None

    @property
    def finding(self) -> str:
        found = [f"{word} in {count}" for word, count in (("higher", self.higher), ("lower", self.lower)) if count]
        return f"{' and '.join(found)} of {len(self.differences)}" if found else CANNOT_TELL


def effects(results: SweepResult) -> list[Effect]:
    """The largest first, and last the settings that varied but have no pair."""
    candidates = {trial.name for trial in results.candidates}
    trials = [trial for trial in results.trials if trial.name in candidates]
    values: dict[str, list[Any]] = defaultdict(list)
    one_recipe = len({trial.recipe for trial in trials}) == 1
    for trial in trials:
        for key, value in trial.settings.items():
            if key not in trial.traits.derived_keys + trial.traits.named_keys * one_recipe and value not in values[key]:
                values[key].append(value)
    # Numbers and switches are compared with their lowest value, and other choices with the one tried first.
    varied = {
        key: sorted(own) if all(isinstance(value, int | float) for value in own) else own
        for key, own in values.items()
        if len(own) > 1
    }
    single = list(_single_changes(trials, varied))
    pairs: dict[tuple[tuple[str, ...], str], list[_Pair]] = defaultdict(list)
    for keys, pair in [*single, *_joint_changes(trials, varied, [pair for _, pair in single])]:
        pairs[keys, repr([trial.settings[key] for trial in pair for key in keys])].append(pair)
    found = []
    for (keys, _), own in pairs.items():
        befores, afters = zip(*own, strict=True)
        found.append(
            Effect(
                " and ".join(keys) + " together" * (len(keys) > 1),
                f"{_side(keys, befores, afters, varied)} → {_side(keys, afters, befores, varied)}",
                tuple(results.on_val(after) - results.on_val(before) for before, after in own),
                sum(_is_above(after, before, results.objective) for before, after in own),
                sum(_is_above(before, after, results.objective) for before, after in own),
            )
        )
    paired = {effect.setting for effect in found}
    return sorted(found, key=lambda effect: -abs(effect.mean or 0)) + [Effect(k) for k in varied if k not in paired]


def effects_table(found: Sequence[Effect]) -> Table:
    rows = [(effect.setting, effect.change, len(effect.differences), effect.mean, effect.finding) for effect in found]
    return Table(["setting", "change", "pairs", "mean difference on val", "finding"], rows)


def _differing(one: TrialResult, other: TrialResult, varied: _Varied) -> tuple[str, ...]:
    """A setting that only one of them has belongs to a recipe that the other has switched off."""
    shared = [key for key in varied if key in one.settings and key in other.settings]
    if one.recipe == other.recipe:  # the setting that names a user's recipe also repeats its fields
        shared = [key for key in shared if key not in one.traits.named_keys]
    return tuple(sorted(key for key in shared if one.settings[key] != other.settings[key]))


def _single_changes(trials: Sequence[TrialResult], varied: _Varied) -> Iterator[tuple[tuple[str, ...], _Pair]]:
    """For each trial and setting, the trial with the earliest other value that is the same in all else."""
    for after in trials:
        partners: dict[str, list[tuple[int, TrialResult]]] = defaultdict(list)
        for before in trials:
            if len(keys := _differing(before, after, varied)) == 1:
                (key,) = keys
                partners[key].append((varied[key].index(before.settings[key]), before))
        for key, own in partners.items():
            place, before = min(own, key=lambda partner: partner[0])
            if place < varied[key].index(after.settings[key]):
                yield (key,), (before, after)


def _joint_changes(
    trials: Sequence[TrialResult], varied: _Varied, single: Sequence[_Pair]
) -> Iterator[tuple[tuple[str, ...], _Pair]]:
    """Pairs that differ in two settings, where no chain of other pairs leads from one trial to the other."""
    linked = {trial.name: {trial.name} for trial in trials}

    def link(one: TrialResult, other: TrialResult) -> None:
        group = linked[one.name] | linked[other.name]
        linked.update(dict.fromkeys(group, group))

    for pair in single:
        link(*pair)
    for pair in combinations(trials, 2):
        if pair[0].name not in linked[pair[1].name] and len(keys := _differing(*pair, varied)) == 2:
            link(*pair)
            before, after = sorted(pair, key=lambda trial: [varied[key].index(trial.settings[key]) for key in keys])
            yield keys, (before, after)


def _side(keys: Sequence[str], trials: Sequence[TrialResult], others: Sequence[TrialResult], varied: _Varied) -> str:
    """The trials' values, with the settings that come with them, such as a recipe's rate."""
    brought: dict[str, list[Any]] = defaultdict(list)
    for trial, other in zip(trials, others, strict=True):
        for name, value in trial.settings.items():
            if name not in other.settings and (name in varied or name in trial.traits.shown_keys):
                brought[name].append(value)
    shown = ", ".join(_word(trials[0].settings[key]) for key in keys)
    rest = ", ".join(f"{name.split('.')[-1]}={_span(values)}" for name, values in brought.items())
    return f"{shown} ({rest})" if rest else shown


def _word(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else "none" if value is None else str(value)


def _span(values: Sequence[Any]) -> str:
    if len(words := dict.fromkeys(map(str, values))) > 1 and all(type(value) in (int, float) for value in values):
        return f"{min(values)} to {max(values)}"
    return " or ".join(words)


def _is_above(one: TrialResult, other: TrialResult, objective: str) -> bool:
    low, high = getattr(one.val, f"{objective}_low"), getattr(other.val, f"{objective}_high")
    if low is None or high is None:
        return False
    # Resampling gives a score of 0 or 100 no width, so take that of the exact binomial interval.
    scores = cast(Scores, one.val)
    questions = scores.n if objective.endswith(("_mean", "_overall")) else min(row.n for row in scores.by_position)
    width = 100 * (1 - 0.025 ** (1 / questions))
    return min(low, 100 - width) > max(high, width)


def effect_bars(effects: Sequence[Effect], objective: str) -> Any | None:
    """A bar for the mean and a dot for each pair, or None if there is no pair. Grey bars are within chance."""
    shown = [effect for effect in effects if effect.differences][:_MOST_BARS]
    if not shown:
        return None
    axes = new_figure(9, 1 + 0.45 * len(shown)).subplots()
    for row, effect in enumerate(shown):
        axes.barh(row, effect.mean, color="lightgrey" if effect.finding == CANNOT_TELL else "tab:blue")
        axes.plot(effect.differences, [row] * len(effect.differences), "k.")
    axes.set_yticks(range(len(shown)), [literal(f"{effect.setting}\n{shorten(effect.change, 60)}") for effect in shown])
    axes.invert_yaxis()
    axes.axvline(0, color="black", linewidth=0.8)
    dress(axes, f"difference in val {objective} (points)", "")
    axes.grid(False)
    return axes.figure
