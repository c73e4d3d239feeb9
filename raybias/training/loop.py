"""The training loop."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from raybias.errors import RunError
from raybias.training import ranks
from raybias.training.checkpoint_files import Progress
from raybias.training.engines import Engine
from raybias.training.settings import Training
from raybias.training.task import Task


@dataclass(frozen=True)
class Update:
    progress: Progress
    loss: float
    grad_norm: float
    learning_rate: float


def train(task: Task[Any], engine: Engine, settings: Training, seed: int, progress: Progress) -> Iterator[Update]:
    """Trains on from `progress`, yielding after each update. Every worker sees the same losses and counts."""
    rank, workers = ranks.rank(), ranks.world_size()
    parts = settings.micro_batches(workers) * workers
    for step in range(progress.step, settings.steps):
        started = time.perf_counter()
        if not engine.model.training:
            engine.model.train()
        totals = torch.zeros(2, dtype=torch.float64, device=engine.device)  # loss, tokens
        for part in range(rank, parts, workers):
            torch.manual_seed(int(np.random.SeedSequence([seed, step, part]).generate_state(1)[0]))
            batch = task.batch(step, range(part, settings.batch_size, parts))
            # Dividing by the global count makes the gradient independent of how the batch is cut.
            loss = task.loss(engine.model, batch) / settings.batch_size
            engine.backward(loss)
            totals[0] += loss.detach()
            totals[1] += task.tokens(batch)
        learning_rate = settings.learning_rate_at(step)
        grad_norm = engine.step(learning_rate)
        mean_loss, tokens = ranks.add_up(totals).tolist()
        if not (math.isfinite(mean_loss) and math.isfinite(grad_norm)):
            raise RunError(f"diverged at step {step + 1}: loss {mean_loss:.3g}, gradient norm {grad_norm:.3g}")
        seconds = time.perf_counter() - started
        progress = Progress(step + 1, progress.tokens + int(tokens), progress.seconds + seconds)
        yield Update(progress, mean_loss, grad_norm, learning_rate)
