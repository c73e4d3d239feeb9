"""The private Ray that a command starts: it ends with the command, however that ends, and can be started again."""

import os
import shlex
import signal
import sys

import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.store import load_corpus
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthlang import SynthLang
from tests.commands import HANDBOOK, TUNE_DAR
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
