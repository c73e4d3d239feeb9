"""The precision and the memory of an export, and the precision in which a model is asked."""

import ctypes
import json
import re
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, PreTrainedModel

from raybias.io.hub import ModelSource, find_model
from raybias.modeling import saving
from raybias.modeling.loading import load_for_answering
from raybias.recipes.settings import Recipe
from raybias.tasks.recall.inference.asker import AskingStyle
from raybias.tasks.recall.model_folder import export_model
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import save_checkpoint
from raybias.training.engines import saved_weights
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny

pytestmark = pytest.mark.usefixtures("one_worker")


def trained(source, tokens, folder, **changes):
    """Returns the task after one step, and a function that exports it."""
    settings = Training(steps=1, batch_size=1, learning_rate=0.01, **changes)
    task = tiny.task(source, tokens, Recipe(), settings)
    (update,) = train(task, task.engine, settings, 0, Progress())
    save_checkpoint(task.engine, folder, update.progress)
    return task, lambda **how: export_model(source, folder / "step-1", settings, AskingStyle(), folder / "out", **how)


@pytest.mark.parametrize(("zero_stage", "precision"), [(0, "bf16"), (1, "fp32"), (2, "bf16"), (3, "bf16")])
def test_an_export_has_exactly_the_weights_that_were_scored(zero_stage, precision, tokens, tmp_path):
    import deepspeed

    source = tiny.model("llama", tmp_path / "base", dtype=torch.float16, tie_word_embeddings=True)
    task, export = trained(source, tokens, tmp_path, zero_stage=zero_stage, precision=precision)
    export()
    exported = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    with deepspeed.zero.GatheredParameters(list(task.model.parameters())):
        torch.testing.assert_close(exported.state_dict(), task.model.lm.state_dict(), rtol=0, atol=0)
    assert [path.name for path in (tmp_path / "out").glob(".*")] == []


@pytest.mark.parametrize("zero_stage", [None, 0])
@pytest.mark.parametrize("has_bf16", [False, True])
def test_mixed_precision_rounds_only_training_and_only_where_that_is_fast(
    zero_stage, has_bf16, llama, tokens, monkeypatch
):
    monkeypatch.setattr("raybias.training.mixed_precision.fast_bf16", lambda _: has_bf16)

    def run(precision):
        settings = Training(steps=1, batch_size=4, zero_stage=zero_stage, precision=precision)
        task = tiny.task(llama, tokens, Recipe(), settings)
        scored = task.model.eval()(task.batch(0, range(4)).packed, torch.device("cpu")).detach()
        task.model.train()
        (update,) = train(task, task.engine, settings, 0, Progress())
        assert {weight.dtype for weight in task.model.parameters()} == {torch.float32}
        return scored, (update.loss, update.grad_norm)

    (exact_logits, exact), (logits, mixed) = run("fp32"), run("mixed")
    assert torch.equal(logits, exact_logits)
    assert mixed == pytest.approx(exact, rel=0.02)
    assert (mixed != exact) == has_bf16


def private_memory():
    ctypes.CDLL(None).malloc_trim(0)
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="reads Linux's count of memory")
@pytest.mark.parametrize("lora_rank", [None, 2])
def test_an_export_never_holds_much_of_the_model(lora_rank, tokens, tmp_path, monkeypatch):
    shape = {"hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 12}
    source = tiny.model("llama", tmp_path / "base", dtype=torch.float16, **shape)
    _task, export = trained(source, tokens, tmp_path, zero_stage=3, lora_rank=lora_rank)
    import deepspeed.utils.zero_to_fp32  # noqa: F401

    held, usual = [private_memory()], saving._on_disk
    monkeypatch.setattr(saving, "_on_disk", lambda *given: held.append(private_memory()) or usual(*given))
    export()
    whole = sum(weight.nbytes for weight in load_file(tmp_path / "out/model.safetensors").values())
    assert max(held) - held[0] < 0.3 * whole > 15e6
    # Linux would refuse a private mapping of a file that is larger than its memory.
    _mapped = saved_weights(tmp_path / "step-1", 3)
    mappings = [line.split() for line in Path("/proc/self/maps").read_text().splitlines() if "optim_states" in line]
    assert {words[1] for words in mappings if str(tmp_path) in words[5]} == {"rw-s"}


def test_adapters_name_the_revision_of_their_base_model(tokens, tmp_path):
    source = find_model("EleutherAI/pythia-14m")
    trained(source, tokens, tmp_path, zero_stage=None, lora_rank=2)[1](merge=False)
    config = json.loads((tmp_path / "out/adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == (source.name, source.revision)
    assert len(source.revision) == 40


@pytest.mark.parametrize(
    ("stored", "bytes_for_each", "device", "dtype"),
    [
        (torch.float32, 6, "cuda", torch.float32),
        (torch.float32, 3, "cpu", torch.float32),
        (torch.bfloat16, 6, "cuda", torch.bfloat16),
        (torch.float16, 6, "cuda", torch.float32),
        (torch.float16, 3, "cuda", torch.bfloat16),
    ],
)
def test_beside_a_gpu_a_model_keeps_its_precision_and_its_rotary_buffers_stay_exact(
    stored, bytes_for_each, device, dtype, llama, tmp_path, caplog, monkeypatch
):
    lm, asked_for = AutoModelForCausalLM.from_pretrained(llama.name, dtype=stored), []
    lm.save_pretrained(tmp_path)
    monkeypatch.setattr("raybias.modeling.loading.best_device", lambda: "cuda")
    answers = {"is_bf16_supported": True, "mem_get_info": [bytes_for_each * lm.num_parameters()]}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer, **_: answer)
    monkeypatch.setattr(PreTrainedModel, "to", lambda model, *place: asked_for.append(place) or model)
    loaded = load_for_answering(ModelSource(str(tmp_path)))
    assert (asked_for, loaded.dtype, loaded.model.rotary_emb.inv_freq.dtype) == ([(device,)], dtype, torch.float32)
    assert ("so it runs on the CPU" in caplog.text) == (device == "cpu")
