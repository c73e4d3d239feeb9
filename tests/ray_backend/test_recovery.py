"""A sweep on a cluster of two nodes loses a worker, a node or its driver, and ends as an unbroken one does."""

import json
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import psutil
import pytest
from torch.testing import assert_close
from transformers import AutoModelForCausalLM

from raybias.io.storage import files_under, local_copy, typed_location
from raybias.tasks.recall.settings import Recipe
from raybias.training.engines import saved_weights
from raybias.training.settings import Training
from tests import tiny
from tests.commands import RAYBIAS, TUNE_DAR, run
from tests.ray_backend.servers import RayCluster, kill, mlflow_server, s3_server
from tests.ray_backend.watched import Watched, free_port
from tests.training.reference import plain_training

pytestmark = pytest.mark.slow

PLAIN, BROKEN, STEPS = "01-ar", "02-dar+shuffle+dropout", 60


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        cluster = RayCluster(tmp_path_factory.mktemp("cluster"))
        stack.enter_context(cluster.head())
        cluster.add_node = lambda: stack.enter_context(cluster.node())
        cluster.nodes = [cluster.add_node(), cluster.add_node()]
        yield cluster


@pytest.fixture(scope="module")
def start(cluster, llama, synthetic_folder, tmp_path_factory):
    preset = tmp_path_factory.mktemp("preset") / "tiny.yaml"
    preset.write_text(
        f"model: {llama.name}\ncorpus: {synthetic_folder}\nresources.workers: 2\nevaluation.every: 15\n"
        "training: {steps: 4, batch_size: 4, micro_batch_size: 1, learning_rate: 1e-3, decay: none,\n"
        "  zero_stage: 3, precision: fp32, log_every: 2, checkpoint_every: 10}\n"
        "search:\n  trials: 2\n  start_with:\n"
        f"    - {{recipe.dar: true, recipe.shuffle: true, recipe.dropout: true, training.steps: {STEPS}}}\n"
    )

    def start(folder, *arguments, extra=()):
        return Watched(TUNE_DAR, "--preset", preset, *arguments, folder=folder, extra=cluster.environment | dict(extra))

    return start


def ending(sweep, out=None, store=None):
    """All that a fault must not change."""
    assert sweep.wait().process.returncode == 0, sweep.output
    out = out or sweep.folder / "runs/tiny"
    trials = {trial["name"]: trial for trial in json.loads((out / "results.json").read_bytes())["trials"]}
    assert list(trials) == [PLAIN, BROKEN]
    client, runs = sweep.mlflow(store)
    assert {name: run.info.status for name, run in runs.items()} == dict.fromkeys([out.name, *trials], "FINISHED")
    end = SimpleNamespace(trials=trials, weights={}, results={}, curves={})
    for name, trial in trials.items():
        checkpoints = out / "trials" / name / "checkpoints"
        assert {file.split("/")[0] for file in files_under(checkpoints)} == {f"step-{trial['steps']}"}
        with local_copy(checkpoints / f"step-{trial['steps']}") as local:
            end.weights[name] = saved_weights(local, zero_stage=3)
        end.results[name] = [trial[key] for key in ("status", "steps", "tokens", "val", "test")]
        end.results[name].append((out / "trials" / name / "predictions/test.jsonl").read_bytes())
        for metric in ("train/loss", "val/f1/pos_1"):
            history = client.get_metric_history(runs[name].info.run_id, metric)
            end.curves[name, metric] = sorted((point.step, point.value) for point in history)
    return end


def assert_same(broken, unbroken):
    assert_close(broken.weights, unbroken.weights, rtol=0, atol=0)
    assert broken.results == unbroken.results
    assert broken.curves == unbroken.curves


def wait_for_step_20(sweep, out=None):
    checkpoints = (out or sweep.folder / "runs/tiny") / "trials" / BROKEN / "checkpoints"
    sweep.wait(until=lambda: any((checkpoints / f"step-{step}/checkpoint.json").is_file() for step in (20, 30)))
    assert sweep.process.poll() is None, sweep.output


