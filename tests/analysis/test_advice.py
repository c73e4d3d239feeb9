import shlex
from dataclasses import replace

import pytest

from raybias import load_sweep
from raybias.analysis.report import report_on
from raybias.results.outcome import Fit
from raybias.sweep.request import Request
from tests.made_up import AR, DROPOUT, NOISE, SHUFFLE, made_up_sweep, right

FIRST = {"recipe.order": "documents_first"}


def swept(out, *rows, settings=()):
    """A row is a trial's params, and how many of 100 questions it gets right in val and in test."""
    return made_up_sweep(out, [(params, right, right) for params, right in rows], *settings)


def noise(ratio):
    return NOISE | {"recipe.noise_ratio": ratio}


def dropout(rate):
    return DROPOUT | {"recipe.dropout_rate": rate}


@pytest.fixture(scope="module")
def typical(tmp_path_factory):
    """Shuffling and the order matter. Dropout does not, and one of its rates wins by a question."""
    rows = [(AR, 33), (noise(0.2), 36), (dropout(0.3), 31), (SHUFFLE, 62), (FIRST, 55), (SHUFFLE | FIRST, 97)]
    rows += [(SHUFFLE | FIRST | dropout(rate), val) for rate, val in [(0.1, 96), (0.347, 98), (0.5, 97)]]
    rows += [(SHUFFLE | noise(0.05), 64), (FIRST | noise(0.1) | dropout(0.2), 54)]
    return swept(tmp_path_factory.mktemp("typical"), *rows)


def test_among_ties_the_simplest_recipe_is_advised(typical):
    advice = typical.advice
    assert (typical.best, advice.trial) == ("08-shuffle+dropout+documents_first", "06-shuffle+documents_first")
    assert advice.settings == SHUFFLE | FIRST | {"recipe.dar": False, "recipe.dropout": False}
    assert advice.text.startswith("Use shuffle + documents_first.")
    assert "08-shuffle+dropout+documents_first (dropout_rate=0.347) is best on val, but" in advice.text
    assert [advice.text.count(f"{term} (") for term in ("D-AR", "EM")] == [1, 1]


def test_large_effects_are_clear_and_the_others_are_not(typical):
    effects = typical.effects().set_index("setting")
    assert set(effects.index[effects.clear]) == {"recipe.shuffle", "recipe.order"}
    assert effects.low["recipe.shuffle"] < 37 < effects.high["recipe.shuffle"] < 60  # it adds 29, 28 and four times 42
    assert all((effects.low < effects.effect) & (effects.effect < effects.high))
    assert len(effects) == 6


def test_the_advised_command_trains_the_advised_trial(typical, tmp_path):
    command = shlex.split(dict(typical.advice.commands)["To train it"])
    assert command[1:3] == ["train", "--preset"]
    with Request(command[3], tuple(command[4:]), tmp_path / "again").claimed(False) as claimed:
        assert claimed.settings.of_trial() == typical.trials[typical.advice.trial].settings


def test_the_report_opens_with_the_advice_and_every_curve_has_its_band(typical):
    (chapter,) = report_on([typical]).chapters
    assert (chapter.verdict, *chapter.details) == typical.advice.paragraphs
    charts = {section.name: section.chart for section in chapter.sections}
    for name in ("curve-recipe.noise_ratio", "curve-recipe.dropout_rate", "by_position"):
        assert all(axes.collections for axes in charts[name].axes)
    assert [len(axes.collections) for axes in charts["by_position"].axes] == [1 + (n != 1) for n in range(9)]


def test_noise_that_hurts_gets_no_credit_for_the_shuffling_that_it_was_tried_with(tmp_path):
    """Shuffling adds 60, and each 0.1 of noise takes 10. Trials with noise average 73, and the others 50."""
    noisy = [(SHUFFLE | noise(ratio), 90 - round(100 * ratio)) for ratio in (0.02, 0.1, 0.2, 0.25, 0.3)]
    sweep = swept(tmp_path, (AR, 30), (DROPOUT, 30), (SHUFFLE, 90), *noisy)
    effects = sweep.effects().set_index("setting").effect
    assert (effects["recipe.dar"] < 0, effects["recipe.noise_ratio"] < -10) == (True, True)
    assert sweep.advice.trial == "03-shuffle"


