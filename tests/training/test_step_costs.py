"""What a step would cost on GPUs, counted without one: its memory, its traffic and its waits for the device."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from raybias.config.presets import load_settings
from raybias.doctor import self_test
from raybias.errors import RunError
from raybias.modeling.causal import CausalModel, summed_loss
from raybias.modeling.frozen_weights import add_adapters, freeze
from raybias.modeling.generation.greedy import greedy
from raybias.modeling.loading import load_for_answering
from raybias.modeling.memory import PROCESS, estimate_memory, exchanged_bytes, generation_memory, step_memory, width_of
from raybias.modeling.model_sizes import PRESET_MODELS, size_of
from raybias.modeling.ops import kernels, low_memory, prefix_sharing
from raybias.modeling.piece import Piece
from raybias.ray_backend.capacity import of_file
from raybias.ray_backend.cluster_file import read_cluster_file
from raybias.recipes.settings import Recipe
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.sizing import fit
from raybias.training.checkpoint_files import Progress
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny
from tests.commands import ROOT
from tests.full_size import FULL_SIZE
from tests.training import one_of_four
from tests.training.counting import Counter

META = torch.device("meta")
_GEMMA = ("gemma3_text", {"vocab_size": 32_000})  # whose norms are not fused


def flash_attention(q, k, v, mask, dropout, causal, scale, enable_gqa):
    """What CUDA runs. On the meta device PyTorch would choose the plain kernel, which keeps the attention maps."""
    return torch.ops.aten._scaled_dot_product_flash_attention(q, k, v, dropout, causal, scale=scale)[0]


def test_every_model_with_a_listed_size_has_a_shape_here():
    assert {load_settings(preset).model for preset in FULL_SIZE} == set(PRESET_MODELS)


@pytest.mark.parametrize("preset", [*FULL_SIZE, "gemma"])
def test_a_step_on_the_meta_device_takes_no_more_than_the_estimate_and_not_far_less(preset, monkeypatch):
    """At the model's own width, and three layers deep."""
    monkeypatch.setitem(low_memory.CHUNK, "meta", low_memory.CHUNK["cuda"])
    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", flash_attention)
    architecture, shape = FULL_SIZE.get(preset, _GEMMA)
    training = load_settings(preset if preset in FULL_SIZE else "gpu").training
    width = width_of(training, cuda=True)
    with META:
        lm = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shape | {"num_hidden_layers": 3}))
        size = size_of(lm)
        if training.lora_rank:
            add_adapters(lm, training)
        if training.frozen_layers:
            freeze(lm, training.frozen_layers)
    if training.activation_checkpointing:
        lm.activation_checkpointing_enable({"use_reentrant": False})
    kernels.fuse_norms(lm, torch.device("cpu"))
    prefix_sharing.use_attention(lm)
    model = CausalModel(lm).to(torch.bfloat16 if width == 2 else torch.float32).train()
    for weight in (weight for weight in model.parameters() if weight.requires_grad):
        weight.grad = torch.empty_like(weight)
    batch = model.lay_out(self_test.random_pieces(32, 256, size.vocabulary))
    with Counter("meta") as counter:
        summed_loss(model(batch, META), batch).backward()
    estimate = step_memory(size, batch.tokens, width, training.activation_checkpointing, training.frozen_layers)
    assert 0.4 < counter.peak / estimate <= 1
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    assert size.trained(training) == pytest.approx(trained, rel=1e-3)


