"""Tells a lost worker, which is worth starting again, from a trial that would only fail again."""

import re

import ray.exceptions

from raybias.errors import InputError, RunError, StorageError, Unreachable, one_line
from raybias.io.storage import describe_os_error, is_full
from raybias.sweep.job import Failure

_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|OutOfMemoryError|^MemoryError", re.IGNORECASE)
# What the surviving workers raise when one of them is gone.
_BROKEN_GROUP = re.compile(r"gloo|nccl|^Dist\w*Error|Connection (closed|reset)", re.IGNORECASE)
_ADVICE = "lower training.micro_batch_size or evaluation.batch_size, or raise resources.workers under ZeRO-3"


def explain(error: Exception) -> Failure:
    """From the error of `Trainer.fit`. One worker's own error outranks the others' reports of losing it."""
    causes = list(getattr(error, "worker_failures", {}).values())
    if not causes:
        inner = getattr(error, "controller_failure", error)
        return Failure("lost", f"Ray Train could not run it: {one_line(inner)}")
    return min(map(_explain_one, causes), key=lambda failure: ["storage", "trial", "lost"].index(failure.kind))


def _explain_one(error: BaseException) -> Failure:
    death = getattr(error, "health_check_failure", None)
    if isinstance(death, ray.exceptions.OutOfMemoryError):
        return Failure("trial", f"out of memory: Ray ended a worker on a full node; {_ADVICE}")
    if death is not None:
        return Failure("lost", "a worker or its node died")
    if isinstance(error, StorageError):
        return Failure("storage", str(error))
    if isinstance(error, OSError) and is_full(error):
        return Failure("storage", describe_os_error(error))
    if isinstance(error, InputError | RunError):
        return Failure("lost" if isinstance(error, Unreachable) else "trial", str(error))
    said = one_line(error)
    if _OUT_OF_MEMORY.search(said):
        return Failure("trial", f"out of memory; {_ADVICE}")
    if _BROKEN_GROUP.search(said):
        return Failure("lost", f"its workers lost each other ({said[:160]})")
    return Failure("lost" if isinstance(error, OSError) else "trial", said)
