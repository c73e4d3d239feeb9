import json

import pytest

from raybias.config.presets import load_settings
from raybias.errors import InputError
from raybias.results.trials import Trial
from raybias.sweep.planning.search import Search

# The first starting point has another share of questions than AR.
TWO_SHARES = (
    "recipe.question_share=0.5",
    "search.start_with=[{recipe.shuffle: true, recipe.order: documents_first, recipe.question_share: 0.25}, "
    "{recipe.shuffle: true}, {recipe.dar: true}]",
)


def play(*overrides, preset="laptop", real_text=False, score=lambda settings: 0.0, concurrent=1):
    """A sweep in which each trial is proposed while the `concurrent - 1` before it still run."""
    settings = load_settings(preset, [*overrides, "search.confirm=false"])
    search, history = Search(settings, real_text), []
    while proposal := search.propose(history):
        own = settings.with_params(proposal.params)
        history.append(
            Trial(str(len(history)), own.recipe.name, proposal.params, proposal.chosen_by, curve={1: score(own)})
        )
        history[-1].traits = own.traits
        if len(history) >= concurrent:
            history[-concurrent].status = "finished"
    return history


def test_the_baselines_run_whatever_the_budget_and_the_settings():
    overrides = ("search.trials=1", "recipe.dar=true", "recipe.dropout=true")
    assert [trial.recipe for trial in play(*overrides)] == ["ar"]
    assert [trial.recipe for trial in play(*overrides, real_text=True)] == ["ar", "questions_only"]


def test_a_switched_off_recipes_settings_are_not_sampled_and_no_trial_repeats():
    sampled = play("search.trials=25", "search.start_with=[]")[1:]
    assert {trial.params["recipe.dar"] for trial in sampled} == {False, True}
    for params in (trial.params for trial in sampled):
        assert ("recipe.noise_ratio" in params) == params["recipe.dar"]
        assert ("recipe.dropout_rate" in params) == params["recipe.dropout"]
        assert 0.02 <= params.get("recipe.noise_ratio", 0.02) <= 0.3
    assert len({json.dumps(trial.params) for trial in sampled}) == 24
    assert "ar" not in {trial.recipe for trial in sampled}


@pytest.mark.parametrize("preset", ["laptop", "smoke"])
def test_even_on_a_large_cluster_the_last_trials_are_guided(preset):
    concurrent = Search(load_settings(preset), real_text=False).most_concurrent
    history = play(preset=preset, concurrent=concurrent, score=lambda own: 50 * own.recipe.shuffle)
    assert history[-1].chosen_by in ("tpe", "model")


@pytest.mark.parametrize(
    ("preset", "real_text"), [("laptop", False), ("laptop", True), ("smoke", False), ("gpu", False), ("one-gpu", True)]
)
def test_a_preset_that_searches_leaves_most_trials_to_the_search(preset, real_text):
    search = Search(load_settings(preset, ["corpus=mine"] * real_text), real_text)
    assert len(search.fixed) < 0.5 * search.trials


@pytest.mark.parametrize("sign", [1, -1])
def test_the_search_comes_close_to_the_best_that_there_is(sign):
    def score(own):
        return 50 + 25 * own.recipe.shuffle + sign * 80 * own.recipe.noise_ratio * own.recipe.dar

    history = play(score=score, concurrent=2)
    assert max(trial.curve[1] for trial in history) >= (95 if sign > 0 else 73)  # of 99 and 75


def test_a_long_search_is_left_to_tpe(monkeypatch):
    monkeypatch.setattr("raybias.sweep.planning.search._MOST_MODELLED", 6)
    assert {trial.chosen_by for trial in play(score=lambda own: 50 * own.recipe.shuffle)[6:]} == {"tpe"}


def test_any_trial_setting_can_be_searched():
    history = play(
        "search.trials=10", "search.space={training.steps: {low: 5, high: 500}, seed: [1, 2]}", "search.start_with=[]"
    )
    assert all(type(trial.params["training.steps"]) is int and trial.params["seed"] in (1, 2) for trial in history[1:])
    assert len(history) == 10


