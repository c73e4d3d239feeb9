"""Real training in this process, with things going wrong."""

import errno
import json
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import torch

from raybias import InProcessExecutor, RunError, run_sweep
from raybias.io.damaged_files import set_aside_damaged_database
from raybias.results.trials import TrialFolder
from raybias.sweep.trial.in_process import train_here
from raybias.tasks.recall.inference import predictions
from raybias.tasks.recall.task import RecallTask
from raybias.training.checkpoint_files import newest_checkpoint
from raybias.training.engines import saved_weights
from tests import tiny
from tests.commands import require
from tests.sweep.scripted import Scripted, raising, results_in, statuses

pytestmark = pytest.mark.usefixtures("undrawn", "without_ray")


def training_with(fault):
    """Calls `fault(job, step)` at each report."""
    return InProcessExecutor(lambda job, report: train_here(job, lambda one: (report(one), fault(job, one.step))))


def test_a_trial_that_loses_its_worker_ends_exactly_as_an_unbroken_one(sweep, project):
    settings = {"training.steps": 8, "training.checkpoint_every": 3, "training.log_every": 1, "evaluation.every": 2}
    settings |= {"search.baselines": False, "search.start_with": [{"recipe.dar": True, "recipe.dropout": True}]}
    settings |= {"training.zero_stage": 0, "training.learning_rate": 1e-2}
    sweep(InProcessExecutor(), settings, out="unbroken")
    sweep(training_with(raising(ConnectionResetError("Connection reset"), at=[(1, 5)])), settings, out="broken")

    def ending(out):
        (folder,) = project.glob(f"{out}/trials/*")
        history = json.loads((folder / "history.json").read_text())["reports"]
        weights = saved_weights(newest_checkpoint(folder / "checkpoints"), 0)
        return [(one["train"]["loss"], one["val"]) for one in history], {k: v.tolist() for k, v in weights.items()}

    assert ending("broken") == ending("unbroken")
    assert [results_in(out)["trials"][0]["restarts"] for out in ("unbroken", "broken")] == [0, 1]


@pytest.mark.usefixtures("one_worker")
def test_a_trial_that_runs_out_of_memory_goes_on_with_smaller_micro_batches_and_the_same_losses(
    sweep, project, monkeypatch, capsys
):
    settings = {"training.steps": 4, "training.checkpoint_every": 2, "training.log_every": 1}
    settings |= {"training.zero_stage": 3, "training.learning_rate": 1e-2}
    sweep(InProcessExecutor(), settings, out="roomy")
    usual, passes = RecallTask.loss, []

    def loss(task, model, batch):
        passes.append((batch.step, len(batch.samples)))
        if batch.step == 3 and len(batch.samples) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        return usual(task, model, batch)

    monkeypatch.setattr(RecallTask, "loss", loss)
    sweep(InProcessExecutor(), settings, out="tight")
    assert passes == [(0, 4), (1, 4), (2, 4), (3, 4), (2, 2), (2, 2), (3, 2), (3, 2)]
    assert "its micro-batches now hold 2 sample(s)" in capsys.readouterr().out
    roomy, tight = (TrialFolder.of(project / out, "01-ar").read_history() for out in ("roomy", "tight"))
    assert [one.train["loss"] for one in tight] == pytest.approx([one.train["loss"] for one in roomy], rel=1e-6)


def test_running_out_of_memory_while_answering_loses_no_step_and_halves_the_batch(sweep, monkeypatch, capsys):
    settings = {"training.steps": 6, "training.log_every": 1, "evaluation.every": 4, "evaluation.batch_size": 8}
    roomy = sweep(InProcessExecutor(), settings, out="roomy")
    usual_loss, usual_generate, steps = RecallTask.loss, predictions.generate, []

    def generate(lm, prompts, ends, limit, evaluation, seed):
        if evaluation.batch_size > 2:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        return usual_generate(lm, prompts, ends, limit, evaluation, seed)

    monkeypatch.setattr(predictions, "generate", generate)
    monkeypatch.setattr(RecallTask, "loss", lambda *given: (steps.append(given[2].step), usual_loss(*given))[1])
    tight = sweep(InProcessExecutor(), settings, out="tight")
    assert steps == [0, 1, 2, 3, 4, 5]
    assert "it now answers 2 question(s) at once" in capsys.readouterr().out
    assert tight.trials["01-ar"].curve == roomy.trials["01-ar"].curve
    assert tight.predictions("01-ar").equals(roomy.predictions("01-ar"))


