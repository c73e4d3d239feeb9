"""A GPU that is present, with the errors that PyTorch raises when it cannot use it."""

import os
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from raybias import InProcessExecutor
from raybias.hardware.devices import Gpu, best_device, helper_models_on, try_gpu, use_gpu
from raybias.ray_backend.capacity import of_this_machine

OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")
OLD_GPU = RuntimeError("CUDA error: no kernel image is available for execution on the device")


@pytest.fixture
def two_gpus(monkeypatch):
    cards = [SimpleNamespace(name="NVIDIA A40", total_memory=48), SimpleNamespace(name="RTX 4090", total_memory=24)]
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", Mock())
    answers = {"init": Mock(), "device_count": lambda: 2, "is_bf16_supported": lambda **_: True}
    for name, answer in (answers | {"get_device_properties": cards.__getitem__}).items():
        monkeypatch.setattr(torch.cuda, name, answer)


@pytest.mark.usefixtures("two_gpus")
@pytest.mark.parametrize("error", [None, torch.OutOfMemoryError("CUDA error: out of memory")])
def test_a_gpu_of_any_type_tells_its_memory_even_while_it_is_full(error):
    torch.ones.side_effect = error
    assert try_gpu() == Gpu("RTX 4090", 24, busy=error is not None)


@pytest.mark.usefixtures("two_gpus")
def test_an_old_driver_or_gpu_is_named_with_its_cure():
    torch.ones.side_effect = OLD_GPU
    assert "has no code for this GPU; if the GPU is old, install a build for an older CUDA" in try_gpu().fault
    torch.cuda.init.side_effect = OLD_DRIVER
    assert "needs an NVIDIA driver of 580 or later; upgrade the driver, or install" in try_gpu().fault


@pytest.mark.usefixtures("two_gpus")
def test_no_model_goes_to_a_gpu_that_is_visible_but_unusable_or_that_the_user_has_ruled_out(monkeypatch):
    monkeypatch.delenv("RAYBIAS_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (best_device(), InProcessExecutor().capacity().nodes[0].gpu_memory) == ("cuda", 24)
    with helper_models_on("cpu"):
        assert best_device() == "cpu"
    torch.ones.side_effect = OLD_GPU
    assert (best_device(), InProcessExecutor().capacity().has_gpus) == ("cpu", False)


@pytest.mark.usefixtures("two_gpus")
def test_apples_gpu_is_not_taken_for_cuda(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert "Apple" in try_gpu().fault


@pytest.mark.skipif(bool(torch.version.cuda), reason="this torch is built for CUDA")
def test_a_machine_whose_torch_cannot_use_its_gpu_offers_none(monkeypatch):
    monkeypatch.setattr("raybias.ray_backend.private.gpus_here", lambda: (1, "L40"))
    capacity = of_this_machine()
    assert (capacity.has_gpus, bool(capacity.gpu_fault)) == (False, True)


def test_a_worker_keeps_to_its_share_of_its_own_gpu_and_leaves_cudnns_attention_off(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    for name in ("set_device", "set_per_process_memory_fraction"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION]):
        use_gpu(device := torch.device("cuda", 3), 0.5)
        assert (torch.backends.cuda.cudnn_sdp_enabled(), torch.backends.cuda.flash_sdp_enabled()) == (False, True)
    torch.cuda.set_per_process_memory_fraction.assert_called_once_with(0.5, device)
    assert os.environ["LOCAL_RANK"] == "3"
