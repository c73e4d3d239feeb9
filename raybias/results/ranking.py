"""Which trials compete, which baseline each is compared with, and which run again on fresh seeds."""

from collections.abc import Sequence
from itertools import count, islice
from statistics import fmean

from raybias.results.trials import Trial
from raybias.sweep.settings import Params, SweepSettings
from raybias.tasks.reader.settings import BIASED, METHODS_OF, NORMAL
from raybias.tasks.recall.settings import NAMED, OPEN_BOOK, PLAIN, QUESTIONS_ONLY, SWITCH_OF, UNTRAINED

_SEEDS_APART = 1000  # from those of sweeps that are to be pooled with this one
_OF_THE_RECIPE = {f"recipe.{key}" for key in (*NAMED, *SWITCH_OF)} | {f"reader.{k}" for k in ("method", *METHODS_OF)}
_BUDGETS = ("training.tokens", "training.passes", "reader.epochs")


def is_yardstick(trial: Trial) -> bool:
    """It shows a floor or a ceiling, and is no recipe to recommend."""
    return trial.recipe.startswith((QUESTIONS_ONLY, NORMAL, UNTRAINED, OPEN_BOOK))


def is_apart(trial: Trial) -> bool:
    """It trains on questions about the tested facts, so its score cannot be ranked with the others'."""
    return bool(trial.settings.get("recipe.quiz")) and not is_yardstick(trial)


def is_baseline(trial: Trial) -> bool:
    return trial.recipe in (PLAIN, BIASED)


def ranking(trials: Sequence[Trial], apart: bool = False) -> list[Trial]:
    """The searched recipes that finished, best on val first. A tie goes to the earlier, and AR is the first."""
    finished = [t for t in trials if t.status == "finished" and not (t.rerun_of or is_yardstick(t))]
    return sorted((t for t in finished if is_apart(t) == apart), key=lambda trial: -(trial.score or 0.0))


def conditions(trial: Trial) -> Params:
    """All that decides a trial's result other than its recipe. Under a budget, the steps follow from the recipe."""
    derived = {"training.steps"} if any(map(trial.settings.get, _BUDGETS)) else set()
    return {key: value for key, value in trial.settings.items() if key not in _OF_THE_RECIPE | derived}


def baseline_for(trial: Trial, trials: Sequence[Trial]) -> Trial | None:
    """The finished run of plain training that differs from this trial in the recipe alone."""
    if is_baseline(trial):
        return trial if trial.status == "finished" else None
    plain = sorted((t for t in trials if is_baseline(t) and t.status == "finished"), key=lambda t: -(t.score or 0.0))
    own = conditions(trial)
    if trial.recipe.startswith(QUESTIONS_ONLY):  # there the share of questions is the recipe
        plain.sort(key=lambda other: other is not trials[0])
        return next((t for t in plain if conditions(t) | {"recipe.question_share": 1.0} == own), None)
    return next((other for other in plain if conditions(other) == own), None)


def rivals(settings: SweepSettings, trials: Sequence[Trial]) -> list[Trial]:
    """The recipes whose gain the sweep must be able to state: the best one, or the finalists."""
    return [trial for trial in ranking(trials) if not is_baseline(trial)][: settings.search.finalists or 1]


def wanted_reruns(settings: SweepSettings, trials: Sequence[Trial]) -> list[tuple[Trial, int]]:
    """Each finalist and its baseline, with each fresh seed. The best of many noisy trials is flattered."""
    if not settings.search.finalists:
        return []
    finalists = rivals(settings, trials)
    best_plain = next(filter(is_baseline, ranking(trials)), None)
    plain = {t.name: t for t in (best_plain, *(baseline_for(trial, trials) for trial in finalists)) if t}
    used = {trial.settings["seed"] for trial in trials if not trial.rerun_of}
    fresh = (seed % 2**32 for seed in count(settings.seed + _SEEDS_APART) if seed % 2**32 not in used)
    seeds = list(islice(fresh, settings.search.reruns))
    return [(trial, seed) for trial in [*plain.values(), *finalists] for seed in seeds]


def finals(settings: SweepSettings, trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    """Each finalist's reruns, best mean on val first. A finalist counts only if all of its reruns finished."""
    finished = {(t.rerun_of, t.settings["seed"]): t for t in trials if t.rerun_of and t.status == "finished"}
    found: dict[str, list[Trial]] = {}
    for trial, seed in wanted_reruns(settings, trials):
        found.setdefault(trial.name, []).extend(filter(None, [finished.get((trial.name, seed))]))
    whole = {name: reruns for name, reruns in found.items() if len(reruns) == settings.search.reruns}
    return dict(sorted(whole.items(), key=lambda item: -fmean(rerun.score or 0.0 for rerun in item[1])))
