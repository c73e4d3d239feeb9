"""The driver's logic, with scripted results and faults in place of training."""

import time
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from raybias import InputError, RunError, run_sweep
from raybias.corpus.store import save_corpus
from raybias.reporting.progress import SweepProgress
from raybias.sweep.tracking import open_tracker
from tests.corpus.test_spoiled import ships, with_a_twin
from tests.ray_backend.servers import mlflow_server
from tests.ray_backend.watched import free_port
from tests.sweep.scripted import Scripted, raising, results_in, runs_in, statuses

pytestmark = pytest.mark.usefixtures("undrawn")


def test_the_winner_gets_a_matched_baseline_and_reruns_and_the_progress_counts_them(sweep, monkeypatch, capsys):
    counts, advance = [], SweepProgress.advance

    def counting(progress, name, share):
        advance(progress, name, share)
        counts.extend([progress._bar.tasks[0].description.split(" trials")[0].split(", ")[1]] * (share == 1))

    monkeypatch.setattr(SweepProgress, "advance", counting)
    starts = [{"recipe.shuffle": True, "training.learning_rate": 0.5}]
    settings = {"search.trials": 2, "search.start_with": starts, "search.finalists": 1, "search.reruns": 2}
    sweep(Scripted(right=lambda job: 5 if job.settings.recipe.shuffle else 1), settings)

    results = results_in()
    assert [(t["chosen_by"], t["rerun_of"], t["settings"]["training.learning_rate"]) for t in results["trials"]] == [
        *[("baseline", None, 1e-5), ("preset", None, 0.5), ("match", None, 0.5)],
        *[("rerun", "01-ar", 1e-5)] * 2,
        *[("rerun", "03-ar", 0.5)] * 2,
        *[("rerun", "02-shuffle", 0.5)] * 2,
    ]
    assert (results["best"], results["trials"][1]["baseline"]) == ("02-shuffle", "03-ar")
    assert counts == ["0 of 7", "1 of 7", "2 of 7", *(f"{done} of 9" for done in range(3, 9))]
    assert "03-ar is one more baseline" in capsys.readouterr().out


def test_a_trial_that_falls_behind_is_stopped_and_one_that_diverges_fails_alone(sweep, capsys):
    starts = [{"recipe.shuffle": True}, {"recipe.dar": True}]
    settings = {"search.trials": 3, "search.start_with": starts, "search.early_stopping": True}
    fault = raising(RunError("diverged at step 1"), at=[(3, 1)])
    sweep(Scripted(lambda job: 5 if job.name == "01-ar" else 0, fault), settings | {"evaluation.every": 1})
    learnt, stopped, diverged = results_in()["trials"]
    assert [trial["status"] for trial in (learnt, stopped, diverged)] == ["finished", "stopped", "failed"]
    assert (stopped["steps"], stopped["test"]["n"]) == (1, 7)
    assert "03-dar failed: diverged at step 1" in capsys.readouterr().out
    assert statuses() == {"sweep": "FINISHED", "01-ar": "FINISHED", "02-shuffle": "FINISHED", "03-dar": "FAILED"}


def test_a_trial_restarts_for_as_long_as_it_gains_a_step_between_losses(sweep):
    fault = raising(ConnectionResetError("Connection reset"), at=[(1, 1), (1, 2), (1, 3), (2, 2), (2, 2)])
    settings = {"search.trials": 2, "search.start_with": [{"recipe.dar": True}], "resources.restarts": 1}
    sweep(Scripted(fault=fault), settings)
    moving, stuck = results_in()["trials"]
    assert [(trial["status"], trial["restarts"]) for trial in (moving, stuck)] == [("finished", 3), ("failed", 1)]
    assert stuck["error"].endswith("2 time(s) in a row")


def test_a_sweep_whose_only_trial_runs_out_of_memory_fails_and_resumes_in_the_same_runs(sweep, project, capsys):
    with pytest.raises(RunError, match="no recipe finished"):
        sweep(first := Scripted(fault=raising(MemoryError(), at=[(1, 2)] * 3)))
    assert [job.settings.training.micro_batch_size for job in first.jobs] == [None, 2, 1]
    assert "01-ar failed: out of memory; set training.activation_checkpointing" in capsys.readouterr().out
    assert "Traceback" in (project / "runs/sweep/sweep.log").read_text()
    assert (results_in()["trials"][0]["restarts"], statuses()) == (0, {"sweep": "FAILED", "01-ar": "FAILED"})
    failed = runs_in()[1]["01-ar"]

    run_sweep(out="runs/sweep", resume=True, executor=(second := Scripted()))
    assert [job.settings.training.micro_batch_size for job in second.jobs] == [1]
    finished = runs_in()[1]["01-ar"]
    assert (statuses(), finished.info.run_id) == ({"sweep": "FINISHED", "01-ar": "FINISHED"}, failed.info.run_id)
    assert ("error" in failed.data.tags, "error" in finished.data.tags) == (True, False)


