import pytest
import torch
import torch.nn.functional as F

from raybias.hardware import cpu_linear
from tests import tiny
from tests.modeling.test_low_memory_ops import assert_alike
from tests.modeling.test_prefix_sharing import SHARING, assert_equals_plain, pieces, probed

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")


@pytest.mark.parametrize("rows", [(9,), (1, 16), (3, 5, 2)])
@pytest.mark.parametrize("bias", [[], [(7,)]])
def test_the_product_and_its_gradients_keep_the_precision_of_fp32(rows, bias):
    def fast(hidden, weight, bias=None):
        return cpu_linear._Product.apply(hidden[..., ::2], weight, bias)

    def plain(hidden, *weights):
        return F.linear(hidden[..., ::2], *weights)

    assert_alike(fast, plain, [(*rows, 48), (7, 24), *bias], torch.float32, 1e-6)


def test_a_frozen_layer_passes_the_gradient_on():
    layer, hidden = cpu_linear.Linear(4, 3).requires_grad_(False), torch.ones(8, 4, requires_grad=True)
    layer(hidden).sum().backward()
    torch.testing.assert_close(hidden.grad, layer.weight.sum(0).expand(8, 4))


@pytest.mark.parametrize("helps", [False, True])
@pytest.mark.parametrize("architecture", SHARING)
def test_on_any_processor_a_model_has_the_plain_loss_and_gradient(architecture, helps, tmp_path, monkeypatch):
    monkeypatch.setattr(cpu_linear, "helps", lambda: helps)
    source = tiny.model(architecture, tmp_path)
    model = probed(source)
    assert isinstance(model.lm.get_output_embeddings(), cpu_linear.Linear) == helps
    assert_equals_plain(model, source, pieces(0))
