"""The collator and the callback in a real `Trainer`, against a sweep's own training of a tiny model."""

import json
import pickle
import runpy
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, Trainer, TrainerCallback, TrainingArguments

import raybias
from raybias import Collator, InputError, PositionCallback, RunError
from raybias.recipes.settings import Recipe
from raybias.training.settings import Training
from tests import tiny
from tests.commands import ROOT

STEPS, BATCH = 3, 6
SETTINGS = {"training.steps": STEPS, "training.batch_size": BATCH}
OWN = """
import raybias

class Later(raybias.RecipePart):
    def loss(self, losses, labels):
        return losses * (1 + labels.places * labels.progress + labels.is_question)
"""


@pytest.fixture
def collator(corpus_folder, llama):
    return lambda recipe=None, **more: Collator(corpus_folder, llama.tokenizer(), recipe, settings=SETTINGS | more)


@pytest.fixture
def model(llama):
    return AutoModelForCausalLM.from_pretrained(llama.name)


@pytest.fixture
def trained(model, tmp_path):
    """The trainer, after it has run. At a rate of zero, every step sees the same weights."""

    def trained(collator, arguments=(), kind=Trainer, config=TrainingArguments, **options):
        own = {"logging_steps": 1, "learning_rate": 0.0, "save_strategy": "no", "use_cpu": True, "bf16": False}
        given = config(str(tmp_path / "out"), **collator.training_arguments | own | dict(arguments))
        trainer = kind(model, given, data_collator=collator, train_dataset=collator.dataset, **options)
        trainer.train()
        return trainer

    return trained


def losses(history):
    return [entry["loss"] for entry in history if "loss" in entry]


def a_sweeps_losses(llama, tokens, recipe, own=None, **training):
    task = tiny.task(
        llama, tokens, Recipe(**recipe), Training(steps=STEPS, batch_size=BATCH, zero_stage=None, **training), own
    )
    return [task.loss(task.model, task.batch(step, range(BATCH))).item() / BATCH for step in range(STEPS)]


@pytest.mark.parametrize(
    "recipe", [{}, {"dar": True, "noise_loss": False}, {"standalone": True, "order": "documents_first"}], ids=str
)
@pytest.mark.parametrize("at_once", [None, 2])
def test_the_loss_is_a_sweeps_however_the_batch_is_cut(recipe, at_once, collator, trained, llama, tokens):
    own = collator(recipe, **{"training.micro_batch_size": at_once})
    found = losses(trained(own, compute_loss_func=own.loss).state.log_history)
    assert found == pytest.approx(a_sweeps_losses(llama, tokens, recipe), rel=1e-5)


def test_the_trainers_own_loss_is_that_of_a_sweep_which_weighs_tokens_alike(collator, trained, llama, tokens):
    found = losses(trained(collator({"dar": True})).state.log_history)
    assert found == pytest.approx(a_sweeps_losses(llama, tokens, {"dar": True}, loss_mean="tokens"), rel=1e-5)