def test_a_small_space_ends_the_search_early():
    history = play("search.space={recipe.shuffle: [false, true]}", "search.start_with=[]")
    assert [trial.recipe for trial in history] == ["ar", "shuffle"]


@pytest.mark.parametrize(
    ("key", "dimension", "expected"),
    [
        ("training.steps", "{low: 1, high: 24, log: true}", list(range(1, 25))),
        ("training.learning_rate", "{low: 0.0997, high: 0.102}", [0.0997, 0.0998, 0.0999, 0.1, 0.101, 0.102]),
    ],
)
def test_a_finite_space_is_used_up_even_where_the_samplers_repeat_themselves(key, dimension, expected, monkeypatch):
    monkeypatch.setattr("raybias.sweep.planning.search._ASKS", 1)
    overrides = (f"search.space={{{key}: {dimension}}}", "search.start_with=[]", "search.baselines=false")
    history = play(*overrides, "search.trials=99")
    assert sorted(trial.params[key] for trial in history) == expected
    search = Search(load_settings("laptop", overrides), real_text=False)
    assert (search.is_exhausted(history), search.is_exhausted(history[:-1])) == (True, False)


@pytest.mark.parametrize(("preset", "seed"), [("gpu", 0), ("one-gpu", 7), ("laptop", 8)])
def test_the_search_tries_rates_that_lie_well_apart_though_noise_and_dropout_both_hurt(preset, seed):
    def score(own):
        return 50 + 40 * own.recipe.shuffle - 20 * own.recipe.dar - 20 * own.recipe.dropout

    history = play(f"seed={seed}", preset=preset, real_text=preset == "one-gpu", score=score, concurrent=2)
    recipes = [load_settings(preset).with_params(trial.params).recipe for trial in history]
    noise, dropout = [r.noise_ratio for r in recipes if r.dar], [r.dropout_rate for r in recipes if r.dropout]
    assert (max(noise) / min(noise) > 3, max(dropout) - min(dropout) > 0.2) == (True, True)


def test_a_grid_tries_each_distinct_point_once():
    assert len({trial.recipe for trial in play(preset="synthlang")}) == 8
    space = "search.space={recipe.noise_ratio: [0.1, 0.2], recipe.dar: [false, true]}"
    assert [trial.params.get("recipe.noise_ratio") for trial in play(space, preset="synthlang")] == [None, 0.1, 0.2]
    with pytest.raises(InputError, match=r"make 8 trials, but search\.trials=3"):
        play("search.trials=3", preset="synthlang")


def run_to_the_end(*overrides, preset="laptop", score):
    """A score of None is a trial that diverges."""
    settings = load_settings(preset, ["search.confirm=false", *overrides])
    search, history = Search(settings, real_text=False), []
    while proposal := search.propose(history):
        own = settings.with_params(proposal.params)
        status = "failed" if score(own) is None else "finished"
        trial = Trial(
            str(len(history)), own.recipe_name, proposal.params, proposal.chosen_by, status, traits=own.traits
        )
        trial.curve, trial.settings, trial.rerun_of = {1: score(own) or 0}, own.of_trial(), proposal.rerun_of
        history.append(trial)
    return history


def test_the_winner_gets_a_baseline_that_differs_from_it_in_the_recipe_alone():
    def score(own):
        return 50 * own.recipe.shuffle + 40 * (own.recipe.order == "documents_first")

    history = run_to_the_end("search.trials=4", *TWO_SHARES, score=score)
    winner, added = history[1], history[4]
    assert (len(history), added.recipe, added.chosen_by) == (5, "ar", "match")
    differing = {key for key, value in winner.settings.items() if added.settings[key] != value}
    assert differing == {"recipe.shuffle", "recipe.order"}
    assert len(run_to_the_end("search.trials=4", *TWO_SHARES, score=lambda own: own.recipe.dar)) == 4
    assert len(run_to_the_end("search.trials=3", *TWO_SHARES, "search.baselines=false", score=score)) == 3


