"""`examples/slurm.sbatch` under a real Slurm, whose nodes have no way out."""

import re

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

import raybias
from tests.commands import ROOT
from tests.ray_backend.slurm import NODES, slurm

pytestmark = [pytest.mark.slow, pytest.mark.extra]

STEPS = 400
# It changes no sample. While the test holds a job's file, that job's workers say so and train slowly.
HELD = """
import os, pathlib, time
import raybias

class Held(raybias.RecipePart):
    def sample(self, usual, visit):
        hold = pathlib.Path(os.environ["SLURM_SUBMIT_DIR"], os.environ["SLURM_JOB_NAME"] + ".hold")
        if "LOCAL_RANK" in os.environ and hold.exists():
            hold.with_suffix(".training").write_text("yes")
            time.sleep(1.5)
        return usual(visit)
"""


@pytest.fixture
def cluster(llama, synthetic_folder):
    with slurm() as cluster:
        (cluster.root / "held.py").write_text(HELD)
        (cluster.root / "tiny.yaml").write_text(
            f"model: {llama.name}\ncorpus: {synthetic_folder}\n"
            f"training: {{steps: {STEPS}, batch_size: 4, learning_rate: 3e-3, checkpoint_every: 1000}}\n"
            "recipe: {dar: true, dropout: true, custom: 'held.py:Held'}\n"
            "search: {trials: 1, baselines: false, start_with: [{}], space: {}}\n"
        )
        yield cluster


def submit(cluster, name, nodes, *settings):
    (cluster.root / f"{name}.hold").touch()
    options = [f"--job-name={name}", f"--output={name}.out", f"--nodes={nodes}", "--cpus-per-task=1", "--mem=7G"]
    sweep = ["--out", name, "--preset", "tiny.yaml", *settings]
    return cluster.run("sbatch", "--parsable", *options, ROOT / "examples/slurm.sbatch", *sweep)


def rays_processes(cluster):
    return [p for node in NODES for p in cluster.machines[node].processes() if re.match("ray|gcs_server", p.name())]


def test_a_sweep_cut_off_by_its_time_limit_ends_as_the_unbroken_one_that_shares_its_nodes(cluster):
    root = cluster.root
    cut, whole = (submit(cluster, name, 2, "resources.workers=2") for name in ("cut", "whole"))
    cluster.wait(lambda: len(list(root.glob("*.training"))) == 2)

    # Its limit now lies at most five minutes ahead, so Slurm sends the warning.
    hours, minutes, _ = map(int, cluster.job(cut)["RunTime"].split(":"))
    cluster.run("scontrol", "update", f"JobId={cut}", f"TimeLimit={60 * hours + minutes + 5}")
    cluster.wait(lambda: cluster.job(cut)["Restarts"] == "1")
    (checkpoint,) = root.glob("cut/trials/*/checkpoints/step-*")
    assert 0 < int(checkpoint.name.removeprefix("step-")) < STEPS
    assert cluster.job(whole)["JobState"] == "RUNNING"
    cluster.run("scontrol", "update", f"JobId={cut}", "TimeLimit=240")
    for hold in root.glob("*.hold"):
        hold.unlink()
    cluster.wait(lambda: {cluster.job(job)["JobState"] for job in (cut, whole)} == {"COMPLETED"})

    said = (root / "cut.out").read_text()
    assert (said.count("2 CPU(s) and no GPU(s)"), said.count("It is requeued"), said.count("Done in")) == (2, 1, 1)
    sweeps = [raybias.load_sweep(root / name) for name in ("cut", "whole")]
    (one,), (other,) = (sweep.results.trials for sweep in sweeps)
    assert (one.val, one.test, one.fit) == (other.val, other.test, other.fit)
    assert_close(*(load_file(sweep.out / "model/model.safetensors") for sweep in sweeps), rtol=0, atol=0)
    assert (sorted(other.hosts), other.restarts, cluster.job(whole)["Restarts"]) == (list(NODES), 0, "0")
    assert sorted(path.parent.name for path in root.glob("*/mlflow.db")) == ["cut.mlflow", "whole.mlflow"]
    assert set((root / "spy.log").read_text().split()) == {"described"}
    assert rays_processes(cluster) == []


def test_on_one_node_a_job_keeps_to_its_share_and_its_folder_and_stays_cancelled(cluster):
    root, job = cluster.root, submit(cluster, "one", 1, "resources.checkpoint_minutes=0.05")
    cluster.wait(lambda: list(root.glob("one/trials/*/checkpoints/step-*")))
    assert "1 CPU(s) and no GPU(s)" in (root / "one.out").read_text()

    (elsewhere,) = set(NODES) - {cluster.job(job)["BatchHost"]}
    said = cluster.run("sh", "-c", "raybias sweep --resume --out one 2>&1 || true", on=elsewhere)
    assert "another sweep is running in this folder" in said

    cluster.run("scancel", job)
    cluster.wait(lambda: cluster.job(job)["JobState"] == "CANCELLED")
    # Slurm's `linuxproc` loses track of a worker whose parent has ended, and that takes a moment to notice.
    cluster.wait(lambda: not rays_processes(cluster), 60)
    assert cluster.job(job)["Restarts"] == "0"
