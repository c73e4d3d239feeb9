"""`run_sweep`'s arguments, the example that uses it, and the commands that start no Ray."""

import gc
import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import raybias
from raybias import InProcessExecutor, InputError, run_sweep
from raybias.config.preset_names import preset_names
from raybias.config.settings import SweepSettings
from raybias.version import code_version
from tests.commands import ROOT, run
from tests.sweep.scripted import Scripted

pytestmark = pytest.mark.usefixtures("project", "undrawn")


def test_python_values_arrive_whole_and_no_preset_adds_to_them(llama, synthetic_folder):
    space = {"training.learning_rate": {"low": 1e-6, "high": 1e-3, "log": True}, "seed": range(2)}
    settings = {"model": Path(llama.name), "corpus": synthetic_folder, "name": "1e5", "export": False}
    settings |= {"training": {"steps": np.int64(2), "zero_stage": None}, "training.weight_decay": 1e-7}
    settings |= {"search.space": space, "search.trials": 1, "tracking.experiment": 'Ünï "x": #1'}
    before, frozen = (dict(os.environ), gc.isenabled()), gc.get_freeze_count()
    sweep = run_sweep(settings=settings, executor=InProcessExecutor())
    assert (dict(os.environ), gc.isenabled()) == before
    assert gc.get_freeze_count() <= frozen
    assert (sweep.out, sweep.result_grid, type(sweep)) == (Path("runs/1e5"), None, raybias.Sweep)
    defaults = SweepSettings(model=llama.name).flat()
    assert {key: value for key, value in sweep.manifest.settings.items() if value != defaults[key]} == {
        **{"corpus": str(synthetic_folder), "name": "1e5", "export": False, "training.weight_decay": 1e-7},
        **{"training.steps": 2, "training.zero_stage": None, "resources.device": "cpu", "resources.workers": 1},
        **{"search.space": space | {"seed": [0, 1]}, "search.trials": 1, "tracking.experiment": 'Ünï "x": #1'},
        "search.objective": "em_mean",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "name a preset"),
        ({"preset": "smok"}, "no such preset"),
        ({"preset": "smoke", "settings": ["seed=1"]}, "expected values by key"),
        ({"preset": "smoke", "settings": {"training.lr": 1}}, "the nearest is training.learning_rate"),
        ({"preset": "smoke", "settings": {"training.steps": 1.5}}, "training.steps"),
        ({"preset": "smoke", "settings": {"training.steps": True}}, "training.steps"),
        ({"preset": "smoke", "settings": {"seed": {1, 2}}}, "a set is not a value"),
        ({"preset": "smoke", "settings": {"model": ["a", "b"]}}, "model: expected text"),
        ({"preset": "smoke", "settings": {1: 2}}, "not a dotted key"),
        ({"preset": "smoke", "resume": True, "overwrite": True}, "contradict"),
        ({"preset": "smoke", "callbacks": [print]}, "expected a list of ray.tune.Callback"),
        ({"preset": "smoke", "callbacks": [print], "cluster": "c.yaml"}, "need Ray Tune in this process"),
        ({"preset": "smoke", "executor": InProcessExecutor(), "cluster": "c.yaml"}, "no effect"),
        ({"preset": "smoke", "executor": "ray"}, "executor: expected"),
        ({"preset": "smoke", "settings": {"resources.workers": 2}, "executor": Scripted()}, "on this process"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(arguments, message):
    with pytest.raises(InputError, match=message):
        run_sweep(**arguments)
    assert [path.name for path in Path("runs").iterdir()] == ["mlflow.db"]


def test_the_example_runs(monkeypatch, capsys):
    def shortened(settings, **options):
        short = {"training.steps": 2, "synthlang.people": 20, "synthlang.val_people": 3, "synthlang.test_people": 3}
        short |= {"search.trials": 2, "export": False}
        return run_sweep(settings=settings | short, executor=Scripted(), **options)

    monkeypatch.setattr(raybias, "run_sweep", shortened)
    runpy.run_path(str(ROOT / "examples" / "sweep.py"))
    assert "val_em_mean" in capsys.readouterr().out


def test_help_names_every_preset_for_both_commands(cli):
    for command, summary in {"sweep": "several recipes", "train": "one recipe"}.items():
        words = cli(command, "--help").stdout.replace("-\n", "-\0").replace(",", " ")
        words = "".join(part.lstrip() for part in words.split("\0"))
        assert {"film", "film-7b", *preset_names()} <= set(words.split())
        assert summary in words


def test_the_version_is_printed_without_loading_ray_or_torch(tmp_path):
    program = "import atexit, sys; from raybias.cli import main\n"
    program += "atexit.register(lambda: print({'ray', 'torch'} & set(sys.modules))); main(['--version'])"
    done = run([sys.executable, "-c", program], cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"raybias {code_version()}\nset()\n")
