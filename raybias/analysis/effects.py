"""What a sweep's val scores show: each setting's effect, the curve of each rate, and which configuration to use."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from raybias.analysis.score_model import Factor, Point, ScoreModel
from raybias.config.settings import Range, SweepSettings, is_active, key_types
from raybias.reporting.table import Interval
from raybias.results.ranking import by_configuration
from raybias.results.traits import Traits
from raybias.results.trials import Trial

TIE = 1.0  # points. A configuration that loses no more than this does as well
_DRAWS = 6000
_CURVE_POINTS = 25
_MAY_BE_BEST = 0.12  # the chance of doing as well as the best rate, above which a rate is in the advised range
# The model itself pulls small effects towards zero, which allows for six comparisons. Further ones share this out.
_TAILS = 6 * 0.025


@dataclass(frozen=True)
class Effect:
    """The change in the val score from one value of a setting to another, in the trials that have the second."""

    setting: str
    before: Any
    after: Any
    points: Interval

    @property
    def is_clear(self) -> bool:
        return self.points.low > 0 or self.points.high < 0


@dataclass(frozen=True)
class Curve:
    """The val score against a number, with the other settings of the best trial that has it."""

    factor: Factor
    beside: Trial
    scores: dict[Any, Interval]
    as_good: tuple[Any, Any]  # the lowest and highest value that may do as well as the best
    tried: list[Any]
    without: float | None  # the expected score with its recipe switched off


class Findings:
    """Of the finished trials that could be recommended. Test scores have no say in any of it."""

    def __init__(self, settings: SweepSettings, trials: Sequence[Trial], questions: int, draws: int = _DRAWS) -> None:
        self._base, self._switch_of = settings.flat(), settings.spec.switch_of
        self._baseline_is_usable = settings.spec.baseline_is_usable
        usable = [trial for trial in trials if trial.traits.role in ("recipe", "baseline")]
        finished = {trial.name for trial in usable if trial.status == "finished"}
        runs = [trial for trial in usable if {trial.name, trial.rerun_of or trial.name} <= finished]
        self.seeds = {own[0].name: own for own in by_configuration(runs)}
        self.trials = [own[0] for own in self.seeds.values()]  # the first of each configuration
        self._points = [point_of(trial.settings, trial.traits) for trial in self.trials]
        # Where a trial failed, the untried ends of a range may be the cause.
        self.factors = factors_of(settings, self._points, whole_ranges=all(t.status != "failed" for t in usable))
        points = [point_of(trial.settings, trial.traits) for trial in runs]
        self._model = ScoreModel(self.factors, points, [trial.score or 0.0 for trial in runs], questions, draws)
        self._scores = dict(zip(self.seeds, self._model.scores(self._points).T, strict=True))

    def expected(self, trial: Trial) -> float:
        """Its mean val score over all seeds, as far as all the trials tell."""
        return float(self._scores[trial.name].mean())

    def chance_above(self, one: Trial, other: Trial) -> float:
        return float(np.mean(self._scores[one.name] > self._scores[other.name] + TIE))

    @cached_property
    def leader(self) -> Trial:
        """The highest expected score, where each part of a recipe must earn its place."""
        trials = self.trials
        if self.avoids_plain:
            trials = [t for t in trials if t.traits.role != "baseline" and self._lead_of(t).high > 0] or trials
        return max(trials, key=lambda trial: self.expected(trial) - TIE * parts_of(trial.recipe, trial.traits))

    @property
    def avoids_plain(self) -> bool:
        """A baseline that only shows the worst case leads only if it clearly beats everything else."""
        return self.plain.traits.role == "baseline" and not self._baseline_is_usable

    @cached_property
    def simpler(self) -> tuple[Trial, Interval] | None:
        """A part of the leader's recipe that keeps everything that clearly helps, with the leader's lead over it."""
        own, clear = set(self.leader.recipe.split("+")), [effect.setting for effect in self.effects if effect.is_clear]
        parts = [
            (trial, self._interval(self._scores[self.leader.name] - self._scores[trial.name], 1))
            for trial in self.trials
            if set(trial.recipe.split("+")) < own
            if all(trial.settings.get(key) == self.leader.settings.get(key) for key in clear)
        ]
        tied = (pair for pair in parts if pair[1].low <= 0)
        return min(tied, key=lambda pair: (parts_of(pair[0].recipe, pair[0].traits), pair[1].value), default=None)

    @cached_property
    def plain(self) -> Trial:
        """What one would use without the sweep: its first baseline, or else its first trial."""
        return min(self.trials, key=lambda trial: trial.traits.role != "baseline")

    @cached_property
    def lead(self) -> Interval:
        """Of the leader over the plain configuration."""
        return self._lead_of(self.leader)

    @property
    def shows_anything(self) -> bool:
        return self.lead.low > 0 or any(effect.is_clear for effect in self.effects)

    @cached_property
    def effects(self) -> list[Effect]:
        """The largest first."""
        found = [self._of_number(factor) if factor.is_number else self._of_choice(factor) for factor in self.factors]
        return sorted(found, key=lambda effect: -abs(effect.points.value))

    @cached_property
    def curves(self) -> list[Curve]:
        return [self._curve(factor) for factor in self.factors if factor.is_number]

    def _lead_of(self, trial: Trial) -> Interval:
        return self._interval(self._scores[trial.name] - self._scores[self.plain.name], len(self.trials) - 1)

    def _of_choice(self, factor: Factor) -> Effect:
        """Of the value that differs most surely from the plain one."""
        plain, found = factor.values[0], []
        for value in factor.values[1:]:
            having = [point for point in self._points if factor.key in point and point[factor.key] == value]
            change = self._mean(having) - self._mean([self._with(point, factor.key, plain) for point in having])
            found.append(Effect(factor.key, plain, value, self._interval(change, self._comparisons)))
        return max(found, key=lambda effect: (effect.is_clear, abs(effect.points.value)))

    def _of_number(self, factor: Factor) -> Effect:
        """Between the best and the worst of the values that were tried."""
        having = [point for point in self._points if factor.key in point]
        tried = sorted({point[factor.key] for point in having})
        values = tried[:: 1 + len(tried) // _CURVE_POINTS]
        means = {value: self._mean([{**point, factor.key: value} for point in having]) for value in values}
        worst, *_, best = sorted(values, key=lambda value: means[value].mean())
        before, after = sorted((worst, best))
        return Effect(factor.key, before, after, self._interval(means[after] - means[before], self._comparisons))

    def _curve(self, factor: Factor) -> Curve:
        having = {t.name: point for t, point in zip(self.trials, self._points, strict=True) if factor.key in point}
        trials = [trial for trial in self.trials if trial.name in having]
        beside = max(trials, key=lambda trial: (trial is self.leader, self.expected(trial)))
        values = sorted({*factor.along(_CURVE_POINTS), having[beside.name][factor.key]})
        drawn = self._model.scores([{**having[beside.name], factor.key: value} for value in values], smooth=True)
        chances = (drawn >= drawn.max(1, keepdims=True) - TIE).mean(0)
        good = [v for v, chance in zip(values, chances, strict=True) if chance >= min(_MAY_BE_BEST, chances.max())]
        good.append(having[beside.name][factor.key])
        bands = zip(values, drawn.mean(0).tolist(), *np.quantile(drawn, [0.025, 0.975], 0).tolist(), strict=True)
        tried = sorted({point[factor.key] for point in having.values()})
        switch, without = self._switch_of(factor.key), None
        if switch and any(other.key == switch for other in self.factors):
            without = float(self._model.scores([self._with(having[beside.name], switch, False)], smooth=True).mean())
        return Curve(factor, beside, {v: Interval(*band) for v, *band in bands}, (min(good), max(good)), tried, without)

    @property
    def _comparisons(self) -> int:
        return sum(1 if factor.is_number else len(factor.values) - 1 for factor in self.factors)

    def _interval(self, drawn: np.ndarray, comparisons: int) -> Interval:
        tail = min(0.025, _TAILS / max(comparisons, 1))
        low, high = np.quantile(drawn, [tail, 1 - tail]).tolist()
        return Interval(float(drawn.mean()), low, high, "+")

    def _mean(self, points: Sequence[Point]) -> np.ndarray:
        return self._model.scores(points).mean(1)

    def _with(self, point: Point, key: str, value: Any) -> Point:
        """Without the settings that then have no effect, such as the rate of a recipe that is off."""
        changed = {**point, key: value}
        values = self._base | changed
        return {f.key: changed[f.key] for f in self.factors if f.key in changed and is_active(f.key, values)}


def point_of(settings: Mapping[str, Any], traits: Traits) -> Point:
    """The name of a user's recipe loses its arguments, which are settings of their own."""
    point = {key: value for key, value in settings.items() if key != "seed" and key not in traits.derived_keys}
    named = (key for key in traits.named_keys if isinstance(point.get(key), str))
    return point | {key: re.sub(r"\(.*?\)(?= \+ |$)", "", point[key]) for key in named}


