"""The own-machines file from `ray up` to `ray down`, against real sshd on a head and a worker."""

import json
import os
import re
import signal
import time
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from raybias import load_sweep
from raybias.corpus.store import load_corpus
from tests.commands import RAYBIAS, ROOT, TUNE_DAR, require
from tests.ray_backend.machines import ADDRESSES, machines, sh
from tests.ray_backend.servers import RAY
from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow

TOKEN = "hf_NotARealTokenButEasyToFind"
DASHBOARD = "http://127.0.0.1:8265"
ARGUMENTS = ["--cluster", "own.yaml", "--preset", "tiny.yaml"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require("sshd", "ssh", "rsync", "curl", "ip", "unshare", "nsenter", root=True)
    with machines() as (nodes, root):
        folder = tmp_path_factory.mktemp("laptop")
        text = (ROOT / "examples" / "own-machines.yaml").read_text()
        filled = {"HEAD": ADDRESSES["head"], "WORKER": ADDRESSES["worker"], "USER": "root", "KEY": root / "key"}
        for name, value in (filled | {"STORAGE": root / "shared"}).items():
            text = text.replace(f"FILL-IN-{name}", str(value))
        (folder / "own.yaml").write_text(text)
        for name in ("raybias", "experiments", "pyproject.toml", "constraints.txt", "README.md", "LICENSE"):
            sh("cp", "-r", ROOT / name, folder)

        def type_(command, *ARGUMENTS):
            extra = {"TMPDIR": str(root / "laptop/t"), "RAY_USAGE_STATS_ENABLED": "0", "HF_TOKEN": TOKEN}
            return Watched([*nodes["laptop"].enter, *command], *ARGUMENTS, folder=folder, extra=extra)

        up = type_(RAY, "up", "--yes", "own.yaml").wait()
        assert up.process.returncode == 0, up.output
        yield SimpleNamespace(type=type_, folder=folder, root=root, **nodes)


def through_the_tunnel(cluster, port, path):
    url = f"http://127.0.0.1:{port}/{path}"
    return sh(*cluster.laptop.enter, "curl", "--silent", "--fail", "--retry", 20, "--retry-connrefused", url)


def beside_the_dashboard(cluster, *arguments):
    """Runs raybias in the head's network, as if `kubectl port-forward` led there."""
    token = next(cluster.head.disk.glob(".ray/auth_token"), None)
    extra = {"HF_TOKEN": TOKEN} | ({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token)} if token else {})
    return Watched([*cluster.head.enter, *RAYBIAS], *arguments, folder=cluster.folder, extra=extra)


@pytest.fixture(scope="module")
def swept(cluster, llama, synthetic_folder):
    """The command that came back to a sweep, after its connection broke and its laptop was closed."""
    sh("cp", "-r", synthetic_folder, cluster.folder / "mine")
    (cluster.folder / "tiny.yaml").write_text(
        f"model: {llama.name}\ncorpus: mine\nsearch.trials: 1\n"
        f"resources: {{workers: 2, cpus_per_worker: {os.cpu_count()}}}\n"
        "training: {steps: 6, batch_size: 4, zero_stage: 3, log_every: 1}\n"
    )
    first = cluster.type(TUNE_DAR, *ARGUMENTS)
    first.wait(until=lambda: "at a time" in first.output)
    assert "(2 nodes)" in first.output, first.output
    port = re.search(r"MLflow, while this runs: http://127.0.0.1:(\d+)/", first.output)[1]
    assert through_the_tunnel(cluster, port, "health") == "OK"
    for connection in [process for process in first.started if process.is_running()]:
        connection.kill()
    first.wait(until=lambda: "trying again" in first.output)
    os.killpg(first.process.pid, signal.SIGKILL)
    assert "--cluster own.yaml --resume --out runs/tiny" in first.wait().output

    changed = cluster.type(TUNE_DAR, *ARGUMENTS, "--resume", "seed=1").wait()
    assert (changed.process.returncode, "seed was 0 and is now 1" in changed.output) == (2, True), changed.output
    second = cluster.type(TUNE_DAR, "--cluster", "own.yaml", "--resume", "--out", "runs/tiny").wait()
    assert second.process.returncode == 0, second.output
    return second


