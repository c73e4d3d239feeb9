"""Recognises that memory ran out, on a GPU or a CPU, and tries again with less."""

import gc
import re
from collections.abc import Callable
from typing import TypeVar

from raybias.errors import RunError, one_line

T = TypeVar("T")
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|OutOfMemory|^MemoryError|ALLOC_FAILED", re.IGNORECASE)


def is_out_of_memory(error: BaseException) -> bool:
    return bool(_OUT_OF_MEMORY.search(one_line(error)))


def halving(answer: Callable[[int], T], at_once: int, note: Callable[[str], None]) -> T:
    """Calls `answer` with this batch size, and with half of it for as long as memory runs out."""
    while True:
        try:
            return answer(at_once)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        gc.collect()  # only here has the error let go of the tensors
        if not (at_once := at_once // 2):
            raise RunError("out of memory, even with one question at once; RAYBIAS_DEVICE=cpu leaves a small GPU alone")
        note(f"out of memory, so it now answers {at_once} question(s) at once")
