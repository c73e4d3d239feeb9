"""Whatever is deleted, cut off or changed in a sweep, no result is false, and a resume repairs it or names the file."""

import json
import re
import shutil
from contextlib import chdir, suppress
from pathlib import Path

import pytest

from raybias import InProcessExecutor, InputError, RunError, load_sweep, run_sweep
from raybias.cli import main
from raybias.reporting.mlflow.uri import database_of, resolve_uri
from raybias.sweep.trial.in_process import train_here
from tests.sweep.scripted import Scripted, results_in

TRIAL = Path("runs/sweep/trials/01-ar")
pytestmark = pytest.mark.usefixtures("undrawn", "untracked")


def interrupted_at(step):
    def work(job, report):
        def reporting(figures):
            if figures.step == step:
                raise KeyboardInterrupt
            report(figures)

        train_here(job, reporting)

    return InProcessExecutor(work)


def resume(out="runs/sweep"):
    """The steps that the resumed sweep trains."""
    steps = []

    def work(job, report):
        train_here(job, lambda figures: (steps.append(figures.step), report(figures)))

    run_sweep(out=out, resume=True, executor=InProcessExecutor(work))
    return steps


def cut_off(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def changed_inside(path):
    """A text file stays valid, with other numbers. Any other file gets zeros in its middle."""
    content = path.read_bytes()
    if path.suffix in (".json", ".jsonl"):
        head, line, rest = content.partition(b'"format": 1' if b'"format": 1' in content else b'"format": 5')
        path.write_bytes(
            head + line + re.sub(rb'(?<=[ "])[1-7]|(?<=[a-f])[1-7]', lambda n: b"%d" % (int(n[0]) + 1), rest)
        )
    else:
        start, end = len(content) // 4, len(content) * 3 // 4
        path.write_bytes(content[:start] + bytes(end - start) + content[end:])
    assert path.read_bytes() != content


DAMAGE = pytest.mark.parametrize("damage", [Path.unlink, cut_off, changed_inside], ids=["deleted", "cut", "changed"])


@pytest.fixture(scope="module")
def finished(llama, synthetic_folder, tmp_path_factory):
    """A project with a sweep that has really trained."""
    settings = {"model": llama.name, "corpus": synthetic_folder, "encoding.cut_vocabulary": True, "search.trials": 1}
    settings |= {"training.steps": 4, "training.batch_size": 4, "training.zero_stage": None, "evaluation.every": 2}
    with chdir(folder := tmp_path_factory.mktemp("finished")):
        run_sweep(None, settings | {"training.learning_rate": 0.01}, executor=InProcessExecutor())
    return folder


def findings(out):
    sweep = load_sweep(out)
    return [trial.test for trial in sweep.results.trials], sweep.predictions("01-ar").to_dict()


# Each kind of file. No resume can do without those of the second list.
REPAIRED = ["results.json", "report.html", "by_position.png", ".raybias-files.json", "model/model.safetensors"]
REPAIRED += [f"tokens/*/{name}" for name in ("tokens.json", "vocabulary.npy", ".raybias-files.json")]
REPAIRED += [f"trials/*/{name}" for name in ("trial.json", "outcome.json", "history.json", ".raybias-files.json")]
REPAIRED += [f"trials/*/predictions/{name}.jsonl" for name in ("val", "test", "val-step-2")]
REPAIRED += [f"trials/*/checkpoints/{name}" for name in ("*/state.pt", "*/checkpoint.json", ".raybias-files.json")]
NEEDED = ["sweep.json", "corpus/corpus.json", "corpus/documents/0.parquet", "corpus/questions/0.parquet"]


@DAMAGE
@pytest.mark.parametrize("pattern", [*REPAIRED, *NEEDED, "sweep.log"])
def test_no_damage_to_a_finished_sweep_gives_a_false_result(pattern, damage, finished, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))
    out, weights = Path("runs/sweep"), (finished / "runs/sweep/model/model.safetensors").read_bytes()
    whole, (path,) = findings(out), out.glob(pattern)
    with (out / "sweep.log").open("a") as log:
        log.write("so that it is not empty\n")
    damage(path)
    with suppress(InputError):
        assert findings(out) == whole
    with pytest.raises(SystemExit) as exported:
        main(["export", str(out), "--out", "exported"])
    assert exported.value.code == 2 or Path("exported/model.safetensors").read_bytes() == weights

    if pattern in NEEDED:
        with pytest.raises(InputError, match=r"sweep\.json|holds no sweep|sweep/corpus"):
            resume()
        return
    if (pattern, damage) == (".raybias-files.json", changed_inside):  # nothing shows which of the two has changed
        with pytest.raises(InputError, match=r"or delete \.raybias-files\.json"):
            resume()
        path.unlink()
    if pattern.startswith("model/") and damage is not Path.unlink:  # which may be the user's own change
        with pytest.raises(RunError, match="not as the sweep wrote them; move it away"):
            resume()
    if not (pattern.startswith("model/") and damage is Path.unlink):
        shutil.rmtree(out / "model")
    resume()
    assert (findings(out), (out / "model/model.safetensors").read_bytes()) == (whole, weights)


