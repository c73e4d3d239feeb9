"""Idle threads stop OpenMP's spinning, for as long as other programs take the cores."""

import os
import subprocess
import sys
import threading

import psutil
import pytest
import torch

from raybias.hardware import shared_cores

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_idle_threads_outnumber_the_cores_only_while_cores_are_short(two_threads, monkeypatch):
    values, added, sums = torch.randn(10**6, generator=torch.Generator().manual_seed(0)), [], []

    def cores_at_hand(_):
        values.sum()
        python, every = threading.active_count(), {one.id for one in psutil.Process().threads()}
        for cores in (1.9, 1.0, 1.3, 2.0):
            yield cores
            owners = threading.active_count() - python
            added.append(owners and len({one.id for one in psutil.Process().threads()} - every) - owners)
            sums.append(values.sum().item())

    monkeypatch.setattr(shared_cores, "_cores_at_hand", cores_at_hand)
    with shared_cores.sharing_cores():
        pass
    assert [count + 2 > len(os.sched_getaffinity(0)) for count in added] == [False, True, True, False]
    assert len(set(sums)) == 1


def test_a_core_that_another_program_keeps_busy_is_not_at_hand():
    with subprocess.Popen(
        [sys.executable, "-c", "print(flush=True)\nwhile True: pass"], stdout=subprocess.PIPE
    ) as busy:
        try:
            busy.stdout.readline()
            cores = next(shared_cores._cores_at_hand(threading.Event()))
        finally:
            busy.kill()
    assert 0 <= cores < len(os.sched_getaffinity(0)) - 0.4
