"""Measures how often a sweep's advice is right, on simulated sweeps whose true effects are known.

The real search chooses the trials and the real model reads them. Only training is replaced, by a formula with noise.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from raybias.analysis.effects import Findings
from raybias.config.presets import load_settings
from raybias.config.settings import SweepSettings
from raybias.results.ranking import seeds_of
from raybias.results.trials import Trial
from raybias.sweep.planning.search import Search
from raybias.tasks.settings import Params

PEOPLE, FACTS = 40, 5  # in val
SWITCHES = {"recipe.dar": True, "recipe.shuffle": True, "recipe.dropout": True, "recipe.order": "documents_first"}
RATES = {"recipe.noise_ratio": (0.02, 0.3), "recipe.dropout_rate": (0.05, 0.5)}
_STARTS = "search.start_with=[{recipe.dar: true}, {recipe.shuffle: true}, {recipe.dropout: true}]"
_SEARCHES = 5  # seeds of the search itself

Truth = Callable[[Params], float]  # a configuration's mean score over all seeds and documents


@cache
def _search(seeds: int, number: int) -> tuple[SweepSettings, Search]:
    settings = load_settings(
        "", ["model=simulated", "search.trials=12", _STARTS, f"search.seeds={seeds}", f"seed={number}"]
    )
    return settings, Search(settings, real_text=False)


@cache
def _trial(seeds: int, number: int, params: tuple[Any, ...]) -> dict[str, Any]:
    own = _search(seeds, number)[0].with_params(dict(params))
    return {"recipe": own.recipe_name, "settings": own.of_trial(), "traits": own.traits}


def simulated(truth: Truth, rng: np.random.Generator, seeds: int, spread: float) -> tuple[list[Trial], Findings]:
    """A sweep of 12 configurations, two trials at a time. `spread` is the deviation between seeds at a score of 50."""
    number = int(rng.integers(_SEARCHES))
    (settings, search), trials = _search(seeds, number), list[Trial]()
    hardness = 0.5 * rng.normal(size=(PEOPLE, 1)) + np.linspace(0.6, -0.6, FACTS)
    levels, luck = np.linspace(-9, 9, 91), np.linspace(-2, 2, 5) * spread / 25
    means = (100 / (1 + np.exp(-levels[:, None, None] - luck[:, None] / 2**0.5 - hardness.ravel()))).mean((1, 2))
    while (proposal := search.propose(trials)) or any(trial.status == "running" for trial in trials):
        if proposal:
            known = _trial(seeds, number, tuple(proposal.params.items()))
            trials.append(Trial(str(len(trials)), params=proposal.params, chosen_by=proposal.chosen_by, **known))
            level = np.interp(truth(known["settings"]), means, levels) + rng.normal() * spread / 22
            right = rng.random(hardness.shape) < 1 / (1 + np.exp(-level - hardness))
            trials[-1].curve, trials[-1].rerun_of = {1: 100 * float(right.mean())}, proposal.rerun_of
        if len(running := [trial for trial in trials if trial.status == "running"]) == 2 or not proposal:
            running[0].status = "finished"
    return trials, Findings(settings, trials, PEOPLE * FACTS)


@dataclass(frozen=True)
class Case:
    truth: Truth
    judge: Callable[[Findings], dict[str, float]]


def no_effect(rng: np.random.Generator) -> Case:
    level = rng.uniform(25, 97)
    return Case(lambda _: level, lambda found: {"claims an effect": found.shows_anything})


def one_switch(rng: np.random.Generator) -> Case:
    """One of the switches adds 20 points, or takes them away."""
    key, low, sign = list(SWITCHES)[rng.integers(len(SWITCHES))], rng.uniform(20, 77), rng.choice([-1, 1])

    def judge(found: Findings) -> dict[str, float]:
        points = next(effect.points for effect in found.effects if effect.setting == key)
        return {
            "finds it": (points.low > 0 and sign > 0) or (points.high < 0 and sign < 0),
            "interval covers it": points.low <= 20 * sign <= points.high,
            "claims another": any(effect.is_clear for effect in found.effects if effect.setting != key),
        }

    return Case(lambda values: low + 20 * ((values[key] == SWITCHES[key]) == (sign > 0)), judge)


def best_rate(rng: np.random.Generator) -> Case:
    """One rate has a peak of 10 to 35 points, anywhere in its range, and shuffling adds up to 25."""
    key = list(RATES)[rng.integers(len(RATES))]
    scale = math.log if key == "recipe.noise_ratio" else float
    low, high = map(scale, RATES[key])
    peak, width, height, shuffling = rng.uniform([0, 0.2, 10, 0], [1, 0.5, 35, 25])

    def place(rate: float) -> float:
        return (scale(rate) - low) / (high - low)

    def truth(values: Params) -> float:
        hump = math.exp(-(((place(values[key]) - peak) / width) ** 2) / 2) if key in values else 0
        return 35 + height * hump + shuffling * values["recipe.shuffle"]

    def judge(found: Findings) -> dict[str, float]:
        start, end = next((map(place, c.as_good) for c in found.curves if c.factor.key == key), (0.0, 0.0))
        return {"range holds the best rate": start <= peak <= end, "share of the range advised": end - start}

    return Case(truth, judge)


def interacting(rng: np.random.Generator) -> Case:
    """Noise helps alone and hurts beside shuffling, and reading documents first helps only beside shuffling."""
    start, noise, shuffling, first, dropout = rng.uniform([-0.8, 0.2, 0.8, 0.5, -0.3], [0.2, 0.8, 2, 2, 0.6])

    def truth(values: Params) -> float:
        shuffled, ratio = values["recipe.shuffle"], values.get("recipe.noise_ratio", 0) / 0.3
        level = start + shuffled * (shuffling + first * (values["recipe.order"] != "mixed"))
        level += noise * ratio**0.5 - 1.5 * shuffled * ratio + dropout * values.get("recipe.dropout_rate", 0) / 0.5
        return 100 / (1 + math.exp(-level))

    return Case(truth, lambda _: {})


CASES = {case.__name__: case for case in (no_effect, one_switch, best_rate, interacting)}


def outcomes(name: str, sweeps: int, seeds: int, spread: tuple[float, float], seed: int) -> Iterator[dict[str, float]]:
    """For each sweep, what its case judges, and how the advice truly compares with the best trial on val."""
    for number in range(sweeps):
        rng = np.random.default_rng([seed, number])
        case = CASES[name](rng)
        trials, found = simulated(case.truth, rng, seeds, rng.uniform(*spread))
        best = max(seeds_of(trials).values(), key=lambda runs: np.mean([run.score or 0 for run in runs]))[0]
        lost = case.truth(best.settings) - case.truth(found.choice.settings)
        yield case.judge(found) | {"within 3 of the best trial": lost <= 3, "points above it": -lost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="values of search.seeds")
    parser.add_argument("--spread", type=float, nargs=2, default=[3, 8], help="each sweep draws one between these")
    parser.add_argument("--seed", type=int, default=0, help="of the simulation")
    asked = parser.parse_args()
    for name in asked.cases:
        for seeds in asked.seeds:
            rows = list(outcomes(name, asked.sweeps, seeds, asked.spread, asked.seed))
            means = ", ".join(f"{what} {np.mean([row[what] for row in rows]):.3f}" for what in rows[0])
            print(f"{name}, {seeds} seed(s), {len(rows)} sweeps: {means}", flush=True)


if __name__ == "__main__":
    main()
