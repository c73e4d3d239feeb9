"""A sweep on a cluster of two nodes loses a worker, a node and its driver, and ends as an unbroken one does."""

import json
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from raybias import InProcessExecutor, InputError, run_sweep
from raybias.io.file_record import RECORD
from raybias.io.storage import files_under, typed_location
from raybias.scoring.predictions import read_predictions
from tests import tiny_reader as tiny
from tests.commands import ROOT, TUNE_DAR
from tests.ray_backend.servers import RayCluster, kill, s3_server
from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow

TRIAL, STEPS = "01-dar+shuffle", 48


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        cluster = RayCluster(tmp_path_factory.mktemp("cluster"))
        stack.enter_context(cluster.head())
        cluster.add_node = lambda: stack.enter_context(cluster.node())
        cluster.nodes = [cluster.add_node(), cluster.add_node()]
        yield cluster


def workers_on(node):
    found = []
    for process in psutil.Process(node.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [process] * ("RayTrainWorker" in " ".join(process.cmdline()))
    return found


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    with s3_server(tmp_path / "s3") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield


def losses(client, run):
    return sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "train/loss"))


@pytest.mark.usefixtures("bucket")
def test_a_sweep_on_s3_survives_a_killed_worker_a_lost_node_and_a_killed_driver(
    cluster, llama, synthetic_folder, project, cli
):
    (project / "tiny.yaml").write_text(
        f"model: {llama.name}\ncorpus: {synthetic_folder}\nevaluation.every: 12\nexport: false\n"
        f"training: {{steps: {STEPS}, batch_size: 4, micro_batch_size: 1, learning_rate: 1e-3, decay: none,\n"
        "  precision: fp32, log_every: 2, checkpoint_every: 8}\n"
        "search: {trials: 1, baselines: false, start_with: [{recipe.dar: true, recipe.shuffle: true}]}\n"
    )
    # The nodes were started without the keys, so the workers have them only from the driver.
    out, start = typed_location("s3://sweeps/night run"), partial(Watched, folder=project, extra=cluster.environment)
    checkpoints, reached = out / "trials" / TRIAL / "checkpoints", [0]

    def newest_step():
        whole = [name for name in files_under(checkpoints) if name.endswith("/checkpoint.json")]
        return max((int(name.split("/")[0].removeprefix("step-")) for name in whole), default=0)

    def wait_for_a_checkpoint(restarts):
        sweep.wait(until=lambda: sweep.output.count("starts again from its last checkpoint") == restarts)
        reached.append(newest_step())
        sweep.wait(until=lambda: newest_step() > reached[-1])
        assert sweep.process.poll() is None, sweep.output

    sweep = start(TUNE_DAR, "--preset", "tiny.yaml", "resources.workers=2", "training.zero_stage=3", "--out", out)
    wait_for_a_checkpoint(restarts=0)
    (worker,) = workers_on(cluster.nodes[0])
    worker.kill()
    killed = time.time()

    wait_for_a_checkpoint(restarts=1)
    kill(cluster.nodes.pop())
    cluster.nodes.append(cluster.add_node())

    wait_for_a_checkpoint(restarts=2)
    workers = [worker for node in cluster.nodes for worker in workers_on(node)]
    sweep.process.kill()
    assert (len(workers), psutil.wait_procs(workers, timeout=60)[1]) == (2, [])
    assert not (out / "trials" / TRIAL / "outcome.json").exists()

    with pytest.raises(InputError, match="already holds a sweep"):
        run_sweep("tiny.yaml", out=str(out), executor=InProcessExecutor())
    resumed = start(TUNE_DAR, "--resume", "--out", out).wait()
    assert resumed.process.returncode == 0, resumed.output
    client, runs = resumed.mlflow()
    assert {name: run.info.status for name, run in runs.items()} == dict.fromkeys([out.name, TRIAL], "FINISHED")
    assert {file.split("/")[0] for file in files_under(checkpoints)} == {RECORD, f"step-{STEPS}"}
    assert [path.name for path in (project / "runs").iterdir() if "mlflow" not in path.name] == []
    assert [name for name in files_under(out) if b"hunter2" in (out / name).read_bytes()] == []
    # Later launches trained only what came after a checkpoint.
    history = json.loads((out / "trials" / TRIAL / "history.json").read_bytes())["reports"]
    assert history[3]["time"] < killed < history[-1]["time"]

    # One worker in plain PyTorch, which nothing interrupts, gives the same.
    run_sweep("tiny.yaml", {"training.zero_stage": None}, out="unbroken", executor=InProcessExecutor())
    (ours,), (theirs,) = (
        json.loads((folder / "results.json").read_bytes())["trials"] for folder in (out, project / "unbroken")
    )
    assert (ours["restarts"], ours["tokens"], ours["val"]["n"]) == (2, theirs["tokens"], 7)
    expected = losses(client, client.get_run(theirs["mlflow_run_id"]))
    assert losses(client, runs[TRIAL]) == [(step, pytest.approx(loss, rel=1e-4)) for step, loss in expected]
    for folder, name in ((out, "ours"), ("unbroken", "theirs")):
        cli("export", folder, "--trial", TRIAL, "--out", name)
    assert_close(*(load_file(f"{name}/model.safetensors") for name in ("ours", "theirs")), rtol=0, atol=2e-4)


def test_a_reader_on_two_workers_under_zero_2_answers_as_its_export_does(cluster, project, cli):
    encoder, test = tiny.encoder(project / "bert"), tiny.squad(project / "b", 7, first=66)
    cli("corpus", "squad", "--train", tiny.squad(project / "a"), "--test", test, "--out", "ships")
    settings = [f"model={encoder.name}", "corpus=ships", "reader.method=unanswerable", "reader.questions=32"]
    settings += ["reader.epochs=2", "training.zero_stage=2", "resources.workers=2", "search.baselines=false"]
    script = [sys.executable, ROOT / "experiments" / "single_sentence_reader.py"]
    sweep = Watched(script, *settings, "search.trials=1", "export=false", folder=project, extra=cluster.environment)
    assert sweep.wait().process.returncode == 0, sweep.output
    (folder,) = project.glob("runs/reader/trials/*")
    cli("export", "runs/reader", "--trial", folder.name, "--out", "model")
    cli("evaluate", "model", test, "--out", "again.jsonl")
    theirs, again = map(read_predictions, (folder / "predictions/test.jsonl", project / "again.jsonl"))
    assert [(p.id, p.prediction) for p in again] == [(p.id, p.prediction) for p in theirs]
