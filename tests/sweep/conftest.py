import pytest

from raybias import run_sweep


@pytest.fixture
def base(llama, synthetic_folder, project):
    """Settings for a sweep of three steps a trial, in an empty current folder."""
    training = {"training.steps": 3, "training.batch_size": 4, "training.zero_stage": None}
    return {"model": llama.name, "corpus": synthetic_folder, "export": False, "search.trials": 1, **training}


@pytest.fixture
def sweep(base):
    return lambda executor, settings=(), **options: run_sweep(None, base | dict(settings), executor=executor, **options)
