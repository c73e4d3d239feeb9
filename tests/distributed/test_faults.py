"""Whole sweeps of a tiny model, on several workers and with things going wrong."""

import json
import os
import signal
import sys
from functools import partial

import psutil
import pytest
import ray
from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint
from mlflow import MlflowClient
from torch.testing import assert_close

from raybias.corpus.store import load_corpus
from raybias.corpus.synthlang import SynthLang, generate
from raybias.distributed.cluster import connected
from raybias.recall.samples import Samples
from raybias.recall.settings import Recipe
from raybias.reporting.store import OFFLINE_ENVIRONMENT
from tests.commands import TUNE_DAR
from tests.distributed.watched import Watched, fetch, free_port
from tests.training.reference import plain_training

pytestmark = pytest.mark.slow


@pytest.fixture
def start(llama, corpus_folder, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        f"model: {llama.name}\ncorpus: {corpus_folder}\nresources.device: cpu\n"
        "training: {steps: 4, batch_size: 4, learning_rate: 1e-3, decay: none, log_every: 1}\n"
    )
    return partial(Watched, TUNE_DAR, "--preset", "tiny.yaml", folder=tmp_path)


def trials_of(sweep):
    return {t["name"]: t for t in json.loads((sweep.folder / "runs/tiny/results.json").read_text())["trials"]}


def test_two_ray_workers_under_zero_3_match_a_plain_loop(start, llama, tokens):
    sweep = start(
        "resources.workers=2", "training.zero_stage=3", "training.micro_batch_size=1", "search.trials=2"
    ).wait()
    assert sweep.process.returncode == 0, sweep.output
    client, runs = sweep.mlflow()
    for name, recipe in {"01-ar": Recipe(), "02-questions_only": Recipe(question_share=1.0)}.items():
        losses, _, lm = plain_training(llama.name, Samples(tokens, recipe, 4, 0), 4, [1e-3] * 4, 1.0, 0.0)
        logged = client.get_metric_history(runs[name].info.run_id, "train/loss")
        assert [point.value for point in logged] == pytest.approx(losses, rel=1e-5)
        saved = get_fp32_state_dict_from_zero_checkpoint(
            sweep.folder / "runs/tiny/trials" / name / "checkpoints/step-4"
        )
        assert_close(
            {key.removeprefix("lm."): value for key, value in saved.items()}, lm.state_dict(), rtol=0, atol=2e-5
        )
    assert trials_of(sweep)["01-ar"]["val"]["n"] == 7


def test_a_trial_that_diverges_fails_alone_and_a_losing_one_is_stopped(start):
    # With two languages, any model that learns the form of an answer scores about 50.
    corpus = ["corpus=null", "synthlang.people=60", "synthlang.languages=2", "synthlang.facts=1"]
    training = ["training.steps=400", "training.learning_rate=0.01", "training.log_every=100", "evaluation.every=100"]
    starts = "search.start_with=[{training.learning_rate: 1e30}, {training.learning_rate: 1e-12}]"
    search = [starts, "search.trials=3", "search.early_stopping=true", "resources.concurrent_trials=1"]
    sweep = start(*corpus, *training, *search).wait()
    assert sweep.process.returncode == 0, sweep.output
    learnt, diverged, stopped = trials_of(sweep).values()
    assert [trial["status"] for trial in (learnt, diverged, stopped)] == ["finished", "failed", "stopped"]
    assert "02-ar failed: diverged at step" in sweep.output
    assert stopped["steps"] < 400
    assert stopped["test"]["n"] == 6
    statuses = {name: run.info.status for name, run in sweep.mlflow()[1].items()}
    assert statuses == {"tiny": "FINISHED", "01-ar": "FINISHED", "02-ar": "FAILED", "03-ar": "FINISHED"}
    assert sweep.survivors == []


def test_a_sweep_in_which_everything_fails_exits_with_1(start):
    sweep = start("training.learning_rate=1e30", "search.trials=2").wait()
    assert sweep.process.returncode == 1
    assert "error: no recipe finished" in sweep.output
    assert {run.info.status for run in sweep.mlflow()[1].values()} == {"FAILED"}


