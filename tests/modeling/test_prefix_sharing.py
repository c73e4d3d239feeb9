"""Each fast path against one sample at a time through transformers' own forward pass."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from raybias.io.hub import find_model
from raybias.modeling.causal import summed_loss
from raybias.modeling.generation.batches import generate
from raybias.modeling.generation.greedy import decodes_exactly
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.loading import load_model
from raybias.modeling.ops import prefix_sharing
from raybias.modeling.piece import Piece
from raybias.tasks.recall.inference.measures import attention_entropy
from raybias.training.settings import Training
from tests import tiny
from tests.tasks.recall.test_inference import greedy
from tests.training.reference import plain_loss

CPU = torch.device("cpu")
SHARING = ["gpt2", "gpt_neox", "llama", "mistral"]


def sequences(seed, count=9):
    """Over three tokens, so that many share a start, and some are equal or the start of another."""
    rng = np.random.default_rng(seed)
    return [rng.integers(10, 13, rng.integers(1, 12)) for _ in range(count)]


def pieces(seed):
    rng = np.random.default_rng(seed)
    sized = [(ids, rng.integers(1, len(ids) + 1)) for ids in sequences(seed)]
    return [Piece(ids, rng.integers(5, 50, size), 1 / size) for ids, size in sized]


def probed(source, dropout=0.0, **training):
    model = load_model(source, None, Training(**training), tiny.dropout(dropout))
    model.probe(CPU)
    return model


def assert_equals_plain(model, source, some, share=1e-4):
    plain = AutoModelForCausalLM.from_pretrained(source.name, attn_implementation="eager", dtype=torch.float32)
    batch = model.lay_out(some)
    loss, expected = summed_loss(model(batch, CPU), batch), sum(plain_loss(plain, [piece]) for piece in some)
    torch.testing.assert_close(loss, expected, rtol=share, atol=0)
    found, wanted = (
        torch.cat([gradient.flatten() for gradient in torch.autograd.grad(value, list(module.parameters()))]).float()
        for value, module in ((loss, model), (expected, plain))
    )
    assert (found - wanted).norm() < share * wanted.norm()
    return batch


@pytest.mark.parametrize("seed", range(20))
def test_a_tree_holds_each_distinct_prefix_once(seed):
    samples = sequences(seed, 30)
    tree = prefix_sharing.tree_of(samples)
    prefixes = {}
    for ids, path in zip(samples, tree.paths, strict=True):
        assert (tree.ids[path].tolist(), tree.positions[path].tolist()) == (ids.tolist(), list(range(len(ids))))
        for end, node in enumerate(path, start=1):
            assert prefixes.setdefault(tuple(ids[:end]), node) == node
    assert sorted(prefixes.values()) == list(range(len(tree.ids)))


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("architecture", SHARING)
def test_shared_prefixes_give_the_plain_loss_and_gradient(architecture, checkpointing, tmp_path):
    source = tiny.model(architecture, tmp_path)
    model = probed(source, activation_checkpointing=checkpointing)
    for seed in range(3):
        batch = assert_equals_plain(model, source, pieces(seed))
        assert batch.input_ids.numel() < batch.tokens


def test_in_bf16_they_differ_only_by_rounding(llama):
    assert assert_equals_plain(probed(llama).bfloat16(), llama, pieces(0), share=0.05).tree


@pytest.mark.parametrize("name", ["EleutherAI/pythia-14m", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_in_bf16_a_pretrained_model_still_shares(name):
    """Its attention scores are far larger than a random model's, and so is their rounding."""
    if "SmolLM2" in name and torch.backends.cpu.get_cpu_capability() != "AVX512":
        pytest.skip("with AVX2 its rounding passes the probe's limit, and it safely trains without sharing")
    model = load_model(find_model(name)).bfloat16()
    model.probe(CPU)
    assert model.lay_out(pieces(0)).tree


def test_the_default_models_gradient_equals_the_plain_one():
    """With its key bias whole, its attention scores are so large that a fused kernel's gradient is off by a fifth."""
    source = find_model("EleutherAI/pythia-14m")
    texts = [f"{name} Smith. {name} Smith speaks French, and dreams in Latin." for name in ("John", "Mary", "Paul")]
    some = [Piece.of(np.array(ids[:1]), np.array(ids[1:])) for ids in source.tokenizer()(texts)["input_ids"]]
    assert assert_equals_plain(probed(source), source, some, share=0.01).tree


