"""How trials are ranked, which baseline each is compared with, and which run again on fresh seeds."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import count, islice
from statistics import fmean
from typing import Any, NamedTuple, Protocol, TypeVar

from raybias.results.traits import Traits
from raybias.results.trials import Status, Trial

_SEEDS_APART = 1000  # from those of sweeps that are to be pooled with this one
# Why a trial runs, beyond the search's own: as a baseline under other settings, for `search.seeds`, to confirm a
# leader, or as a finalist's rerun.
MATCH, SEED, CONFIRM, RERUN = "match", "seed", "confirm", "rerun"


class Ranked(Protocol):
    """A trial's record, or its result."""

    status: Status
    rerun_of: str | None
    settings: dict[str, Any]
    traits: Traits


T = TypeVar("T", bound=Ranked)


class Winners(NamedTuple):
    best: str | None
    best_apart: str | None
    finalists: dict[str, list[Trial]]  # the reruns of each, best first


def in_order(scored: Sequence[T], on_val: Callable[[T], float]) -> list[T]:
    """Without reruns: best on val first, then stopped trials, then those ranked apart. Ties keep their order."""
    firsts = (trial for trial in scored if not trial.rerun_of)
    return sorted(firsts, key=lambda t: (t.traits.role == "apart", t.status != "finished", -on_val(t)))


def winners(trials: Sequence[Trial], settings: Mapping[str, Any]) -> Winners:
    """The best is chosen on val alone: on its fresh seeds, if the finalists ran again.

    Where leaders were confirmed, it is one of them, by its mean over all its seeds.
    """
    finalists = finals(trials, settings["search.finalists"], settings["search.reruns"], settings["seed"])
    searched = ranking([trial for trial in trials if trial.chosen_by != CONFIRM])[:1]
    eligible = {trial.rerun_of for trial in trials if (trial.chosen_by, trial.status) == (CONFIRM, "finished")}
    eligible |= {trial.name for trial in searched}
    best = next(iter([*finalists, *(trial.name for trial in ranking(trials) if trial.name in eligible)]), None)
    return Winners(best, next((trial.name for trial in ranking(trials, apart=True)), None), finalists)


def to_export(trials: Sequence[Ranked], best: str | None, best_apart: str | None) -> str | None:
    """A trial that is ranked apart is exported only if the user asked for nothing else."""
    return best_apart if all(trial.traits.role == "apart" for trial in trials) else best


def is_yardstick(trial: Trial) -> bool:
    return trial.traits.role == "yardstick"


def is_apart(trial: Trial) -> bool:
    return trial.traits.role == "apart"


def is_baseline(trial: Trial) -> bool:
    return trial.traits.role == "baseline"


def ranking(trials: Sequence[Trial], apart: bool = False) -> list[Trial]:
    """The searched recipes that finished, best on val first."""
    finished = [t for t in trials if t.status == "finished" and not is_yardstick(t) and is_apart(t) == apart]
    seeds = seeds_of(finished)
    return in_order(finished, lambda trial: fmean(run.score or 0.0 for run in seeds[trial.name]))


def is_searched(trial: Trial) -> bool:
    """Whether it counts towards `search.trials`."""
    return trial.chosen_by != MATCH and not trial.rerun_of


def seeds_of(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """By each first trial's name, the trials of its row: itself, then its finished repeats but for a finalist's."""
    rows = {trial.name: [trial] for trial in trials if not trial.rerun_of}
    for trial in trials:
        if trial.chosen_by in (SEED, CONFIRM) and trial.status == "finished" and trial.rerun_of in rows:
            rows[trial.rerun_of].append(trial)
    return rows


def configuration_of(trial: Ranked, usual: Mapping[str, Any] | None = None) -> str:
    """Equal for trials that differ in their seed alone. Given the `usual` values, a newer setting does not count."""
    chosen = {key: value for key, value in trial.settings.items() if key not in ("seed", *trial.traits.derived_keys)}
    return json.dumps({k: v for k, v in chosen.items() if usual is None or v != usual.get(k)}, sort_keys=True)


def by_configuration(trials: Sequence[T]) -> list[list[T]]:
    found: dict[str, list[T]] = {}
    for trial in trials:
        found.setdefault(configuration_of(trial), []).append(trial)
    return list(found.values())


def differ_in_recipe_alone(one: Ranked, other: Ranked, *ignored: str) -> bool:
    return not beside_the_recipe(one, other, *ignored)


def beside_the_recipe(one: Ranked, other: Ranked, *ignored: str) -> list[str]:
    """The other settings in which they differ. One that only one of them has is off in the other, or newer than it."""
    free = {key for trial in (one, other) for key in (*trial.traits.recipe_keys, *trial.traits.derived_keys)}
    free.update(ignored)
    return [key for key, value in one.settings.items() if key not in free and other.settings.get(key, value) != value]


def baseline_for(trial: Trial, trials: Sequence[Trial]) -> Trial | None:
    """The finished baseline that differs from this trial in the recipe alone. A baseline is its own."""
    if is_baseline(trial):
        return trial if trial.status == "finished" else None
    matching = [t for t in trials if is_baseline(t) and t.status == "finished" and differ_in_recipe_alone(trial, t)]
    # A yardstick can match several baselines, and is compared with the first.
    return max(matching, key=lambda other: 0 if is_yardstick(trial) else other.score or 0.0, default=None)


def rivals(trials: Sequence[Trial], finalists: int) -> list[Trial]:
    """The recipes whose gain the sweep must be able to state: the finalists, or else the best one."""
    return [trial for trial in ranking(trials) if not is_baseline(trial)][: finalists or 1]


def wanted_reruns(trials: Sequence[Trial], finalists: int, reruns: int, seed: int) -> list[tuple[Trial, int]]:
    """Each finalist and its baseline, paired with each of `reruns` fresh seeds. `seed` is the sweep's own."""
    if not finalists:
        return []
    leading = rivals(trials, finalists)
    best_plain = next(filter(is_baseline, ranking(trials)), None)
    plain = {t.name: t for t in (best_plain, *(baseline_for(trial, trials) for trial in leading)) if t}
    confirming = {trial.settings["seed"] for trial in trials if trial.chosen_by == CONFIRM}  # they count in the ranking
    seeds = [own for own in fresh_seeds(trials, seed, reruns + len(confirming)) if own not in confirming][:reruns]
    return [(trial, own) for trial in [*plain.values(), *leading] for own in seeds]


def fresh_seeds(trials: Sequence[Trial], seed: int, wanted: int) -> list[int]:
    """Those after the sweep's own `seed` on which the search chose nothing."""
    used = {trial.settings["seed"] for trial in trials if not trial.rerun_of}
    return list(islice((n % 2**32 for n in count(seed + _SEEDS_APART) if n % 2**32 not in used), wanted))


def finals(trials: Sequence[Trial], finalists: int, reruns: int, seed: int) -> dict[str, list[Trial]]:
    """Each finalist's reruns, best mean on val first. A finalist counts only if all of its reruns finished."""
    finished = {(t.rerun_of, t.settings["seed"]): t for t in trials if t.rerun_of and t.status == "finished"}
    found: dict[str, list[Trial]] = {}
    for trial, own in wanted_reruns(trials, finalists, reruns, seed):
        found.setdefault(trial.name, []).extend(filter(None, [finished.get((trial.name, own))]))
    whole = {name: runs for name, runs in found.items() if len(runs) == reruns}
    return dict(sorted(whole.items(), key=lambda item: -fmean(rerun.score or 0.0 for rerun in item[1])))
