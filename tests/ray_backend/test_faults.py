"""Whole sweeps of a tiny model on this machine, with things going wrong."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest

from raybias.corpus.importing import Importer
from raybias.corpus.people import generate
from raybias.corpus.store import load_corpus
from raybias.corpus.synthlang import SynthLang
from raybias.training.checkpoints import newest_checkpoint
from raybias.training.engines import saved_weights
from tests.commands import HANDBOOK, TUNE_DAR, require
from tests.ray_backend.watched import Watched

pytestmark = pytest.mark.slow


@pytest.fixture
def start(llama, synthetic_folder, tmp_path):
    (tmp_path / "tiny.yaml").write_text(
        f"model: {llama.name}\ncorpus: {synthetic_folder}\nresources.device: cpu\n"
        "training: {steps: 4, batch_size: 4, learning_rate: 1e-3, decay: none, log_every: 100, zero_stage: null}\n"
    )
    return partial(Watched, TUNE_DAR, "--preset", "tiny.yaml", folder=tmp_path)


def trials_of(sweep):
    return {t["name"]: t for t in json.loads((sweep.folder / "runs/tiny/results.json").read_text())["trials"]}


def statuses_of(sweep):
    return {name: run.info.status for name, run in sweep.mlflow()[1].items()}


def test_with_room_for_one_trial_the_next_starts_after_an_early_stop_and_diverges_alone(start):
    # With two languages, any model that learns the form of an answer scores about 50.
    corpus = ["corpus=null", "synthlang.people=60", "synthlang.languages=2", "synthlang.facts=1"]
    training = ["training.steps=400", "training.learning_rate=0.01", "evaluation.every=100"]
    starts = "search.start_with=[{training.learning_rate: 1e-12}, {training.learning_rate: 1e30}]"
    search = [starts, "search.trials=3", "search.early_stopping=true"]
    sweep = start(*corpus, *training, *search, f"resources.cpus_per_worker={os.cpu_count()}").wait()
    assert sweep.process.returncode == 0, sweep.output
    assert "3 trials, 1 at a time" in sweep.output
    learnt, stopped, diverged = trials_of(sweep).values()
    assert [trial["status"] for trial in (learnt, stopped, diverged)] == ["finished", "stopped", "failed"]
    assert "03-ar failed: diverged at step" in sweep.output
    assert stopped["steps"] < 400
    assert stopped["test"]["n"] == 6
    assert statuses_of(sweep) == {"tiny": "FINISHED", "01-ar": "FINISHED", "02-ar": "FINISHED", "03-ar": "FAILED"}
    assert sweep.survivors == []


def test_a_sweep_whose_only_trial_runs_out_of_memory_exits_with_1_and_resumes_in_the_same_runs(start):
    # The last report and the failure then wait for the driver together.
    first = start("search.trials=1", extra={"SPY_EXHAUST_MEMORY": "1", "SPY_SLOW_DRIVER": "1"}).wait()
    assert first.process.returncode == 1
    assert "01-ar failed: out of memory; lower training.micro_batch_size" in first.output
    assert "error: no recipe finished" in first.output
    assert trials_of(first)["01-ar"]["restarts"] == 0
    assert statuses_of(first) == {"tiny": "FAILED", "01-ar": "FAILED"}
    failed = first.mlflow()[1]["01-ar"]

    second = start("search.trials=1", "--resume").wait()
    assert second.process.returncode == 0, second.output
    assert statuses_of(second) == {"tiny": "FINISHED", "01-ar": "FINISHED"}
    finished = second.mlflow()[1]["01-ar"]
    assert finished.info.run_id == failed.info.run_id
    assert ("error" in failed.data.tags, "error" in finished.data.tags) == (True, False)


@pytest.fixture
def small_disk(tmp_path):
    require("mount", root=True)
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_sweep_and_leaves_the_last_checkpoint_whole(start, small_disk):
    sweep = start("search.trials=1", "training.steps=99999", "training.checkpoint_every=100", "--out", "disk/tiny")
    checkpoints = small_disk / "tiny/trials/01-ar/checkpoints"
    sweep.wait(until=lambda: newest_checkpoint(checkpoints))
    size = sum(path.stat().st_size for path in newest_checkpoint(checkpoints).rglob("*"))

    def leave_room_for_half_a_checkpoint():
        with suppress(OSError), (small_disk / "filler").open("ab") as filler:
            filler.write(bytes(max(0, psutil.disk_usage(str(small_disk)).free - size // 2)))

    sweep.wait(until=leave_room_for_half_a_checkpoint, timeout=120)
    assert (sweep.process.returncode, sweep.survivors) == (1, [])
    error, hint = sweep.output.splitlines()[-2:]
    assert error.startswith("error: ")
    assert "the disk is full" in error
    assert hint.endswith("--resume --out disk/tiny")
    assert "Traceback" not in sweep.output
    assert list(checkpoints.iterdir()) == [newest_checkpoint(checkpoints)]
    assert "lm.lm_head.weight" in saved_weights(newest_checkpoint(checkpoints), None)
    assert "RUNNING" not in statuses_of(sweep).values()


def test_a_search_of_six_that_is_interrupted_after_two_goes_on_from_them(start, tmp_path):
    starts = "search.start_with=[{recipe.shuffle: true}, {training.steps: 1500}]"
    arguments = ["search.trials=6", starts, "training.checkpoint_every=100", "resources.concurrent_trials=2"]
    trials = tmp_path / "runs/tiny/trials"

    def third_is_under_way():
        return max((int(path.name[5:]) for path in trials.glob("03-ar/checkpoints/step-*")), default=0) >= 300

    first = start(*arguments).wait(until=third_is_under_way)
    os.killpg(first.process.pid, signal.SIGINT)
    first.wait(timeout=30)
    assert (first.process.returncode, first.survivors) == (1, [])
    assert "--resume --out runs/tiny" in first.output
    before, statuses = first.mlflow()[1], statuses_of(first)
    assert [statuses[name] for name in ("01-ar", "02-shuffle", "03-ar")] == ["FINISHED", "FINISHED", "KILLED"]
    assert "RUNNING" not in statuses.values()

    impatient = start(*arguments, "--resume", "resources.wait_minutes=0.001").wait()
    assert (impatient.process.returncode, impatient.survivors) == (1, [])
    assert "no trial has had workers for 0.001 minutes" in impatient.output.splitlines()[-2]

    terminated = start(*arguments, "--resume")
    terminated.wait(until=lambda: "at a time" in terminated.output).process.terminate()
    assert (terminated.wait(timeout=30).process.returncode, terminated.survivors) == (1, [])

    second = start(*arguments, "--resume").wait()
    assert second.process.returncode == 0, second.output
    client, after = second.mlflow()
    assert list(statuses_of(second).values()) == ["FINISHED"] * 7
    assert {name: after[name].info.run_id for name in before} == {name: r.info.run_id for name, r in before.items()}
    for name in ("01-ar", "02-shuffle"):
        assert after[name].info.end_time == before[name].info.end_time
    steps = [point.step for point in client.get_metric_history(after["03-ar"].info.run_id, "train/loss")]
    assert sorted(steps) == list(range(100, 1501, 100))
    finished = trials_of(second)
    # Optuna draws at random until it knows two scores.
    assert [trial["chosen_by"] for trial in finished.values()][4:] == ["tpe", "tpe"]

    third = start(*arguments, "--resume").wait()
    assert (third.process.returncode, trials_of(third)) == (0, finished), third.output


def test_ray_data_builds_the_corpora_that_one_process_builds_and_a_second_local_ray_works(tmp_path):
    program = f"""
from pathlib import Path
from raybias.cli import main
from raybias.corpus import importing
from raybias.corpus.people import save_people
from raybias.corpus.synthlang import SynthLang
from raybias.ray_backend.data import spread
save_people(SynthLang(people=50, seed=4), Path("people"), spread(2), facts_per_part=35)
importing._CHARACTERS_PER_CHUNK = 100
main(["corpus", "import", "--docs", "{HANDBOOK}", "--workers", "2", "--out", "handbook"])
"""
    done = Watched([sys.executable, "-c", program], folder=tmp_path).wait()
    assert (done.process.returncode, done.survivors) == (0, []), done.output
    assert len(list(tmp_path.glob("people/documents/*.parquet"))) == 8
    assert load_corpus(tmp_path / "people") == generate(SynthLang(people=50, seed=4))
    assert load_corpus(tmp_path / "handbook") == Importer().run([HANDBOOK])
