"""The advice on simulated sweeps of the default size. These are the first sweeps of `benchmarks/advice.py`."""

from statistics import fmean

import pytest

from benchmarks.advice import outcomes

FEW, MANY = [pytest.mark.slow], [pytest.mark.slow, pytest.mark.extra]


def shares(case, sweeps, seeds=1):
    rows = list(outcomes(case, sweeps, seeds, spread=(3, 8), seed=0))
    return {what: fmean(row[what] for row in rows) for what in rows[0]}


@pytest.mark.parametrize("seeds", [1, 2, 3])
@pytest.mark.parametrize("sweeps", [pytest.param(5, marks=FEW), pytest.param(300, marks=MANY)])
def test_with_no_true_effect_few_sweeps_claim_one(sweeps, seeds):
    assert shares("no_effect", sweeps, seeds)["claims an effect"] <= max(0.06, 1 / sweeps)


@pytest.mark.parametrize("sweeps", [pytest.param(10, marks=FEW), pytest.param(300, marks=MANY)])
def test_an_effect_of_20_points_is_found(sweeps):
    assert shares("one_switch", sweeps)["finds it"] >= 0.9


@pytest.mark.parametrize("sweeps", [pytest.param(10, marks=FEW), pytest.param(300, marks=MANY)])
def test_the_advised_range_holds_the_best_rate_and_is_not_simply_the_whole_range(sweeps):
    found = shares("best_rate", sweeps)
    assert found["range holds the best rate"] >= 0.9
    assert found["share of the range advised"] < 0.9