def test_a_search_that_is_interrupted_after_two_trials_goes_on_from_them(sweep):
    with pytest.raises(KeyboardInterrupt, match=r"To continue: .* sweep --resume --out runs/sweep$"):
        sweep(Scripted(fault=raising(KeyboardInterrupt(), at=[(3, 3)])), {"search.trials": 6})
    before = runs_in()[1]
    first, second, third, _ = sorted(before)
    assert [statuses()[name] for name in sorted(before)] == ["FINISHED", "FINISHED", "KILLED", "KILLED"]

    run_sweep(out="runs/sweep", resume=True, executor=(resumed := Scripted()))
    (client, after), finished = runs_in(), results_in()["trials"]
    assert [job.name for job in resumed.jobs] == [trial["name"] for trial in finished[2:]]
    # Optuna draws at random until it knows two scores.
    assert [trial["chosen_by"] for trial in finished][:2] == ["baseline", "random"]
    assert {trial["chosen_by"] for trial in finished[2:]} <= {"tpe", "model"}
    assert list(statuses().values()) == ["FINISHED"] * 7
    assert {name: after[name].info.run_id for name in before} == {name: r.info.run_id for name, r in before.items()}
    assert all(after[name].info.end_time == before[name].info.end_time for name in (first, second))
    assert sorted(p.step for p in client.get_metric_history(after[third].info.run_id, "train/loss")) == [1, 2, 3]

    run_sweep(out="runs/sweep", resume=True, executor=(idle := Scripted()))
    assert (idle.jobs, results_in()["trials"]) == ([], finished)


def test_a_sweep_that_gets_no_workers_stops_and_can_be_resumed(sweep):
    class Crowded(Scripted):
        def run_jobs(self, jobs, concurrent, out):
            jobs.next_job()
            jobs.on_tick()

    with pytest.raises(RunError, match=r"no trial has had workers for 1e-09 minutes.*\nTo continue: "):
        sweep(Crowded(), {"resources.wait_minutes": 1e-9})
    assert statuses() == {"sweep": "FAILED", "01-ar": "KILLED"}


@pytest.mark.slow
def test_training_goes_on_while_mlflows_server_is_down_and_its_password_reaches_no_file(sweep, project, capsys):
    port, trackers = free_port(), []

    def outage(job, step):
        if step == 1:
            server.close()
        while step == 2 and not trackers[0].outage:
            time.sleep(0.1)
        if step == 3:
            server.enter_context(mlflow_server(project / "server", port))

    def noting(*arguments):
        trackers.append(open_tracker(*arguments))
        return trackers[0]

    with ExitStack() as server, patch("raybias.sweep.driver.open_tracker", noting):
        server.enter_context(mlflow_server(project / "server", port))
        sweep(executor := Scripted(fault=outage), {"tracking.uri": f"http://ann:hunter2@127.0.0.1:{port}"})
        client, runs = runs_in(f"http://127.0.0.1:{port}")
        assert {run.info.status for run in runs.values()} == {"FINISHED"}
        assert sorted(p.step for p in client.get_metric_history(runs["01-ar"].info.run_id, "train/loss")) == [1, 2, 3]
        shown = capsys.readouterr().out
        assert ("MLflow does not answer" in shown, "Warning" in shown, "hunter2" in shown) == (True, False, False)

        # This server asks for no password, so a resume that has none goes on using it.
        run_sweep(out="runs/sweep", resume=True, executor=Scripted())
        assert f"MLflow   http://127.0.0.1:{port}" in capsys.readouterr().out
    assert "hunter2" not in repr(executor.jobs)
    assert [path for path in project.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_a_spoiled_corpus_stops_a_new_sweep_and_not_one_that_has_begun(sweep, project):
    save_corpus(with_a_twin(ships()), project / "twins", {})
    with pytest.raises(InputError, match="copy of a held-out document"):
        sweep(Scripted(), {"corpus": "twins"})
    with patch("raybias.sweep.driver.refuse_spoiled"):  # as the first release began it
        sweep(Scripted(), {"corpus": "twins"})
    (project / "runs/sweep/results.json").unlink()
    run_sweep(out="runs/sweep", resume=True, executor=Scripted())
    assert results_in()["best"] == "01-ar"


def test_a_sweep_says_when_it_has_used_up_its_space(sweep, capfd):
    sweep(Scripted(), {"search.trials": 5, "search.space": {"recipe.shuffle": [False, True]}})
    assert "The search space holds nothing beyond these 2 trials." in capfd.readouterr().out