@DAMAGE
@pytest.mark.parametrize(("name", "steps"), [("step-2/state.pt", [1, 2, 3, 4]), ("trial.json", [2, 3, 4])])
def test_an_interrupted_sweep_goes_on_from_its_newest_whole_state(name, steps, damage, sweep, capsys):
    with pytest.raises(KeyboardInterrupt):
        sweep(interrupted_at(3), {"training.steps": 4, "training.checkpoint_every": 2, "training.log_every": 1})
    (path,) = TRIAL.rglob(name)
    damage(path)
    left = [path.read_bytes()] if path.exists() else []
    assert resume() == steps
    assert [one.read_bytes() for one in Path("runs/sweep/damaged").rglob(name)] == left
    assert str(path) in capsys.readouterr().out


def test_old_answers_are_never_filed_under_new_settings(sweep):
    def right(job):
        return int(job.settings.recipe.noise_ratio * 1000) % 7

    fixed = {"recipe.dar": True, "recipe.shuffle": False, "recipe.dropout": False, "recipe.order": "mixed"}
    sweep(Scripted(right), fixed | {"search.trials": 4})
    Path("runs/sweep/trials/02-dar/trial.json").unlink()
    trials = run_sweep(out="runs/sweep", resume=True, executor=(again := Scripted(right))).results.trials
    assert [job.name for job in again.jobs] == ["02-dar"]
    for trial in trials[1:]:
        assert round(trial.test.em_overall * 7 / 100) == int(trial.settings["recipe.noise_ratio"] * 1000) % 7
    assert Path("runs/sweep/damaged/1/trials/02-dar/outcome.json").is_file()


def test_another_trials_checkpoint_is_not_exported_under_this_ones_scores(sweep, cli):
    own, other = (sweep(InProcessExecutor(), {"seed": seed}).out / "trials/01-ar/checkpoints" for seed in (0, 1))
    shutil.copytree(other, own, dirs_exist_ok=True)
    assert "checkpoint of another trial" in cli("export", "runs/sweep", "--out", "model", status=2).stderr


def test_a_file_from_a_later_release_is_not_taken_for_damage(sweep):
    sweep(Scripted())
    (TRIAL / "trial.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="from a later release"):
        run_sweep(out="runs/sweep", resume=True, executor=Scripted())
    assert (TRIAL / "trial.json").is_file()


def test_brackets_and_percent_signs_in_a_path_are_only_characters(sweep, project, monkeypatch):
    (project / "my%20work?").mkdir()
    monkeypatch.chdir(project / "my%20work?")
    settings = {"training.checkpoint_every": 2, "training.log_every": 1, "training.zero_stage": 2, "export": True}
    settings |= {"training.steps": 4}
    with pytest.raises(KeyboardInterrupt):
        sweep(interrupted_at(3), settings, out="run [v2]")
    assert resume("run [v2]") == [2, 3, 4]
    assert Path("run [v2]/model/model.safetensors").is_file()
    assert database_of(resolve_uri(None)) == Path("runs/mlflow.db").resolve()
    assert (Path("runs/mlflow.db").is_file(), [path.name for path in project.glob("my*")]) == (True, ["my%20work?"])


def test_the_results_say_that_early_stopping_depends_on_timing(sweep):
    sweep(Scripted(), {"search.early_stopping": True, "evaluation.every": 1})
    assert any("depends on timing" in note for note in results_in()["notes"])
