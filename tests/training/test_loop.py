import pytest
import torch

from raybias.errors import InputError, RunError
from raybias.recall.answering import predict
from raybias.recall.encoding import encode
from raybias.recall.samples import Samples
from raybias.recall.settings import Recipe
from raybias.recall.task import RecallTask
from raybias.training.checkpoints import Progress, restore_checkpoint, save_checkpoint
from raybias.training.engines import build_engine
from raybias.training.loop import train
from raybias.training.settings import Training
from tests.training import scenarios
from tests.training.reference import plain_training


@pytest.fixture(scope="module")
def runs(llama, tmp_path_factory):
    results = {}
    for workers in (1, 2):
        folder = tmp_path_factory.mktemp("workers")
        torch.multiprocessing.spawn(scenarios.worker, (workers, llama, folder), nprocs=workers)
        results[workers] = torch.load(folder / "results.pt", weights_only=False)
    return results


@pytest.fixture(scope="module")
def plain(llama, corpus, tokenizer):
    tokens, _ = encode(corpus, tokenizer, scenarios.ENCODING)
    samples = Samples(tokens, scenarios.RECIPE, 4, seed=0)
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


@pytest.fixture
def small(llama, tokens):
    settings = Training(steps=5, batch_size=4, zero_stage=None)
    task = RecallTask(llama, tokens, Recipe(), 4, seed=0)
    return task, build_engine(task.model, settings, torch.device("cpu")), settings


def test_a_run_that_diverges_stops_with_its_step(small):
    task, engine, settings = small
    updates = train(task, engine, settings, 0, Progress())
    next(updates)
    task.model.lm.lm_head.weight.data.fill_(float("nan"))
    with pytest.raises(RunError, match="diverged at step 2"):
        next(updates)


def test_only_the_newest_whole_checkpoint_is_kept(small, tmp_path, monkeypatch):
    engine = small[1]
    for step in (9, 10):
        save_checkpoint(engine, tmp_path, Progress(step, 7, 1.5))
    monkeypatch.setattr(engine, "save", lambda folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_checkpoint(engine, tmp_path, Progress(11))
    assert [path.name for path in tmp_path.glob("step-*")] == ["step-10"]
    assert restore_checkpoint(engine, tmp_path) == Progress(10, 7, 1.5)


def test_a_batch_that_cannot_be_dealt_evenly_is_refused():
    with pytest.raises(InputError, match="cannot fill 2 micro-batch"):
        Training(batch_size=3, micro_batch_size=1).check(workers=2)
