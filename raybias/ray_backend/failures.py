"""Tells from Ray Train's error whether a worker was lost, or the trial would only fail again."""

from dataclasses import replace

import ray.exceptions

from raybias.errors import one_line
from raybias.sweep.trial.failures import MEMORY_ADVICE, Failure, failure_of


def explain(error: Exception) -> Failure:
    """Classifies the error of `Trainer.fit`. One worker's own error outranks the others' reports of losing it."""
    causes = map(_explain_one, getattr(error, "worker_failures", {}).values())
    unstarted = Failure("lost", f"Ray Train could not run it: {one_line(getattr(error, 'controller_failure', error))}")
    gravest = min(
        causes, key=lambda failure: ["storage", "trial", "memory", "lost"].index(failure.kind), default=unstarted
    )
    return replace(gravest, details=str(error))


def _explain_one(error: BaseException) -> Failure:
    death = getattr(error, "health_check_failure", None)
    if isinstance(death, ray.exceptions.OutOfMemoryError):
        return Failure("memory", f"out of memory: Ray ended a worker on a full node; {MEMORY_ADVICE}")
    return failure_of(error) if death is None else Failure("lost", "a worker or its node died")
