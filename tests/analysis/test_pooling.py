import json

import pytest

from raybias import InputError, load_sweep
from raybias.analysis.pooling import pool_best, pool_each
from raybias.reporting.terminal import Terminal
from tests.made_up import AR, DROPOUT, NOISE, QUIZ, SHUFFLE, made_up_sweep


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """The second ran its trials in another order, and one at another ratio."""
    more, most = (NOISE | {"recipe.noise_ratio": ratio} for ratio in (0.2, 0.3))
    first = [(AR, 10, 10), (SHUFFLE, 30, 70), (NOISE, 50, 20), (more, 90, 90), (DROPOUT, 90, 90)]
    second = [
        (AR, 10, 30),
        (most, 90, 90),
        (SHUFFLE, 30, 90),
        (NOISE, 30, 40),
        (DROPOUT, 90, 90, {"status": "stopped"}),
    ]
    folder = tmp_path_factory.mktemp("seeds")
    return [made_up_sweep(folder / str(seed), rows, f"seed={seed}") for seed, rows in enumerate([first, second])]


def gains(pooled):
    return {row.name: row.test_gain and round(row.test_gain.em_mean) for row in pooled.rows}


def test_pooling_averages_sweeps_that_differ_only_in_seed(sweeps, tmp_path):
    pooled = {name: scores["em_mean"] for name, scores in pool_best(sweeps).as_json().items()}
    # Each sweep's own best scores 90, but those are two recipes.
    assert pooled == pytest.approx({"AR": 20, "best on val": 30, "gain": 10})
    assert pool_best(sweeps).as_json()["best on val"]["name"] == "03-dar"
    with pytest.raises(InputError, match="has the same seed"):
        pool_best([sweeps[0]] * 2)
    other = made_up_sweep(tmp_path / "other", [(AR, 10, 10)], "seed=2", "training.steps=5")
    for pool in (pool_best, pool_each):
        with pytest.raises(InputError, match=r"training\.steps is 5, but 1000"):
            pool([*sweeps, other])
    edits = [made_up_sweep(tmp_path / n, [(AR, 1, 1)], f"seed={n}", "corpus=c", fingerprint=f"edit-{n}") for n in "34"]
    with pytest.raises(InputError, match="the corpus is edit-4, but edit-3"):
        pool_best(edits)


def test_trials_are_matched_by_their_settings_and_ranked_on_val(sweeps):
    pooled = pool_each(sweeps)
    assert [(row.name, round(row.val), round(row.test.em_mean)) for row in pooled.rows] == [
        ("03-dar", 40, 30),
        ("02-shuffle", 30, 80),
        ("01-ar", 10, 20),
    ]
    assert gains(pooled) == {"03-dar": 10, "02-shuffle": 60, "01-ar": None}
    left_out = ("0/04-dar", "0/05-dropout", "1/02-dar", "1/05-dropout")
    assert pooled.left_out == [str(sweeps[0].out.parent / name) for name in left_out]


@pytest.mark.parametrize("against", ["02-shuffle", "shuffle"])
def test_gains_can_be_over_any_trial(sweeps, against):
    assert gains(pool_each(sweeps, against)) == {"03-dar": -50, "02-shuffle": None, "01-ar": -60}


def test_a_recipe_at_several_rates_stands_for_its_best_on_val_and_an_unknown_name_is_refused(sweeps):
    assert [pool_each(sweeps[:1], name).against for name in ("dar", "dar0.1")] == ["04-dar", "03-dar"]
    with pytest.raises(InputError, match=r"04-dar: names no finished .* 01-ar, 02-shuffle, 03-dar"):
        pool_each(sweeps, "04-dar")


def test_a_sweep_that_searched_for_less_joins_with_what_it_ran(sweeps, tmp_path):
    less = made_up_sweep(tmp_path, [(SHUFFLE, 30, 50)], "seed=2", "search.baselines=false")
    (row,) = pool_each([*sweeps, less], "shuffle").rows
    assert (row.test.seeds, row.test.em_mean) == (3, pytest.approx(70))


def test_the_baseline_is_the_best_over_all_seeds_in_any_order(tmp_path):
    both = [
        made_up_sweep(tmp_path / str(n), [(AR, slow, 10), ({"training.learning_rate": 0.1}, fast, 30)], f"seed={n}")
        for n, (slow, fast) in enumerate([(20, 10), (10, 40)])
    ]
    assert pool_each(both).against == pool_each(both[::-1]).against == "02-ar"


def test_one_run_never_counts_as_two_seeds(tmp_path):
    rows = [(AR, 10, 10), (SHUFFLE | {"seed": 7}, 30, 30)]
    pooled = pool_each([made_up_sweep(tmp_path / n, rows, f"seed={n}") for n in "01"])
    assert {row.name: row.test.seeds for row in pooled.rows} == {"01-ar": 2, "02-shuffle": 1}


def test_a_sweep_from_before_a_setting_existed_still_matches(sweeps):
    older = load_sweep(sweeps[0].out)
    for trial in older.results.trials:
        del trial.settings["recipe.quiz"]
    assert len(pool_each([older, sweeps[1]]).rows) == 3


def test_a_score_stands_under_its_own_position(sweeps, capsys):
    pooled = pool_each(sweeps, "shuffle")
    pooled.rows[1].test.by_position[0].position = "3"
    pooled.show(Terminal(), sweeps[0].results)
    assert capsys.readouterr().out.partition("\n02-shuffle")[2].split()[1:5] == ["30.0", "-", "80.0", "80.0"]


def test_a_pooled_quiz_is_ranked_apart(tmp_path, cli):
    made_up_sweep(tmp_path, [(AR, 10, 10), (QUIZ, 50, 50)])
    assert json.loads(cli("pool", tmp_path, "--json").stdout)["best on val"]["em_mean"] == pytest.approx(10)
    shown = cli("pool", tmp_path, "--each").stdout
    assert shown.index("01-ar") < shown.index("02-quiz") < shown.index("ranked apart") < shown.index("publish its")


def test_the_command_prints_what_its_json_holds(sweeps, cli):
    def printed(*flags):
        return cli("pool", *(one.out for one in sweeps), *flags).stdout

    gain = json.loads(printed("--against", "dar", "--json"))["rows"][1]["test_gain"]
    table = printed("--against", "dar")
    assert f"+50.0 [{gain['em_mean_low']:.1f}, {gain['em_mean_high']:.1f}]" in table
    assert "gain over 03-dar" in table
    assert "1/05-dropout" in table.partition("Left out")[2]
    assert "Gains are over 01-ar" in printed("--each")