def test_a_resume_takes_a_lower_batch_for_answering(sweep):
    with pytest.raises(KeyboardInterrupt):
        sweep(Scripted(fault=raising(KeyboardInterrupt(), at=[(2, 1)])), {"search.trials": 2})
    done = run_sweep(None, {"evaluation.batch_size": 2}, out="runs/sweep", resume=True, executor=(again := Scripted()))
    assert [job.settings.evaluation.batch_size for job in again.jobs] == [2]
    assert done.results.trials[1].baseline == "01-ar"


def test_a_failed_export_fails_the_sweep_and_names_a_command_that_works(sweep, monkeypatch, cli):
    with monkeypatch.context() as full:
        full.setattr("transformers.PreTrainedModel.save_pretrained", Mock(side_effect=OSError(errno.ENOSPC, "full")))
        with pytest.raises(RunError, match="the best model is not exported: the disk is full") as failed:
            sweep(InProcessExecutor(), {"export": True})
    assert Path("runs/sweep/report.html").is_file()
    for said, model in [("To make it elsewhere: ", "DIR"), ("To continue: ", "runs/sweep/model")]:
        cli(*shlex.split(str(failed.value).partition(said)[2].splitlines()[0])[1:])
        assert Path(model, "model.safetensors").is_file()


def test_a_quantized_model_is_refused_before_it_trains(base, cli):
    folder = tiny.model("llama", "bits4", quantization_config={"quant_method": "bitsandbytes", "load_in_4bit": True})
    for flags in ([], ["--dry-run"]):
        done = cli(
            "train", f"model={folder.name}", f"corpus={base['corpus']}", "training.lora_rank=2", *flags, status=2
        )
        assert "is quantized" in done.stderr
    assert not Path("runs/train").exists()


def test_a_sweep_with_no_checkpoints_on_the_way_still_leaves_its_model(sweep):
    sweep(InProcessExecutor(), {"export": True, "training.checkpoint_every": 0})
    assert Path("runs/sweep/model/model.safetensors").is_file()


@pytest.mark.parametrize(
    ("content", "is_ours"), [(b"SQLite format 3\0\x10\0", True), (bytes(8192), True), (b"my notes", False)]
)
def test_a_store_with_no_whole_header_is_set_aside_unless_it_is_another_kind_of_file(content, is_ours, tmp_path):
    (store := tmp_path / "mlflow.db").write_bytes(content)
    assert (set_aside_damaged_database(store) or store).read_bytes() == content
    assert store.exists() != is_ours


def test_a_cut_off_mlflow_store_is_set_aside(sweep, capsys):
    cut = Path("runs/mlflow.db").read_bytes()[:5000]
    Path("runs/mlflow.db").write_bytes(cut)
    sweep(Scripted())
    assert (Path("runs/mlflow.db.damaged-1").read_bytes(), set(statuses().values())) == (cut, {"FINISHED"})
    assert "mlflow.db is damaged" in capsys.readouterr().out


def test_a_worker_that_is_asked_to_stop_scores_test_and_one_that_diverges_says_so(sweep):
    def stop(job, step):
        if (job.name, step) == ("02-shuffle", 2):
            job.folder.stop_request.touch()

    starts = [{"recipe.shuffle": True}, {"training.learning_rate": 1e30}]
    settings = {"search.trials": 3, "search.start_with": starts, "search.early_stopping": True}
    sweep(training_with(stop), settings | {"evaluation.every": 2, "training.steps": 6, "training.log_every": 1})
    _, stopped, diverged = results_in()["trials"]
    assert (stopped["status"], stopped["steps"], stopped["test"]["n"]) == ("stopped", 2, 7)
    assert diverged["error"].startswith("diverged at step")


@pytest.fixture
def small_disk(project):
    require("mount", root=True)
    (disk := project / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_sweep_with_its_last_checkpoint_whole_and_a_resume_finishes_it(sweep, small_disk):
    checkpoints, filler = small_disk / "tiny/trials/01-ar/checkpoints", small_disk / "filler"

    def leave_room_for_half_a_checkpoint(job, step):
        if step == 1:
            size = sum(path.stat().st_size for path in newest_checkpoint(checkpoints).rglob("*"))
            with suppress(OSError):
                filler.write_bytes(bytes(psutil.disk_usage(str(small_disk)).free - size // 2))

    with pytest.raises(RunError, match=r"the disk is full.*\nTo continue: .* --resume --out disk/tiny$"):
        sweep(training_with(leave_room_for_half_a_checkpoint), {"training.checkpoint_every": 1}, out="disk/tiny")
    assert list(checkpoints.glob("*/")) == [checkpoints / "step-1"]
    assert "lm.lm_head.weight" in saved_weights(checkpoints / "step-1", None)
    assert "RUNNING" not in statuses().values()

    filler.unlink()
    run_sweep(out="disk/tiny", resume=True, executor=InProcessExecutor())
    assert results_in("disk/tiny")["best"] == "01-ar"
