"""A Gaussian process of the val score against the settings, with noise between seeds.

A dozen trials cannot say which settings act, or how much seeds differ. A fit that settles on one answer to those is
far too sure of itself, so this one draws many answers, each as often as it explains the scores.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

Point = Mapping[str, Any]  # a configuration's settings. One that has no effect there is absent

# Scores are fitted as log odds, on which a seed's chance is about the same at any score, and effects stop at 100.
_MARGIN = 0.04  # keeps the log odds of 0 and 100 finite
_POINTS_IN_A_UNIT = 25 * (1 + 2 * _MARGIN)  # at a score of 50

# How large a term may be, in log odds, and how likely each size is before any trial, given that it acts at all.
_SETTING = {0.4: 0.27, 1.0: 0.46, 2.2: 0.27}
_CURVE = {0.2: 0.5, 0.5: 0.36, 1.2: 0.14}
_IDLE = 0.03  # the size of a term that does not
_PAIR_SIZES, _PAIRS_THAT_INTERACT = (0.0, 0.4, 1.0, 2.2), 0.7  # of all pairs, on average
_OWN = {0.0: 0.7, 0.1: 0.22, 0.3: 0.07, 1.0: 0.01}  # what a configuration has beyond its settings and their pairs
_SEED_SPREAD = 8.0  # the deviation between seeds is half-normal with this scale, in points at a score of 50
_SPREADS = np.geomspace(0.1, 5, 20)  # that are weighed, as multiples of it
_BENDS = np.array([1.0, 0.8, 0.35, 0.2])  # the sizes of a curve's slope, and of its bends of each degree
_MOST_COLUMNS, _MOST_OWN = 120, 60  # beyond these, pairs and single configurations get no term
_STAGES = 12


@dataclass(frozen=True)
class Factor:
    """A setting that varies: among `values`, the first of which is the plain one, or along the line that they span."""

    key: str
    values: tuple[Any, ...]
    is_number: bool = False
    log: bool = False

    def along(self, count: int) -> list[Any]:
        """Evenly spaced values from end to end, of two digits."""
        low, high = self.values[0], self.values[-1]
        inner = [float(f"{value:.2g}") for value in (np.geomspace if self.log else np.linspace)(low, high, count)[1:-1]]
        whole = all(isinstance(value, int) for value in self.values)
        return sorted({low, high, *(round(value) if whole else value for value in inner if low < value < high)})

    def columns(self, points: Sequence[Point]) -> np.ndarray:
        """(points, columns), with zeros where the setting is absent."""
        present = np.array([self.key in point for point in points])[:, None]
        values = [point.get(self.key, self.values[0]) for point in points]
        if not self.is_number:
            return present * np.array([[value == other for other in self.values[1:]] for value in values], float)
        low, high, *own = (np.log if self.log else np.array)([self.values[0], self.values[-1], *values])
        place = 2 * (np.array(own) - low) / (high - low) - 1
        return present * np.polynomial.legendre.legvander(place, len(_BENDS))[:, 1:] * _BENDS


class ScoreModel:
    """Draws of the mean score over all seeds, at any settings. The same trials always give the same draws."""

    def __init__(
        self, factors: Sequence[Factor], points: Sequence[Point], scores: Sequence[float], questions: int, draws: int
    ) -> None:
        """There is a point and a score for each run. `questions` is how many val questions a score is the mean of."""
        self._factors, self._rng = factors, np.random.default_rng(0)
        tried = list(dict.fromkeys(map(self._identity, points)))
        self._tried = tried if len(tried) <= _MOST_OWN else []
        blocks = self._blocks(points)
        pairs = len(blocks) - len(factors) - 2
        rare = min(0.3, _PAIRS_THAT_INTERACT / max(pairs, 1))
        idle = 0.55 - 0.5 / max(len(factors), 1)  # the more settings are searched, the more of them do nothing
        acting = (_CURVE if factor.is_number else _SETTING for factor in factors)
        priors = [
            {3.0: 1.0},
            *({_IDLE: idle / (1 - idle)} | own for own in acting),
            *[dict(zip(_PAIR_SIZES, (1 - rare, 0.4 * rare, 0.4 * rare, 0.2 * rare), strict=True))] * pairs,
            _OWN,
        ]
        # Trials answer the same questions, so about half of the chance in those is shared, and cancels.
        noises = np.sqrt((_SPREADS * _SEED_SPREAD / _POINTS_IN_A_UNIT) ** 2 + 2 / questions)
        priors.append(dict(zip(noises, _SPREADS * np.exp(-(_SPREADS**2) / 2), strict=True)))

        # Only what the columns can span matters, however many runs there are. The rest is noise.
        features, observed = np.hstack(blocks), _log_odds(np.array(scores, float))
        basis, strengths, _ = np.linalg.svd(features, full_matrices=False)
        basis = basis[:, strengths > 1e-8]
        self._observed, self._features = basis.T @ observed, basis.T @ features
        self._unexplained = len(points) - len(self._observed), np.sum((observed - basis @ self._observed) ** 2)
        grams = [basis.T @ block @ block.T @ basis for block in blocks]
        self._grams = np.stack([*grams, np.eye(len(self._observed))])  # the last is the noise's

        particles = max(16, int(draws / 20 * min(1, (20 / len(self._observed)) ** 2)))
        sizes = self._sizes(priors, particles)
        self.noise = float(np.sqrt(np.mean(sizes[:, -1] ** 2)))  # of one run, in log odds
        self._weights = self._drawn(sizes, [block.shape[1] for block in blocks], draws // particles)

    def log_odds(self, points: Sequence[Point], smooth: bool = False) -> np.ndarray:
        """(draws, points). `smooth` leaves out what a tried configuration has of its own."""
        *blocks, own = self._blocks(points)
        return self._weights @ np.hstack([*blocks, own * (not smooth)]).T

    def scores(self, points: Sequence[Point], smooth: bool = False) -> np.ndarray:
        """The same in percent."""
        return as_score(self.log_odds(points, smooth))

    def _identity(self, point: Point) -> str:
        return repr([point.get(factor.key) for factor in self._factors])

    def _blocks(self, points: Sequence[Point]) -> list[np.ndarray]:
        """The columns of each term: the level of all scores, each setting, pairs of them, and each tried point."""
        alone = [factor.columns(points) for factor in self._factors]
        slopes = [own[:, :1] / 2 if f.is_number else own for f, own in zip(self._factors, alone, strict=True)]
        width = sum(one.shape[1] * other.shape[1] for one, other in combinations(slopes, 2))
        paired = combinations(slopes, 2) if width <= _MOST_COLUMNS else ()
        pairs = [(one[:, :, None] * other[:, None]).reshape(len(points), -1) for one, other in paired]
        own = np.array([self._identity(point) for point in points])[:, None] == np.array(self._tried, str)
        return [np.ones((len(points), 1)), *alone, *pairs, own.astype(float)]

    def _covariances(self, sizes: np.ndarray) -> np.ndarray:
        return (sizes**2 @ self._grams.reshape(len(self._grams), -1)).reshape(len(sizes), *self._grams.shape[1:])

    def _likelihood(self, sizes: np.ndarray) -> np.ndarray:
        """Its logarithm, for each row of sizes. With the scores as a last row, one factorisation also solves."""
        rank, (degrees, squares) = len(self._observed), self._unexplained
        bordered = np.full((len(sizes), rank + 1, rank + 1), 1e12)
        bordered[:, :rank, :rank] = self._covariances(sizes)
        bordered[:, rank, :rank] = bordered[:, :rank, rank] = self._observed
        root, noise = np.linalg.cholesky(bordered), sizes[:, -1]
        spanned = np.log(root.diagonal(0, 1, 2)[:, :rank]).sum(1) + (root[:, rank, :rank] ** 2).sum(1) / 2
        return -spanned - degrees * np.log(noise) - squares / noise**2 / 2

    def _sizes(self, priors: Sequence[Mapping[float, float]], count: int) -> np.ndarray:
        """(count, terms and the noise), by sequential Monte Carlo: from the priors, the scores count more and more."""
        rng, lengths, rows = self._rng, np.array(list(map(len, priors))), np.arange(count)
        options, odds = np.zeros((2, len(priors), lengths.max()))
        for term, prior in enumerate(priors):
            options[term, : len(prior)], odds[term, : len(prior)] = list(prior), list(prior.values())
        odds /= odds.sum(1, keepdims=True)
        terms = np.arange(len(priors))
        # Terms that are more in doubt are tried more often, and the noise most of all.
        attention = np.sqrt(1 - odds.max(1)) * np.where(terms == terms[-1], 3, 1)
        chosen = (rng.random((count, len(priors), 1)) > odds.cumsum(1)[:, :-1]).sum(2).clip(max=lengths - 1)
        likelihood, heeded = self._likelihood(options[terms, chosen]), 0.0
        for share in np.linspace(0, 1, _STAGES + 1)[1:] ** 2:
            weights = np.exp((share - heeded) * (likelihood - likelihood.max()))
            kept = np.searchsorted(weights.cumsum() / weights.sum(), (rows + rng.random()) / count).clip(max=count - 1)
            chosen, likelihood, heeded = chosen[kept], likelihood[kept], share
            for term in rng.choice(terms, (max(6, len(priors) // 2), count), p=attention / attention.sum()):
                old, proposed = chosen[rows, term], chosen.copy()
                new = proposed[rows, term] = (old + rng.integers(1, lengths[term])) % lengths[term]
                other = self._likelihood(options[terms, proposed])
                ratio = share * (other - likelihood) + np.log(odds[term, new] / odds[term, old])
                taken = np.log(rng.random(count)) < ratio
                chosen[taken], likelihood[taken] = proposed[taken], other[taken]
        return options[terms, chosen]

    def _drawn(self, sizes: np.ndarray, widths: Sequence[int], each: int) -> np.ndarray:
        """(draws, columns): weights from the prior, each corrected by what it gets wrong (Matheron's rule)."""
        spread = np.repeat(sizes[:, :-1], widths, 1)[:, None]  # (particles, 1, columns)
        prior = spread * self._rng.standard_normal((len(sizes), each, sum(widths)))
        noise = sizes[:, -1, None, None] * self._rng.standard_normal((len(sizes), each, len(self._observed)))
        wrong = self._observed - prior @ self._features.T - noise
        solved = np.linalg.solve(self._covariances(sizes), wrong.transpose(0, 2, 1)).transpose(0, 2, 1)
        return (prior + spread**2 * (solved @ self._features)).reshape(-1, sum(widths))


def as_score(log_odds: np.ndarray) -> np.ndarray:
    return 100 * np.clip((1 + 2 * _MARGIN) * (1 + np.tanh(log_odds / 2)) / 2 - _MARGIN, 0, 1)


def _log_odds(scores: np.ndarray) -> np.ndarray:
    share = (scores / 100 + _MARGIN) / (1 + 2 * _MARGIN)
    return np.log(share / (1 - share))