def test_an_interruption_leaves_nothing_running_and_resume_continues_the_same_runs(start, tmp_path):
    arguments = ["search.trials=3", "search.start_with=[{training.steps: 1500}]"]
    arguments += ["training.checkpoint_every=100", "training.log_every=100"]
    trials = tmp_path / "runs/tiny/trials"

    def third_is_under_way():
        records = [json.loads(path.read_text())["status"] for path in trials.glob("*/trial.json")]
        steps = [int(path.name.removeprefix("step-")) for path in trials.glob("03-ar/checkpoints/step-*")]
        return records.count("finished") == 2 and max(steps, default=0) >= 600

    first = start(*arguments).wait(until=third_is_under_way)
    os.killpg(first.process.pid, signal.SIGINT)
    first.wait(timeout=60)
    assert (first.process.returncode, first.survivors) == (1, [])
    assert "--resume --out runs/tiny" in first.output
    before = first.mlflow()[1]
    assert [before[name].info.status for name in ("tiny", "01-ar", "03-ar")] == ["KILLED", "FINISHED", "KILLED"]

    def resumed():
        return "at a time" in (tmp_path / "output.txt").read_text()

    terminated = start(*arguments, "--resume").wait(until=resumed)
    terminated.process.terminate()
    terminated.wait(timeout=60)
    assert (terminated.process.returncode, terminated.survivors) == (1, [])

    second = start(*arguments, "--resume").wait()
    assert second.process.returncode == 0, second.output
    client, after = second.mlflow()
    assert {name: (run.info.run_id, "FINISHED") for name, run in before.items()} == {
        name: (run.info.run_id, run.info.status) for name, run in after.items()
    }
    assert after["01-ar"].info.end_time == before["01-ar"].info.end_time
    steps = [point.step for point in client.get_metric_history(after["03-ar"].info.run_id, "train/loss")]
    assert (steps.count(100), max(steps)) == (1, 1500)

    finished = trials_of(second)
    third = start(*arguments, "--resume").wait()
    assert (third.process.returncode, trials_of(third)) == (0, finished), third.output


def test_a_sweep_joins_a_running_cluster_and_logs_to_a_server_without_showing_its_password(start, tmp_path):
    port = free_port()
    (tmp_path / "server").mkdir()
    quiet = OFFLINE_ENVIRONMENT | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    server = Watched(command, folder=tmp_path / "server", extra=quiet)
    try:
        server.wait(until=lambda: fetch(port, "health"), timeout=120)
        with connected(None):
            address = ray.get_runtime_context().gcs_address
            cluster = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
            uri = f"tracking.uri=http://ann:hunter2@127.0.0.1:{port}"
            sweep = start(uri, "search.trials=2", extra=cluster | {"RAY_ADDRESS": address}).wait()
            assert ray.nodes()[0]["Alive"]
        assert sweep.process.returncode == 0, sweep.output
        assert f"on the Ray cluster at {address}" in sweep.output
        client = MlflowClient(f"http://127.0.0.1:{port}")
        child = trials_of(sweep)["01-ar"]["mlflow_run_id"]
        assert {file.path for file in client.list_artifacts(child)} == {"val.jsonl", "test.jsonl"}
        assert "val/em/pos_1" in client.get_run(child).data.metrics
    finally:
        os.killpg(server.process.pid, signal.SIGINT)
        psutil.wait_procs(server.wait(timeout=60).survivors, timeout=20)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_ray_data_builds_the_same_corpus_from_any_number_of_blocks_on_a_second_local_ray(tmp_path):
    program = """
from pathlib import Path
from raybias.corpus.synthlang import SynthLang
from raybias.distributed.cluster import connected
from raybias.distributed.data import build_synthlang
for size in (50, 7):
    with connected(None):
        build_synthlang(SynthLang(people=50, seed=4), Path(str(size)), people_per_block=size)
"""
    done = Watched([sys.executable, "-c", program], folder=tmp_path).wait()
    assert done.process.returncode == 0, done.output
    assert len(list(tmp_path.glob("7/documents/*.parquet"))) > 1
    assert load_corpus(tmp_path / "7") == load_corpus(tmp_path / "50") == generate(SynthLang(people=50, seed=4))