def test_a_users_recipe_keeps_its_loss_even_when_the_trainer_shuffles(collator, trained, llama, tokens, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    own, part = collator({"custom": f"{tmp_path}/own.py:Later"}), runpy.run_path(str(tmp_path / "own.py"))["Later"]()
    with pytest.raises(InputError, match=r"compute_loss_func=collator\.loss"):
        trained(own)
    shuffled = trained(own, {"train_sampling_strategy": "random"}, compute_loss_func=own.loss)
    assert sum(losses(shuffled.state.log_history)) == pytest.approx(sum(a_sweeps_losses(llama, tokens, {}, part)))


@pytest.mark.parametrize(
    ("recipe", "arguments", "cause"),
    [
        ({"dropout": True}, {}, r"collator\.load_model"),
        ({"order": "documents_first"}, {"train_sampling_strategy": "random"}, "sequential"),
    ],
)
def test_a_recipe_that_could_not_act_is_refused(recipe, arguments, cause, collator, trained):
    with pytest.raises(InputError, match=cause):
        trained(collator(recipe), arguments)


def test_the_model_that_it_loads_has_the_recipes_dropout_and_the_adapters(collator):
    model = collator({"dropout": True, "dropout_rate": 0.3}, **{"training.lora_rank": 2}).load_model()
    assert model.config.attention_dropout == 0.3
    assert {"lora" in name for name, weight in model.named_parameters() if weight.requires_grad} == {True}


def test_a_tokenizer_made_in_memory_serves_and_a_loaders_worker_gets_the_same_batch(collator, corpus_folder, tokenizer):
    own = Collator(corpus_folder, tokenizer, recipe={"dar": True, "noise_ratio": 0.2}, settings=SETTINGS)
    rows = list(own.dataset)[:4]
    torch.testing.assert_close(own(rows), collator({"dar": True})(rows))
    torch.testing.assert_close(own(rows), pickle.loads(pickle.dumps(own))(rows))
    with pytest.raises(InputError, match=r"recipe\.noise_ratio"):
        Collator(corpus_folder, tokenizer, recipe={"noise_rato": 0.2})


def test_the_callback_reaches_every_logger_and_leaves_training_alone(collator, trained, model, corpus_folder):
    heard = []

    class Logger(TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            heard.append((state.global_step, dict(logs)))

    generation, callback = model.generation_config, PositionCallback(corpus_folder, every=2)
    trained(collator(), callbacks=[Logger(), callback])
    after = torch.rand(1)
    assert [step for step, logs in heard if "val/em/pos_1" in logs] == [2, 3]
    assert [(step, logs["test/f1_mean"]) for step, logs in heard if "test/f1_mean" in logs] == [
        (3, callback.scores["test"].f1_mean)
    ]
    assert [step for step, logs in heard if "loss" in logs] == [1, 2, 3]
    trained(collator())
    assert (torch.rand(1), model.generation_config is generation) == (after, True)


def test_a_resumed_pythia_goes_on_as_an_unbroken_one_and_a_finished_one_is_scored(corpus_folder, tmp_path):
    def run(checkpoint):
        own, callback = (
            Collator(corpus_folder, settings=SETTINGS | {"model": "EleutherAI/pythia-14m"}),
            PositionCallback(),
        )
        more = {"logging_steps": 1, "learning_rate": 1e-3, "save_steps": 2, "use_cpu": True}
        arguments = TrainingArguments(str(tmp_path), **own.training_arguments | more)
        trainer = Trainer(own.load_model(), arguments, own, own.dataset, callbacks=[callback])
        trainer.train(checkpoint and str(tmp_path / checkpoint))
        return losses(trainer.state.log_history), callback.scores["test"]

    assert run(None) == run("checkpoint-2") == run("checkpoint-3")


def test_evaluate_asks_a_checkpoint_as_the_callback_did(collator, trained, corpus_folder, tmp_path, cli):
    own = collator(**{"encoding.chat_template": False})
    trained(own, {"save_strategy": "steps"}, callbacks=[PositionCallback()])
    cli("evaluate", tmp_path / f"out/checkpoint-{STEPS}", corpus_folder, "--out", tmp_path / "again.jsonl")
    first, again = (
        [json.loads(line)["prediction"] for line in (tmp_path / name).read_text().splitlines()]
        for name in ("out/predictions/test.jsonl", "again.jsonl")
    )
    assert first == again


def test_a_tokenizer_names_the_model_in_place_of_the_presets(corpus_folder, llama):
    own = Collator(corpus_folder, llama.tokenizer(), preset="laptop")
    assert (own.load_model().config.model_type, own.training_arguments["learning_rate"]) == ("llama", 6e-4)


def test_the_callback_refuses_what_would_give_a_wrong_score(collator, trained, model):
    own = collator()
    with pytest.raises(InputError, match=f"training.batch_size={2 * BATCH}"):
        trained(own, {"gradient_accumulation_steps": 2}, compute_loss_func=own.loss, callbacks=[PositionCallback()])
    with pytest.raises(InputError, match="would repeat samples"):
        trained(own, {"max_steps": STEPS + 1}, callbacks=[PositionCallback()])
    model.lm_head.weight.data[0] = torch.nan
    with pytest.raises(RunError, match="diverged by step 3"):
        trained(own, callbacks=[PositionCallback()])
    model.half()
    with pytest.raises(InputError, match="fp16"):
        trained(own, callbacks=[PositionCallback()])


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_the_example_trains_and_answers_as_the_sweep_of_its_preset_does(llama, synthetic_folder, project, monkeypatch):
    """With Muon, a warm-up and clipping, so that every later loss also shows that the updates were the same."""
    training = "steps: 8, batch_size: 4, optimizer: muon, learning_rate: 0.01, warmup_steps: 2, log_every: 1"
    Path("tiny.yaml").write_text(
        f"model: {llama.name}\ncorpus: {synthetic_folder}\nexport: false\ntraining: {{{training}, zero_stage: null}}\n"
        "search: {trials: 2, start_with: [{recipe.dar: true}]}\n"
    )
    monkeypatch.setattr("sys.argv", ["trainer.py", "tiny.yaml"])
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    runpy.run_path(str(script := ROOT / "examples/trainer.py"))
    sweep = raybias.run_sweep("tiny.yaml", {"training.weight_decay": 0.1}, executor=raybias.InProcessExecutor())
    for name, trial in {"ar": "01-ar", "dar": "02-dar"}.items():
        state = json.loads(Path(f"runs/trainer/{name}/checkpoint-8/trainer_state.json").read_text())
        expected = [report.train["loss"] for report in sweep.folder(trial).read_history()]
        assert losses(state["log_history"]) == pytest.approx(expected, rel=1e-4)
        answers = map(json.loads, Path(f"runs/trainer/{name}/predictions/test.jsonl").read_text().splitlines())
        assert [row["prediction"] for row in answers] == list(sweep.predictions(trial, "test")["prediction"])
    assert len(script.read_text().splitlines()) < 30


@pytest.mark.slow
@pytest.mark.extra
def test_trl_gives_the_same_losses(collator, trained, llama, tokens):
    trl, own = pytest.importorskip("trl"), collator({"dar": True})
    arguments = {"dataset_kwargs": {"skip_prepare_dataset": True}, "loss_type": "nll"}
    options = {"processing_class": own.tokenizer, "compute_loss_func": own.loss, "callbacks": [PositionCallback()]}
    history = trained(own, arguments, trl.SFTTrainer, trl.SFTConfig, **options).state.log_history
    assert losses(history) == pytest.approx(a_sweeps_losses(llama, tokens, {"dar": True}), rel=1e-5)
    assert any("test/em/pos_1" in entry for entry in history)