def test_without_its_unrotated_key_bias_the_default_model_gives_the_same_logits_and_rounds_far_less():
    from transformers import AutoModelForCausalLM

    source = find_model("EleutherAI/pythia-14m")
    ids = torch.tensor([source.tokenizer()("Mary Smith speaks French, and dreams in Latin. Paul does not.").input_ids])
    whole, mended = source.load(AutoModelForCausalLM, dtype=torch.float64), load_model(source, dtype=torch.float64).lm
    with torch.no_grad():
        wanted = whole(ids).logits
        torch.testing.assert_close(mended(ids).logits, wanted, rtol=0, atol=1e-6)
        before, after = ((lm.float()(ids).logits - wanted).abs().max() for lm in (whole, mended))
    assert after < before / 10


def test_in_bf16_many_samples_all_reach_the_gradient_of_a_shared_token():
    tree = prefix_sharing.tree_of([np.array([0, last]) for last in range(1, 1025)])
    zeros, values = (torch.full((1025, 1, 8), value).bfloat16().requires_grad_() for value in (0, 1))
    prefix_sharing._attend_padded((zeros, zeros, values), prefix_sharing.Layout(tree, CPU), None, 0.0).sum().backward()
    assert float(values.grad[0, 0, 0]) == pytest.approx(1 + 1024 / 2, rel=0.01)


@pytest.mark.parametrize("architecture", ["doge", "llama4_text"])
def test_attention_that_differs_only_later_is_not_replaced(architecture, tmp_path, monkeypatch):
    shape = tiny.ARCHITECTURES["mistral"] | {"head_dim": 8, "intermediate_size_mlp": 32, "num_local_experts": 2}
    monkeypatch.setitem(tiny.ARCHITECTURES, architecture, shape)
    assert not probed(tiny.model(architecture, tmp_path)).lay_out(pieces(0)).tree


def test_a_sample_longer_than_the_models_window_is_not_shared(tmp_path):
    source = tiny.model("mistral", tmp_path, sliding_window=6)
    model = probed(source)
    assert not assert_equals_plain(model, source, pieces(0)).tree
    assert assert_equals_plain(model, source, [piece for piece in pieces(0) if len(piece.inputs) <= 6]).tree
    assert decodes_exactly(model.lm.eval(), 6)
    assert not decodes_exactly(model.lm, 7)


def test_a_model_that_our_attention_gets_wrong_keeps_its_own(llama, monkeypatch):
    monkeypatch.setattr(prefix_sharing, "_attend_padded", lambda three, *_: three[0])
    assert not assert_equals_plain(probed(llama), llama, pieces(0)).tree


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_on_a_tree_drops_the_share_asked_for(dtype):
    # Equal scores, and values that name their token, make the output the attention weights themselves.
    layout = prefix_sharing.Layout(prefix_sharing.tree_of([np.arange(100), np.append(np.arange(50), 7)]), CPU)
    zeros, named = torch.zeros(1, 4, 101, 101, dtype=dtype), torch.eye(101, dtype=dtype).expand(1, 4, 101, 101)
    zeros.requires_grad_()
    torch.manual_seed(0)
    kept, dropped = (
        prefix_sharing._attention(None, zeros, zeros, named, None, layout, dropout=rate)[0] for rate in (0.0, 0.3)
    )
    assert float((dropped[kept > 0] == 0).float().mean()) == pytest.approx(0.3, abs=0.02)
    torch.testing.assert_close(dropped[dropped > 0], kept[dropped > 0] / 0.7)


def test_a_model_with_dropout_uses_it_on_a_tree_and_only_in_training(llama):
    model = probed(llama, 0.5)
    batch = model.lay_out(pieces(0))
    assert batch.tree
    assert not torch.allclose(model(batch, CPU), model(batch, CPU))
    assert_equals_plain(model.eval(), llama, pieces(0))


def test_measuring_attention_leaves_sharing_on(llama):
    model = probed(llama)
    assert attention_entropy(model, pieces(0), CPU)
    assert assert_equals_plain(model, llama, pieces(0)).tree


@pytest.mark.parametrize("architecture", SHARING)
def test_shared_prompts_get_the_answers_that_they_get_alone(architecture, tmp_path):
    lm = probed(tiny.model(architecture, tmp_path)).lm.eval()
    prompts = sequences(0, 20)
    end = greedy(lm, prompts[0], None, 3)[-1]
    expected = [greedy(lm, prompt, end, 7) for prompt in prompts]
    assert len({len(answer) for answer in expected}) > 1
    lm.generate = None  # the slower way must not be what passes
    assert generate(lm, prompts, [end], 7, Evaluation(batch_size=8), seed=0) == expected
