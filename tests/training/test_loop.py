import pytest

from raybias.errors import InputError, RunError
from raybias.recipes.settings import Recipe
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import restore_checkpoint, save_checkpoint
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny


@pytest.fixture
def small(llama, tokens):
    settings = Training(steps=5, batch_size=4, zero_stage=None)
    task = tiny.task(llama, tokens, Recipe(), settings)
    return task, task.engine, settings


def test_a_run_that_diverges_stops_with_its_step(small):
    task, engine, settings = small
    updates = train(task, engine, settings, 0, Progress())
    next(updates)
    task.model.lm.lm_head.weight.data.fill_(float("nan"))
    with pytest.raises(RunError, match="diverged at step 2"):
        next(updates)


def test_only_the_newest_whole_checkpoint_is_kept(small, tmp_path, monkeypatch):
    engine = small[1]
    for step in (9, 10):
        save_checkpoint(engine, tmp_path, Progress(step, 7, 1.5))
    monkeypatch.setattr(engine, "save", lambda folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_checkpoint(engine, tmp_path, Progress(11))
    assert [path.name for path in tmp_path.glob("step-*")] == ["step-10"]
    assert restore_checkpoint(engine, tmp_path) == Progress(10, 7, 1.5)


def test_a_batch_that_cannot_be_dealt_evenly_is_refused():
    with pytest.raises(InputError, match="cannot fill 2 micro-batch"):
        Training(batch_size=3, micro_batch_size=1).check(workers=2)
