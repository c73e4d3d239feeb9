"""The private Ray that a command starts: it ends with the command, however that ends, and can be started again."""

import os
import shlex
import signal
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.io.destinations import claim_folder
from raybias.ray_backend.cluster import running_cluster
from tests.commands import HANDBOOK, ROOT, TUNE_DAR
from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow


def test_ctrl_c_and_sigterm_end_every_process_and_the_printed_command_resumes(llama, synthetic_folder, tmp_path):
    settings = [f"model={llama.name}", f"corpus={synthetic_folder}", "resources.device=cpu", "search.trials=1"]
    training = ["steps=999999", "batch_size=4", "zero_stage=null", "checkpoint_every=20"]
    (tmp_path / "tiny.yaml").write_text("seed: 0")
    first = Watched(
        TUNE_DAR, "--preset", "tiny.yaml", *settings, *(f"training.{one}" for one in training), folder=tmp_path
    )
    first.wait(until=lambda: list(tmp_path.glob("runs/tiny/trials/01-ar/checkpoints/step-*")))
    os.killpg(first.process.pid, signal.SIGINT)
    assert (first.wait(timeout=120).process.returncode, first.survivors) == (1, []), first.output
    assert {run.info.status for run in first.mlflow()[1].values()} == {"KILLED"}

    printed = first.output.splitlines()[-1]
    assert printed.endswith("tune_dar.py --resume --out runs/tiny")
    second = Watched(shlex.split(printed.removeprefix("To continue: ")), folder=tmp_path)
    second.wait(until=lambda: "at a time" in second.output).process.terminate()
    assert (second.wait(timeout=120).process.returncode, second.survivors) == (1, []), second.output
    assert second.output.splitlines()[-1] == printed


@pytest.mark.extra
def test_installed_for_the_user_under_a_long_tmpdir_a_sweep_logs_and_saves_on_sigterm(
    llama, synthetic_folder, tmp_path
):
    """Also with Weights & Biases, if that is installed."""
    python = Path(sys.base_prefix, "bin/python3")
    packages = tmp_path / f"home/.local/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    packages.mkdir(parents=True)
    (packages / "ours.pth").write_text("\n".join([str(ROOT), *filter(None, sys.path)]))
    (temporary := tmp_path / ("long" * 20)).mkdir()
    (tmp_path / "tiny.yaml").write_text(
        f"model: {llama.name}\ncorpus: {synthetic_folder}\nresources.device: cpu\nsearch.trials: 1\n"
        "training: {steps: 999999, batch_size: 4, zero_stage: null, checkpoint_every: 999999, log_every: 7}\n"
        f"tracking: {{tensorboard: true, wandb: {'project' if find_spec('wandb') else 'null'}}}\n"
    )
    variables = {"TMPDIR": str(temporary), "WANDB_MODE": "offline"}
    run = Watched([python, TUNE_DAR[1]], "--preset", "tiny.yaml", folder=tmp_path, extra=variables)
    out = tmp_path / "runs/tiny"

    def logged():
        return [
            (event.step, value.tag) for event in events_in(out / "tensorboard/01-ar") for value in event.summary.value
        ]

    run.wait(until=lambda: (14, "ray/tune/train/loss") in logged()).process.terminate()
    assert (run.wait(timeout=300).process.returncode, run.survivors) == (1, []), run.output
    (saved,) = out.glob("trials/01-ar/checkpoints/step-*")
    assert int(saved.name.removeprefix("step-")) >= 14
    assert bool(list(out.glob("wandb/offline-run-*/*.wandb"))) == bool(find_spec("wandb"))
    claim_folder(out, ("sweep.json",), overwrite=True)  # which refuses a file that is on no record


def events_in(folder):
    """A TensorBoard file frames each event with its length and two checksums."""
    from tensorboardX.proto.event_pb2 import Event

    for content in map(Path.read_bytes, folder.glob("events.*")):
        while len(content) >= 16 + (length := int.from_bytes(content[:8], "little")):
            yield Event.FromString(content[12 : 12 + length])
            content = content[16 + length :]


def test_a_slurm_job_joins_only_a_ray_that_it_started(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = f"127.0.0.1:{head.getsockname()[1]}"
        monkeypatch.setattr("raybias.ray_backend.private.address_of_last_cluster", lambda: address)
        monkeypatch.delenv("RAY_ADDRESS")
        raylet = ["sh", "-c", "read line", f"--gcs-address={address}"]
        with subprocess.Popen(raylet, stdin=subprocess.PIPE, env=os.environ | {"SLURM_JOB_ID": "7"}):
            for job, expected in {"7": address, "8": None}.items():
                monkeypatch.setenv("SLURM_JOB_ID", job)
                assert running_cluster() == expected


def test_ray_data_builds_the_corpora_that_one_process_builds_and_a_second_local_ray_works(tmp_path):
    program = f"""
from pathlib import Path
from raybias.cli import main
from raybias.corpus import importer
from raybias.corpus.synthetic.people import save_people
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.ray_backend.data import spread
save_people(SynthLang(people=50, seed=4), Path("people"), spread(2), facts_per_part=35)
importer._CHARACTERS_PER_CHUNK = 100
main(["corpus", "import", "--docs", "{HANDBOOK}", "--workers", "2", "--out", "handbook"])
"""
    done = Watched([sys.executable, "-c", program], folder=tmp_path).wait()
    assert (done.process.returncode, done.survivors) == (0, []), done.output
    assert len(list(tmp_path.glob("people/documents/*.parquet"))) == 8
    assert load_corpus(tmp_path / "people") == generate(SynthLang(people=50, seed=4))
    assert load_corpus(tmp_path / "handbook") == Importer().run([HANDBOOK])
