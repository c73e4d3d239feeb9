"""Chooses the next trial: the baselines, the starting points, the search or the grid, then what a comparison needs.

The choice is a function of the settings and the trials so far, so a sweep resumes from its files alone.
"""

import json
import math
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from raybias.analysis.effects import Findings, parts_of, point_of
from raybias.analysis.score_model import Factor
from raybias.config.settings import Range, SweepSettings, is_active, is_whole, key_types
from raybias.errors import InputError
from raybias.results.ranking import (
    CONFIRM,
    MATCH,
    RERUN,
    SEED,
    baseline_for,
    fresh_seeds,
    is_apart,
    is_baseline,
    is_searched,
    is_yardstick,
    ranking,
    rivals,
    wanted_reruns,
)
from raybias.results.traits import Traits
from raybias.results.trials import Trial
from raybias.sweep.planning.next_trial import DRAWS, QUESTIONS, Candidate, most_useful
from raybias.tasks.settings import Params

DEFAULT_TRIALS = 12
MAX_GRID = 10_000
_ASKS = 30  # of each sampler, before the next one gets its turn
_DIGITS = 3  # of a value drawn from a range, so that the value shown is the value used
_POOL, _LEVELS = 400, 7  # random points that are always candidates, and the round values that they have in each range
_MOST_MODELLED = 60  # trials. After so many, TPE alone chooses
_MAY_WIN = 0.1  # the chance of beating the leader that earns the runner-up a further seed
# TPE draws candidates near the good trials and keeps the most promising. Among switches that is often
# the best trial itself, every time; with fewer candidates it settles for a neighbour.
_TPE_CANDIDATES = (24, 4, 1)
_MOST_GOOD = 25  # as in Optuna
_WORST = -1.0  # below every score


@dataclass(frozen=True)
class Proposal:
    params: Params
    chosen_by: str  # "baseline", "preset", "grid", "random", "tpe", "model", or one of those in `ranking`
    rerun_of: str | None = None


class _Known(NamedTuple):
    """What follows from a trial's params."""

    identity: str
    values: Params
    traits: Traits
    candidate: Candidate
    mistake: str | None  # why these settings would be refused if they were typed


