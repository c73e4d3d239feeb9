"""Picks, from a list of candidates, the trial that would do most for the sweep's advice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raybias.analysis.effects import TIE, factors_of
from raybias.analysis.score_model import Point, ScoreModel, as_score
from raybias.config.settings import SweepSettings

DRAWS = 640  # of the model; fewer than for the advice, since only its broad shape matters here
QUESTIONS = 200  # in val. The search is not told, and its choice hardly depends on it
_LAST = 1 / 6  # the share of the trials that goes to the likeliest winners


class Candidate(NamedTuple):
    point: Point
    parts: int  # of its recipe


def most_useful(
    settings: SweepSettings,
    candidates: Sequence[Candidate],
    scored: Sequence[tuple[Candidate, float]],
    running: Sequence[Point],
    share_left: float,
) -> int:
    """The number of a candidate. `share_left` is the share of the search's trials that have not begun.

    It is the one whose score would most narrow the differences between configurations, and above all between those
    that may be best. The advice names only what was trained, so the last trials go to any that may beat the leader.
    """
    tried = [one.point for one, _ in scored]
    points = [*(one.point for one in candidates), *running, *tried]
    model = ScoreModel(factors_of(settings, points, True), tried, [score for _, score in scored], QUESTIONS, DRAWS)
    drawn, count = model.log_odds(points), len(candidates)
    scores = as_score(drawn)
    if share_left <= _LAST:
        parts = [*(one.parts for one in candidates), *[0] * len(running), *(one.parts for one, _ in scored)]
        worth = scores.mean(0) - TIE * np.array(parts)
        if worth[:count].max() > worth[-len(tried) :].max():
            return int(worth[:count].argmax())
    may_be_best = (scores >= scores.max(1, keepdims=True) - TIE).mean(0)
    weights = share_left / len(points) + (1 - share_left) * may_be_best / may_be_best.sum()
    covariance = np.cov(drawn.T)
    for number in range(count, count + len(running)):  # whatever these score, they will have narrowed it
        covariance -= np.outer(covariance[number], covariance[number]) / (covariance[number, number] + model.noise**2)
    with_differences = covariance[:count] - (covariance[:count] @ weights)[:, None]
    return int((with_differences**2 @ weights / (covariance.diagonal()[:count] + model.noise**2)).argmax())
