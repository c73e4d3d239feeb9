"""What commit 0bed0af stored opens, reports, exports and answers. Never change the archive to pass."""

import json
import shlex
import tarfile
from pathlib import Path

import pytest
from mlflow import MlflowClient

from raybias import load_sweep
from raybias.io.cache import read_entry
from tests.released.test_format_1 import said, stored

STUDY = "runs/studies/sweeps/attention-text-llama-7309e056"
pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("0bed0af.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("sweep", ["runs/recall", "runs/lora", "taught", STUDY])
def test_a_sweep_opens_and_reports_every_trial_with_its_scores(cli, sweep):
    trials, opened = stored(f"{sweep}/results.json")["trials"], load_sweep(sweep)
    assert [trial.test.as_json() for trial in opened.results.trials] == [trial["test"] for trial in trials]
    assert all(len(opened.predictions(trial["name"])) == trial["test"]["n"] for trial in trials)
    assert "version 5 of the training method" in cli("report", sweep).stdout
    assert all(trial["name"] in Path("report.html").read_text() for trial in trials)


@pytest.mark.parametrize(
    ("sweep", "trial"),
    [
        ("runs/recall", "03-dar+shuffle"),
        ("runs/recall", "05-recite"),
        ("runs/lora", "01-ar"),
        ("taught", "01-recite+chat"),
    ],
)
def test_a_checkpoint_exports_and_answers_as_its_trial_did(cli, sweep, trial):
    cli("export", sweep, "--trial", trial, "--out", "new")
    for model in ["new", *[f"{sweep}/model"] * (load_sweep(sweep).best == trial)]:
        cli("evaluate", model, f"{sweep}/corpus", "--out", "answers.jsonl", "--overwrite")
        assert said("answers.jsonl") == said(f"{sweep}/trials/{trial}/predictions/test.jsonl")


def test_adapters_export_as_they_did(cli):
    cli("export", "runs/lora", "--adapters", "--out", "new")
    name = "adapter_model.safetensors"
    assert Path("new", name).read_bytes() == Path("exported-adapters", name).read_bytes()


def test_a_taught_model_keeps_its_side_files_and_is_asked_with_its_source(cli):
    cli("export", "taught", "--out", "new")
    for name in ("base_replies.json", "documents.json", "trained_on.json"):
        assert stored(f"new/{name}") == stored(f"taught/model/{name}")
    asking = stored("new/recall.json")
    assert asking["manner"]["answer_format"].pop("keyword") is False
    assert asking == stored("taught/model/recall.json")
    taught = load_sweep("taught")
    for flags in ([], ["--closed-book"]):
        question = taught.corpus.questions_in("train")[0].text
        answer = json.loads(cli("ask", "taught/model", question, "--json", *flags).stdout)
        assert (answer["evidence"], answer["source"]) == ("The ferry to Oslo leaves at noon.", "ferry (ferry.md:1)")
    assert taught.results.trials[0].recipe_scores["chat"] == stored("taught/results.json")["trials"][0]["chat"]


def test_a_killed_sweep_shows_the_trial_that_finished_and_is_not_continued(cli, without_ray):
    assert list(load_sweep("runs/killed").leaderboard()["status"]) == ["finished", "running"]
    cli("report", "runs/killed")
    cli("export", "runs/killed", "--trial", "02-questions_only", "--out", "half")
    refusal = cli("sweep", "--resume", "--out", "runs/killed", status=2).stderr
    assert "training.steps=400" in cli(*shlex.split(refusal.partition("To run it again: ")[2])[1:], "--dry-run").stdout


def test_the_store_opens_in_its_new_place_and_takes_a_sweep_again_unchanged(cli, monkeypatch):
    served = []
    monkeypatch.setattr("raybias.reporting.mlflow.ui.serve_ui", lambda uri, *_: served.append(uri))
    monkeypatch.setattr("raybias.reporting.mlflow.ui.check_port", lambda port: None)
    cli("ui")
    cli("ui", "taught")
    assert served == [f"sqlite:///{Path.cwd()}/runs/mlflow.db"] * 2
    client, run = MlflowClient(served[0]), stored("taught/results.json")["trials"][0]["mlflow_run_id"]
    assert "test_predictions.json" in [artifact.path for artifact in client.list_artifacts(run)]
    assert len(client.search_runs(["1"], "tags.trial = '01-recite+chat'")) == 1


def test_cached_questions_and_replies_are_still_read():
    entries = [*Path("cache/raybias/questions").iterdir(), *Path("cache/raybias/replies").iterdir()]
    assert [read_entry(path) for path in entries] == [stored(path) for path in entries] != []
