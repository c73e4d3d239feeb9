"""Chooses the next trial: the baselines, the starting points, Optuna or the grid, then what the comparison needs.

The choice is a function of the settings and the trials so far, so a sweep resumes from its files alone.
"""

import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context
from itertools import chain, pairwise, product
from typing import Any

from raybias.config.settings import Range, SweepSettings, is_active, is_whole, key_types
from raybias.errors import InputError
from raybias.results.ranking import baseline_for, is_apart, is_baseline, is_yardstick, rivals, wanted_reruns
from raybias.results.trials import Trial
from raybias.tasks.settings import Params

DEFAULT_TRIALS = 12
MAX_GRID = 10_000
_ASKS = 30  # of each sampler, before the next one gets its turn
_DIGITS = 3  # of a value drawn from a range, so that the value shown is the value used
_MOST_BANDS = 4  # parts of a rate's range that each get a trial
# TPE draws candidates near the good trials and keeps the most promising. Among switches that is often
# the best trial itself, every time; with fewer candidates it settles for a neighbour.
_TPE_CANDIDATES = (24, 4, 1)
_MOST_GOOD = 25  # as in Optuna
_WORST = -1.0  # below every score


@dataclass(frozen=True)
class Proposal:
    params: Params
    chosen_by: str  # "baseline", "preset", "grid", "random", "tpe", "match" or "rerun"
    rerun_of: str | None = None


