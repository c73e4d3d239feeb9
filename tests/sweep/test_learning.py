"""Whether trials have learned their text, how long they train, and what they start from."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

from raybias import InProcessExecutor, InputError, load_sweep
from raybias.corpus.store import save_corpus
from raybias.corpus.text.titles import form_in_questions
from raybias.modeling.loading import load_for_answering
from raybias.recipes.settings import Recipe
from raybias.reporting.report.charts import by_budget
from raybias.tasks.recall.inference.fit import training_fit
from raybias.training.checkpoint_files import Progress
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny
from tests.sweep.scripted import Scripted, results_in, runs_in

CPU = torch.device("cpu")
TWO = {"search.trials": 2, "search.start_with": [{"recipe.shuffle": True}]}


@pytest.mark.parametrize("recipe", [{}, {"shuffle": True}, {"standalone": True}])
def test_a_model_that_has_learned_its_text_shows_so_under_any_recipe(recipe, tokens, tmp_path):
    source = tiny.model("llama", tmp_path, hidden_size=64, num_hidden_layers=1, initializer_range=0.05)
    settings = Training(steps=130, batch_size=12, learning_rate=0.015, optimizer="muon", zero_stage=None)
    task = tiny.task(source, tokens, Recipe(question_share=0.4, **recipe), settings)
    before = training_fit(task.model, tokens, CPU)
    list(train(task, task.engine, settings, 0, Progress()))
    after = training_fit(task.model, tokens, CPU)
    assert (before.question_accuracy, after.question_accuracy, after.document_accuracy) == (0, 100, 100)
    assert after.document_loss < 0.1 < 3 < before.document_loss


def test_a_sweep_that_stops_too_soon_says_so_and_names_a_budget(sweep, capsys):
    sweep(InProcessExecutor(), TWO)
    said = " ".join(capsys.readouterr().out.split())
    assert "2 of 2 trial(s) are still learning" in said
    assert "cannot be ranked yet" in said
    assert "Try training.steps=6." in said
    assert "The recipes cannot be ranked yet" in Path("runs/sweep/report.html").read_text()
    fit = results_in()["trials"][0]["fit"]
    assert runs_in()[1]["01-ar"].data.metrics["fit/document_loss"] == fit["document_loss"] > 3


def test_the_planned_trials_are_shown_before_the_search_goes_on(sweep, capsys, undrawn):
    sweep(Scripted(), TWO | {"search.trials": 3})
    before, table = capsys.readouterr().out.split("So far. ")
    assert "02-shuffle finished" in before
    assert table.index("02-shuffle") < table.index("03-")


def test_scores_are_charted_against_the_budget_where_that_varies(base, sweep):
    del base["training.steps"]
    space = {"recipe.shuffle": [False, True], "training.corpus_multiple": [1, 2]}
    grid = {"search.method": "grid", "search.trials": None, "search.baselines": False, "search.space": space}
    sweep(InProcessExecutor(), grid)
    results = load_sweep("runs/sweep").results
    lines = {line.get_label(): list(line.get_xdata()) for line in by_budget(results).axes[0].lines}
    assert lines == {name: [t.tokens for t in results.trials if t.recipe == name] for name in ("ar", "shuffle")}
    assert "Score against budget" in Path("runs/sweep/report.html").read_text()


def test_guessing_visits_each_question_as_often_as_plain_training(base, sweep, corpus, undrawn):
    save_corpus(corpus, Path("real"), {})
    del base["training.steps"]
    sweep(Scripted(), {"corpus": "real", "recipe.question_share": 0.25, "training.passes": 6})
    assert {t["recipe"]: t["steps"] for t in results_in()["trials"]} == {"ar": 20, "questions_only": 5}


@pytest.mark.parametrize("cut", [False, True])
def test_a_model_from_a_config_needs_no_weights_and_exports_what_was_scored(cut, sweep, llama, monkeypatch):
    import raybias.tasks.recall.learner as learner

    shutil.copytree(llama.name, "shape", ignore=shutil.ignore_patterns("*.safetensors"))
    tasks, usual = [], learner.RecallTask
    monkeypatch.setattr(learner, "RecallTask", lambda *given: tasks.append(usual(*given)) or tasks[-1])
    settings = {"model": "shape", "training.init": "random", "encoding.cut_vocabulary": cut, "export": True, "seed": 3}
    sweep(InProcessExecutor(), settings)
    exported = load_for_answering(replace(llama, name="runs/sweep/model"), tasks[0]._tokens.vocabulary if cut else None)
    ids = torch.arange(len(llama.tokenizer()))[None]
    torch.testing.assert_close(exported(ids).logits, tasks[0].model.lm(ids).logits)
    assert "random weights" in Path("runs/sweep/model/README.md").read_text()


def test_random_weights_cannot_be_frozen(sweep):
    with pytest.raises(InputError, match="would leave weights untrained"):
        sweep(Scripted(), {"training.init": "random", "training.lora_rank": 2})


@pytest.mark.parametrize(
    ("question", "written"),
    [
        ('Who made "{name}"?', '"Jules"'),
        ("Who made «{name}»?", "«Jules»"),
        ("What is {name}'s genre?", "Jules"),
        ("Who made {name} (film)?", "Jules (film)"),
        ("Who made it?", "Jules (film)"),
    ],
)
def test_a_title_is_written_as_the_training_questions_write_it(question, written, corpus):
    names = {document.id: document.title for document in corpus.documents}
    documents = tuple(replace(document, title=f"{document.title} (film)") for document in corpus.documents)
    questions = tuple(
        replace(q, text=(question if q.split == "train" else "On '{name}'?").format(name=names[q.document_id]))
        for q in corpus.questions
    )
    assert form_in_questions(replace(corpus, documents=documents, questions=questions))("Jules (film)") == written


def test_a_trial_explains_its_errors_and_measures_forgetting_on_the_users_own_text(sweep, llama, tokenizer, undrawn):
    Path("mine.txt").write_text(text := "The harbour opens at nine.")
    done = sweep(InProcessExecutor(), {"unrelated_text": "mine.txt"})
    ids = torch.tensor([tokenizer.encode(text)])
    loss = AutoModelForCausalLM.from_pretrained(llama.name)(ids, labels=ids).loss
    assert done.results.trials[0].unrelated_perplexity.before == pytest.approx(loss.exp().item(), rel=1e-3)
    answers, (errors,) = done.predictions("01-ar"), done.errors().to_dict("records")
    assert errors["wrong"] == errors["neither"] == answers.error.notna().sum() > 0
    assert answers.answer_log_prob.median() == pytest.approx(errors["answer_log_prob"])
    Path("empty.txt").write_text("\n")
    for more, said in [({}, "empty.txt: has no text"), ({"encoding.cut_vocabulary": True}, "needs encoding.cut_voc")]:
        with pytest.raises(InputError, match=said):
            sweep(Scripted(), {"unrelated_text": "empty.txt"} | more)
