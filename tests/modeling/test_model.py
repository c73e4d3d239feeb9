import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from raybias.errors import InputError
from raybias.modeling.causal import CausalModel
from raybias.modeling.loading import load_model
from raybias.modeling.ops import attention_dropout
from raybias.modeling.piece import Piece
from raybias.recipes.settings import Recipe
from raybias.training.settings import Training
from tests import tiny
from tests.training.reference import plain_loss

FAMILIES = ["gpt2", "gpt_neox", "llama", "mistral"]
CPU = torch.device("cpu")
PLAIN = Training(batch_size=8, zero_stage=None)
IDS = torch.arange(10, 22)[None]


def logits(model, ids=IDS, positions=None):
    positions = torch.arange(ids.shape[1])[None] if positions is None else positions
    return model.lm(input_ids=ids, position_ids=positions, use_cache=False).logits[0].detach()


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("architecture", FAMILIES)
def test_a_packed_sample_does_not_see_the_one_before_it(architecture, attention, tmp_path):
    tiny.model(architecture, tmp_path)
    model = CausalModel(AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation=attention))
    model.probe(CPU)
    assert model.eval().packs
    positions = torch.tensor([[*range(5), *range(7)]])
    changed = torch.cat([IDS[:, :5] + 50, IDS[:, 5:]], dim=1)
    behind, behind_changed = (logits(model, ids, positions)[5:] for ids in (IDS, changed))
    assert torch.equal(behind, behind_changed)
    torch.testing.assert_close(behind, logits(model, IDS[:, 5:]))
    assert not torch.allclose(logits(model)[5:], logits(model, changed)[5:])  # unpacked, it would have seen it


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_the_packed_loss_and_gradient_equal_those_of_plain_samples(architecture, tokens, tmp_path):
    task = tiny.task(tiny.model(architecture, tmp_path), tokens, Recipe(), PLAIN)
    loss = task.loss(task.model, task.batch(0, range(8)))
    plain = AutoModelForCausalLM.from_pretrained(tmp_path)
    samples = tiny.samples(tokens, Recipe(), PLAIN, seed=0)
    expected = sum(plain_loss(plain, samples.at(0, slot)) for slot in range(8))
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(
        torch.autograd.grad(loss, list(task.model.parameters())),
        torch.autograd.grad(expected, list(plain.parameters())),
        rtol=1e-3,
        atol=1e-4,
    )


def test_activation_checkpointing_keeps_fewer_activations(llama):
    def kept(checkpointing):
        model, sizes = load_model(llama, None, Training(activation_checkpointing=checkpointing)), []
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.numel()), lambda _: None):
            model(model.lay_out([Piece(IDS[0].numpy(), np.array([3]), 1.0)]), CPU)
        return sum(sizes)

    assert kept(True) < kept(False) / 2


@pytest.mark.parametrize("more", [{}, {"lora_rank": 2}, {"activation_checkpointing": True}])
def test_frozen_layers_and_the_embeddings_get_no_gradient_and_the_rest_do(llama, more):
    model = load_model(llama, np.arange(50), Training(frozen_layers=0.5, **more))
    model(model.lay_out([Piece(IDS[0].numpy(), np.array([3]), 1.0)]), CPU).sum().backward()
    trained = {".".join(name.split(".")[:3]) for name, weight in model.lm.named_parameters() if weight.grad is not None}
    assert trained - {"model.norm.weight"} == {"model.layers.1"}


def test_logits_are_computed_only_at_labels(llama, tokens):
    task = tiny.task(llama, tokens, Recipe(), PLAIN)
    shapes = []
    task.model.lm.lm_head.register_forward_hook(lambda _, __, output: shapes.append(output.shape[:-1].numel()))
    batch = task.batch(0, range(8))
    task.loss(task.model, batch)
    assert shapes == [len(batch.packed.labels)]
    assert len(batch.packed.labels) < batch.packed.tokens


@pytest.mark.parametrize("architecture", FAMILIES)
def test_attention_dropout_acts_in_training_and_not_in_evaluation(architecture, tmp_path):
    # The model brings a dropout of its own, which plain AR must switch off.
    source = tiny.model(architecture, tmp_path, attn_pdrop=0.1, attention_dropout=0.1)
    plain, dropping = (load_model(source, hooks=tiny.dropout(rate)) for rate in (0.0, 0.5))
    dropping.probe(CPU)
    assert torch.equal(logits(plain), logits(plain))
    assert not torch.allclose(logits(dropping), logits(dropping))
    torch.testing.assert_close(logits(dropping.eval()), logits(plain.eval()))

    dropping.lm.set_attn_implementation("eager")
    weights = dropping.lm.train()(torch.arange(100)[None], output_attentions=True).attentions[0]
    visible = weights[..., torch.ones(100, 100).tril().bool()]
    assert float((visible == 0).float().mean()) == pytest.approx(0.5, abs=0.03)


def test_dropout_that_a_model_cannot_honour_is_an_error(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="has no attention dropout"):
        load_model(tiny.model("mamba", tmp_path / "mamba"), hooks=tiny.dropout(0.3))
    # As if GPT-2 were given its rate under a key that it holds but that attention never reads.
    monkeypatch.setattr(attention_dropout, "_KEYS", ("resid_pdrop",))
    with pytest.raises(InputError, match="ignores its attention dropout"):
        load_model(tiny.model("gpt2", tmp_path / "gpt2"), hooks=tiny.dropout(0.3)).probe(CPU)


@pytest.mark.parametrize(("architecture", "tied"), [("gpt2", True), ("llama", False)])
def test_a_cut_vocabulary_keeps_the_logits_of_its_tokens(architecture, tied, tmp_path):
    source, kept = tiny.model(architecture, tmp_path), np.arange(0, 300, 7)
    full, cut = load_model(source), load_model(source, kept)
    torch.testing.assert_close(logits(cut), logits(full, IDS * 7)[:, kept])
    assert (cut.lm.get_output_embeddings().weight is cut.lm.get_input_embeddings().weight) == tied
