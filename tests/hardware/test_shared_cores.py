"""Idle threads stop OpenMP's spinning, for as long as other programs take the cores."""

import os
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest
import torch

from raybias.hardware import shared_cores

pytestmark = pytest.mark.skipif(not 2 <= len(os.sched_getaffinity(0)) <= 32, reason="needs 2 to 32 cores")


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


def test_the_cores_at_hand_are_this_processs_own_and_the_idle_ones_that_it_may_use(monkeypatch):
    def cores(*idle):
        return [SimpleNamespace(idle=seconds, iowait=0) for seconds in idle]

    clock = SimpleNamespace(monotonic=iter([10, 12]).__next__, process_time=iter([5, 7]).__next__)
    monkeypatch.setattr(shared_cores, "time", clock)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(psutil, "cpu_times", Mock(side_effect=[cores(3, 3, 3), cores(3, 4, 5)]))
    assert next(shared_cores._cores_at_hand(SimpleNamespace(wait=lambda _: False))) == 1.5
