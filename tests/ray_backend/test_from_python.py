"""`run_sweep` on real Ray: first on a Ray of its own, from a notebook's thread, and then on the caller's."""

import json
import sys
from pathlib import Path

import pytest

from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program(llama, synthetic_folder, tmp_path_factory):
    settings = {"model": llama.name, "corpus": str(synthetic_folder), "export": False, "search.trials": 1}
    settings |= {"training.steps": 6, "training.batch_size": 4, "training.log_every": 2, "training.zero_stage": None}
    settings |= {"evaluation.every": 4, "resources.device": "cpu"}
    # For the program's own `ray.init`. The spy answers its question about the cloud.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_worker_niceness": "0"}
    command = [sys.executable, Path(__file__).parent / "programs" / "notebook.py", json.dumps(settings)]
    program = Watched(command, folder=tmp_path_factory.mktemp("notebook"), extra=quiet).wait()
    assert program.process.returncode == 0, program.output
    program.seen = json.loads((program.folder / "seen.json").read_text())
    program.trials = json.loads((program.folder / "own/results.json").read_text())["trials"]
    return program


@pytest.mark.parametrize("whose", ["own", "theirs"])
def test_the_process_is_left_as_it_was_found(program, whose):
    before, after = program.seen[whose]
    assert after == before


def test_a_ray_that_it_started_ends_with_the_call_and_the_callers_other_children_do_not(program):
    assert (program.seen["left running"], program.seen["child lives"]) == (False, True)
    assert "Best on val: 01-ar" in program.seen["printed"]
    assert not any(noise in program.seen["printed"] + program.output for noise in ("pid=", "SearchGenerator"))


def test_a_callback_gets_each_trials_name_settings_and_metrics(program):
    recorded, trial = program.seen["recorded"], program.trials[0]
    assert recorded["configs"]["01-ar"] == trial["settings"]
    results = [result for result in recorded["results"] if "test/f1_mean" in result or "val/f1_mean" in result]
    assert [(result["step"], "test/f1/pos_1" in result) for result in results] == [(4, False), (6, True)]
    assert results[-1]["test/f1/pos_2"] == trial["test"]["by_position"][1]["f1"]
    assert all(isinstance(value, int | float) for result in recorded["results"] for value in result.values())


def test_the_result_grid_has_the_best_trial_its_curve_and_the_error_of_one_that_diverged(program):
    grid, trial = program.seen["grid"], program.trials[0]
    assert (grid["config"], grid["test"]) == (trial["settings"], trial["test"]["f1_mean"])
    history = json.loads((program.folder / "own/trials/01-ar/history.json").read_text())["reports"]
    assert grid["losses"][:3] == pytest.approx([report["train"]["loss"] for report in history])
    assert (program.seen["recorded"]["errors"], program.trials[1]["status"]) == (["02-ar"], "failed")
    assert ["diverged at step" in error for error in grid["errors"]] == [True]
    assert "Traceback" in (program.folder / "own/sweep.log").read_text()


def test_ctrl_c_leaves_the_callers_ray_running_with_its_cpu_free(program):
    assert program.seen["interrupted"].endswith("sweep --resume --out theirs")
    assert program.seen["a task that needs the only CPU"] == "ran"
    assert program.seen["handlers meanwhile"] == program.seen["theirs"][0][0]


def test_the_spy_catches_the_callers_plain_ray_asking_for_metadata_and_not_ours(program):
    assert program.spied == ["described", "asked", "described"]
