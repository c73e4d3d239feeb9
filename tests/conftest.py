import gc
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from raybias import InProcessExecutor
from raybias.api import run_sweep
from raybias.cli import main
from raybias.corpus.store import save_corpus
from raybias.reporting.mlflow.tracker import Tracker
from raybias.reporting.mlflow.uri import OFFLINE_ENVIRONMENT, Tracking
from raybias.sweep.trial.in_process import join_group_of_one
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from tests import tiny, tiny_reader

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# No test may reach a cluster, a bucket or a tracking server that the person running it happens to have.
os.environ["RAY_ADDRESS"] = "local"
for name in [name for name in os.environ if name.startswith(("AWS_", "RAYBIAS_STORAGE", "MLFLOW_TRACKING_", "SLURM_"))]:
    del os.environ[name]
os.environ["RAYBIAS_DEVICE"] = "cpu"  # the expected values are a CPU's
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.update(OFFLINE_ENVIRONMENT)


gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="module", autouse=True)
def _less_overhead():
    """The garbage collector would otherwise walk through the libraries' objects again and again."""
    gc.collect()
    gc.freeze()
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def corpus():
    return tiny.corpus()


@pytest.fixture(scope="session")
def corpus_folder(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    save_corpus(corpus, folder, {})
    return folder


@pytest.fixture(scope="session")
def tokenizer():
    return tiny.tokenizer()


@pytest.fixture(scope="session")
def tokens(corpus, tokenizer):
    return encode(corpus, tokenizer, Encoding())[0]


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny.model("llama", tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def synthetic_folder(corpus, tmp_path_factory):
    """The tiny corpus marked synthetic, so that a sweep of it has one baseline and not two."""
    folder = tmp_path_factory.mktemp("synthetic")
    save_corpus(replace(corpus, synthetic=True), folder, {})
    return folder


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The current folder, holding all that `released/make_format_1.sh` stored with the first release."""
    with tarfile.open(Path(__file__).parent / "released" / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path / "project", filter="data")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, which spares it the imports, and checks its exit status."""

    def cli(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        done = subprocess.CompletedProcess(arguments, ended.value.code, *capfd.readouterr())
        assert done.returncode == status, done.stderr
        return done

    return cli


@pytest.fixture
def without_ray(monkeypatch):
    """Makes the commands that `cli` runs train in this process."""
    monkeypatch.setattr("raybias.api.ray_executor", lambda *_, **__: InProcessExecutor())


@pytest.fixture
def one_worker(monkeypatch):
    """Lets DeepSpeed train in this process."""
    monkeypatch.setenv("DS_ACCELERATOR", "cpu")
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr("gc.collect", lambda *_: 0)  # with which each of its engines spends a second
    join_group_of_one()


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    database = tmp_path_factory.mktemp("store") / "mlflow.db"
    Tracker(Tracking(uri=str(database)))
    return database


@pytest.fixture
def project(_empty_store, tmp_path, monkeypatch):
    """An empty current folder. Its MLflow store is a copy, since making the tables takes seconds."""
    (tmp_path / "runs").mkdir()
    with closing(sqlite3.connect(shutil.copy(_empty_store, tmp_path / "runs"))) as store, store:
        store.execute("update experiments set artifact_location = ?", [(tmp_path / "runs/mlflow-artifacts").as_uri()])
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def undrawn(monkeypatch):
    """Leaves figures blank, in tests that do not look at them. Drawing takes longer than a scripted trial."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **__: file.write(b"<svg></svg>"))


@pytest.fixture
def untracked(monkeypatch):
    """Sends no run to MLflow, in tests that do not look there. That takes a third of a short sweep's time."""
    monkeypatch.setattr(Tracker, "_add", lambda *_: None)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny_reader.encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def ships(tmp_path_factory):
    return tiny_reader.corpus(tmp_path_factory.mktemp("ships"))


@pytest.fixture
def base(llama, synthetic_folder, project):
    """Settings for a sweep of three steps a trial, in an empty current folder."""
    training = {"training.steps": 3, "training.batch_size": 4, "training.zero_stage": None}
    search = {"search.trials": 1, "search.confirm": False}
    return {"model": llama.name, "corpus": synthetic_folder, "export": False, **search, **training}


@pytest.fixture
def sweep(base):
    return lambda executor, settings=(), **options: run_sweep(None, base | dict(settings), executor=executor, **options)
