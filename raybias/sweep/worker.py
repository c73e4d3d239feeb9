"""What every worker of a trial does: train, score val as it goes, and score test once at the end."""

import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch

from raybias.corpus.records import Split
from raybias.corpus.store import load_corpus
from raybias.recall.answering import predict
from raybias.recall.task import RecallTask
from raybias.recall.tokens import Tokens
from raybias.scoring.by_position import Scores, score
from raybias.scoring.predictions import write_predictions
from raybias.sweep.job import Job
from raybias.training import ranks
from raybias.training.checkpoints import restore_checkpoint, save_checkpoint
from raybias.training.engines import build_engine
from raybias.training.loop import train


def run_job(job: Job, device: torch.device, report: Callable[[dict[str, Any]], None]) -> None:
    """Continues from the trial's checkpoint if it has one. Every worker reports at the same steps."""
    settings, training, folder = job.settings, job.settings.training, job.folder
    corpus, tokens, tokenizer = load_corpus(job.corpus), Tokens.load(job.tokens), job.source.tokenizer()
    task = RecallTask(job.source, tokens, settings.recipe, training.batch_size, settings.seed)
    engine = build_engine(task.model, training, device)
    evaluation_seconds = 0.0

    def evaluate(split: Split, name: str) -> Scores:
        nonlocal evaluation_seconds
        started = time.perf_counter()
        predictions = predict(task.model.lm, tokenizer, corpus, tokens, split, settings.evaluation, settings.seed)
        if ranks.rank() == 0:
            write_predictions(folder.predictions(name), predictions)
        scores = score(predictions)
        evaluation_seconds += time.perf_counter() - started
        return scores

    progress = saved = reported = restore_checkpoint(engine, folder.checkpoints)
    losses = []
    for update in train(task, engine, training, settings.seed, progress):
        progress, step = update.progress, update.progress.step
        losses.append(update.loss)
        last = step == training.steps
        scoring = _due(step, settings.evaluation.every) and not last
        if scoring or last or _due(step, training.log_every):
            speed = (progress.tokens - reported.tokens) / (progress.seconds - reported.seconds)
            figures = {
                "loss": fmean(losses),
                "grad_norm": update.grad_norm,
                "learning_rate": update.learning_rate,
            }
            val = evaluate("val", f"val-step-{step}") if scoring else None
            report({"step": step, "train": figures | {"tokens_per_second": speed}, "val": val})
            reported, losses = progress, []
            if any(ranks.gather(folder.stop_request.exists())):
                break
        if _due(step, training.checkpoint_every):
            save_checkpoint(engine, folder.checkpoints, saved := progress)
    if training.checkpoint_every and saved != progress:
        save_checkpoint(engine, folder.checkpoints, progress)

    scores = {"val": evaluate("val", "val"), "test": evaluate("test", "test")}
    if ranks.rank() == 0:
        seconds = {"train": progress.seconds, "evaluate": evaluation_seconds}
        folder.write_outcome({"steps": progress.step, "tokens": progress.tokens, "seconds": seconds, **scores})


def _due(step: int, every: int) -> bool:
    return every > 0 and step % every == 0
