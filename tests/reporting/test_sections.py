import pytest

from raybias.reporting.sections import INTERVALS, score_sections
from tests.made_up import AR, SHUFFLE, made_up_sweep, right


@pytest.mark.parametrize(
    ("recipes", "narrow", "has_intervals"),
    [([SHUFFLE], True, False), ([SHUFFLE], False, True), ([AR, SHUFFLE], True, True)],
)
def test_a_leaderboard_explains_its_intervals_only_if_it_shows_some(recipes, narrow, has_intervals, tmp_path):
    sweep = made_up_sweep(tmp_path, [(recipe, right(50), right(50)) for recipe in recipes])
    board = next(score_sections(sweep.results, narrow))
    assert ("[" in board.table.markdown().partition("\n")[2], INTERVALS in board.note) == (has_intervals, has_intervals)
