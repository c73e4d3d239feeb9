"""No val or test question, and none of their answers, shapes what is trained."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from raybias.config.presets import load_settings
from raybias.corpus.store import save_corpus
from raybias.modeling.generation.batches import generate
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.loading import load_model
from raybias.modeling.vocabulary import ids_of, rows_of
from raybias.sweep.planning.plan import make_plan
from raybias.tasks.recall.task import RecallTask
from raybias.training.checkpoint_files import Progress
from raybias.training.loop import train
from tests import tiny

RECIPES = ["dar shuffle dropout titles", "quiz balance", "pit", "masked", "spans", "dar fragments", "recite"]


def trained_weights(corpus, model, switches, folder):
    folder.mkdir()
    save_corpus(corpus, folder, {})
    arguments = [f"model={model.name}", f"corpus={folder}", "training.corpus_multiple=3", "training.zero_stage=null"]
    arguments += [f"recipe.{switch}=true" for switch in switches.split()] + ["recipe.reader=null"] * (
        "recite" in switches
    )
    alone = ["search.baselines=false", "search.start_with=[]", "search.space={}", "search.trials=1"]
    plan = make_plan(
        load_settings(
            "laptop",
            [*arguments, *alone, "training.batch_size=8", "encoding.cut_vocabulary=true", "encoding.max_tokens=80"],
        )
    )
    tokens = plan.task.prepare(plan.settings, corpus, lambda _: None)
    settings = plan.trial({}, tokens)
    assert settings.encoding.cut_vocabulary
    data, recipe = tokens.for_recipes(model.tokenizer()), settings.recipe
    task = RecallTask(
        model, tokens, data, recipe.parts(), recipe.question_share, settings.training, 0, torch.device("cpu")
    )
    list(train(task, task.engine, settings.training, 0, Progress()))
    return task.model.state_dict()


@pytest.mark.parametrize("switches", RECIPES)
def test_changing_held_out_questions_and_answers_changes_no_trained_weight(
    switches, corpus, llama, tmp_path, monkeypatch
):
    monkeypatch.setattr("raybias.tasks.recall.plan._EXAMPLES", 32)

    def asking(text, answer):
        changed = (
            q if q.split == "train" else replace(q, text=text + q.id, answers=(answer,)) for q in corpus.questions
        )
        return replace(corpus, questions=tuple(changed))

    one = trained_weights(asking("Why? ", "%"), llama, switches, tmp_path / "one")
    other = trained_weights(asking("And just who {knows} ", "zz @ #"), llama, switches, tmp_path / "other")
    assert all(torch.equal(one[name], other[name]) for name in one)
    assert not torch.equal(one["lm.model.norm.weight"], load_model(llama).lm.model.norm.weight)


@given(st.sets(st.integers(0, 29), min_size=1))
def test_every_token_has_one_row_and_those_that_are_written_come_first(kept):
    vocabulary, ids = np.array(sorted(kept)), np.arange(30)
    rows = rows_of(ids, vocabulary)
    assert sorted(rows) == list(ids)
    assert list(rows[vocabulary]) == list(range(len(kept)))
    assert list(ids_of(rows, vocabulary)) == list(ids)


@pytest.mark.parametrize("architecture", ["gpt2", "gpt_neox", "gemma2"])
def test_a_cut_model_reads_every_token_as_the_whole_one_does(architecture, tmp_path):
    source, vocabulary, ids = tiny.model(architecture, tmp_path), np.arange(1, 300, 7), np.arange(5, 320, 15)
    whole, cut = (load_model(source, kept).lm.eval() for kept in (None, vocabulary))
    rows = rows_of(ids, vocabulary)
    expected = whole(torch.tensor(ids)[None]).logits[..., vocabulary]
    torch.testing.assert_close(cut(torch.tensor(rows)[None]).logits, expected)
    (answer,) = generate(cut, [rows], [len(vocabulary) + 1], 3, Evaluation(repetition_penalty=1.5), 0)
    assert max(answer) < len(vocabulary)
