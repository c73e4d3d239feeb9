"""Stands in for training, so that the driver's logic is tested quickly."""

import json
import time
from pathlib import Path

from mlflow import MlflowClient

from raybias import InProcessExecutor
from raybias.corpus.store import load_corpus
from raybias.results.outcome import Outcome, StepReport
from raybias.results.trials import OUTCOME, predictions_file
from raybias.scoring.by_position import score
from raybias.scoring.predictions import Prediction, write_predictions


class Scripted(InProcessExecutor):
    """Answers `right(job)` questions of each split rightly, and calls `fault(job, step)` before every step.

    Every step is reported, scored and, as if by a checkpoint, kept.
    """

    def __init__(self, right=lambda job: 1, fault=lambda job, step: None):
        super().__init__(self._pretend)
        self._right, self._fault, self.jobs = right, fault, []

    def _pretend(self, job, report):
        self.jobs.append(job)
        corpus, folder, history = load_corpus(job.corpus), job.folder, job.folder.read_history()
        answers = {split: self._answers(job, corpus.questions_in(split)) for split in ("val", "test")}
        scores = {split: score(predictions).as_json() for split, predictions in answers.items()}
        for step in range(len(history) + 1, job.settings.training.steps + 1):
            self._fault(job, step)
            history.append(StepReport(step=step, train={"loss": 1 / step}, val=scores["val"], time=time.time()))
            folder.write_history(history)
            report(history[-1])
            if folder.stop_request.is_file():
                break
        for split, predictions in answers.items():
            with folder.files.writing(predictions_file(split)) as path:
                write_predictions(path, predictions)
        costs = {"tokens": 100, "seconds": {"train": 0.0, "evaluate": 0.0}}
        with folder.files.writing(OUTCOME) as path:
            Outcome(steps=len(history), hosts=["here"], **costs, **scores).write(path, 1)

    def _answers(self, job, questions):
        right = self._right(job)
        return [
            Prediction(
                *(q.id, q.document_id, q.text, list(q.answers), q.position, q.position and str(q.position), q.position),
                prediction=q.answers[0] if number < right else "wrong",
            )
            for number, q in enumerate(questions)
        ]


def raising(error, at):
    """A fault that strikes once for each `(trial's number, step)` in the list `at`."""
    left = list(at)

    def fault(job, step):
        if (moment := (int(job.name[:2]), step)) in left:
            left.remove(moment)
            raise error

    return fault


def results_in(out="runs/sweep"):
    return json.loads(Path(out, "results.json").read_text())


def runs_in(uri=None):
    """The store's client, and every run by the name of its trial or sweep."""
    client = MlflowClient(uri or f"sqlite:///{Path.cwd()}/runs/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("raybias").experiment_id])
    by_name = {run.data.tags.get("trial", run.info.run_name): run for run in runs}
    assert len(by_name) == len(runs)
    return client, by_name


def statuses():
    return {name: run.info.status for name, run in runs_in()[1].items()}
