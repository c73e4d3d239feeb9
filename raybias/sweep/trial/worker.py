"""What every worker of a trial does: train, score val as it goes, and score test once at the end."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from statistics import fmean

import torch

from raybias.corpus.records import Split
from raybias.errors import StorageError
from raybias.io.storage import Location
from raybias.results.outcome import Outcome, Perplexity, StepReport
from raybias.results.trials import FORMAT, OUTCOME, predictions_file
from raybias.scoring.by_position import Scores, score
from raybias.scoring.predictions import write_predictions
from raybias.sweep.trial.failures import outside_training
from raybias.sweep.trial.job import Job
from raybias.sweep.trial.saving import SaveClock
from raybias.tasks.spec import Work
from raybias.training import ranks
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import restore_checkpoint, save_checkpoint
from raybias.training.loop import train

_SCORED: tuple[Split, ...] = ("val", "test")


def run_job(
    job: Job, device: torch.device, report: Callable[[StepReport], None], on_loaded: Callable[[], None] = lambda: None
) -> Outcome:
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
    history = ranks.gather(folder.read_history() if first else None)[0]
    history = [earlier for earlier in history if earlier.step <= progress.step]
    evaluation_seconds = history[-1].evaluation_seconds if history else 0.0

    @contextmanager
    def scoring(name: str) -> Iterator[Location]:
        """While the record shows this file as begun, the driver knows that the trial is not training."""
        with folder.files.writing(name) if first else nullcontext(folder.path / name) as path:
            yield path

    def evaluate(split: Split, name: str) -> Scores:
        nonlocal evaluation_seconds
        started = time.perf_counter()
        with scoring(predictions_file(name)) as path:
            predictions = learner.predict(split)
            predictions = learner.explain(predictions, split) if name == split else predictions
            if first:
                write_predictions(path, predictions)
        scores = score(predictions)
        evaluation_seconds += time.perf_counter() - started
        return scores

    def save() -> Progress:
        if first:
            folder.write_history(history)
        if training.checkpoint_every or (settings.export and progress.step == training.steps):
            save_checkpoint(learner.engine, folder.checkpoints, progress)
        save_clock.on_saved()
        return progress

    def is_time_to_save() -> bool:
        """By the first worker's clock, since all must save at the same step."""
        due = bool(training.checkpoint_every) and first and save_clock.is_due()
        return bool(ranks.add_up(torch.tensor(int(due), device=device))) if ranks.world_size() > 1 else due

    def scores_val(step: int) -> bool:
        return _due(step, settings.evaluation.every) and step < training.steps

    def send_last_report() -> bool:
        """With val scores, if they are due. Returns whether the trial is to stop."""
        latest = history[-1]
        if scores_val(latest.step) and not latest.val:
            latest.val = evaluate("val", f"val-step-{latest.step}")
            latest.evaluation_seconds = evaluation_seconds
            if first:
                folder.write_history(history)
        report(latest)
        return settings.search.early_stopping and ranks.gather(first and folder.stop_request.is_file())[0]

    losses, save_clock = [], SaveClock(job)
    stopped = bool(history) and send_last_report()  # a restart may find that without its scores
    trains = learner.trains and not stopped
    for update in train(learner.task, learner.engine, training, settings.seed, progress) if trains else ():
        progress, step = update.progress, update.progress.step
        losses.append(update.loss)
        # Scoring may run out of memory, so a checkpoint comes before it.
        saving = step == training.steps or scores_val(step) or _due(step, training.checkpoint_every)
        saving = saving or is_time_to_save()
        if saving or _due(step, training.log_every):
            figures = {
                "loss": fmean(losses),
                "grad_norm": update.grad_norm,
                "learning_rate": update.learning_rate,
                "tokens_per_second": (progress.tokens - reported.tokens) / (progress.seconds - reported.seconds),
            }
            clock = {"time": time.time(), "evaluation_seconds": evaluation_seconds}
            history.append(StepReport(step=step, train=figures, val=None, **clock))
            reported, losses, saved = progress, [], save() if saving else saved
            if send_last_report():
                break
    if saved != progress:
        save()
    with scoring(OUTCOME) as path:
        scores = {split: evaluate(split, split) for split in _SCORED} if job.scored else {}
        measured = scores | learner.measure(job.scored)
        if learner.unrelated_perplexity:
            measured["unrelated_perplexity"] = Perplexity(before=before, after=learner.unrelated_perplexity())
        seconds = {"train": progress.seconds, "evaluate": evaluation_seconds}
        hosts = ranks.gather(socket.gethostname())
        outcome = Outcome(steps=progress.step, tokens=progress.tokens, seconds=seconds, hosts=hosts, **measured)
        if first:
            outcome.write(path, FORMAT)
    return outcome


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0
