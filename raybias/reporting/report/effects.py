"""Which settings mattered, judged only from pairs of trials that differ in one setting.

A search tries good values together, so a mean over all trials with a value credits it with the others' effects.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from raybias.reporting.table import Table
from raybias.results.records import SweepResult, TrialResult

CANNOT_TELL = "not enough trials to tell"


@dataclass(frozen=True)
class Effect:
    """What one change of a setting did to the val score, in each pair of trials that differ in nothing else."""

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
    pairs: dict[tuple[str, str], list[tuple[TrialResult, TrialResult]]] = defaultdict(list)
    for key, before, after in _pairs(trials, varied):
        pairs[key, f"{_side(key, before, after, varied)} → {_side(key, after, before, varied)}"].append((before, after))
    found = [
        Effect(
            key,
            change,
            tuple(results.on_val(after) - results.on_val(before) for before, after in own),
            sum(_is_above(after, before, results.objective) for before, after in own),
            sum(_is_above(before, after, results.objective) for before, after in own),
        )
        for (key, change), own in pairs.items()
    ]
    paired = {effect.setting for effect in found}
    return sorted(found, key=lambda effect: -abs(effect.mean or 0)) + [Effect(k) for k in varied if k not in paired]


def effects_table(found: Sequence[Effect]) -> Table:
    rows = [(effect.setting, effect.change, len(effect.differences), effect.mean, effect.finding) for effect in found]
    return Table(["setting", "change", "pairs", "mean difference on val", "finding"], rows)


def _pairs(
    trials: Sequence[TrialResult], varied: dict[str, list[Any]]
) -> Iterator[tuple[str, TrialResult, TrialResult]]:
    """For each trial and setting, the trial with the earliest other value that is the same in all else."""
    for after in trials:
        partners: dict[str, list[tuple[int, TrialResult]]] = defaultdict(list)
        for before in trials:
            # A setting that only one of them has belongs to a recipe that the other has switched off.
            shared = (key for key in varied if key in before.settings and key in after.settings)
            differing = [key for key in shared if before.settings[key] != after.settings[key]]
            if before.recipe == after.recipe:  # the setting that names a user's recipe also repeats its fields
                differing = [key for key in differing if key not in after.traits.named_keys]
            if len(differing) == 1:
                (key,) = differing
                partners[key].append((varied[key].index(before.settings[key]), before))
        for key, own in partners.items():
            place, before = min(own, key=lambda partner: partner[0])
            if place < varied[key].index(after.settings[key]):
                yield key, before, after


def _side(key: str, trial: TrialResult, other: TrialResult, varied: dict[str, list[Any]]) -> str:
    """A trial's value, with the settings that come with it, such as a recipe's rate."""
    value = trial.settings[key]
    brought = [
        f"{name.split('.')[-1]}={own}"
        for name, own in trial.settings.items()
        if name not in other.settings and (name in varied or name in trial.traits.shown_keys)
    ]
    shown = ("on" if value else "off") if isinstance(value, bool) else "none" if value is None else str(value)
    return f"{shown} ({', '.join(brought)})" if brought else shown


def _is_above(one: TrialResult, other: TrialResult, objective: str) -> bool:
    low, high = getattr(one.val, f"{objective}_low"), getattr(other.val, f"{objective}_high")
    return low is not None and high is not None and low > high
