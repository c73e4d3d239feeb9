import pytest
import torch
import torch.nn.functional as F

from raybias.modeling.ops import kernels, low_memory
from tests import tiny
from tests.modeling.test_prefix_sharing import probed

BOTH = pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])


def assert_alike(fast, plain, shapes, dtype, share):
    """The plain one runs in fp32, on the same rounded inputs."""

    def results(function, precision):
        torch.manual_seed(0)
        leaves = [torch.randn(shape).to(dtype).to(precision).requires_grad_() for shape in shapes]
        output = function(*(leaf.clone() for leaf in leaves)).float()
        return [output.detach(), *torch.autograd.grad(output, leaves, torch.randn(output.shape))]

    for found, wanted in zip(results(fast, dtype), results(plain, torch.float32), strict=True):
        assert (found - wanted).norm() < share * wanted.norm()


@BOTH
@pytest.mark.parametrize("chunk", [1, 150, 10**6])
def test_the_loss_in_chunks(chunk, dtype, share, monkeypatch):
    monkeypatch.setitem(low_memory.CHUNK, "cpu", chunk)
    labels = torch.tensor([3, 0, 49, 3, 7, 20, 1])
    assert_alike(
        lambda logits: low_memory.CrossEntropy.apply(logits, labels),
        lambda logits: F.cross_entropy(logits, labels, reduction="none"),
        [(7, 50)],
        dtype,
        share,
    )


@BOTH
@pytest.mark.parametrize("shape", [(32,), (1, 9, 32), (2, 9, 3, 32)])
def test_the_norm(shape, dtype, share):
    assert_alike(
        lambda hidden, weight: low_memory.RootMeanSquareNorm.apply(hidden, weight, 0.1),
        lambda hidden, weight: F.rms_norm(hidden, (32,), weight, 0.1),
        [shape, (32,)],
        dtype,
        share,
    )


@BOTH
@pytest.mark.parametrize(("keys", "scale"), [(6, None), (2, 0.2)])
def test_attention(keys, scale, dtype, share):
    assert_alike(
        lambda *three: low_memory.attention(*three, scale, 0.0),
        lambda *three: F.scaled_dot_product_attention(*three, is_causal=True, scale=scale, enable_gqa=True),
        [(3, 6, 9, 8), (3, keys, 9, 8), (3, keys, 9, 4)],
        dtype,
        share,
    )


def test_only_a_norm_that_computes_the_same_is_replaced(llama, tmp_path):
    assert type(probed(llama).lm.model.norm).__name__ == "Lean"

    class ShiftedRMSNorm(type(probed(tiny.model("mistral", tmp_path)).lm.model.norm).__base__):
        def forward(self, hidden):
            return super().forward(hidden) + hidden

    kernels.fuse_norms(norm := ShiftedRMSNorm(8), torch.device("cpu"))
    assert type(norm) is ShiftedRMSNorm