class Search:
    def __init__(self, settings: SweepSettings, real_text: bool, recipe_files: Mapping[str, str] | None = None) -> None:
        self._settings, self._recipe_files = settings, recipe_files or {}
        self._base = settings.flat()
        self.types = dict(key_types())  # the plan adds those of the user's own fields, once it has loaded their code
        search = settings.search
        # Switches come first, since they decide which other settings are sampled.
        self._space = dict(sorted(search.space.items(), key=lambda item: settings.spec.depends_on_others(item[0])))
        self.left_out: list[str] = []  # why each planned trial that breaks a rule does not run

        baselines = settings.spec.baselines(real_text) if search.baselines else []
        fixed = [Proposal(params, "baseline") for params in baselines]
        fixed += [Proposal(params, "preset") for params in search.start_with]
        if search.method == "grid":
            fixed += [Proposal(params, "grid") for params in self._grid()]
        distinct: dict[str, Proposal] = {}
        for proposal in fixed:
            if mistake := self._mistake(proposal.params):
                self.left_out.append(mistake)
            else:
                distinct.setdefault(self._settings.identity(proposal.params), proposal)
        if self.left_out and not distinct and (search.method == "grid" or not search.space):
            raise InputError(f"no trial can run: {self.left_out[0]}")

        if search.method == "grid" and search.trials and len(distinct) > search.trials:
            raise InputError(
                f"the grid and the baselines make {len(distinct)} trials, but search.trials={search.trials}; "
                "raise it, or set it to null"
            )
        wanted = len(distinct) if search.method == "grid" else search.trials or DEFAULT_TRIALS
        self.trials = max(wanted, len(baselines))
        self._fixed = dict(list(distinct.items())[: self.trials])
        self.fixed = list(self._fixed.values())
        self.random_start = max(1, self.trials // 3)  # finished trials that Optuna needs before it models them

    @property
    def most_concurrent(self) -> int:
        """On a large cluster all trials could start at once, and then no score would guide any of them."""
        return self.trials if len(self.fixed) == self.trials else math.ceil(self.trials / 2)

    @property
    def first(self) -> Params:
        """The first trial's, which is the baseline if there is one."""
        return self.fixed[0].params if self.fixed else {}

    @property
    def most_reruns(self) -> int:
        search = self._settings.search
        return search.reruns * min(search.finalists + 1, self.trials) if search.finalists else 0

    def propose(self, history: Sequence[Trial]) -> Proposal | None:
        """None when the sweep is complete, or when what is left must wait for the trials that are running."""
        tried = {self._settings.identity(trial.params) for trial in history}
        if proposal := next((one for identity, one in self._fixed.items() if identity not in tried), None):
            return proposal
        searched = [trial for trial in history if trial.chosen_by not in ("match", "rerun")]
        if len(searched) == len(history) and (proposal := self._search_on(searched, tried)):
            return proposal
        if any(trial.status == "running" for trial in searched):
            return None
        if proposal := self._missing_baseline(history, tried):
            return proposal
        if any(trial.status == "running" and not trial.rerun_of for trial in history):
            return None
        search = self._settings.search
        begun = {(trial.rerun_of, trial.params["seed"]) for trial in history if trial.rerun_of}
        for trial, seed in wanted_reruns(history, search.finalists, search.reruns, self._settings.seed):
            if (trial.name, seed) not in begun:
                return Proposal(trial.params | {"seed": seed}, "rerun", trial.name)
        return None

    def is_exhausted(self, history: Sequence[Trial]) -> bool:
        """Whether these trials hold every point of the space."""
        return self._first_untried({self._settings.identity(trial.params) for trial in history}) is None

    def _mistake(self, params: Params) -> str | None:
        """Why these settings would be refused if they were typed."""
        settings = self._settings.with_params(params)
        return next((why for _, why in settings.spec.mistakes(settings, self._recipe_files)), None)

    def _is_new(self, params: Params, tried: set[str]) -> bool:
        return self._settings.identity(params) not in tried and not self._mistake(params)

    def _missing_baseline(self, history: Sequence[Trial], tried: set[str]) -> Proposal | None:
        """Plain training under a leading recipe's other settings, so that its gain is the recipe's alone."""
        if not self._settings.search.baselines:
            return None
        for trial in rivals(history, self._settings.search.finalists):
            params = trial.params | self._settings.spec.baselines(real_text=False)[0]
            params = {key: value for key, value in params.items() if is_active(key, self._base | params)}
            if not baseline_for(trial, history) and self._is_new(params, tried):
                return Proposal(params, "match")
        return None

    def _search_on(self, history: Sequence[Trial], tried: set[str]) -> Proposal | None:
        """None when there are enough trials, or when everything in the space has been tried."""
        import optuna

        if len(history) >= self.trials:
            return None
        seed = (self._settings.seed * 10_007 + len(history)) % 2**32
        ended = [trial for trial in history if trial.status != "running" and not is_yardstick(trial)]
        # TPE returns to where it has heard nothing, so a trial that diverged must count against its settings.
        competing = [trial for trial in ended if _competes(trial, history)]
        told, scored = [self._as_optuna(t, t.score if t in competing else _WORST) for t in ended], len(competing)
        samplers = [("tpe", _tpe(candidates, seed)) for candidates in _TPE_CANDIDATES if scored >= self.random_start]
        held = self._uncovered(history, random.Random(seed))
        samplers.append(("random", optuna.samplers.RandomSampler(seed)))
        # What is held may break a rule, as noise does beside a recipe that excludes it.
        for fixed, (chosen_by, sampler) in product([held, {}] if held else [{}], samplers):
            study = _study(told, sampler=sampler)
            for _ in range(_ASKS):
                asked = study.ask()
                params = self._suggest(asked, fixed)
                if self._is_new(params, tried):
                    return Proposal(params, chosen_by)
                study.tell(asked, state=optuna.trial.TrialState.FAIL)
        left = self._first_untried(tried)
        return None if left is None else Proposal(left, "grid")

    def _uncovered(self, history: Sequence[Trial], chance: random.Random) -> Params:
        """Values that the next trial must have, until the recipes that have a rate are covered.

        Each is tried without the others, then with them, and in every band of its rate's range. Left alone, TPE
        drops a recipe after one poor trial, or never switches it on.
        """
        trials = [self._settings.with_params(trial.params).of_trial() for trial in history]
        untried: dict[str, list[Params]] = {}  # by switch: a value of its rate from each band that has had no trial
        for key, dimension in self._space.items():
            switch = self._settings.spec.switch_of(key)
            searched = switch and self._space.get(switch) in ([False, True], [True, False])
            if switch and searched and isinstance(dimension, Range) and not self._mistake({switch: True}):
                used = [values[key] for values in trials if key in values]
                bands = _bands(dimension, min(_MOST_BANDS, self.random_start))
                untried[switch] = [
                    {key: _rounded(chance.uniform(low, high), dimension)}
                    for low, high in bands
                    if not any(low <= value <= high for value in used)
                ]
        seen = [{switch for switch in untried if values.get(switch)} for values in trials]
        owed = [on for on in [*({switch} for switch in untried), set(untried)] if on not in seen]
        held: Params = {switch: switch in owed[0] for switch in untried} if owed else {}
        for switch, rates in untried.items():
            if rates and held.setdefault(switch, True):
                held |= chance.choice(rates)
        return held

    def _first_untried(self, tried: set[str]) -> Params | None:
        return next((point for point in self._points({}) if self._is_new(point, tried)), None)

    def _points(self, chosen: Params, depth: int = 0) -> Iterator[Params]:
        """Every point of the space, lazily, that has the values `chosen` in its first `depth` dimensions."""
        if depth == len(self._space):
            yield chosen
            return
        key, dimension = list(self._space.items())[depth]
        if not is_active(key, self._base | chosen):
            yield from self._points(chosen, depth + 1)
            return
        values = _values_in(dimension, self.types.get(key)) if isinstance(dimension, Range) else dimension
        if isinstance(dimension, Range):  # of thousands of values, which all break a rule if both ends do
            ends = (self._points(chosen | {key: end}, depth + 1) for end in dimension.ends(self.types.get(key)))
            values = values if not all(map(self._mistake, chain(*ends))) else []
        for value in values:
            yield from self._points(chosen | {key: value}, depth + 1)

    def should_stop(self, trial: Trial, history: Sequence[Trial]) -> bool:
        """The median rule: a trial stops when its best score so far is below finished trials' median."""
        import optuna

        if not self._settings.search.early_stopping or is_yardstick(trial) or is_baseline(trial):
            return False
        if trial.chosen_by in ("baseline", "rerun"):
            return False
        if not self._settings.spec.can_stop_early(self._settings.with_params(trial.params), self._recipe_files):
            return False
        finished = [self._as_optuna(t, t.score) for t in history if t.status == "finished" and _competes(t, history)]
        pruner = optuna.pruners.MedianPruner(n_startup_trials=self.random_start)
        running = _study(finished, pruner=pruner).ask()
        for step, score in trial.curve.items():
            running.report(score, step)
        return running.should_prune()

    def _suggest(self, asked: Any, held: Params) -> Params:
        params: Params = {}
        for key, dimension in self._space.items():
            if not is_active(key, self._base | params):
                continue
            if key in held:
                params[key] = held[key]
            elif not isinstance(dimension, Range):
                params[key] = asked.suggest_categorical(key, dimension)
            elif is_whole(self.types.get(key)):
                params[key] = asked.suggest_int(key, int(dimension.low), int(dimension.high), log=dimension.log)
            else:
                value = asked.suggest_float(key, dimension.low, dimension.high, log=dimension.log)
                params[key] = _rounded(value, dimension)
        return params

    def _as_optuna(self, trial: Trial, score: float | None) -> Any:
        import optuna

        values = self._settings.with_params(trial.params).of_trial()
        known: dict[str, optuna.distributions.BaseDistribution] = {}
        for key, dimension in self._space.items():
            if key not in values:
                continue
            if not isinstance(dimension, Range):
                if values[key] in dimension:
                    known[key] = optuna.distributions.CategoricalDistribution(dimension)
            elif isinstance(values[key], int | float) and dimension.low <= values[key] <= dimension.high:
                low, high, log = dimension.low, dimension.high, dimension.log
                known[key] = (
                    optuna.distributions.IntDistribution(int(low), int(high), log)
                    if is_whole(self.types.get(key))
                    else optuna.distributions.FloatDistribution(low, high, log)
                )
        return optuna.trial.create_trial(
            params={key: values[key] for key in known},
            distributions=known,
            value=score,
            intermediate_values=trial.curve,
        )

    def _grid(self) -> Iterator[Params]:
        size = math.prod(len(values) for values in self._space.values() if isinstance(values, list))
        if size > MAX_GRID:
            raise InputError(f"search.space: the grid has {size:,} points, and the limit is {MAX_GRID:,}")
        return self._points({})


def _tpe(candidates: int, seed: int) -> Any:
    """It imitates the best third. Its own tenth is one trial of a dozen, which cannot show what good ones share."""
    import optuna

    def good(trials: int) -> int:
        return min(math.ceil(trials / 3), _MOST_GOOD)

    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return optuna.samplers.TPESampler(n_startup_trials=0, n_ei_candidates=candidates, gamma=good, seed=seed)


def _rounded(value: float, within: Range) -> float:
    return min(max(float(f"{value:.{_DIGITS}g}"), within.low), within.high)


def _values_in(span: Range, kind: Any) -> Iterator[float]:
    """All that a draw from the range can be, from the top down."""
    if is_whole(kind):
        yield from range(int(span.high), int(span.low) - 1, -1)
        return
    digits = Context(prec=_DIGITS)
    value = digits.create_decimal_from_float(span.high)
    while float(value) > span.low:
        yield _rounded(float(value), span)
        value = digits.next_minus(value)
    yield _rounded(span.low, span)


def _bands(span: Range, count: int) -> Iterator[tuple[float, float]]:
    """Parts of a range that are equally wide on its scale."""
    shares = [number / count for number in range(1, count)]
    low, high = span.low, span.high
    return pairwise([low, *(low * (high / low) ** s if span.log else low + (high - low) * s for s in shares), high])


def _competes(trial: Trial, history: Sequence[Trial]) -> bool:
    """Whether its score may guide the search. One that is ranked apart does only if all recipes so far are."""
    apart = is_apart(trial) and any(other.traits.role == "recipe" for other in history)
    return trial.score is not None and not (is_yardstick(trial) or apart)


def _study(trials: Sequence[Any], **options: Any) -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", **options)
    study.add_trials(trials)
    return study
