import shutil
import sys
import time
import uuid
from dataclasses import replace
from subprocess import PIPE, Popen

import pytest
from mlflow import MlflowClient

from raybias.errors import InputError, RunError
from raybias.reporting.mlflow.tracker import Tracker
from raybias.reporting.mlflow.ui import last_sweep_page, serve_ui
from raybias.reporting.mlflow.uri import Tracking, resolve_uri
from raybias.reporting.mlflow.writer import Run
from tests.ray_backend.watched import free_port


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Tracking(uri=str(tmp_path_factory.mktemp("store") / "mlflow.db"))


@pytest.fixture
def run():
    return Run(uuid.uuid4().hex, "sweep", {"seed": 0}, {}, time.time())


def losses(store, run_id):
    return [(p.step, p.value) for p in MlflowClient(resolve_uri(store.uri)).get_metric_history(run_id, "loss")]


def test_a_later_process_continues_the_same_run_and_logs_no_step_twice(store, run):
    run_ids = set()
    for steps in ([1, 2], [2, 3]):
        tracker = Tracker(store)
        tracker.start(run, reopen=True)
        for step in steps:
            tracker.log(run.key, step, {"loss": step / 10}, time.time())
        tracker.end(run.key, "interrupted")
        assert tracker.flush(patience=30)
        run_ids.add(tracker.run_id(run.key))
    (run_id,) = run_ids
    assert losses(store, run_id) == [(1, 0.1), (2, 0.2), (3, 0.3)]


def test_writes_wait_for_a_store_that_is_down_whose_password_is_not_shown(store, run, monkeypatch):
    def fail(*_, **__):
        raise OSError("postgresql://ann:hunter2@127.0.0.1/runs is down")

    tracker = Tracker(store)
    with monkeypatch.context() as outage:
        for method in ("search_runs", "get_experiment"):
            outage.setattr(MlflowClient, method, fail)
        tracker.start(run, reopen=True)
        tracker.log(run.key, 1, {"loss": 1.0}, time.time())
        assert not tracker.flush(patience=2)
        assert tracker.outage == "OSError: postgresql://***@127.0.0.1/runs is down"
    assert tracker.flush(patience=30)
    assert (losses(store, tracker.run_id(run.key)), tracker.outage, tracker.refusal) == ([(1, 1.0)], None, None)


def test_a_write_that_the_store_refuses_is_reported_and_holds_up_no_other(store, run):
    tracker = Tracker(store)
    tracker.start(run, reopen=True)
    tracker.log(run.key, 1, {"no; name": 1.0}, time.time())
    tracker.log(run.key, 1, {"loss": 1.0}, time.time())
    assert tracker.flush(patience=30)
    assert "no; name" in tracker.refusal
    assert losses(store, tracker.run_id(run.key)) == [(1, 1.0)]


def test_sweeps_that_start_together_share_a_new_store(tmp_path):
    script = (
        "import sys, mlflow.store.tracking.sqlalchemy_store\n"
        "from raybias.reporting.mlflow.writer import MlflowWriter, Tracking\n"
        "print(flush=True); input(); MlflowWriter(Tracking(uri=sys.argv[1]), print)"
    )
    command = [sys.executable, "-c", script, str(tmp_path / "mlflow.db")]
    sweeps = [Popen(command, stdin=PIPE, stdout=PIPE, text=True) for _ in range(2)]
    for sweep in sweeps:
        sweep.stdout.readline()
    for sweep in sweeps:
        print(file=sweep.stdin, flush=True)
    for sweep in sweeps:
        sweep.communicate(timeout=300)
    assert [sweep.returncode for sweep in sweeps] == [0, 0]


def test_the_ui_gives_no_link_to_a_server_that_never_answered(monkeypatch):
    monkeypatch.setattr("sys.executable", shutil.which("false"))
    with pytest.raises(RunError, match="the MLflow server ended with status 1"):
        serve_ui("sqlite:///unused", free_port(), on_ready=pytest.fail)


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_store_that_was_moved_or_copied_reads_and_writes_the_artifacts_beside_it(move, project, run):
    def attach(folder, key):
        tracker = Tracker(Tracking(uri=f"{folder}/mlflow.db"))
        tracker.start(replace(run, key=key), reopen=True)
        tracker.attach(key, f"{key}.txt", key.encode)
        assert (tracker.flush(patience=30), tracker.refusal) == (True, None)
        return tracker.run_id(key)

    first = attach("runs", "before")
    move(project / "runs", project / "100% elsewhere")
    last_sweep_page(uri := resolve_uri("100% elsewhere/mlflow.db"))  # as `raybias ui` opens it
    shutil.rmtree(project / "runs", ignore_errors=True)
    assert [artifact.path for artifact in MlflowClient(uri).list_artifacts(first)] == ["before.txt"]
    attach("100% elsewhere", "after")
    assert {path.relative_to(project).parts[0] for path in project.rglob("*.txt")} == {"100% elsewhere"}


def test_a_file_store_is_refused_with_what_to_name_instead(tmp_path):
    with pytest.raises(InputError, match=r"no longer keeps runs in a plain folder.*name a SQLite file"):
        Tracker(Tracking(uri=tmp_path.as_uri()))
    assert list(tmp_path.iterdir()) == []
