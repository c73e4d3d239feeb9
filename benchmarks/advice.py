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

from raybias.analysis.advice import is_proven
from raybias.analysis.effects import Findings
from raybias.config.presets import load_settings
from raybias.config.settings import SweepSettings
from raybias.reporting.table import Interval
from raybias.results.ranking import seeds_of
from raybias.results.trials import Trial
from raybias.scoring.intervals import combined
from raybias.scoring.predictions import Prediction
from raybias.sweep.planning.search import Search
from raybias.tasks.settings import Params

VAL, TEST, FACTS = 40, 100, 5  # people, and the questions on each
ASKED = [
    Prediction(f"{n:03d}", str(n // FACTS), "Q?", ["A"], None, str(1 + n % FACTS), None, "")
    for n in range(TEST * FACTS)
]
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


@dataclass(frozen=True)
class Simulated:
    trials: list[Trial]
    found: Findings
    proven: bool  # the advice claims an effect or a gain


def simulated(truth: Truth, rng: np.random.Generator, seeds: int, spread: float) -> Simulated:
    """A sweep of 12 configurations, two trials at a time. `spread` is the deviation between seeds at a score of 50."""
    number = int(rng.integers(_SEARCHES))
    (settings, search), trials, reached = _search(seeds, number), list[Trial](), dict[str, float]()
    val, test = (0.5 * rng.normal(size=(people, 1)) + np.linspace(0.6, -0.6, FACTS) for people in (VAL, TEST))
    levels, luck = np.linspace(-9, 9, 91), np.array([-1.4, -0.55, 0, 0.55, 1.4]) * spread / 22
    means = (100 / (1 + np.exp(-levels[:, None, None] - luck[:, None] - val.ravel()))).mean((1, 2))

    def answers(trial: Trial, ease: np.ndarray) -> np.ndarray:
        return 100.0 * (rng.random(ease.shape) < 1 / (1 + np.exp(-reached[trial.name] - ease))).ravel()

    while (proposal := search.propose(trials)) or any(trial.status == "running" for trial in trials):
        if proposal:
            known = _trial(seeds, number, tuple(proposal.params.items()))
            trials.append(new := Trial(str(len(trials)), params=proposal.params, chosen_by=proposal.chosen_by, **known))
            reached[new.name] = np.interp(truth(new.settings), means, levels) + rng.normal() * spread / 22
            new.curve, new.rerun_of = {1: float(answers(new, val).mean())}, proposal.rerun_of
        if len(running := [trial for trial in trials if trial.status == "running"]) == 2 or not proposal:
            running[0].status = "finished"
    found, gain = Findings(settings, trials, VAL * FACTS), None
    if found.leader is not found.plain:
        leader, plain = (
            [(ASKED, list(answers(run, test))) for run in found.seeds[t.name]] for t in (found.leader, found.plain)
        )
        gain = Interval.of(combined([(1, leader), (-1, plain)], True, len(found.trials) - 1)["mean"])
    return Simulated(trials, found, is_proven(found, gain))


@dataclass(frozen=True)
class Case:
    truth: Truth
    judge: Callable[[Findings, bool], dict[str, float]]  # the second argument is `Simulated.proven`


def no_effect(rng: np.random.Generator) -> Case:
    level = rng.uniform(25, 97)
    return Case(lambda _: level, lambda _, proven: {"claims an effect": proven})


def one_switch(rng: np.random.Generator) -> Case:
    """One of the switches adds 20 points, or takes them away."""
    key, low, sign = list(SWITCHES)[rng.integers(len(SWITCHES))], rng.uniform(20, 77), rng.choice([-1, 1])

    def judge(found: Findings, _: bool) -> dict[str, float]:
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

    def judge(found: Findings, _: bool) -> dict[str, float]:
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

    return Case(truth, lambda *_: {})


CASES = {case.__name__: case for case in (no_effect, one_switch, best_rate, interacting)}


def outcomes(name: str, sweeps: int, seeds: int, spread: tuple[float, float], seed: int) -> Iterator[dict[str, float]]:
    """For each sweep, what its case judges, and how the advice truly compares with the best trial on val."""
    for number in range(sweeps):
        rng = np.random.default_rng([seed, number])
        case = CASES[name](rng)
        sweep = simulated(case.truth, rng, seeds, rng.uniform(*spread))
        best = max(seeds_of(sweep.trials).values(), key=lambda runs: np.mean([run.score or 0 for run in runs]))[0]
        lost = case.truth(best.settings) - case.truth(
            (sweep.found.leader if sweep.proven else sweep.found.plain).settings
        )
        yield case.judge(sweep.found, sweep.proven) | {
            "within 3 of the best trial": lost <= 3,
            "points above it": -lost,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="values of search.seeds")
    parser.add_argument("--spread", type=float, nargs=2, default=[3, 8], help="each sweep draws one between these")
    parser.add_argument("--seed", type=int, default=0, help="of the simulation")
    asked = parser.parse_args()
    print("| the truth | seeds | what is counted | its mean |\n|---|--:|---|--:|")
    for name in asked.cases:
        for seeds in asked.seeds:
            rows = list(outcomes(name, asked.sweeps, seeds, asked.spread, asked.seed))
            for what in rows[0]:
                print(f"| `{name}` | {seeds} | {what} | {np.mean([row[what] for row in rows]):.2f} |", flush=True)


if __name__ == "__main__":
    main()
