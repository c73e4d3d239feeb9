import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raybias.scoring.answers import exact_match, f1
from raybias.scoring.by_position import gain, score
from raybias.scoring.predictions import Prediction, read_predictions, write_predictions


def run(*rows):
    """Each row is (document, group, whether the answer was right)."""
    return [
        Prediction(f"q{n}", str(document), "Q?", ["yes"], None, group, None, "yes" if right else "no")
        for n, (document, group, right) in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("prediction", "answers", "em", "overlap"),
    [
        ("The  Cat!", ["cat"], 100, 100),
        ("black cat", ["dog", "a big black cat"], 0, 80),
        ("cat cat", ["cat"], 0, 200 / 3),
        ("theatre", ["atre"], 0, 0),
        ("", ["cat"], 0, 0),
        (None, ["the"], 0, 0),
    ],
)
def test_answers_are_normalised_as_in_squad(prediction, answers, em, overlap):
    assert exact_match(prediction, answers) == em
    assert f1(prediction, answers) == pytest.approx(overlap)


def test_summaries_match_a_count_by_hand_and_leave_the_unlocated_out_of_means_by_position():
    scores = score(
        run((1, "1", 1), (2, "1", 1), (3, "1", 1), (4, "1", 0), (1, "6+", 0), (1, "2", 1), (2, "2", 0), (3, None, 1))
    )
    assert [(row.position, row.n, row.em) for row in scores.by_position] == [
        ("1", 4, 75),
        ("2", 2, 50),
        ("6+", 1, 0),
    ]
    assert (scores.n, scores.em_overall, scores.em_worst, scores.em_gap) == (8, 62.5, 0, 50)
    assert scores.em_mean == scores.f1_mean == pytest.approx(125 / 3)
    assert (scores.unlocated.n, scores.unlocated.em) == (1, 100)


def test_a_figure_that_does_not_exist_is_none_and_not_zero():
    assert score(run((1, "1", 1))).em_gap is None
    assert score(run((1, "2", 1), (1, "10", 0))).em_gap is None
    assert score(run((1, None, 1))).em_mean is None


def test_the_interval_is_the_binomial_one_and_copies_within_a_document_do_not_narrow_it():
    half_width = 196 * math.sqrt(0.25 / 400)
    for copies in (1, 5):
        scores = score(run(*[(d, "1", d % 2) for d in range(400) for _ in range(copies)]))
        assert scores.em_mean_low == pytest.approx(50 - half_width, abs=0.6)
        assert scores.em_mean_high == pytest.approx(50 + half_width, abs=0.6)


def test_pairing_cancels_what_two_runs_share():
    baseline = run(*[(d, "1", d < 50) for d in range(100)])
    better = run(*[(d, "1", d < 58) for d in range(100)])
    of_models, of_recipes = gain([better], [baseline], of_recipe=False), gain([better], [baseline])
    assert of_models.em_mean == of_recipes.em_mean == pytest.approx(8)
    assert 0 < of_models.em_mean_low < 8 < of_models.em_mean_high < 15
    assert of_recipes.em_mean_low < -10  # one seed supports no claim about a small gain
    with pytest.raises(ValueError, match="same questions"):
        gain([baseline[::-1]], [baseline])


def test_more_seeds_narrow_the_interval_only_if_they_bring_new_documents():
    one = run(*[(d, "1", d % 2) for d in range(100)])

    def width(*seeds):
        scores = score(*seeds)
        return scores.em_mean_high - scores.em_mean_low

    assert width(*[one] * 4) == pytest.approx(width(one), rel=0.01)
    fresh = [[replace(p, question=f"Q{seed}?") for p in one] for seed in range(4)]
    assert width(one) / 2 < width(*fresh) < 0.7 * width(one)


def test_seeds_that_disagree_widen_the_interval():
    scores = score(*(run(*[(d, "1", d < right) for d in range(1000)]) for right in (200, 500, 800)))
    assert (scores.em_mean, scores.seeds) == (pytest.approx(50), 3)
    assert scores.em_mean_low < 31 < 69 < scores.em_mean_high


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["1", "2", "6+"]), st.booleans()), min_size=1, max_size=20)
)
def test_scores_do_not_depend_on_the_order_of_questions(rows):
    scores = score(run(*rows))
    assert scores == score(run(*rows)[::-1])
    assert 0 <= scores.em_worst <= scores.em_mean + 1e-9 <= 100 + 1e-9


def test_saved_predictions_read_back_whole(tmp_path):
    predictions = [Prediction("q", None, "A\u2028B?", ["é"], 7, "6+", 2, None), *run((1, "1", 1))]
    write_predictions(tmp_path / "p.jsonl", predictions)
    assert read_predictions(tmp_path / "p.jsonl") == predictions
