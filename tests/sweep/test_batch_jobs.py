"""What lets a sweep run under a scheduler, short of the scheduler itself: see `ray_backend/test_slurm.py`."""

import os
import signal
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from raybias import InProcessExecutor, RunError
from raybias.config.presets import load_settings
from raybias.corpus import default_models as models
from raybias.errors import StorageError
from raybias.sweep.planning.needed_models import needed_models
from raybias.sweep.trial.in_process import train_here
from raybias.teach.choices import models_to_teach
from tests.sweep.scripted import Scripted, raising

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def start(base, cli, monkeypatch):
    """Types the same line each time."""

    def start(executor, flag, status):
        monkeypatch.setattr("raybias.api.ray_executor", lambda **_: executor)
        settings = [f"{key}={'null' if value is None else value}" for key, value in base.items()]
        return cli("sweep", flag, "--out", "job", "--preset", "empty.yaml", *settings, status=status)

    Path("empty.yaml").write_text("seed: 0")
    return start


def test_the_same_line_starts_a_sweep_and_continues_it(start, cli):
    start(Scripted(fault=raising(KeyboardInterrupt(), [(1, 3)])), "--auto-resume", status=1)
    steps = []
    start(Scripted(fault=lambda job, step: steps.append(step)), "--auto-resume", status=0)
    assert steps == [3]
    assert "needs --out DIR and no --overwrite" in cli("sweep", "--auto-resume", status=2).stderr
    assert "this is no Slurm job" in start(Scripted(), "--slurm", status=2).stderr


def test_the_same_line_continues_a_sweep_whose_preset_is_a_folder_and_whose_rule_the_corpus_chose(
    start, cli, untracked
):
    start(Scripted(), "--auto-resume", status=0)
    line = ["sweep", "--auto-resume", "--out", "again", "--preset", "job"]
    for _ in range(2):
        cli(*line, "search.objective=exact_later")
    assert "search.objective was em_later" in cli(*line, "search.objective=partial_later", status=2).stderr


def test_a_job_that_got_nowhere_is_not_requeued_for_ever(start, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("RAYBIAS_TRACKING_URI", "runs/mlflow.db")
    monkeypatch.setattr("raybias.ray_backend.slurm.job_cluster", nullcontext)
    monkeypatch.setattr("raybias.hardware.slurm._ask", slurm := Mock(return_value="5:00"))
    done = start(Scripted(fault=lambda *_: os.kill(os.getpid(), signal.SIGUSR1)), "--slurm", status=1)
    assert "not requeued" in done.stderr
    assert [call.args[0] for call in slurm.call_args_list] == ["squeue"]


def test_a_trial_saves_by_the_clock(sweep):
    def cut_off(job, report):
        train_here(job, Mock(side_effect=StorageError("cut off")))

    with pytest.raises(RunError, match="cut off"):
        sweep(InProcessExecutor(cut_off), {"resources.checkpoint_minutes": 1e-9, "training.steps": 100}, out="job")
    assert [path.name for path in Path("job").glob("trials/*/checkpoints/step-*")] == ["step-1"]


def test_a_download_covers_the_models_of_the_search_of_retrieval_and_of_teach():
    search = ["search.space.recipe.written=[false,true]", "search.space.recipe.writer=[a/one,a/two]"]
    rewriting = ["recipe.rewrite=true", "recipe.decontextualizer=seq2seq:a/t5", "training.init=random"]
    assert needed_models(load_settings("", ["model=a/base", *search, *rewriting])) == {
        "a/base": False,
        **dict.fromkeys(["a/one", "a/two", "a/t5", models.ABSTAINING_READER], True),
    }
    helpers = {models.WRITER, models.ABSTAINING_READER, models.ENCODER, models.RANKER, models.SEARCH_READER}
    assert set(models_to_teach(settings := load_settings("teach"))) == {settings.model, *helpers}