def parts_of(recipe: str, traits: Traits) -> int:
    """How far a recipe is from the simplest."""
    return 0 if traits.role == "baseline" else 1 + recipe.count("+")


def factors_of(settings: SweepSettings, points: Sequence[Point], whole_ranges: bool) -> list[Factor]:
    """The settings that differ among these points. With `whole_ranges`, numbers span all that the search allowed."""
    plain, factors = settings.flat() | settings.spec.baselines(real_text=False)[0], []
    for key in dict.fromkeys(key for point in points for key in point):
        values = list({repr(point[key]): point[key] for point in points if key in point}.values())
        if len(values) < 2:
            continue
        span, numbers = settings.search.space.get(key), all(type(value) in (int, float) for value in values)
        if numbers and isinstance(span, Range):
            kind = key_types().get(key, type(values[0]))
            values = sorted({*values, *(span.ends(kind) if whole_ranges else ())})
            factors.append(Factor(key, tuple(values), True, span.log and values[0] > 0))
        elif numbers and len(values) > 2:
            factors.append(Factor(key, tuple(sorted(values)), True, 0 < 10 * min(values) <= max(values)))
        else:
            values = sorted(values) if numbers else values
            factors.append(Factor(key, tuple(sorted(values, key=lambda value: value != plain.get(key)))))
    return factors
