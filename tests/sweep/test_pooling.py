import json

import pytest

from raybias.cli import main
from raybias.errors import InputError
from raybias.reporting.pooled import show_each
from raybias.reporting.terminal import Terminal
from raybias.sweep.finished import Sweep
from raybias.sweep.pooling import pool_each
from tests.sweep.test_results import sweep

SHUFFLE = {"recipe.shuffle": True}


def noise(ratio):
    return {"recipe.dar": True, "recipe.noise_ratio": ratio}


@pytest.fixture
def sweeps(tmp_path):
    """The second ran its trials in another order, and one at another ratio."""
    first = [
        ("01-ar", "finished", 10, 10),
        ("02-shuffle", "finished", 30, 70, SHUFFLE),
        ("03-dar", "finished", 50, 20, noise(0.1)),
        ("04-dar", "finished", 90, 90, noise(0.2)),
        ("05-dropout", "finished", 90, 90, {"recipe.dropout": True}),
    ]
    second = [
        ("01-ar", "finished", 10, 30),
        ("02-dar", "finished", 90, 90, noise(0.3)),
        ("03-shuffle", "finished", 30, 90, SHUFFLE),
        ("04-dar", "finished", 30, 40, noise(0.1)),
        ("05-dropout", "stopped", 90, 90, {"recipe.dropout": True}),
    ]
    for seed, rows in enumerate([first, second]):
        sweep(tmp_path / str(seed), rows, f"seed={seed}")
    return [Sweep(tmp_path / str(seed)) for seed in range(2)]


def gains(pooled):
    return {row["name"]: row["test_gain"] and round(row["test_gain"]["em_mean"]) for row in pooled["rows"]}


def test_trials_are_matched_by_their_settings_and_ranked_on_val(sweeps, tmp_path):
    pooled = pool_each(sweeps)
    assert [(row["name"], row["val"], row["test"]["em_mean"]) for row in pooled["rows"]] == [
        ("03-dar", pytest.approx(40), pytest.approx(30)),
        ("02-shuffle", pytest.approx(30), pytest.approx(80)),
        ("01-ar", pytest.approx(10), pytest.approx(20)),
    ]
    assert gains(pooled) == {"03-dar": 10, "02-shuffle": 60, "01-ar": None}
    left_out = ("0/04-dar", "0/05-dropout", "1/02-dar", "1/05-dropout")
    assert pooled["left_out"] == [str(tmp_path / name) for name in left_out]


@pytest.mark.parametrize("against", ["02-shuffle", "shuffle"])
def test_gains_can_be_over_any_trial(sweeps, against):
    assert gains(pool_each(sweeps, against)) == {"03-dar": -50, "02-shuffle": None, "01-ar": -60}


@pytest.mark.parametrize(("count", "against", "said"), [(1, "dar", "names 2 of"), (2, "04-dar", "names 0 of")])
def test_a_name_that_fits_no_one_trial_is_refused(sweeps, count, against, said):
    with pytest.raises(InputError, match=f"{said} .* 01-ar, 02-shuffle, 03-dar"):
        pool_each(sweeps[:count], against)


def test_sweeps_that_differ_in_more_than_their_seed_are_refused(sweeps, tmp_path):
    sweep(tmp_path / "other", [("01-ar", "finished", 10, 10)], "seed=2", "training.batch_size=4")
    with pytest.raises(InputError, match=r"training\.batch_size is 4"):
        pool_each([*sweeps, Sweep(tmp_path / "other")])


def test_a_sweep_that_searched_for_less_joins_with_what_it_ran(sweeps, tmp_path):
    sweep(tmp_path / "less", [("01-shuffle", "finished", 30, 50, SHUFFLE)], "seed=2", "search.baselines=false")
    (row,) = pool_each([*sweeps, Sweep(tmp_path / "less")], "shuffle")["rows"]
    assert (row["test"]["seeds"], row["test"]["em_mean"]) == (3, pytest.approx(70))


def test_the_baseline_is_the_best_over_all_seeds_in_any_order(tmp_path):
    for seed, (slow, fast) in enumerate([(20, 10), (10, 40)]):
        rows = [("01-ar", "finished", slow, 10), ("02-ar", "finished", fast, 30, {"training.learning_rate": 0.1})]
        sweep(tmp_path / str(seed), rows, f"seed={seed}")
    for order in ("01", "10"):
        assert pool_each([Sweep(tmp_path / name) for name in order])["against"] == "02-ar"


def test_one_run_never_counts_as_two_seeds(tmp_path):
    for seed in range(2):
        rows = [("01-ar", "finished", 10, 10), ("02-shuffle", "finished", 30, 30, SHUFFLE | {"seed": 7})]
        sweep(tmp_path / str(seed), rows, f"seed={seed}")
    assert gains(pool_each([Sweep(tmp_path / name) for name in "01"])) == {"01-ar": None}


def test_a_sweep_from_before_a_setting_existed_still_matches(sweeps):
    for trial in sweeps[0].results["trials"]:
        del trial["settings"]["recipe.quiz"]
    assert len(pool_each(sweeps)["rows"]) == 3


def test_a_score_stands_under_its_own_position(sweeps, capsys):
    pooled = pool_each(sweeps, "shuffle")
    pooled["rows"][1]["test"]["by_position"][0]["position"] = "3"
    show_each(Terminal(), pooled)
    assert capsys.readouterr().out.rpartition("02-shuffle")[2].split()[:3] == ["-", "80", "80"]


def test_a_pooled_quiz_is_ranked_apart(tmp_path, cli):
    sweep(tmp_path, [("01-ar", "finished", 10, 10), ("02-quiz", "finished", 50, 50, {"recipe.quiz": True})])
    assert json.loads(cli("pool", tmp_path, "--json").stdout)["best on val"]["em_mean"] == pytest.approx(10)
    shown = cli("pool", tmp_path, "--each").stdout
    assert shown.index("01-ar") < shown.index("02-quiz") < shown.index("ranked apart") < shown.index("A quiz trains on")


def test_the_command_prints_what_its_json_holds(sweeps, capsys):
    def printed(*flags):
        with pytest.raises(SystemExit, match="0"):
            main(["pool", *(str(one.out) for one in sweeps), *flags])
        return capsys.readouterr().out

    gain = json.loads(printed("--against", "dar", "--json"))["rows"][1]["test_gain"]
    table = printed("--against", "dar")
    assert f"+50.0 [{gain['em_mean_low']:.1f}, {gain['em_mean_high']:.1f}]" in table
    assert "1/05-dropout" in table.partition("Left out")[2]
    assert "Gains are over 01-ar" in printed("--each")
