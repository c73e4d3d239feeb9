"""What every worker of a trial does: train, score val as it goes, and score test once at the end."""

import socket
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch

from raybias.corpus.records import Split
from raybias.errors import StorageError
from raybias.results.trials import Report
from raybias.scoring.by_position import score
from raybias.scoring.predictions import write_predictions
from raybias.sweep.failures import outside_training
from raybias.sweep.job import Job
from raybias.tasks.spec import Work
from raybias.training import ranks
from raybias.training.checkpoints import Progress, restore_checkpoint, save_checkpoint
from raybias.training.loop import train


def run_job(
    job: Job, device: torch.device, report: Callable[[Report], None], on_loaded: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Trains from the trial's checkpoint, if any, and returns its outcome. All workers report at the same steps."""
    settings, training, folder = job.settings, job.settings.training, job.folder
    if not job.tokens.is_dir():
        raise StorageError(f"{job.tokens}: node {socket.gethostname()} does not see it; --out must be shared storage")
    with outside_training("loading the model", "set training.zero_stage=3, and raise resources.workers"):
        learner = settings.spec.learner(Work(settings, job.source, job.corpus, job.tokens, job.recipe_files), device)
    on_loaded()
    first = ranks.rank() == 0
    before = learner.unrelated_perplexity() if learner.unrelated_perplexity else None  # the model is still as it came

    progress = saved = reported = restore_checkpoint(learner.engine, folder.checkpoints)
    history = [earlier for earlier in folder.read_history() if earlier["step"] <= progress.step] if first else []
    evaluation_seconds = history[-1]["evaluation_seconds"] if history else 0.0

    def evaluate(split: Split, name: str) -> dict[str, Any]:
        nonlocal evaluation_seconds
        started = time.perf_counter()
        with outside_training("answering questions", "lower evaluation.batch_size"):
            predictions = learner.predict(split)
        if first:
            write_predictions(folder.predictions(name), predictions)
        scores = score(predictions).as_json()
        evaluation_seconds += time.perf_counter() - started
        return scores

    def save() -> Progress:
        if first:
            folder.write_history(history)
        if training.checkpoint_every:
            save_checkpoint(learner.engine, folder.checkpoints, progress)
        return progress

    losses = []
    updates = train(learner.task, learner.engine, training, settings.seed, progress) if learner.trains else ()
    for update in updates:
        progress, step = update.progress, update.progress.step
        losses.append(update.loss)
        last, saving = step == training.steps, _due(step, training.checkpoint_every)
        scoring = _due(step, settings.evaluation.every) and not last
        if scoring or last or saving or _due(step, training.log_every):
            figures = {
                "loss": fmean(losses),
                "grad_norm": update.grad_norm,
                "learning_rate": update.learning_rate,
                "tokens_per_second": (progress.tokens - reported.tokens) / (progress.seconds - reported.seconds),
            }
            val = evaluate("val", f"val-step-{step}") if scoring else None
            clock = {"time": time.time(), "evaluation_seconds": evaluation_seconds}
            history.append({"step": step, "train": figures, "val": val, **clock})
            report(history[-1])
            reported, losses = progress, []
            if settings.search.early_stopping and ranks.gather(first and folder.stop_request.is_file())[0]:
                break
        if saving:
            saved = save()
    if saved != progress:
        save()

    scores: dict[str, Any] = {"val": evaluate("val", "val"), "test": evaluate("test", "test")} if job.scored else {}
    if learner.unrelated_perplexity:
        scores["unrelated_perplexity"] = {"before": before, "after": learner.unrelated_perplexity()}
    if learner.analyse:
        scores["analysis"] = learner.analyse()
    if learner.chat and job.scored:
        scores["chat"] = learner.chat()
    hosts = ranks.gather(socket.gethostname())
    costs = {"tokens": progress.tokens, "seconds": {"train": progress.seconds, "evaluate": evaluation_seconds}}
    outcome = {"steps": progress.step, "hosts": hosts, **costs, **scores}
    if first:
        folder.write_outcome(outcome)
    return outcome


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0
