"""The CUDA kernels' packages are replaced by plain ones with the same arguments, right or with a fault."""

import sys
from importlib.machinery import ModuleSpec
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from raybias.modeling.ops import kernels
from tests import tiny
from tests.modeling.test_prefix_sharing import assert_equals_plain, pieces, probed

FAULTS = {
    "none": lambda output: output,
    "value": lambda output: output * 1.5,
    "gradient": lambda output: 2 * output - output.detach(),
    "build": lambda _: torch.ops.missing.kernel(),
}


def varlen(q, k, v, bounds, _, longest, __, dropout_p=0.0, softmax_scale=None, causal=False, deterministic=False):
    assert bounds.dtype == torch.int32
    assert longest == bounds.diff().max()
    options = {"dropout_p": dropout_p, "scale": softmax_scale, "is_causal": causal, "enable_gqa": True}
    samples = [[t[start:end].transpose(0, 1) for t in (q, k, v)] for start, end in pairwise(bounds.tolist())]
    return torch.cat([F.scaled_dot_product_attention(*three, **options).transpose(0, 1) for three in samples])


def norm(hidden, weight, eps, in_place=True):
    return F.rms_norm(hidden, weight.shape, weight, eps)


@pytest.fixture(autouse=True)
def unchecked_kernels(monkeypatch):
    monkeypatch.setattr(kernels, "REJECTED", {})
    checks = (kernels._flash, kernels._fused_norm)
    for check in checks:
        check.cache_clear()
    yield
    for check in checks:
        check.cache_clear()


@pytest.mark.parametrize("fault", FAULTS)
def test_an_installed_kernel_is_used_only_if_it_agrees_with_pytorch(fault, tmp_path, monkeypatch, caplog):
    called = set()

    def watched(function):
        return lambda *arguments, **options: called.add(function) or FAULTS[fault](function(*arguments, **options))

    packages = {
        "flash_attn": {"flash_attn_varlen_func": watched(varlen)},
        "liger_kernel": {},
        kernels._LIGER: {"liger_cross_entropy": watched(F.cross_entropy), "liger_rms_norm": watched(norm)},
    }
    for name, functions in packages.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__spec__=ModuleSpec(name, None), **functions))
    monkeypatch.setattr(kernels, "DEVICES", ("cpu",))

    source = tiny.model("mistral", tmp_path)
    model = probed(source).bfloat16()
    assert_equals_plain(model, source, pieces(0), share=0.05)
    called.clear()
    assert_equals_plain(model, source, pieces(1), share=0.05)
    assert called == ({varlen, norm} if fault == "none" else set())  # Liger's loss would copy the logits
    assert ("its kernel is not used" in caplog.text) == (fault != "none")
