"""Runs the top trials and the baseline again on fresh seeds, since the best of many noisy trials is flattered."""

from collections.abc import Sequence
from itertools import count, islice
from statistics import fmean

from raybias.reader.settings import BIASED, NORMAL
from raybias.recall.settings import OPEN_BOOK, PLAIN, QUESTIONS_ONLY, UNTRAINED
from raybias.sweep.settings import SweepSettings
from raybias.sweep.trials import Trial

_SEEDS_APART = 1000  # from those of sweeps that are to be pooled with this one


def is_yardstick(trial: Trial) -> bool:
    """It shows a floor or a ceiling, and is no recipe to recommend."""
    return trial.recipe.startswith((QUESTIONS_ONLY, NORMAL, UNTRAINED, OPEN_BOOK))


def ranking(trials: Sequence[Trial]) -> list[Trial]:
    """The searched recipes that finished, best on val first. A tie goes to the earlier, and AR is the first."""
    finished = [t for t in trials if t.status == "finished" and not (t.rerun_of or is_yardstick(t))]
    return sorted(finished, key=lambda trial: -(trial.score or 0.0))


def baseline_of(trials: Sequence[Trial]) -> Trial | None:
    return next((trial for trial in ranking(trials) if trial.recipe in (PLAIN, BIASED)), None)


def wanted_reruns(settings: SweepSettings, trials: Sequence[Trial]) -> list[tuple[Trial, int]]:
    """Each finalist with each fresh seed."""
    if not settings.search.finalists:
        return []
    baseline = baseline_of(trials)
    rivals = [trial for trial in ranking(trials) if trial is not baseline][: settings.search.finalists]
    used = {trial.settings["seed"] for trial in trials if not trial.rerun_of}
    fresh = (seed % 2**32 for seed in count(settings.seed + _SEEDS_APART) if seed % 2**32 not in used)
    seeds = list(islice(fresh, settings.search.reruns))
    return [(trial, seed) for trial in [*filter(None, [baseline]), *rivals] for seed in seeds]


def finals(settings: SweepSettings, trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Each finalist's reruns, best mean on val first. A finalist counts only if all of its reruns finished."""
    finished = {(t.rerun_of, t.settings["seed"]): t for t in trials if t.rerun_of and t.status == "finished"}
    found: dict[str, list[Trial]] = {}
    for trial, seed in wanted_reruns(settings, trials):
        found.setdefault(trial.name, []).extend(filter(None, [finished.get((trial.name, seed))]))
    whole = {name: reruns for name, reruns in found.items() if len(reruns) == settings.search.reruns}
    return dict(sorted(whole.items(), key=lambda item: -fmean(rerun.score or 0.0 for rerun in item[1])))
