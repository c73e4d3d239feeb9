import os
import re

import pytest
import torch

from raybias.errors import InputError
from raybias.training.engines import build_engine, saved_weights
from raybias.training.settings import Training

pytestmark = pytest.mark.usefixtures("one_worker")


class WritesAMarker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def new_engine(stage, precision="fp32"):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
    return build_engine(model, Training(zero_stage=stage, precision=precision), torch.device("cpu"))


def step(engine, precision="fp32"):
    loss = engine.model(torch.ones(1, 4, dtype=torch.bfloat16 if precision == "bf16" else torch.float32)).sum()
    engine.backward(loss)
    engine.step(0.1)
    return loss.item()


@pytest.mark.parametrize("stage", [None, 0, 1, 2, 3])
def test_a_checkpoint_that_holds_code_is_refused_by_name_and_the_code_does_not_run(stage, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # as some users set for other programs
    engine, marker = new_engine(stage), tmp_path / "marker"
    step(engine)
    engine.save(tmp_path)
    files = list(tmp_path.rglob("*.pt"))
    assert len(files) == (2 if stage else 1)
    for file in files:
        whole = file.read_bytes()
        torch.save(torch.load(file, weights_only=False) | {"extra": WritesAMarker(marker)}, file)
        exported = stage == 3 or "optim" not in file.name  # an export opens no other
        for opening in (lambda: engine.load(tmp_path), *[lambda: saved_weights(tmp_path, stage)] * exported):
            with pytest.raises(InputError, match=re.escape(f"{file}: is not opened")):
                opening()
            assert not marker.exists()
        file.write_bytes(whole)
    assert "TORCH_FORCE_WEIGHTS_ONLY_LOAD" not in os.environ


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("stage", [0, 1, 2, 3])
def test_a_true_checkpoint_opens_and_resumes(stage, precision, tmp_path):
    first, second = new_engine(stage, precision), new_engine(stage, precision)
    step(first, precision)
    first.save(tmp_path)
    second.load(tmp_path)
    assert set(saved_weights(tmp_path, stage)) == {"0.weight", "0.bias", "1.weight", "1.bias"}
    assert [step(second, precision) for _ in range(2)] == [step(first, precision) for _ in range(2)]


@pytest.mark.parametrize("kept", [0, 100, -100])
def test_a_checkpoint_that_is_cut_short_is_refused_by_name(kept, tmp_path):
    new_engine(None).save(tmp_path)
    (tmp_path / "state.pt").write_bytes((tmp_path / "state.pt").read_bytes()[:kept])
    with pytest.raises(InputError, match=r"state\.pt: is not opened, because it is damaged"):
        saved_weights(tmp_path, None)
