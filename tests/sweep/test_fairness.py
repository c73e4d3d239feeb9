"""Equal budgets, and finalists that run again on fresh seeds."""

import pytest

from raybias.config.presets import load_settings
from raybias.errors import InputError
from raybias.results.ranking import finals
from raybias.results.trials import Trial
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.search import Search
from tests import tiny


def read_by(arguments, params, llama, corpus_folder, tokens):
    """Every sample of a trial."""
    plan = make_plan(load_settings("laptop", [f"model={llama.name}", f"corpus={corpus_folder}", *arguments]))
    settings = plan.trial(params, tokens)
    samples, training = tiny.samples(tokens, settings.recipe, settings.training, seed=5), settings.training
    return [samples.at(step, slot) for step in range(training.steps) for slot in range(training.batch_size)]


@pytest.mark.parametrize("params", [{}, {"recipe.standalone": True}, {"recipe.question_share": 0.9}], ids=str)
def test_a_budget_in_tokens_is_kept_whatever_the_recipe(params, llama, corpus_folder, tokens):
    samples = read_by(["training.tokens=60000"], params, llama, corpus_folder, tokens)
    assert sum(len(piece.inputs) for pieces in samples for piece in pieces) == pytest.approx(60_000, rel=0.02)


@pytest.mark.parametrize("share", ["null", 0.75])
def test_a_budget_in_passes_shows_each_document_that_often(share, llama, corpus_folder, tokens, tokenizer):
    arguments = ["training.passes=20", "training.batch_size=4", f"recipe.question_share={share}"]
    samples = read_by(arguments, {}, llama, corpus_folder, tokens)
    assert sum(tokenizer.decode(piece.inputs).startswith("<s> Ship C\n") for (piece,) in samples) == 20


def test_pit_gets_as_many_visits_to_documents_as_any_recipe(llama, corpus_folder, tokens, tokenizer):
    samples = read_by(
        ["training.passes=40", "training.batch_size=4"], {"recipe.pit": True}, llama, corpus_folder, tokens
    )
    visits = sum(tokenizer.decode(piece.inputs).startswith("<s> Ship") for (piece,) in samples)
    assert visits == pytest.approx(40 * 10, abs=4)


def test_two_budgets_at_once_are_refused():
    with pytest.raises(InputError, match=r"training\.steps has no effect beside training\.tokens"):
        load_settings("laptop", ["training.steps=5", "training.tokens=900"])


def test_finalists_wait_for_the_search_share_fresh_seeds_and_are_ranked_by_them_alone():
    arguments = ["search.trials=4", "search.finalists=2", "search.reruns=2", "seed=7"]
    arguments += ["search.start_with=[{recipe.shuffle: true, recipe.question_share: 0.4}]"]
    settings, trials = load_settings("laptop", arguments), []
    search, first, again = Search(settings, real_text=False), [10, 90, 50, 20, 5], {"1": 10, "2": 30, "3": 60, "5": 20}
    while proposal := search.propose(trials):
        own = settings.with_params(proposal.params)
        trial = Trial(
            str(len(trials) + 1), own.recipe_name, proposal.params, proposal.chosen_by, settings=own.of_trial()
        )
        trial.traits = own.traits
        trials.append(trial)
        if len(trials) in (4, 5):
            assert search.propose(trials) is None
        trial.rerun_of, trial.status = proposal.rerun_of, "finished"
        trial.curve = {1: again[trial.rerun_of] if trial.rerun_of else first[len(trials) - 1]}
    # The second trial has another share of questions than the first, so the fifth is its baseline.
    assert [(t.rerun_of, t.settings["seed"]) for t in trials[5:]] == [(n, s) for n in "1523" for s in (1007, 1008)]
    assert list(finals(trials, 2, 2, 7)) == ["3", "2", "5", "1"]
    trials[-1].status = "failed"
    assert list(finals(trials, 2, 2, 7)) == ["2", "5", "1"]


def test_a_grid_that_was_begun_in_another_order_still_runs_each_point_once():
    settings = load_settings("synthlang")
    search, trials = Search(settings, real_text=False), []
    begun = [{}, {"recipe.dropout": True}]
    while proposal := search.propose(trials):
        params = begun.pop(0) if begun else proposal.params
        trials.append(Trial("", settings.with_params(params).recipe_name, params, "grid"))
    assert len({trial.recipe for trial in trials}) == len(trials) == 8
