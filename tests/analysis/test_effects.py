import random

import pytest

from raybias.analysis.effects import CANNOT_TELL, effects
from tests.made_up import AR, DROPOUT, NOISE, SHUFFLE, made_up_sweep

FIRST = {"recipe.order": "documents_first"}


def findings(out, *rows):
    """A row is a trial's params, and how many of 100 val questions it gets right."""
    found = effects(made_up_sweep(out, [(params, val, 0) for params, val in rows]).results)
    return {(e.setting, e.change): (e.differences and round(e.mean), e.finding) for e in found}


def test_noise_that_hurts_gets_no_credit_for_the_shuffling_that_it_was_tried_with(tmp_path):
    """Shuffling adds 60, and each 0.1 of noise takes 10. Trials with noise average 75, and the others 50."""
    rows = [(AR, 30), (DROPOUT, 30), (SHUFFLE, 90), (SHUFFLE | NOISE | {"recipe.noise_ratio": 0.3}, 60)]
    assert findings(tmp_path, *rows, (SHUFFLE | NOISE | {"recipe.noise_ratio": 0.01}, 89)) == {
        ("recipe.shuffle", "off → on"): (60, "higher in 1 of 1"),
        ("recipe.dar", "off → on (noise_ratio=0.01 to 0.3)"): (-16, "lower in 1 of 2"),
        ("recipe.noise_ratio", "0.01 → 0.3"): (-29, "lower in 1 of 1"),
        ("recipe.dropout", "off → on (dropout_rate=0.2)"): (0, CANNOT_TELL),
    }


def test_settings_that_only_ever_changed_together_cannot_be_told_apart(tmp_path):
    found = findings(tmp_path, (AR, 30), (SHUFFLE | {"training.learning_rate": 1e-3}, 90))
    assert found == {
        ("recipe.shuffle and training.learning_rate together", "off, 0.0006 → on, 0.001"): (60, "higher in 1 of 1"),
        ("recipe.shuffle", ""): ((), CANNOT_TELL),
        ("training.learning_rate", ""): ((), CANNOT_TELL),
    }


def test_an_effect_that_depends_on_another_setting_is_shown_going_both_ways(tmp_path):
    found = findings(tmp_path, (AR, 40), (FIRST, 10), (SHUFFLE, 60), (SHUFFLE | FIRST, 90), (NOISE | FIRST, None))
    assert found == {
        ("recipe.order", "mixed → documents_first"): (0, "higher in 1 and lower in 1 of 2"),
        ("recipe.shuffle", "off → on"): (50, "higher in 2 of 2"),
    }


def test_a_field_of_the_users_own_recipe_is_paired_like_any_setting(tmp_path):
    rows = [({"recipe.custom": f"examples/recipes.py:Windows(size={size})"}, val) for size, val in [(2, 20), (3, 70)]]
    assert findings(tmp_path, *rows) == {("recipe.Windows.size", "2 → 3"): (50, "higher in 1 of 1")}


def test_a_rate_that_scores_100_by_chance_is_no_finding(tmp_path):
    rows = [(DROPOUT | {"recipe.dropout_rate": rate}, val) for rate, val in [(0.3, 100), (0.4, 95), (0.5, 96)]]
    found = findings(tmp_path, (AR, 95), *rows)
    assert found["recipe.dropout", "off → on (dropout_rate=0.3 to 0.5)"] == (2, CANNOT_TELL)
    assert {finding for _, finding in found.values()} == {CANNOT_TELL}


@pytest.mark.parametrize(("before", "after", "finding"), [(0, 5, CANNOT_TELL), (0, 100, "higher in 1 of 1")])
def test_scores_of_0_and_100_have_an_interval(tmp_path, before, after, finding):
    assert findings(tmp_path, (AR, before), (SHUFFLE, after))["recipe.shuffle", "off → on"][1] == finding


@pytest.mark.parametrize("seed", range(3))
def test_the_default_sweeps_large_effect_is_found_whatever_the_search_goes_on_to_try(tmp_path, seed):
    """Shuffling with documents first adds 55, and nothing else does anything."""
    rng, tried = random.Random(seed), [AR, SHUFFLE | FIRST]
    for _ in range(10):
        noise = NOISE | {"recipe.noise_ratio": round(rng.uniform(0.02, 0.4), 3)}
        dropout = DROPOUT | {"recipe.dropout_rate": round(rng.uniform(0.05, 0.5), 3)}
        tried.append(rng.choice([AR, SHUFFLE, SHUFFLE | FIRST]) | rng.choice([noise, dropout, noise | dropout]))
    rows = [(params, 40 + 55 * ("recipe.order" in params) + rng.randint(-2, 2)) for params in tried]
    told = [setting for (setting, _), (_, finding) in findings(tmp_path, *rows).items() if finding != CANNOT_TELL]
    assert told
    assert all("recipe.order" in setting for setting in told)
