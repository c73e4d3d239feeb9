"""Sampling as a tree, and the loss of soft labels, each against the plain way."""

import numpy as np
import pytest
import torch

from raybias.modeling.generation.sampling import sample
from raybias.modeling.loading import load_for_answering
from raybias.modeling.ops import kernels
from raybias.modeling.ops.distillation import with_divergences
from raybias.modeling.piece import Piece


@pytest.mark.parametrize("seed", range(3))
def test_every_drawn_token_is_among_the_likeliest_after_its_own_prefix(llama, seed):
    lm, rng = load_for_answering(llama).eval(), np.random.default_rng(seed)
    prompts = [np.append([5, 6], rng.integers(5, 50, length)) for length in (1, 4, 4)]
    options = {"draws": 30, "ends": range(0, lm.config.vocab_size, 3), "limit": 6, "temperature": 1, "top_k": 3}
    drawn = sample(lm, prompts, [1, 2, 3], **options)
    assert max(len(tokens) for own in drawn for tokens in own) > 2
    for prompt, own in zip(prompts, drawn, strict=True):
        assert len(set(map(tuple, own))) == len(own)
        for tokens in own:
            likeliest = lm(torch.tensor([[*prompt, *tokens[:-1]]])).logits[0, -len(tokens) :].topk(3).indices
            assert all(token in three for token, three in zip(tokens, likeliest.tolist(), strict=True))
            assert [token % 3 == 0 for token in tokens] == [False] * (len(tokens) - 1) + [True]
    assert sample(lm, prompts[1:2], [2], **options) == drawn[1:2]


@pytest.mark.parametrize("listed", [5, 6])
def test_soft_labels_give_the_loss_and_gradient_of_the_whole_distribution(listed):
    generator = torch.Generator().manual_seed(0)
    logits, wanted = torch.randn(3, 6, generator=generator), torch.randn(2, 6, generator=generator).softmax(-1)
    chances, likely = wanted.topk(listed)
    pieces = [
        Piece(np.array([1]), np.array([4]), 1),
        Piece(np.array([1, 2]), np.array([2, 3]), 1, (likely.numpy(), chances.numpy())),
    ]
    ours, plain = (logits.clone().requires_grad_() for _ in range(2))
    output = ours.clone()
    found = with_divergences(kernels.cross_entropy(output, torch.tensor([4, 2, 3])), output, pieces)
    logs = plain.log_softmax(-1)
    expected = torch.cat([-logs[0, 4:5], (wanted * (wanted.log() - logs[1:])).sum(1)])
    torch.testing.assert_close(found, expected)
    (found.sum() + expected.sum()).backward()
    torch.testing.assert_close(ours.grad, plain.grad)
