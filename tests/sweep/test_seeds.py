"""Several seeds in one sweep, confirming the leaders, and growing a sweep that has finished."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from raybias import InputError, load_sweep, run_sweep
from raybias.config.presets import load_settings
from raybias.results.ranking import winners
from raybias.results.trials import Trial
from raybias.sweep.planning.search import Search
from tests.made_up import AR, NOISE, SHUFFLE, made_up_sweep
from tests.sweep.scripted import Scripted

pytestmark = pytest.mark.usefixtures("undrawn")
STARTS = "search.start_with=[{recipe.dar: true}, {recipe.shuffle: true}]"


def played(*overrides, score=lambda own: 50, trials=()):
    """Trials are launched until the search waits, and then they all end."""
    settings, trials = load_settings("", ["model=m", *overrides]), list(trials)
    search = Search(settings, real_text=False)
    while (proposal := search.propose(trials)) or any(trial.status == "running" for trial in trials):
        if proposal:
            own = settings.with_params(proposal.params)
            trial = Trial(
                f"{len(trials) + 1:02d}-{own.recipe_name}", own.recipe_name, proposal.params, proposal.chosen_by
            )
            trial.settings, trial.traits, trial.rerun_of = own.of_trial(), own.traits, proposal.rerun_of
            trial.curve, trial.started = {1: score(own)}, sum(other.status != "running" for other in trials)
            trials.append(trial)
        for trial in () if proposal else trials:
            trial.status = "finished" if trial.curve[1] else "failed"
    return trials, search, winners(trials, settings.flat()).best


def test_a_grid_with_a_recipe_always_on_has_a_baseline_at_every_seed_and_shared_setting():
    space = "search.space={training.learning_rate: [1e-5, 1e-4, 1e-3]}"
    trials, search, _ = played("search.method=grid", "recipe.dar=true", space, "search.seeds=2", "seed=5")
    runs = Counter((t.recipe, t.settings["training.learning_rate"], t.settings["seed"]) for t in trials)
    assert runs == Counter((r, rate, seed) for r in ("ar", "dar") for rate in (1e-5, 1e-4, 1e-3) for seed in (5, 6))
    assert search.trials + search.most_reruns == 12


def test_the_two_leaders_are_confirmed_side_by_side_and_a_lucky_one_loses():
    def score(own):
        return {"ar": 30, "dar": 70 if own.seed == 0 else 50, "shuffle": 67}[own.recipe_name]

    trials, _, best = played(STARTS, "search.trials=3", "search.confirm=true", score=score)
    assert [(t.rerun_of, t.settings["seed"], t.started) for t in trials[3:]] == [
        ("02-dar", 1000, 3),
        ("03-shuffle", 1000, 3),
    ]
    assert best == "03-shuffle"


def test_a_winner_that_is_far_ahead_is_confirmed_beside_its_baseline():
    def score(own):
        return {"ar": 30, "dar": 35, "shuffle": 95}[own.recipe_name]

    trials, _, best = played(STARTS, "search.trials=3", "search.confirm=true", score=score)
    assert ([trial.rerun_of for trial in trials[3:]], best) == (["03-shuffle", "01-ar"], "03-shuffle")


def test_a_winner_whose_further_seed_fails_does_not_lose_to_its_baseline():
    def score(own):
        return {"ar": 30, "dar": 35, "shuffle": 95 * (own.seed == 0)}[own.recipe_name]

    assert played(STARTS, "search.trials=3", "search.confirm=true", score=score)[2] == "03-shuffle"


@pytest.mark.parametrize(
    ("preset", "further"),
    [
        ("laptop", 2),
        *((name, 0) for name in ("teach", "recite", "direct", "smoke", "reader", "film", "film-7b", "synthlang")),
    ],
)
def test_only_a_real_search_pays_for_further_runs(preset, further):
    assert Search(load_settings(preset), real_text=preset != "laptop").most_reruns == further


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["search.seeds=2", "search.space.seed=[1, 2]"], "the search sets seed too"),
        (["search.confirm=true", "search.finalists=1"], "has no effect beside search.finalists"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(overrides, said):
    with pytest.raises(InputError, match=said):
        load_settings("laptop", overrides)


def test_every_output_has_one_row_for_a_configuration(tmp_path):
    rows = [(AR, 10, 20), (SHUFFLE, 90, 60), (NOISE, 70, 80)]
    for name, params, val, test in [("01-ar", AR, 20, 30), ("02-shuffle", SHUFFLE, 30, 70), ("03-dar", NOISE, 70, 90)]:
        rows.append((params | {"seed": 1}, val, test, {"rerun_of": name, "chosen_by": "seed"}))
    sweep = made_up_sweep(tmp_path, rows, "search.seeds=2")
    expected = [["03-dar", 2, 70, 85], ["02-shuffle", 2, 60, 65], ["01-ar", 2, 15, 25]]
    for table in (sweep.leaderboard(), sweep.compare(against="ar")):
        assert table[["name", "seeds", "val", "test"]].to_numpy().tolist() == expected
    assert sweep.best == "03-dar"
    assert list(sweep.compare().gain_low[:2]) == list(sweep.leaderboard().gain_em_mean_low[:2])
    assert list(sweep.compare(against="dar").gain[1:]) == [-20, -60]
    assert (
        list(sweep.by_position().name.unique())
        == list(sweep.history().name.unique())
        == ["01-ar", "02-shuffle", "03-dar"]
    )
    assert sweep.history().query("name == '02-shuffle'")[["step", "position", "em"]].to_numpy().tolist() == [
        [9, "1", 60],
        [9, "2", 60],
    ]
    assert len(sweep.leaderboard(each_seed=True)) == 6


def test_a_finished_sweep_grows_and_keeps_all_that_has_run(sweep, monkeypatch):
    monkeypatch.setattr("raybias.sweep.tracking.SweepTracking.record", lambda *_: None)  # it takes most of the time
    shutil.copy(Path(__file__).parents[2] / "examples/recipes.py", "mine.py")
    sweep(Scripted(), {"search.trials": 2, "search.start_with": [SHUFFLE], "training.steps": 1})

    def grown(**search):
        executor, settings = Scripted(), {f"search.{key}": value for key, value in search.items()}
        run_sweep(None, settings, out="runs/sweep", resume=True, executor=executor)
        return [(job.settings.recipe_name, job.settings.seed) for job in executor.jobs]

    start = [{"recipe.custom": "mine.py:Windows"}]
    assert grown(start_with=start, seeds=2) == [("ar", 1), ("shuffle", 1), ("Windows", 0), ("Windows", 1)]
    assert [seed for _, seed in grown(trials=4, finalists=1, reruns=2)] == [0, 1, 1000, 1001, 1000, 1001]
    assert grown(start_with=start) == []
    assert list(load_sweep("runs/sweep").leaderboard().seeds[:4]) == [2] * 4
    for search, said in [
        ({"seeds": 1}, "search.seeds was 2 and is now 1; a sweep can only grow"),
        ({"trials": 3}, "search.trials was 4 and is now 3; a sweep can only grow"),
        ({"start_with": [{"recipe.shufle": True}]}, "unknown setting recipe.shufle"),
    ]:
        with pytest.raises(InputError, match=said):
            grown(**search)
    Path("mine.py").write_text("# edited")
    with pytest.raises(InputError, match="has changed since the sweep began"):
        grown()


def test_a_sweep_that_has_grown_confirms_its_new_leader():
    def score(own):
        return {"ar": 30, "dar": 35, "shuffle": 70, "dropout": 99}[own.recipe_name]

    before = played(STARTS, "search.trials=3", "search.confirm=true", score=score)[0]
    more = STARTS.replace("]", ", {recipe.dropout: true}]")
    trials, _, best = played(more, "search.trials=4", "search.confirm=true", score=score, trials=before)
    assert ([(trial.recipe, trial.chosen_by) for trial in trials[5:]], best) == (
        [("dropout", "preset"), ("dropout", "confirm")],
        "06-dropout",
    )


def test_finalists_that_are_added_later_do_not_reuse_the_confirming_seed():
    before = played(STARTS, "search.trials=3", "search.confirm=true")[0]
    trials = played(STARTS, "search.trials=3", "search.finalists=1", "search.reruns=2", trials=before)[0]
    assert [trial.settings["seed"] for trial in trials[3:]] == [1000, 1000, 1001, 1002, 1001, 1002]
