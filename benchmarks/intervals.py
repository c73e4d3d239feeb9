"""Measures how often a recipe's 95% intervals hold the truth, on simulated answers of 100 people with 5 facts each."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

from raybias.scoring.intervals import Estimate, combined, estimate
from raybias.scoring.predictions import Prediction

_ASKED = [
    Prediction(f"{d:02d}-{at}", str(d), "Q?", ["A"], at, str(at), at, "") for d in range(100) for at in range(1, 6)
]
_BY_POSITION = np.array([0.8, 0.2, -0.1, -0.4, -0.5])  # in log odds, like all that follows
_BETWEEN_PEOPLE = 0.6


def outcomes(level: float, spread: float, seeds: int, trials: int, seed: int) -> Iterator[dict[str, float]]:
    """`spread` is the deviation between seeds, in points at a score of 50. Each position adds as much again."""
    rng, luck = np.random.default_rng(seed), spread / 24
    chance = rng.normal(size=(100_000, 1)) * np.sqrt(_BETWEEN_PEOPLE**2 + 2 * luck**2)
    truth = (100 / (1 + np.exp(-level - _BY_POSITION - chance))).mean(0)

    def runs(people: np.ndarray) -> list[tuple[list[Prediction], list[float]]]:
        odds = (level + _BY_POSITION + people + luck * (rng.normal() + rng.normal(size=5)) for _ in range(seeds))
        return [(_ASKED, list(100.0 * (rng.random(own.shape) < 1 / (1 + np.exp(-own))).ravel())) for own in odds]

    def holds(found: Estimate, value: float) -> bool:
        return found.low is not None and found.high is not None and found.low <= value <= found.high

    for _ in range(trials):
        one = runs(people := _BETWEEN_PEOPLE * rng.normal(size=(100, 1)))
        own, gain = estimate(one, of_recipe=True), combined([(1, one), (-1, runs(people))], of_recipe=True)["mean"]
        held = {"mean": holds(own["mean"], truth.mean()), "position": holds(own["3"], truth[2]), "gain": holds(gain, 0)}
        twelve = combined([(1, one), (-1, runs(people))], of_recipe=True, comparisons=11)["mean"]
        held["gain as one of 11"] = holds(twelve, 0)
        yield {"score": truth.mean(), **held, "gain's half width": ((gain.high or 0) - (gain.low or 0)) / 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    for number, (level, spread, seeds) in enumerate(product((0, 3.7), (1, 5, 8, 11), (1, 2, 3))):
        rows = list(outcomes(level, spread, seeds, trials, number))
        means = ", ".join(f"{what} {np.mean([row[what] for row in rows]):.3f}" for what in rows[0])
        print(f"spread {spread}, {seeds} seed(s): {means}", flush=True)


if __name__ == "__main__":
    main()
