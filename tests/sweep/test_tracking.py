"""Which MLflow store gets what, and which one `raybias ui` opens."""

import shutil
from pathlib import Path

import pytest

from tests.sweep.scripted import Scripted, runs_in

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def ui(cli, monkeypatch):
    """Returns the store that the command would serve."""
    served = []
    monkeypatch.setattr("raybias.reporting.mlflow.ui.serve_ui", lambda uri, *_: served.append(uri))
    monkeypatch.setattr("raybias.reporting.mlflow.ui.check_port", lambda port: None)
    return lambda *arguments: cli("ui", *arguments) and served[-1]


def test_a_store_that_only_the_environment_names_gets_no_text_until_it_is_named(sweep, project, monkeypatch, ui):
    Path("team").mkdir()
    uri = f"sqlite:///{shutil.copy('runs/mlflow.db', project / 'team')}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

    def holds_a_question():
        return any(b"of Ship" in path.read_bytes() for path in Path("team").rglob("*") if path.is_file())

    sweep(Scripted())
    ui("runs/sweep")
    assert (runs_in(uri)[1]["01-ar"].data.metrics["test/em_overall"] > 0, holds_a_question()) == (True, False)
    ui("runs/sweep", "--uri", uri)
    assert holds_a_question()


def test_only_its_owner_can_read_the_default_store(sweep):
    store = [Path("runs/mlflow.db"), Path("runs/mlflow-artifacts")]
    store[0].chmod(0o644)
    sweep(Scripted())
    assert any(b"of Ship" in path.read_bytes() for path in store[1].rglob("*.json"))
    assert [path.stat().st_mode & 0o077 for path in store] == [0, 0]


@pytest.mark.parametrize("store", [None, "runs/other.db", "{}/runs/other.db"])
def test_in_a_copied_project_the_ui_opens_the_copy(store, sweep, project, tmp_path_factory, monkeypatch, ui):
    shutil.copy("runs/mlflow.db", "runs/other.db")
    sweep(Scripted(), {"tracking.uri": store and store.format(project)})
    before = {path: path.read_bytes() for path in project.glob("runs/*.db")}
    monkeypatch.chdir(copy := shutil.copytree(project, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True))
    assert ui() == f"sqlite:///{copy}/runs/{'other' if store else 'mlflow'}.db"
    assert {path: path.read_bytes() for path in before} == before
