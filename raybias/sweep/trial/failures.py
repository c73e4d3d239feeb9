"""Why a job failed, and whether it is worth starting again."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from raybias.errors import InputError, RunError, StorageError, Unreachable, one_line
from raybias.hardware.out_of_memory import is_out_of_memory
from raybias.io.storage import describe_os_error, is_full

# What the surviving workers raise when one of them is gone.
_BROKEN_GROUP = re.compile(r"gloo|nccl|^Dist\w*Error|Connection (closed|reset)", re.IGNORECASE)
MEMORY_ADVICE = "set training.activation_checkpointing or training.lora_rank, or raise resources.workers under ZeRO-3"


@dataclass(frozen=True)
class Failure:
    """A "lost" job starts again from its checkpoint, and one short of "memory" does so with smaller micro-batches.

    A "trial" fails alone, and "storage" stops the sweep.
    """

    kind: Literal["lost", "memory", "trial", "storage"]
    cause: str  # one line, for the user
    details: str = ""  # the whole error, for the sweep's log


def failure_of(error: BaseException) -> Failure:
    """Classifies an error that a worker raised."""
    said, details = one_line(error), "".join(traceback.format_exception(error))
    if isinstance(error, StorageError):
        return Failure("storage", str(error), details)
    if isinstance(error, OSError) and is_full(error):
        return Failure("storage", describe_os_error(error), details)
    if isinstance(error, InputError | RunError):
        return Failure("lost" if isinstance(error, Unreachable) else "trial", str(error), details)
    if is_out_of_memory(error):
        return Failure("memory", f"out of memory; {MEMORY_ADVICE}", details)
    if _BROKEN_GROUP.search(said):
        return Failure("lost", f"its workers lost each other ({said[:160]})", details)
    return Failure("lost" if isinstance(error, OSError) else "trial", said, details)


@contextmanager
def outside_training(doing: str, advice: str) -> Iterator[None]:
    """Running out of memory inside this block fails the trial, since smaller micro-batches would not help."""
    try:
        yield
    except Exception as error:
        if failure_of(error).kind != "memory":
            raise
        raise RunError(f"out of memory while {doing}; {advice}") from error
