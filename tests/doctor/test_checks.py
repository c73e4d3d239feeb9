"""The doctor's checks in this process, with things going wrong. `ray_backend/test_ray_up.py` runs it on two nodes."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest
import torch

from raybias.doctor import node
from raybias.doctor.node import check_gpu
from raybias.doctor.training import _package, judge_memory, training_checks
from raybias.hardware.devices import Gpu
from raybias.modeling.memory import GIB, PROCESS
from raybias.modeling.ops import kernels, low_memory


def statuses():
    return {check.name: check.status for check in training_checks(torch.device("cpu"))}


@pytest.mark.usefixtures("one_worker")
def test_what_one_cpu_worker_cannot_check_is_skipped_and_a_wrong_gradient_fails(monkeypatch):
    skipped = dict.fromkeys(["collective", "flash-attn", "liger-kernel", "memory"], "skipped")
    assert statuses() == skipped | {"kernels": "ok", "zero-3": "ok"}
    right = low_memory.CrossEntropy.backward
    monkeypatch.setattr(low_memory.CrossEntropy, "backward", lambda context, grad: right(context, 1.01 * grad))
    assert statuses() == skipped | {"kernels": "failed", "zero-3": "failed"}


def test_an_installed_package_whose_kernel_is_rejected_fails(monkeypatch):
    monkeypatch.setitem(sys.modules, "flash_attn", SimpleNamespace(__spec__=ModuleSpec("flash_attn", None)))
    monkeypatch.setattr(kernels, "REJECTED", {"flash_attn": "ImportError: undefined symbol"})
    check = _package("flash-attn", "flash_attn", served=True)
    assert (check.status, "undefined symbol" in check.detail) == ("failed", True)


def test_memory_above_the_estimate_fails():
    assert [judge_memory(gib * GIB, PROCESS + 2 * GIB).status for gib in (1.9, 2.1)] == ["ok", "failed"]


def test_storage_that_a_node_does_not_see_fails_and_the_check_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(node, "_SECONDS_TO_APPEAR", 0)
    with node.marker_in(tmp_path / "runs/new") as marker:
        assert node.check_storage(marker).status == "ok"
    assert "does not see this folder" in node.check_storage(marker).detail
    assert list(tmp_path.iterdir()) == []


def test_a_gpu_that_another_program_holds_is_not_called_ok(monkeypatch):
    monkeypatch.setattr("raybias.doctor.node.ask_gpu", lambda: Gpu("L4", 2**34, busy=True))
    assert check_gpu(present=True).status == "skipped"
