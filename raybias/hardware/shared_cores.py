"""Keeps PyTorch quick while other programs take some of its cores.

Its threads spin while they wait for one another. That is fastest on free cores, but on a shared one a spinning thread
keeps out the thread that it waits for. GNU OpenMP stops spinning when a process has more of its threads than cores, so
we add idle ones for as long as cores are short. The work is split as before, so no result changes.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil

_SECONDS = 1.0  # between two looks at the cores
_MISSING = 0.4  # of a core; Ray's own processes take less
_MOST_CORES = 32  # each trial adds about twice as many threads, which on a server would come to thousands
_SPLIT = 2**17  # PyTorch starts its threads for a tensor of this size


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Acts only on Linux, and once something else has imported PyTorch."""
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(done,), name="shared cores", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(done: threading.Event) -> None:
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) > _MOST_CORES:
        return
    with ExitStack() as idle_threads:
        was_short = False
        for cores in _cores_at_hand(done):
            threads = _threads()
            short = threads > 1 and cores < threads - _MISSING
            if short and not was_short:
                for _ in range((len(os.sched_getaffinity(0)) - 1) // (threads - 1)):
                    idle_threads.enter_context(_idle_team())
            elif not short:
                idle_threads.close()
            was_short = short


def _threads() -> int:
    loaded = getattr(sys.modules.get("torch"), "nn", None)  # another thread may be importing it
    return sys.modules["torch"].get_num_threads() if loaded else 1


def _cores_at_hand(done: threading.Event) -> Iterator[float]:
    """For each second, the cores that this process used, and those that nothing used."""

    def clocks() -> tuple[float, float]:
        cores, allowed = psutil.cpu_times(percpu=True), os.sched_getaffinity(0)
        idle = sum(core.idle + core.iowait for n, core in enumerate(cores) if n in allowed)
        return time.monotonic(), time.process_time() + idle

    before = clocks()
    while not done.wait(_SECONDS):
        now = clocks()
        yield (now[1] - before[1]) / (now[0] - before[0])
        before = now


@contextmanager
def _idle_team() -> Iterator[None]:
    """OpenMP keeps the threads that a thread has started, until that one ends."""
    with ThreadPoolExecutor(1) as owner:
        owner.submit(sys.modules["torch"].ones, _SPLIT).result()
        yield