class Search:
    def __init__(self, settings: SweepSettings, real_text: bool, recipe_files: Mapping[str, str] | None = None) -> None:
        self._settings, self._recipe_files = settings, recipe_files or {}
        self._base = settings.flat()
        self.types = dict(key_types())  # the plan adds those of the user's own fields, once it has loaded their code
        search = settings.search
        # Switches come first, since they decide which other settings are sampled.
        self._space = dict(sorted(search.space.items(), key=lambda item: settings.spec.depends_on_others(item[0])))
        self._known: dict[str, _Known] = {}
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
                distinct.setdefault(self._about(proposal.params).identity, proposal)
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
        # A starting point's own share of questions is part of its recipe, so it gets a baseline only if it leads.
        own = tuple(f"{group}." for group in settings.spec.groups)
        planned = [
            one for one in self.fixed if one.chosen_by == "grid" or not all(k.startswith(own) for k in one.params)
        ]
        plain = [self._plain(one.params) for one in planned if self._needs_baseline(one.params)]
        matches = {self._about(params).identity: params for params in plain if self._is_new(params, set(self._fixed))}
        self.matches = list(matches.values()) if search.baselines else []
        wanted = len(self.fixed) < self.trials if search.confirm is None else search.confirm
        self.confirms = wanted and self.trials > 1 and not search.finalists

    @property
    def most_concurrent(self) -> int:
        """On a large cluster all trials could start at once, and then no score would guide any of them."""
        at_once = self.trials + len(self.matches) if len(self.fixed) == self.trials else math.ceil(self.trials / 2)
        return at_once * self._settings.search.seeds

    @property
    def first(self) -> Params:
        """The first trial's, which is the baseline if there is one."""
        return self.fixed[0].params if self.fixed else {}

    @property
    def most_reruns(self) -> int:
        """The runs beyond `trials` that are known at the start: baselines, further seeds and the leaders' reruns."""
        return (self.trials + len(self.matches)) * self._settings.search.seeds - self.trials + self.last_runs

    @property
    def last_runs(self) -> int:
        """Those that wait for the end of the search."""
        search = self._settings.search
        return search.reruns * min(search.finalists + 1, self.trials) if search.finalists else 2 * self.confirms

    def propose(self, history: Sequence[Trial]) -> Proposal | None:
        """None when the sweep is complete, or when what is left must wait for the trials that are running."""
        if proposal := next(self.missing_seeds(history), None):
            return proposal
        tried = {self._about(trial.params).identity for trial in history}
        planned = [*self.fixed, *(Proposal(params, MATCH) for params in self.matches)]
        if proposal := next((one for one in planned if self._about(one.params).identity not in tried), None):
            return proposal
        if proposal := self._search_on(history, tried):
            return proposal
        running = {trial.chosen_by for trial in history if trial.status == "running"}
        if running - {MATCH, CONFIRM, RERUN}:
            return None
        if proposal := self._missing_baseline(history, tried):
            return proposal
        return None if MATCH in running else next(self.missing_last_runs(history), None)

    def missing_last_runs(self, history: Sequence[Trial]) -> Iterator[Proposal]:
        """The finalists' reruns, or else the two runs that confirm the leaders."""
        begun = {(trial.rerun_of, trial.params["seed"]) for trial in history if trial.rerun_of}
        search, seed = self._settings.search, self._settings.seed
        wanted = [(*one, RERUN) for one in wanted_reruns(history, search.finalists, search.reruns, seed)]
        wanted += [(trial, fresh_seeds(history, seed, 1)[0], CONFIRM) for trial in self._to_confirm(history)]
        return (Proposal(t.params | {"seed": own}, why, t.name) for t, own, why in wanted if (t.name, own) not in begun)

    def missing_seeds(self, history: Sequence[Trial]) -> Iterator[Proposal]:
        """A trial that may yet be stopped early is repeated only once it has finished."""
        search = self._settings.search
        begun = {(trial.rerun_of, trial.params["seed"]) for trial in history if trial.rerun_of}
        ready = ("finished",) if search.early_stopping else ("finished", "running")
        for trial in (trial for trial in history if not trial.rerun_of and trial.status in ready):
            seeds = ((self._settings.seed + turn) % 2**32 for turn in range(1, search.seeds))
            yield from (
                Proposal(trial.params | {"seed": n}, SEED, trial.name) for n in seeds if (trial.name, n) not in begun
            )

    def is_exhausted(self, history: Sequence[Trial]) -> bool:
        """Whether these trials hold every point of the space."""
        return self._first_untried({self._about(trial.params).identity for trial in history}) is None

    def _about(self, params: Params) -> _Known:
        if (key := repr(params)) not in self._known:
            own = self._settings.with_params(params)
            values, traits = own.of_trial(), own.traits
            mistake = next((why for _, why in own.spec.mistakes(own, self._recipe_files)), None)
            candidate = Candidate(point_of(values, traits), parts_of(own.recipe_name, traits))
            self._known[key] = _Known(json.dumps(values), values, traits, candidate, mistake)
        return self._known[key]

    def _mistake(self, params: Params) -> str | None:
        return self._about(params).mistake

    def _is_new(self, params: Params, tried: set[str]) -> bool:
        return self._about(params).identity not in tried and not self._mistake(params)

    def _active(self, params: Params) -> Params:
        return {key: value for key, value in params.items() if is_active(key, self._base | params)}

    def _plain(self, params: Params) -> Params:
        """Plain training under a recipe's other settings, so that its gain is the recipe's alone."""
        return self._active(params | self._settings.spec.baselines(real_text=False)[0])

    def _needs_baseline(self, params: Params) -> bool:
        """Whether it is a recipe that no planned baseline matches."""
        planned = (self._as_trial(one.params) for one in self.fixed)
        trial = self._as_trial(params)
        return not is_yardstick(trial) and not baseline_for(trial, [one for one in planned if is_baseline(one)])

    def _as_trial(self, params: Params) -> Trial:
        known = self._about(params)
        return Trial("", "", params, "", "finished", curve={0: 0}, settings=known.values, traits=known.traits)

    def _missing_baseline(self, history: Sequence[Trial], tried: set[str]) -> Proposal | None:
        """That of a leading recipe, whose other settings the search chose."""
        search = self._settings.search
        for trial in rivals(history, search.finalists) if search.baselines else ():
            if not baseline_for(trial, history) and self._is_new(params := self._plain(trial.params), tried):
                return Proposal(params, MATCH)
        return None

    def _to_confirm(self, history: Sequence[Trial]) -> list[Trial]:
        """The best on val, and the configuration that the advice would name or that may yet beat it, or its baseline.

        The confirming runs themselves have no say, so the pair is the same before and after them.
        """
        ended = all(trial.chosen_by == CONFIRM for trial in history[-2:])
        searched = list(history) if self.confirms and not ended else []
        while searched and searched[-1].chosen_by == CONFIRM:
            searched.pop()
        if len(ranked := ranking(searched)) < 2:
            return []
        found, best = Findings(self._settings, searched, QUESTIONS, DRAWS), ranked[0]
        first = {run.name: runs[0] for runs in found.seeds.values() for run in runs}[best.name]
        others = [trial for trial in found.trials if trial is not first]
        if not others:
            return []
        rival = found.leader if found.leader in others else max(others, key=found.expected)
        baseline = baseline_for(best, searched)
        outclassed = rival is not found.leader and found.chance_above(rival, first) < _MAY_WIN
        return [best, baseline if outclassed and baseline and baseline is not best else rival]

    def _search_on(self, history: Sequence[Trial], tried: set[str]) -> Proposal | None:
        """None when there are enough trials, or when everything in the space has been tried."""
        import optuna

        if (number := sum(map(is_searched, history))) >= self.trials:
            return None
        seed = (self._settings.seed * 10_007 + number) % 2**32
        ended = [trial for trial in history if trial.status != "running" and not is_yardstick(trial)]
        competing = [trial for trial in ended if _competes(trial, history)]
        guided = sum(not trial.rerun_of for trial in competing) >= self.random_start
        # TPE returns to where it has heard nothing, so a trial that diverged must count against its settings.
        told = [self._as_optuna(t, t.score if t in competing else _WORST) for t in ended]
        samplers = [("tpe", _tpe(candidates, seed)) for candidates in _TPE_CANDIDATES if guided]
        drawn = self._drawn([*samplers, ("random", optuna.samplers.RandomSampler(seed))], told, tried)
        if drawn and len(competing) > 1 and self.random_start <= number < _MOST_MODELLED:
            return self._most_useful(drawn, history, competing, tried, 1 - number / self.trials)
        left = None if drawn else self._first_untried(tried)
        return drawn if left is None else Proposal(left, "grid")

    def _drawn(self, samplers: Sequence[tuple[str, Any]], told: Sequence[Any], tried: set[str]) -> Proposal | None:
        """The first new point that one of Optuna's samplers draws."""
        import optuna

        for chosen_by, sampler in samplers:
            study = _study(told, sampler=sampler)
            for _ in range(_ASKS):
                asked = study.ask()
                if self._is_new(params := self._suggest(asked), tried):
                    return Proposal(params, chosen_by)
                study.tell(asked, state=optuna.trial.TrialState.FAIL)
        return None

    def _most_useful(
        self, drawn: Proposal, history: Sequence[Trial], competing: Sequence[Trial], tried: set[str], share_left: float
    ) -> Proposal:
        """Optuna's draw, a neighbour of the best trial, or a point of the pool: whichever the advice most needs."""
        best = self._about(max(competing, key=lambda trial: trial.score or 0.0).params).values
        middle = {key: levels[len(levels) // 2] for key, levels in self._levels.items()}
        start = middle | {key: best[key] for key, own in self._space.items() if key in best and _holds(own, best[key])}
        near = [self._active(start | {key: value}) for key, levels in self._levels.items() for value in levels]
        # Whatever is ranked apart cannot be advised, so it is left to Optuna's draws.
        apart = is_apart(competing[0])
        failed = [self._about(trial.params).values for trial in history if trial.status == "failed"]
        worked = [self._about(trial.params).values for trial in competing]
        candidates = [drawn.params] + [
            params
            for params in {self._about(params).identity: params for params in [*near, *self._pool]}.values()
            if self._is_new(params, tried) and (self._about(params).traits.role == "apart") == apart
            if not failed or self._distance(params, worked) < self._distance(params, failed) / 2
        ]
        number = most_useful(
            self._settings,
            [self._about(params).candidate for params in candidates],
            [(self._about(trial.params).candidate, trial.score or 0.0) for trial in competing],
            [self._about(trial.params).candidate.point for trial in history if trial.status == "running"],
            share_left,
        )
        return Proposal(candidates[number], "model") if number else drawn

    def _distance(self, params: Params, trials: Sequence[Params]) -> float:
        """To the nearest of these trials, with each setting's whole range as 1."""

        def apart(key: str, other: Any) -> float:
            span = self._space[key]
            if not (isinstance(span, Range) and isinstance(other, int | float) and (other > 0 or not span.log)):
                return params[key] != other
            scale = math.log if span.log else float
            return abs(scale(params[key]) - scale(other)) / (scale(span.high) - scale(span.low))

        return min(fmean(apart(key, trial.get(key)) for key in params) for trial in trials)

    @cached_property
    def _levels(self) -> dict[str, list[Any]]:
        return {
            key: Factor(key, tuple(own.ends(self.types.get(key))), True, own.log).along(_LEVELS)
            if isinstance(own, Range)
            else own
            for key, own in self._space.items()
        }

    @cached_property
    def _pool(self) -> list[Params]:
        chance = random.Random(self._settings.seed)
        drawn = (self._active({key: chance.choice(own) for key, own in self._levels.items()}) for _ in range(_POOL))
        return list({repr(params): params for params in drawn}.values())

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
        if trial.chosen_by == "baseline" or trial.rerun_of:
            return False
        if not self._settings.spec.can_stop_early(self._settings.with_params(trial.params), self._recipe_files):
            return False
        finished = [self._as_optuna(t, t.score) for t in history if t.status == "finished" and _competes(t, history)]
        pruner = optuna.pruners.MedianPruner(n_startup_trials=self.random_start)
        running = _study(finished, pruner=pruner).ask()
        for step, score in trial.curve.items():
            running.report(score, step)
        return running.should_prune()

    def _suggest(self, asked: Any) -> Params:
        params: Params = {}
        for key, dimension in self._space.items():
            if not is_active(key, self._base | params):
                continue
            if not isinstance(dimension, Range):
                params[key] = asked.suggest_categorical(key, dimension)
            elif is_whole(self.types.get(key)):
                params[key] = asked.suggest_int(key, int(dimension.low), int(dimension.high), log=dimension.log)
            else:
                value = asked.suggest_float(key, dimension.low, dimension.high, log=dimension.log)
                params[key] = _rounded(value, dimension)
        return params

    def _as_optuna(self, trial: Trial, score: float | None) -> Any:
        import optuna

        values = self._about(trial.params).values
        known: dict[str, optuna.distributions.BaseDistribution] = {}
        for key, dimension in self._space.items():
            if key not in values or not _holds(dimension, values[key]):
                continue
            if not isinstance(dimension, Range):
                known[key] = optuna.distributions.CategoricalDistribution(dimension)
            else:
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


def _holds(dimension: Range | list[Any], value: Any) -> bool:
    """A baseline's or a starting point's value may lie outside the space."""
    if isinstance(dimension, Range):
        return isinstance(value, int | float) and dimension.low <= value <= dimension.high
    return value in dimension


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
