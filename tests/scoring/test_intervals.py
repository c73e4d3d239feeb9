"""How often the intervals hold the truth, in simulations. `benchmarks/intervals.py` runs larger ones."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.intervals import outcomes
from raybias.scoring.by_position import gain, score
from tests.made_up import ASKED, right


@pytest.mark.parametrize("seeds", [1, 2, 3])
def test_intervals_hold_the_mean_over_all_seeds(seeds):
    rows = list(outcomes(level=0, spread=7, seeds=seeds, trials=100, seed=0))
    assert min(np.mean([row[what] for row in rows]) for what in ("mean", "position", "gain")) >= 0.9


@pytest.mark.parametrize("count", [0, 32])
def test_all_right_or_all_wrong_is_not_certain(count):
    answers = right(count, [replace(p, position=1, group="1") for p in ASKED[:32]])
    scores, same = score(answers), gain([answers], [answers], of_recipe=False)
    # The exact binomial interval reaches 10.9 points from the end.
    assert scores.em_mean_high - scores.em_mean_low == pytest.approx(10.9, abs=1.5)
    assert scores.em_worst_low < scores.em_worst_high
    assert same.em_mean_low < 0 < same.em_mean_high


def test_a_gain_must_be_larger_among_many_comparisons_and_may_be_smaller_over_many_seeds():
    def low(seeds, comparisons):
        return gain(
            [right(65 + n) for n in range(seeds)], [right(45 + n) for n in range(seeds)], comparisons
        ).em_mean_low

    assert low(1, 11) < low(1, 1) < 0 < low(3, 11) < low(3, 1) < 20


def test_seeds_that_differ_more_than_expected_are_believed():
    scores = score(right(15), right(85))
    assert scores.em_mean_low < 15 < 85 < scores.em_mean_high


def test_seeds_that_agree_at_the_ceiling_do_not_narrow_a_gain_over_a_recipe_below_it():
    plain = right(85)
    alone, one, three = score(plain, of_recipe=True), *(gain([right(100)] * seeds, [plain]) for seeds in (1, 3))
    widths = [own.em_mean_high - own.em_mean_low for own in (alone, one, three)]
    assert min(widths[1:]) > 0.95 * widths[0]


def test_more_seeds_on_an_easier_corpus_are_no_gain():
    easy, hard = right(90), right(60, [replace(p, question=f"{p.question}?") for p in ASKED])
    assert score(easy, easy, hard).em_mean == 75
    assert gain([easy, easy, hard], [easy, hard]).em_mean == 0
