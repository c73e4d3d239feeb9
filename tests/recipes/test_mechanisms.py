"""The hooks for experiments on the mechanism, and that a built-in recipe has nothing that a user's lacks."""

import ast
import inspect
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import raybias
from raybias import InProcessExecutor, InputError, Piece
from raybias.modeling.loading import load_model
from raybias.recipes import BUILT_IN, hooks
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from raybias.training.checkpoint_files import newest_checkpoint
from raybias.training.engines import saved_weights
from raybias.training.settings import Training
from tests import tiny
from tests.commands import ROOT, run
from tests.recipes.test_own_recipes import example
from tests.sweep.scripted import Scripted

FILE, CPU = f"{ROOT}/examples/mechanisms.py", torch.device("cpu")
PLAIN = Training(steps=4, batch_size=8, zero_stage=None)


def test_each_experiment_is_under_40_lines():
    classes = [node for node in ast.parse(Path(FILE).read_text()).body if isinstance(node, ast.ClassDef)]
    assert [node.end_lineno - node.lineno < 40 for node in classes] == [True] * 3


@pytest.mark.parametrize("architecture", ["llama", "mistral", "gpt_neox"])
def test_hidden_tokens_act_as_in_transformers_with_that_mask(architecture, tokens, tmp_path):
    source = tiny.model(architecture, tmp_path)
    task = tiny.task(source, tokens, Recipe(shuffle=True), PLAIN, example(f"{FILE}:HideEarlier(keep=0.3)"))
    batch, plain, wanted = task.batch(0, range(8)), load_model(source).lm, 0
    plain.set_attn_implementation("eager")
    for (piece,) in batch.samples.values():
        mask = torch.where(torch.from_numpy(np.tril(piece.attends)), 0, -torch.inf)[None, None]
        logits = plain(torch.tensor(piece.inputs[None]).long(), attention_mask=mask).logits[0, -len(piece.labels) :]
        wanted += torch.nn.functional.cross_entropy(logits, torch.tensor(piece.labels).long())
    assert any(not piece.attends.all() for (piece,) in batch.samples.values())
    assert task.loss(task.model, batch).item() == pytest.approx(wanted.item(), rel=1e-5)


def test_a_model_that_cannot_hide_tokens_refuses(tokens, tmp_path):
    task = tiny.task(tiny.model("bloom", tmp_path), tokens, Recipe(), PLAIN, example(f"{FILE}:HideEarlier"))
    with pytest.raises(InputError, match="cannot honour `attends`"):
        task.batch(0, range(8))


def test_a_new_prompt_keeps_what_is_hidden():
    piece = Piece(np.arange(4), np.arange(3), 1.0, attends=np.eye(4, dtype=bool)).with_prompt(np.array([9]))
    assert np.tril(piece.attends).astype(int).tolist() == [[1, 0, 0], [1, 1, 0], [1, 0, 1]]


def test_noise_and_weights_follow_their_sentence_under_shuffle(tokens, tokenizer, llama):
    recipe = Recipe(shuffle=True, question_share=0.0)
    task = tiny.task(llama, tokens, recipe, PLAIN, example(f"{FILE}:FavourLater(noise=1, weight=0)"))
    batch, first_alone = task.batch(0, range(8)), 0
    assert any(piece.label_positions[0] > 1 for (piece,) in batch.samples.values())
    for (piece,) in batch.samples.values():
        for position in set(piece.label_positions):
            assert tokenizer.decode(piece.labels[piece.label_positions == position]).startswith(f" Stop {position} ")
        later = piece.label_positions[:-1] > 1
        changed = piece.inputs[len(piece.prompt) :] != piece.labels[:-1]
        assert (changed[later].any(), changed[~later].mean() > 0.7) == (False, True)
        logits = task.model(task.model.lay_out([piece]), CPU)
        losses = torch.nn.functional.cross_entropy(logits, torch.tensor(piece.labels).long(), reduction="none")
        first_alone += losses[piece.label_positions == 1].sum().item() * piece.weight
    assert task.loss(task.model, batch).item() == pytest.approx(first_alone, rel=1e-5)