def workers_on(node):
    found = []
    for process in psutil.Process(node.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [process] * ("RayTrainWorker" in " ".join(process.cmdline()))
    return found


@pytest.fixture(scope="module")
def unbroken(start, tmp_path_factory):
    return ending(start(tmp_path_factory.mktemp("unbroken")))


def test_two_ray_workers_under_zero_3_match_a_plain_loop(unbroken, llama, tokens):
    losses, _, lm = plain_training(
        llama.name, tiny.samples(tokens, Recipe(), Training(batch_size=4), 0), 4, [1e-3] * 4, 1.0, 0.0
    )
    steps, logged = zip(*unbroken.curves[PLAIN, "train/loss"], strict=True)
    assert (steps, logged) == ((2, 4), pytest.approx([sum(losses[:2]) / 2, sum(losses[2:]) / 2], rel=1e-5))
    saved = {name.removeprefix("lm."): weight for name, weight in unbroken.weights[PLAIN].items()}
    assert_close(saved, lm.state_dict(), rtol=0, atol=2e-5)
    assert unbroken.trials[PLAIN]["val"]["n"] == 7


def test_a_killed_worker_starts_again_from_its_checkpoint_while_mlflow_is_down(start, cluster, unbroken, tmp_path):
    port = free_port()
    with mlflow_server(tmp_path / "server", port):
        sweep = start(tmp_path, f"tracking.uri=http://ann:hunter2@127.0.0.1:{port}")
        sweep.wait(until=lambda: "%" in sweep.output)
    wait_for_step_20(sweep)
    (worker,) = workers_on(cluster.nodes[0])
    worker.kill()
    killed = time.time()
    sweep.wait(until=lambda: f"{BROKEN} finished" in sweep.output)
    assert "MLflow does not answer" in sweep.output
    with mlflow_server(tmp_path / "server", port):
        end = ending(sweep, store=f"http://127.0.0.1:{port}")
    assert_same(end, unbroken)
    assert [trial["restarts"] for trial in end.trials.values()] == [0, 1]
    assert "Warning" not in sweep.output
    # The last launch trained only what came after the checkpoint.
    history = json.loads((tmp_path / "runs/tiny/trials" / BROKEN / "history.json").read_text())["reports"]
    times = {report["step"]: report["time"] for report in history}
    assert times[20] < killed < times[STEPS]
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_a_trial_whose_node_is_removed_goes_on_when_another_joins(start, cluster, unbroken, tmp_path):
    sweep = start(tmp_path)
    wait_for_step_20(sweep)
    kill(cluster.nodes.pop())
    cluster.nodes.append(cluster.add_node())
    end = ending(sweep)
    assert_same(end, unbroken)
    assert f"{BROKEN} starts again from its last checkpoint" in sweep.output
    assert end.trials[PLAIN]["restarts"] == 0


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    with s3_server(tmp_path / "s3") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.usefixtures("bucket")
def test_a_sweep_on_s3_resumes_after_its_driver_is_killed(start, cluster, unbroken, tmp_path):
    # The nodes were started without the keys, so the workers have them only from the driver.
    out = typed_location("s3://sweeps/night run")
    first = start(tmp_path, "--out", out)
    wait_for_step_20(first, out)
    workers = [worker for node in cluster.nodes for worker in workers_on(node)]
    first.process.kill()
    assert (len(workers), psutil.wait_procs(workers, timeout=60)[1]) == (2, [])
    record = (out / "trials" / PLAIN / "trial.json").read_bytes()
    assert not (out / "trials" / BROKEN / "outcome.json").exists()

    again = start(tmp_path, "--out", out).wait()
    assert (again.process.returncode, "already holds a sweep" in again.output) == (2, True)
    second = start(tmp_path, "--out", out, "--resume")
    assert_same(ending(second, out), unbroken)
    assert (out / "trials" / PLAIN / "trial.json").read_bytes() == record
    assert PLAIN + " finished" not in second.output
    assert [path.name for path in (tmp_path / "runs").iterdir() if "mlflow" not in path.name] == []
    assert [name for name in files_under(out) if b"hunter2" in (out / name).read_bytes()] == []

    done = run(RAYBIAS, "export", out, "--trial", BROKEN, "--out", "model", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    exported = AutoModelForCausalLM.from_pretrained(tmp_path / "model").state_dict()
    assert_close({f"lm.{name}": weight for name, weight in exported.items()}, unbroken.weights[BROKEN], rtol=0, atol=0)
