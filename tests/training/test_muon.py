import pytest
import torch

from raybias.errors import InputError
from raybias.modeling.loading import load_model
from raybias.training.muon import orthogonalized
from raybias.training.optimizer import build_optimizer, set_learning_rate
from raybias.training.settings import Training


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
def test_an_update_keeps_the_singular_vectors_and_has_singular_values_near_one(shape, scale):
    matrices = scale * torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalized(matrices) @ right.mT
    values = inner.diagonal(dim1=1, dim2=2)
    assert 0.65 < values.min() <= values.max() < 1.25
    torch.testing.assert_close(inner, values.diag_embed(), rtol=0, atol=1e-3)


@pytest.mark.parametrize("decades", [0, 3, 8])
def test_an_update_in_bf16_is_near_the_exact_one_however_its_singular_values_spread(decades):
    draw = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(128, 128, generator=draw))[0]
    matrices = torch.randn(2, 512, 128, generator=draw) * torch.logspace(0, -decades, 128) @ turn
    exact, rounded = orthogonalized(matrices), orthogonalized(matrices.bfloat16()).float()
    assert (rounded - exact).norm() < 0.15 * exact.norm()
    assert torch.linalg.svdvals(rounded).max() < 1.4


def test_a_gradient_of_zeros_moves_nothing():
    assert not orthogonalized(torch.zeros(1, 4, 8)).any()


@pytest.mark.parametrize(("given", "of_embeddings"), [({}, 0.04), ({"embedding_rate_multiple": 0.5}, 0.005)])
def test_each_kind_of_weight_moves_at_its_own_rate(llama, given, of_embeddings):
    model = load_model(llama)
    before = {name: weight.detach().clone() for name, weight in model.lm.named_parameters()}
    optimizer, draw = build_optimizer(model, Training(optimizer="muon", **given)), torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.grad = torch.randn(weight.shape, generator=draw)
    set_learning_rate(optimizer, 0.01)
    optimizer.step()
    for name, weight in model.lm.named_parameters():
        wanted = of_embeddings if "embed" in name or "lm_head" in name else 0.002 if weight.ndim == 2 else 0.01
        assert (weight - before[name]).square().mean().sqrt().item() == pytest.approx(wanted, rel=0.25), name


def test_muon_is_refused_where_zero_divides_the_matrices():
    with pytest.raises(InputError, match=r"needs whole matrices.*training\.optimizer=adamw"):
        Training(optimizer="muon", zero_stage=3).check(workers=1)