@pytest.mark.usefixtures("undrawn", "untracked", "one_worker")
@pytest.mark.parametrize("stage", [None, 3])
def test_a_second_head_is_trained_and_saved_but_not_exported(stage, sweep, llama):
    settings = {"recipe.custom": f"{FILE}:LookAhead", "search.baselines": False, "search.start_with": [{}]}
    settings |= {"export": True, "training.zero_stage": stage}
    heads = []
    for rate in (1e-9, 1e-2):
        done = sweep(InProcessExecutor(), settings | {"training.learning_rate": rate})
        heads.append(saved_weights(newest_checkpoint(done.folder(done.best).checkpoints), stage)["heads.0.weight"])
    assert 1e-3 < (heads[0] - heads[1]).abs().max() < 0.1
    assert load_file(done.out / "model/model.safetensors").keys() == load_file(f"{llama.name}/model.safetensors").keys()


OWN = """
import numpy as np
from raybias import *

class Mine(RecipePart):
    def recipe_rules(self):
        return Rules(excludes=["dar"], encodes_text=False)

    def stored_arrays(self, documents, context):
        return {"replies": TokenRows.of([context.prompts.answer("zebra")]), "mine.json": {"documents": len(documents)}}

    def sample(self, usual, visit):
        return [Piece.of(usual(visit)[0].prompt, visit.data.stored(self, "replies")[0])]

    def extra_scores(self, model):
        return {"zebras": model.test_answers.count("zebra")}, "It says zebra."
"""


@pytest.mark.usefixtures("undrawn", "untracked")
def test_a_users_recipe_has_its_own_rules_arrays_scores_and_files(sweep, capsys):
    Path("mine.py").write_text(OWN)
    settings = {"recipe.custom": "mine.py:Mine", "search.baselines": False, "encoding.cut_vocabulary": True}
    assert not any(
        trial.settings["recipe.dar"] for trial in sweep(Scripted(), settings | {"search.trials": 4}).results.trials
    )
    settings |= {"export": True, "search.start_with": [{}], "training.steps": 40, "training.learning_rate": 0.02}
    settings["evaluation.max_new_tokens"] = 10
    done = sweep(InProcessExecutor(), settings)
    assert done.results.trials[0].recipe_scores == {"Mine": {"zebras": 7}}
    assert ("It says zebra." in capsys.readouterr().out, "10" in (done.out / "model/mine.json").read_text()) == (
        True,
        True,
    )


@pytest.mark.parametrize("switch", ["balance", "masked", "spans", "quiz", "pit", "recite"])
def test_a_built_in_recipe_trains_the_same_when_it_is_named_as_the_users_own(switch, corpus, tokenizer):
    (built_in,) = Recipe(**{switch: True}).parts()
    own = example(f"{inspect.getfile(type(built_in))}:{type(built_in).__name__}")
    assert type(own) not in BUILT_IN

    def drawn(part):
        samples = tiny.samples(encode(corpus, tokenizer, Encoding(), [part])[0], Recipe(), PLAIN, own=part)
        return [piece.inputs.tolist() for step in range(4) for slot in range(8) for piece in samples.at(step, slot)]

    assert drawn(own) == drawn(built_in)


def test_every_name_of_the_hooks_is_public():
    assert all(name in raybias.__all__ and getattr(raybias, name) is getattr(hooks, name) for name in hooks.__all__)


@pytest.mark.slow
def test_without_recite_and_chat_the_other_recipes_still_sweep(base, project):
    package = shutil.copytree(ROOT / "raybias", project / "raybias")
    for name in ("recite", "chat"):
        shutil.rmtree(package / "recipes" / name)
    lines = (package / "recipes/__init__.py").read_text().splitlines(keepends=True)
    kept = [line for line in lines if "Recitation" not in line and "Chat" not in line]
    (package / "recipes/__init__.py").write_text("".join(kept))
    settings = base | {"corpus": str(base["corpus"]), "search.trials": 3, "export": True}
    script = (
        f"import raybias; done = raybias.run_sweep(None, {settings}, executor=raybias.InProcessExecutor());"
        "print(raybias.__file__, [trial.status for trial in done.results.trials][:3])"
    )
    done = run([sys.executable, "-c", script], cwd=project)
    assert f"{package}/__init__.py {['finished'] * 3}" in done.stdout, done.stderr
    assert (project / "runs/sweep/model/model.safetensors").is_file()
