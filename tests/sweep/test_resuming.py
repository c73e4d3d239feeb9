"""A resume takes its settings from the sweep's folder."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from raybias import InProcessExecutor, InputError, run_sweep
from raybias.config.preset_names import preset_names
from raybias.config.presets import load_settings, override_settings
from raybias.corpus.store import save_corpus
from raybias.io.file_record import FileRecord
from raybias.reporting.mlflow.uri import without_credentials
from raybias.sweep.request import Request
from tests.commands import ROOT
from tests.ray_backend.watched import free_port
from tests.sweep.scripted import Scripted, raising, results_in, statuses

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def interrupt(llama, synthetic_folder, project):
    """Begins the sweep of `p.yaml` in `runs/p`, and returns the arguments of the command that it printed."""
    shutil.copytree(synthetic_folder, "corpus")
    Path("p.yaml").write_text(
        f"model: {llama.name}\ncorpus: corpus\nexport: false\ntraining.steps: 3\nsearch.trials: 1"
    )

    def interrupt(settings=None):
        with pytest.raises(KeyboardInterrupt) as stopped:
            run_sweep("p.yaml", settings, executor=Scripted(fault=raising(KeyboardInterrupt(), at=[(1, 2)])))
        return shlex.split(str(stopped.value).split("To continue: ")[1])[1:]

    return interrupt


@pytest.fixture
def executor(monkeypatch):
    monkeypatch.setattr("raybias.api.ray_executor", lambda *_, **__: executor)
    executor = Scripted()
    return executor


def rewrite_manifest(text):
    """With its checksum, as someone could who hands a sweep on."""
    with FileRecord(Path("runs/p")).writing("sweep.json") as path:
        path.write_text(text)


def edit_manifest(change):
    manifest = json.loads(Path("runs/p/sweep.json").read_text())
    change(manifest)
    rewrite_manifest(json.dumps(manifest))


def test_only_what_is_typed_can_contradict_the_stored_settings(interrupt, executor, cli, project, monkeypatch):
    printed = interrupt({"seed": 7})
    assert printed == ["sweep", "--resume", "--out", "runs/p"]
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace("steps: 3", "steps: 99"))
    for typed, refusal in {
        "training.steps=4": "runs/p: cannot resume: training.steps was 3 and is now 4",
        "recipe.shuffle=false": "cannot resume: search.space was",
        "resources.workers=2": "cannot resume: resources.workers was 1 and is now 2",
        "--preset=smoke": "cannot resume: the preset was p.yaml and is now smoke",
        "training.step=3": "unknown setting training.step",
    }.items():
        assert refusal in cli(*printed, typed, status=2).stderr
    assert "training.steps=3" in cli("sweep", "--preset", "p.yaml", "--resume", "--dry-run").stdout

    # With no preset left, and from a folder where the corpus's path leads nowhere.
    Path("p.yaml").unlink()
    monkeypatch.chdir("runs")
    typed = ["seed=7", "resources.restarts=9", "resources.device=auto", f"tracking.uri={project}/runs/mlflow.db"]
    cli("sweep", "--resume", "--out", "p", *typed)
    (job,) = executor.jobs
    assert (job.settings.training.steps, job.settings.seed, job.settings.resources.restarts) == (3, 7, 9)


@pytest.mark.parametrize("preset", preset_names())
def test_every_presets_settings_come_back_from_json_unchanged(preset):
    settings = load_settings(preset)
    assert override_settings(json.loads(json.dumps(settings.flat())), []) == settings


def test_the_printed_command_holds_no_secret_and_works_when_the_store_wants_one(interrupt, executor, cli):
    secret = "tracking.uri=postgresql://ann:hunter2@127.0.0.1/runs"
    for resume in (False, True):
        request = Request("smoke", (secret, "resources.restarts=9"), Path("runs/p"), resume)
        typed = " resources.restarts=9" * resume
        assert request.resume_command(Path("runs/p")).endswith(f"raybias sweep{typed} --resume --out runs/p")

    printed, stored = interrupt(), f"http://***@127.0.0.1:{free_port()}"
    edit_manifest(lambda manifest: manifest["settings"].update({"tracking.uri": stored}))
    shown = cli(*printed).stdout
    assert ("The runs go to runs/mlflow.db" in shown, "***" in shown) == (True, False)
    assert (results_in("runs/p")["best"], set(statuses().values())) == ("01-ar", {"FINISHED"})


@pytest.mark.parametrize(
    ("uri", "pasted"),
    [
        ("postgresql://ann:p@ss@db.example/m", "postgresql://db.example/m"),
        ("mysql://db.example/m?user=ann&password=***&x=1", "mysql://db.example/m?user=ann&x=1"),
        ("mysql://db.example/m?password=hunter2", "mysql://db.example/m"),
    ],
)
def test_a_uri_to_paste_has_neither_credentials_nor_stars(uri, pasted):
    assert without_credentials(uri) == pasted


def test_a_resume_runs_the_users_own_unchanged_recipe_and_no_other_code(interrupt, executor, cli):
    recipe = (ROOT / "examples" / "recipes.py").read_text()
    Path("mine.py").write_text(recipe)
    printed = interrupt({"recipe.custom": "mine.py:Windows(size=2)", "search.baselines": False})
    manifest, telltale = Path("runs/p/sweep.json").read_text(), recipe + "\nopen('ran', 'w').close()\n"

    Path("mine.py").write_text(telltale)
    assert "mine.py: has changed since the sweep began" in cli(*printed, status=2).stderr
    Path("runs/p/theirs.py").write_text(telltale)
    for place in ("runs/p/theirs.py", "runs.p.theirs"):
        rewrite_manifest(manifest.replace("mine.py", place))
        assert "raybias runs no code from a sweep's folder" in cli(*printed, status=2).stderr
    edit_manifest(lambda manifest: manifest.update(recipe_files={}))
    assert "runs.p.theirs" in cli(*printed, status=2).stderr
    assert not Path("ran").exists()

    Path("mine.py").write_text(recipe)
    rewrite_manifest(manifest)
    cli(*printed)
    assert len(executor.jobs) == 1


def test_a_folder_with_no_sweep_is_refused(project):
    with pytest.raises(InputError, match="nothing: holds no sweep to resume"):
        run_sweep(out="nothing", resume=True, executor=Scripted())


def test_a_sweep_whose_files_were_imported_again_resumes_on_its_own_copy(interrupt, executor, cli, corpus):
    interrupt()
    shutil.rmtree("corpus")
    save_corpus(replace(corpus, questions=corpus.questions[:-1], synthetic=True), Path("corpus"), {})
    assert (
        "cannot resume: the corpus was" in cli("sweep", "corpus=corpus", "--resume", "--out", "runs/p", status=2).stderr
    )
    assert "27 questions" in cli("sweep", "--resume", "--out", "runs/p").stdout


def test_a_model_with_a_relative_path_is_found_from_another_folder(sweep, llama, cli, monkeypatch):
    shutil.copytree(llama.name, "base")
    sweep(InProcessExecutor(), {"model": "./base"})
    monkeypatch.chdir("runs")
    cli("export", "sweep", "--out", "model")
    assert run_sweep(None, {"export": True}, out="sweep", resume=True, executor=Scripted()).best == "01-ar"
    assert Path("sweep/model/model.safetensors").read_bytes() == Path("model/model.safetensors").read_bytes()
