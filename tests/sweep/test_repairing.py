"""A damaged run goes on from its newest whole state, and nothing is deleted."""

import json
import shutil
from pathlib import Path

import pytest

from raybias import InProcessExecutor, InputError, run_sweep
from raybias.reporting.mlflow_uri import database_of, resolve_uri
from raybias.sweep.in_process import train_here
from tests.sweep.scripted import Scripted, results_in

TRIAL = Path("runs/sweep/trials/01-ar")


def interrupted_at(step):
    def work(job, report):
        def reporting(figures):
            if figures["step"] == step:
                raise KeyboardInterrupt
            report(figures)

        train_here(job, reporting)

    return InProcessExecutor(work)


def resume(out="runs/sweep"):
    """The steps that the resumed sweep trains."""
    steps = []

    def work(job, report):
        train_here(job, lambda figures: (steps.append(figures["step"]), report(figures)))

    run_sweep(out=out, resume=True, executor=InProcessExecutor(work))
    return steps


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


DAMAGE = {
    "cut short": ("checkpoints/step-2/state.pt", cut_short, [1, 2, 3]),
    "missing": ("checkpoints/step-2/state.pt", Path.unlink, [1, 2, 3]),
    "no manifest": ("checkpoints/step-2/checkpoint.json", Path.unlink, [1, 2, 3]),
    "a newer one is not whole": (
        "checkpoints/step-3/state.pt",
        lambda path: (path.parent.mkdir(), path.write_text("half")),
        [3],
    ),
    "empty record": ("trial.json", lambda path: path.write_text(""), [3]),
}


@pytest.mark.parametrize(("name", "damage", "steps"), DAMAGE.values(), ids=DAMAGE)
def test_a_resume_names_the_damage_sets_it_aside_and_goes_on(name, damage, steps, sweep, capsys):
    with pytest.raises(KeyboardInterrupt):
        sweep(interrupted_at(3), {"training.checkpoint_every": 2, "training.log_every": 1})
    damage(TRIAL / name)
    place = TRIAL / (name.rpartition("/")[0] or name)
    before = sorted(path.read_bytes() for path in (place, *place.rglob("*")) if path.is_file())
    assert resume() == steps
    assert sorted(path.read_bytes() for path in Path("runs/sweep/damaged").rglob("*") if path.is_file()) == before
    assert str(place) in capsys.readouterr().out
    assert results_in()["best"] == "01-ar"


def test_finished_trials_with_lost_records_are_made_again_and_the_others_are_kept(sweep):
    sweep(Scripted(), {"search.trials": 4})
    first, second, third, fourth = sorted(TRIAL.parent.iterdir())
    (second / "trial.json").write_text('{"format": 1}')
    (third / "predictions/test.jsonl").write_text((third / "predictions/test.jsonl").read_text().partition("\n")[2])
    kept = shutil.copytree(second, "copy")
    run_sweep(out="runs/sweep", resume=True, executor=(again := Scripted()))
    assert sorted(job.name[:2] for job in again.jobs) == ["02", "03"]
    assert [trial["name"][:2] for trial in results_in()["trials"]] == ["01", "02", "03", "04"]
    aside = Path("runs/sweep/damaged/1/trials", second.name)
    assert (aside / "outcome.json").read_text() == Path(kept, "outcome.json").read_text()

    (fourth / "trial.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="from a later release"):
        run_sweep(out="runs/sweep", resume=True, executor=Scripted())
    assert ((first / "trial.json").is_file(), (fourth / "trial.json").is_file()) == (True, True)


def test_brackets_and_percent_signs_in_a_path_are_only_characters(sweep, project, monkeypatch):
    (project / "my%20work?").mkdir()
    monkeypatch.chdir(project / "my%20work?")
    settings = {"training.checkpoint_every": 2, "training.log_every": 1, "training.zero_stage": 2, "export": True}
    with pytest.raises(KeyboardInterrupt):
        sweep(interrupted_at(3), settings, out="run [v2]")
    assert resume("run [v2]") == [3]
    assert Path("run [v2]/model/model.safetensors").is_file()
    assert database_of(resolve_uri(None)) == Path("runs/mlflow.db").resolve()
    assert (Path("runs/mlflow.db").is_file(), [path.name for path in project.glob("my*")]) == (True, ["my%20work?"])


def test_the_results_say_that_early_stopping_depends_on_timing(sweep):
    sweep(Scripted(), {"search.early_stopping": True, "evaluation.every": 1})
    assert any("depends on timing" in note for note in results_in()["notes"])