def test_a_winning_reader_gets_the_biased_reader_at_its_own_learning_rate():
    start = "search.start_with=[{reader.method: single, reader.context: title, training.learning_rate: 1e-3}]"
    added = run_to_the_end(start, preset="reader", score=lambda own: own.training.learning_rate)[-1]
    assert added.params == {"reader.method": "biased", "training.learning_rate": 1e-3}


def test_a_baseline_that_diverges_is_not_tried_for_ever():
    def score(own):
        return None if (own.recipe.name, own.recipe.question_share) == ("ar", 0.25) else 1 - own.recipe.question_share

    assert [trial.status for trial in run_to_the_end("search.trials=2", *TWO_SHARES, score=score)] == [
        *["finished"] * 2,
        "failed",
    ]


@pytest.mark.parametrize("seed", [0])
def test_the_search_leaves_the_settings_at_which_trials_diverge(seed):
    def score(own):
        return None if own.training.learning_rate > 1e-2 else 1000 * own.training.learning_rate

    space = "search.space={training.learning_rate: {low: 1e-5, high: 1, log: true}}"
    history = run_to_the_end(space, "search.start_with=[]", "search.trials=36", f"seed={seed}", score=score)
    guided = [trial.status for trial in history if trial.chosen_by in ("tpe", "model")]
    assert len(guided) > 10
    assert guided.count("failed") < 0.4 * len(guided)  # the share of the range in which a random trial diverges


@pytest.mark.parametrize(
    ("switch", "chosen_by", "score", "stops"),
    [("true", "tpe", 5, True), ("true", "tpe", 50, False), ("true", "baseline", 5, False), ("false", "tpe", 5, False)],
)
def test_early_stopping_is_a_switch_and_spares_the_baselines(switch, chosen_by, score, stops):
    search = Search(load_settings("laptop", [f"search.early_stopping={switch}", "search.trials=6"]), real_text=False)
    finished = [Trial(str(n), "ar", {}, "preset", "finished", curve={200: n, 1000: 90}) for n in (10, 20, 30)]
    assert search.should_stop(Trial("new", "dar", {}, chosen_by, curve={200: score}), finished) == stops


@pytest.mark.parametrize(("order", "stops"), [("mixed", True), ("documents_first", False)])
def test_early_stopping_spares_a_trial_whose_questions_come_last(order, stops):
    search = Search(load_settings("laptop", ["search.early_stopping=true", "search.trials=6"]), real_text=False)
    finished = [Trial(str(n), "ar", {}, "preset", "finished", curve={200: n, 1000: 90}) for n in (10, 20, 30)]
    assert search.should_stop(Trial("new", "dar", {"recipe.order": order}, "tpe", curve={200: 0}), finished) == stops


@pytest.mark.parametrize("method", ["optuna", "grid"])
def test_no_trial_combines_recipes_that_would_be_refused_if_typed(method):
    space = "{recipe.dar: [false, true], recipe.spans: [false, true], recipe.shuffle: [false, true]}"
    history = play(
        *(f"search.space.recipe.{key}=null" for key in ("noise_ratio", "dropout", "order")),
        f"search.space={space}",
        "search.start_with=[]",
        f"search.method={method}",
    )
    assert sorted(trial.recipe for trial in history) == ["ar", "dar", "dar+shuffle", "shuffle", "spans"]


def test_a_typed_recipe_keeps_the_presets_search_off_those_that_it_excludes():
    recipes = [trial.recipe for trial in play("recipe.spans=true")[1:]]
    assert len(recipes) == 11
    assert all("spans" in name and "dar" not in name and "shuffle" not in name for name in recipes)


def test_a_typed_starting_point_is_checked_by_the_same_rules():
    with pytest.raises(InputError, match=r"recipe\.dar would have no effect beside recipe\.spans"):
        play("search.start_with=[{recipe.dar: true, recipe.spans: true}]")
