"""One and two real workers, at every ZeRO stage, against a plain training loop."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.asker import AskingStyle
from raybias.tasks.recall.inference.predictions import predict
from raybias.tasks.recall.model_folder import export_model
from raybias.training.engines import saved_weights
from raybias.training.settings import Training
from tests import tiny
from tests.training import scenarios
from tests.training.reference import plain_training

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return {preset: tiny.published(preset, tmp_path_factory.mktemp("model")) for preset in tiny.PUBLISHED}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    shape = {"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 16}
    return tiny.model("llama", tmp_path_factory.mktemp("wide"), dtype=torch.float16, **shape)


@pytest.fixture(scope="module")
def runs(llama, published, wide, tmp_path_factory):
    results = {}
    for workers in (1, 2):
        folder = tmp_path_factory.mktemp("workers")
        torch.multiprocessing.spawn(scenarios.worker, (workers, llama, published, wide, folder), nprocs=workers)
        results[workers] = torch.load(folder / "results.pt", weights_only=False) | {"folder": folder}
    return results


@pytest.fixture(scope="module")
def plain(llama, corpus, tokenizer):
    tokens, _ = encode(corpus, tokenizer, scenarios.ENCODING)
    samples = tiny.samples(tokens, scenarios.RECIPE, Training(**scenarios.BASE), seed=0)
    assert any(len(samples.at(step, slot)) > 1 for step in range(4) for slot in range(4))
    losses, norms, lm = plain_training(llama.name, samples, 4, scenarios.LEARNING_RATES, 1.0, 0.1)
    assert min(norms) > 1  # so clipping is compared too
    predictions = predict(lm, tokenizer, corpus, tokens, "val", scenarios.EVALUATION, 0)
    return {"losses": losses, "norms": norms, "weights": dict(lm.named_parameters()), "predictions": predictions}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("micro_batch_size", [None, 1])
@pytest.mark.parametrize("zero_stage", scenarios.STAGES)
def test_any_cut_of_the_batch_trains_as_a_plain_loop_does(runs, plain, workers, zero_stage, micro_batch_size):
    run = runs[workers][zero_stage, micro_batch_size]
    assert [update.loss for update in run["updates"]] == pytest.approx(plain["losses"], rel=1e-5)
    assert [update.grad_norm for update in run["updates"]] == pytest.approx(plain["norms"], rel=1e-4)
    torch.testing.assert_close(run["weights"], plain["weights"], rtol=0, atol=2e-5)  # a step moves them by 1e-3
    assert run["updates"][-1].progress.tokens == runs[1][None, None]["updates"][-1].progress.tokens


@pytest.mark.parametrize("zero_stage", scenarios.STAGES)
def test_seven_questions_on_two_workers_are_each_answered_once_as_on_one(runs, plain, zero_stage):
    assert len(plain["predictions"]) == 7
    assert runs[2][zero_stage, None]["predictions"] == plain["predictions"]


@pytest.mark.parametrize("zero_stage", scenarios.STAGES)
def test_a_run_resumed_in_its_second_pass_ends_as_an_unbroken_one_with_dropout_on(runs, zero_stage):
    unbroken, resumed = runs[2][zero_stage, "unbroken"], runs[2][zero_stage, "resumed"]
    assert [u.loss for u in resumed["updates"]] == pytest.approx([u.loss for u in unbroken["updates"][7:]], rel=1e-6)
    assert resumed["updates"][-1].progress.tokens == unbroken["updates"][-1].progress.tokens
    torch.testing.assert_close(resumed["weights"], unbroken["weights"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("zero_stage", scenarios.STAGES[1:])
def test_bf16_follows_fp32_closely(runs, plain, zero_stage):
    run = runs[2][zero_stage, "bf16"]
    assert {weight.dtype for weight in run["weights"].values()} == {torch.bfloat16}
    assert [update.loss for update in run["updates"]] == pytest.approx(plain["losses"], rel=0.01)
    assert [update.grad_norm for update in run["updates"]] == pytest.approx(plain["norms"], rel=0.05)


@pytest.mark.parametrize("workers", [1, 2])
def test_muon_trains_alike_on_either_engine_and_any_workers_and_resumes(runs, plain, workers):
    wanted = runs[1][None, "muon"]
    losses = [update.loss for update in wanted["updates"]]
    assert losses != pytest.approx(plain["losses"], rel=1e-3)
    for name in ((stage, kind) for stage in (None, 0) for kind in ("muon", "muon resumed")):
        torch.testing.assert_close(runs[workers][name]["weights"], wanted["weights"], rtol=0, atol=5e-5)
    assert [update.loss for update in runs[workers]["muon in bf16"]["updates"]] == pytest.approx(losses, rel=0.01)


@pytest.mark.parametrize("offload", ["optimizer", "all"])
def test_offloading_changes_no_result(runs, plain, offload):
    run = runs[2][offload]
    assert [update.grad_norm for update in run["updates"]] == pytest.approx(plain["norms"], rel=1e-4)
    torch.testing.assert_close(run["weights"], plain["weights"], rtol=0, atol=2e-5)
    assert run["predictions"] == plain["predictions"]


def test_recomputed_activations_see_the_same_dropout(runs):
    torch.testing.assert_close(runs[2]["recomputed"]["weights"], runs[2][3, "unbroken"]["weights"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("preset", tiny.PUBLISHED)
def test_each_published_architecture_trains_under_its_presets_settings(runs, published, corpus, tokenizer, preset):
    samples = tiny.samples(
        encode(corpus, tokenizer, scenarios.ENCODING)[0], scenarios.RECIPE, Training(**scenarios.BASE), 0
    )
    losses, norms, _ = plain_training(published[preset].name, samples, 4, scenarios.LEARNING_RATES, 1.0, 0.1)
    run = runs[2][preset]
    assert {weight.dtype for weight in run["weights"].values()} == {torch.bfloat16}
    assert [update.loss for update in run["updates"]] == pytest.approx(losses, rel=0.01)
    assert [update.grad_norm for update in run["updates"]] == pytest.approx(norms, rel=0.05)
    assert len(run["predictions"]) == 7


def test_workers_whose_probes_disagree_all_take_the_safer_way(runs):
    assert runs[2]["disagreeing"] == [[(False, False), (True, False)]] * 2


@pytest.mark.parametrize("zero_stage", scenarios.STAGES)
def test_a_checkpoint_of_adapters_holds_no_frozen_weight(runs, zero_stage):
    names = saved_weights(runs[2]["folder"] / f"lora-{zero_stage}" / "step-4", zero_stage)
    assert set(names) == {f"lm.{name}" for name in runs[2][zero_stage, "lora"]["weights"] if "lora_" in name}


def test_under_zero_3_answering_gathers_a_weight_once_if_every_worker_has_room(runs):
    roomy, cramped = runs[2]["gathering"]
    assert cramped["gathers"] > roomy["gathers"] == 1
    assert roomy["predictions"] == cramped["predictions"]
    assert roomy["left"] == 0


def test_under_zero_3_no_worker_holds_the_whole_model(runs, wide):
    whole = wide.fetch_weights()[0].stat().st_size
    assert whole > 100e6
    assert runs[2]["loading"]["loaded"] < 0.1 * whole
    assert runs[2]["loading"]["sharded"] < 0.75 * whole


@pytest.mark.parametrize("zero_stage", scenarios.STAGES)
def test_a_checkpoint_of_two_workers_exports_as_a_plain_model_with_the_same_logits(runs, llama, zero_stage, tmp_path):
    export_model(
        llama,
        runs[2]["folder"] / f"stage-{zero_stage}" / "step-10",
        Training(zero_stage=zero_stage),
        AskingStyle(),
        tmp_path,
    )
    exported, trained = (AutoModelForCausalLM.from_pretrained(folder) for folder in (tmp_path, llama.name))
    ids = torch.tensor([AutoTokenizer.from_pretrained(tmp_path).encode("Stop 1 was Oslo.")])
    assert not torch.allclose(exported(ids).logits, trained(ids).logits, atol=1e-3)
    trained.load_state_dict(runs[2][zero_stage, "resumed"]["weights"])
    assert torch.equal(exported(ids).logits, trained(ids).logits)


@pytest.mark.parametrize("zero_stage", scenarios.STAGES)
def test_adapters_train_alike_at_every_stage_and_merge_into_the_exported_weights(runs, llama, zero_stage, tmp_path):
    run, alone = runs[2][zero_stage, "lora"], runs[1][None, "lora"]
    torch.testing.assert_close(run["weights"], alone["weights"], rtol=0, atol=2e-5)
    assert run["perplexity"] == pytest.approx(alone["perplexity"], rel=1e-4)
    settings = Training(zero_stage=zero_stage, **scenarios.LORA)
    export_model(llama, runs[2]["folder"] / f"lora-{zero_stage}" / "step-4", settings, AskingStyle(), tmp_path)
    merged, base = (AutoModelForCausalLM.from_pretrained(folder).state_dict() for folder in (tmp_path, llama.name))
    layer = "model.layers.1.mlp.up_proj"
    update = run["weights"][f"{layer}.lora_B.default.weight"] @ run["weights"][f"{layer}.lora_A.default.weight"]
    assert update.abs().max() > 1e-4
    torch.testing.assert_close(merged[f"{layer}.weight"], base[f"{layer}.weight"] + 2 * update, rtol=0, atol=1e-6)
    assert all(torch.equal(merged[name], base[name]) == ("proj" not in name) for name in base)