@pytest.mark.parametrize("preset", ["laptop", "teach"])
def test_on_a_cpu_a_step_with_attention_dropout_takes_no_more_than_the_estimate(preset, monkeypatch):
    """Pythia's heads are narrow, so it has many for its size. Samples of one length leave the estimate no slack."""

    def on_a_cpu(q, k, v, mask, dropout, causal, scale, enable_gqa):
        return low_memory.attention(q, k, v, scale, dropout)

    monkeypatch.setitem(low_memory.CHUNK, "meta", low_memory.CHUNK["cuda"])
    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", on_a_cpu)
    architecture, shape = FULL_SIZE[preset]
    changes = {"num_hidden_layers": 3, "vocab_size": 500, "attention_dropout": 0.2}
    with META:
        lm = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shape | changes))
    size, training = size_of(lm), Training(batch_size=8, zero_stage=None)
    kernels.fuse_norms(lm, torch.device("cpu"))
    prefix_sharing.use_attention(lm)
    model, ids = CausalModel(lm).train(), np.random.default_rng(0).integers(500, size=(8, 512))
    with Counter("meta") as counter:
        batch = model.lay_out([Piece.of(row[:1], row[1:]) for row in ids])
        summed_loss(model(batch, META), batch).backward()
    estimate = estimate_memory(size, training, 1, 512, cuda=False).device - PROCESS - 12 * size.parameters
    assert 0.5 < counter.peak / estimate <= 1


def test_writing_answers_takes_no_more_than_the_estimate_and_not_far_less(tmp_path):
    lm = load_for_answering(tiny.model("llama", tmp_path, hidden_size=64, num_hidden_layers=4)).eval()
    with Counter() as counter:
        greedy(lm, list(np.random.default_rng(0).integers(300, size=(32, 6))), ends=[], limit=40)
    assert 0.5 < counter.peak / generation_memory(size_of(lm), 32, prompt=6, reply=40, width=4) <= 1


@pytest.mark.usefixtures("one_worker")
@pytest.mark.parametrize("zero_stage", [None, 0, 1, 2, 3])
def test_a_step_waits_for_the_device_a_few_times_and_not_for_each_weight(zero_stage, tokens, tmp_path):
    settings = Training(batch_size=2, zero_stage=zero_stage, precision="auto" if zero_stage is None else "bf16")
    task = tiny.task(tiny.model("llama", tmp_path, num_hidden_layers=3), tokens, Recipe(), settings)
    updates = train(task, task.engine, settings, 0, Progress())
    next(updates), next(updates)  # in which ZeRO-3 learns the order of the modules
    with Counter() as counter:
        next(updates)
    assert 0 < counter.waits <= 10 < len(list(task.model.parameters())) / 2


@pytest.mark.slow
def test_one_of_four_workers_holds_and_exchanges_what_is_estimated():
    printed = subprocess.check_output([sys.executable, "-m", one_of_four.__name__], cwd=ROOT, text=True)
    size, workers = size_of(one_of_four.model()), one_of_four.WORKERS
    for case, counted in zip(one_of_four.CASES, json.loads(printed.splitlines()[-1]), strict=True):
        settings = one_of_four.settings_of(case)
        received = counted["exchanged"] * (workers - 1) / workers
        estimate = estimate_memory(size, settings, workers, 32, cuda=False).device - PROCESS
        assert 0.85 < received / exchanged_bytes(size, settings, workers, cuda=False) < 1.001, case
        assert 0.4 < counted["peak"] / estimate < 1.02, case


@pytest.mark.parametrize("preset", ["llama2-7b", "mistral-7b", "zephyr-7b", "llama3.1-8b"])
def test_on_the_aws_cluster_a_step_of_a_7b_preset_moves_at_most_three_times_the_model(preset):
    sizing = fit(
        make_plan(load_settings(preset), dry_run=True), of_file(read_cluster_file(ROOT / "cluster.yaml", False))
    )
    settings, size = sizing.plan.settings, PRESET_MODELS[sizing.plan.settings.model]
    training = sizing.room.training_of(settings, workers := settings.resources.workers)
    assert exchanged_bytes(size, training, workers, cuda=True) <= 3 * 2 * size.parameters


@pytest.mark.usefixtures("one_worker")
def test_without_those_waits_a_gradient_that_is_not_finite_still_ends_the_trial(llama, tokens):
    settings = Training(batch_size=2, zero_stage=0, precision="bf16")
    task = tiny.task(llama, tokens, Recipe(), settings)
    task.model.lm.model.norm.weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(RunError, match="diverged at step 1"):
        next(train(task, task.engine, settings, 0, Progress()))