def test_a_sweep_spans_both_machines_and_outlives_a_closed_laptop(cluster, swept):
    assert "Best on val: 01-ar" in swept.output
    out = cluster.folder / "runs" / "tiny"
    (trial,) = json.loads((out / "results.json").read_text())["trials"]
    assert (trial["status"], trial["restarts"], sorted(trial["hosts"])) == ("finished", 0, ["head", "worker"])
    assert len(list(cluster.root.glob("shared/tiny-*/trials/01-ar/checkpoints/step-6/state/*optim_states.pt"))) == 2
    assert (out / "by_position.png").is_file()
    assert not list(out.rglob("checkpoints"))
    # The head's server took the artifacts, and the laptop's store has a copy that outlasts the cluster.
    stored = {path.name for path in cluster.head.disk.glob(f".raybias/artifacts/*/{trial['mlflow_run_id']}/*/*")}
    assert stored == {"by_position.png", "val_predictions.json", "test_predictions.json"}
    on_the_head = MlflowClient(f"sqlite:///{cluster.head.disk}/.raybias/mlflow.db").get_run(trial["mlflow_run_id"])
    assert swept.mlflow()[1]["01-ar"].data.metrics == on_the_head.data.metrics

    kept = (out / "results.json").read_bytes()
    refused = cluster.type(TUNE_DAR, *ARGUMENTS, "--overwrite", "model=/nowhere").wait()
    assert (refused.process.returncode, (out / "results.json").read_bytes()) == (2, kept), refused.output
    # As if it had ended while nobody was there: coming back starts no new driver.
    (launch,) = cluster.head.disk.glob(f".raybias/launches/{json.loads((out / 'remote.json').read_text())['launch']}")
    (launch / "seen").unlink()
    driver = (launch / "job").read_bytes()
    back = beside_the_dashboard(cluster, "sweep", "--cluster", DASHBOARD, "--resume", "--out", "runs/tiny").wait()
    assert (back.process.returncode, (launch / "job").read_bytes()) == (0, driver), back.output

    ui = cluster.type(RAYBIAS, "ui", "--cluster", "own.yaml", "--port", 5077)
    ui.wait(until=lambda: "viewStateShareKey" in ui.output)
    table = through_the_tunnel(
        cluster, 5077, f"get-artifact?path=test_predictions.json&run_uuid={trial['mlflow_run_id']}"
    )
    os.killpg(ui.process.pid, signal.SIGINT)
    assert len(json.loads(table)["data"]) == trial["test"]["n"]
    assert (ui.wait().process.returncode, ui.survivors) == (0, [])


@pytest.mark.extra
def test_the_doctor_checks_each_machine_and_trains_across_both(cluster, llama):
    done = cluster.type(RAYBIAS, "doctor", "--cluster", "own.yaml", "--model", llama.name, "--json").wait()
    assert done.process.returncode == 0, done.output
    checks = json.loads(re.search(r'^{"checks".*', done.output, re.MULTILINE)[0])["checks"]
    passed = {(check["name"], check["node"]) for check in checks if check["status"] == "ok"}
    on_each = {(name, node) for name in ("version", "storage", "model") for node in ("head", "worker")}
    assert passed == on_each | {("collective", None), ("kernels", None), ("zero-3", None)}
    assert "2 cpu workers on 2 node(s)" in done.output


@pytest.mark.extra
def test_a_study_runs_through_the_dashboards_address_and_ctrl_c_stops_its_job(cluster, llama, synthetic_folder):
    arguments = ["study", "attention", f"model={llama.name}", f"corpus={synthetic_folder}", "training.steps=2"]
    arguments += ["training.zero_stage=null", "--cluster", DASHBOARD]
    first = beside_the_dashboard(cluster, *arguments)
    first.wait(until=lambda: "at a time" in first.output)
    os.killpg(first.process.pid, signal.SIGINT)
    assert "interrupted\nTo continue: run the same command again" in first.wait().output
    assert "remote.driver" not in str([process.cmdline() for process in cluster.head.processes()])
    second = beside_the_dashboard(cluster, *arguments).wait()
    assert (second.process.returncode, "Figure 7" in second.output) == (0, True), second.output
    assert len(list(cluster.root.glob("shared/attention-*/trials/*/outcome.json"))) == 2
    (fetched,) = cluster.folder.glob("runs/studies/sweeps/*")
    assert load_sweep(fetched).corpus == load_corpus(synthetic_folder)


@pytest.mark.usefixtures("swept")
def test_the_hub_token_is_in_no_file_on_any_machine_and_not_in_the_dashboard(cluster):
    files = [path for top in (cluster.root, cluster.folder) for path in top.rglob("*") if path.is_file()]
    assert {"raylet.out", "sweep.log", "remote.json"} <= {path.name for path in files}
    assert any(path.name.startswith("job-driver-raybias-sweep") for path in files)
    jobs = cluster.type(RAY, "exec", "own.yaml", "ray job list").wait().output
    assert ("remote.driver" in jobs, TOKEN in jobs) == (True, False)
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []


def test_the_dashboard_and_mlflow_listen_on_loopback_only(cluster):
    listening = {line.split()[3] for line in sh(*cluster.head.enter, "ss", "-Hltn").splitlines()}
    assert {address for address in listening if address.endswith((":5000", ":8265"))} == {
        "127.0.0.1:5000",
        "127.0.0.1:8265",
    }


def test_as_a_ray_job_the_script_refuses_a_folder_that_only_the_head_has(cluster, llama):
    job = f"ray job submit -- python ~/raybias-src/experiments/tune_dar.py model={llama.name} --out ~/only-here"
    done = cluster.type(RAY, "exec", "own.yaml", job).wait()
    assert "raybias: preset laptop" in done.output
    assert "only-here: node worker does not see this folder" in done.output
    assert "exit code 2" in done.output
    assert not (cluster.head.disk / "only-here").exists()


def test_ray_down_ends_ray_and_mlflow_on_both(cluster):
    def left():
        # Ray 2.61 does not stop a listed worker. That ends once it misses the head, but for its log monitor.
        on_worker = [p.cmdline() for p in cluster.worker.processes() if "log_monitor" not in str(p.cmdline())]
        return [p.cmdline() for p in cluster.head.processes()] + on_worker

    assert "mlflow" in str(left())
    down = cluster.type(RAY, "down", "--yes", "own.yaml").wait()
    assert down.process.returncode == 0, down.output
    deadline = time.monotonic() + 120
    while left() and time.monotonic() < deadline:
        time.sleep(1)
    assert left() == []
