"""Tiny models of current architectures, through ZeRO-3 with and without LoRA, and an export."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from raybias.errors import InputError
from raybias.modeling.model_sizes import measure
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.inference.asker import AskingStyle
from raybias.tasks.recall.model_folder import export_model
from raybias.training import deepspeed_engine
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import save_checkpoint
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny
from tests.training.reference import plain_loss

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_worker")]

DENSE = tiny.ARCHITECTURES["mistral"] | {"head_dim": 8}
EXPERTS = DENSE | {"num_local_experts": 4, "num_experts_per_tok": 2}
MAMBA_2 = {"mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 4, "mamba_chunk_size": 8}
DELTA = {f"linear_{side}_head_dim": 8 for side in ("key", "value")}
DELTA |= {f"linear_num_{side}_heads": 2 for side in ("key", "value")}
SHAPES = {
    "qwen2": DENSE,
    "qwen3": DENSE,
    "gemma3_text": DENSE,
    "phi3": DENSE,
    "granite": DENSE | {"logits_scaling": 2.0},
    "mixtral": EXPERTS,
    "qwen3_moe": DENSE | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "gpt_oss": EXPERTS,
    "qwen3_5_text": DENSE | DELTA | {"layer_types": ["linear_attention", "full_attention"], "head_dim": 16},
    "lfm2": DENSE | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
    "granitemoehybrid": EXPERTS | MAMBA_2 | {"layer_types": ["mamba", "attention"], "shared_intermediate_size": 16},
    "mamba": tiny.ARCHITECTURES["mamba"],
}


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    """ZeRO-3 keeps small weights gathered, which would hide a module that reads one that it has not asked for."""
    usual, never = deepspeed_engine._zero, {"param_persistence_threshold": 0, "max_reuse_distance": 0}
    monkeypatch.setattr(deepspeed_engine, "_zero", lambda *given: usual(*given) | never | {"prefetch_bucket_size": 0})
    monkeypatch.setattr(tiny, "ARCHITECTURES", SHAPES)


@pytest.mark.parametrize("lora_rank", [None, 2])
@pytest.mark.parametrize("architecture", SHAPES)
def test_under_zero_3_it_starts_at_the_plain_loss_and_its_export_has_the_trained_one(
    architecture, lora_rank, tokens, tmp_path
):
    source = tiny.model(architecture, tmp_path / "base")
    settings = Training(steps=2, batch_size=2, learning_rate=0.05, zero_stage=3, lora_rank=lora_rank)
    if lora_rank and architecture == "mamba":
        with pytest.raises(InputError, match=r"cannot honour training\.lora_rank"):
            tiny.task(source, tokens, Recipe(), settings)
        return
    task, samples = tiny.task(source, tokens, Recipe(), settings), tiny.samples(tokens, Recipe(), settings)
    updates = train(task, task.engine, settings, 0, Progress())
    first = next(updates)
    save_checkpoint(task.engine, tmp_path, first.progress)
    export_model(source, tmp_path / "step-1", settings, AskingStyle(), tmp_path / "export")

    @torch.no_grad()
    def loss_of(folder, step):
        lm = AutoModelForCausalLM.from_pretrained(tmp_path / folder)
        return sum(float(plain_loss(lm, samples.at(step, slot))) for slot in range(2)) / 2

    second = next(updates)
    assert [first.loss, second.loss] == pytest.approx([loss_of("base", 0), loss_of("export", 1)], rel=1e-5)
    assert second.loss != pytest.approx(loss_of("base", 1), rel=1e-4)
    whole = settings.model_copy(update={"zero_stage": None})
    plain = tiny.task(source, tokens, Recipe(), whole)
    assert first.grad_norm == pytest.approx(next(train(plain, plain.engine, whole, 0, Progress())).grad_norm, rel=1e-4)
    trained = sum(weight.ds_numel for weight in task.model.parameters() if weight.requires_grad)
    assert measure(source).trained(settings) == trained