def test_a_peak_is_advised_with_a_range_around_it(tmp_path):
    scores = {0.02: 35, 0.035: 48, 0.06: 70, 0.1: 80, 0.17: 62, 0.3: 30}
    rows = [(noise(r) | {"seed": seed}, val + 2 * seed) for r, val in scores.items() for seed in (0, 1)]
    sweep = swept(tmp_path, (AR, 33), *rows)
    (curve,) = sweep.findings.curves
    assert sweep.advice.settings["recipe.noise_ratio"] == 0.1
    assert 0.04 < curve.as_good[0] < 0.095 < curve.as_good[1] < 0.17
    assert "Any noise ratio from {:g} to {:g} may do as well".format(*curve.as_good) in sweep.advice.text


def test_settings_that_only_changed_together_are_advised_together_and_neither_is_claimed(tmp_path):
    sweep = swept(tmp_path, (AR, 30), (SHUFFLE | {"training.learning_rate": 1e-3}, 90))
    assert sweep.advice.settings == SHUFFLE | {"training.learning_rate": 1e-3}
    assert list(sweep.effects().clear) == [False, False]


def test_a_field_of_the_users_own_recipe_is_a_setting_like_any_other(tmp_path):
    rows = [({"recipe.custom": f"examples/recipes.py:Windows(size={size})"}, val) for size, val in [(2, 20), (3, 80)]]
    sweep = swept(tmp_path, *rows)
    assert sweep.effects()[["setting", "clear"]].to_numpy().tolist() == [["recipe.Windows.size", True]]
    assert sweep.advice.settings["recipe.Windows.size"] == 3


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(AR, 50), (dropout(0.326), 57), (dropout(0.331), 50)], ["clearly beats AR (", "which chance could explain"]),
        ([(AR, 60), (NOISE, 68), (SHUFFLE, 3)], ["clearly beats AR (", "What mattered, in points on val: shuffle, -"]),
        ([(AR, 80), (SHUFFLE, 20)], ["Use AR (", "What mattered, in points on val: shuffle, -"]),
        ([(AR, 20), ({"recipe.control": "open_book"}, 90)], ["no other recipe is ranked with it"]),
        ([({"recipe.control": "untrained"}, 20)], ["01-untrained scores 20.0 [", "none is named best"]),
        ([(SHUFFLE, 40)], ["01-shuffle scores 40.0 [", "no run of plain training"]),
        ([(AR, None)], ["No recipe finished"]),
    ],
)
def test_a_sweep_that_shows_little_says_so(rows, expected, tmp_path):
    sweep = swept(tmp_path, *rows)
    assert [words for words in expected if words not in sweep.advice.text] == []
    assert "a clear gain" not in sweep.advice.text
    assert list(sweep.effects())[:4] == ["setting", "effect", "low", "high"]


@pytest.mark.parametrize(
    ("scores", "advised"),
    [
        ({"biased": 31, "mixed": 45}, "mixed"),
        ({"biased": 45, "mixed": 45}, "mixed"),
        ({"biased": 45, "mixed": 44, "moved": 38}, "mixed"),
        ({"biased": 31, "normal": 70, "single": 30}, "single"),
        ({"biased": 85, "single": 10}, "biased"),
    ],
)
def test_the_biased_reader_is_advised_only_if_it_clearly_beats_the_others(scores, advised, tmp_path):
    def read(count):
        return [replace(p, reading={"outcome": "right"}) for p in right(count)]

    rows = [({"reader.method": method}, read(n), read(n)) for method, n in scores.items()]
    advice = made_up_sweep(tmp_path, rows, preset="reader").advice
    assert advice.settings == {"reader.method": advised}
    unproven = f"Use {advised}, though it does not clearly beat the biased reader."
    assert advice.text.startswith(unproven) == (advised != "biased")


def test_test_scores_have_no_say(tmp_path):
    sweep = made_up_sweep(tmp_path, [(AR, 10, 10), (SHUFFLE, 80, 5), (NOISE, 12, 99)])
    assert sweep.advice.trial == "02-shuffle"


def test_recipes_that_are_still_learning_get_a_budget_and_no_ranking(typical):
    sweep = load_sweep(typical.out)
    for row in sweep.results.configurations:
        row.fit = Fit(document_accuracy=60.0)
    budget = 2 * sweep.manifest.settings[key := "training.corpus_multiple"]
    assert replace(sweep.advice, paragraphs=(), commands=()) == type(sweep.advice)((), {key: budget})
    assert sweep.advice.text.startswith("The recipes cannot be ranked yet")
    assert sweep.advice.text.endswith(f"{key}={budget}")
